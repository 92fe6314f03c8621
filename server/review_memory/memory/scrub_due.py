"""Noticing that the store was redacted by other patterns than today's. Nearly always, this reads one small file."""

from pathlib import Path

from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import Store
from review_memory.core.text import digest

_VERSION = b"2:"  # Raise it when redaction learns a new shape, and every store is scrubbed once more.


def scrub_if_due(store: Store) -> set[str]:
    """Apply this release's patterns and the team's to what is stored. Returns the ids of the items that changed."""
    stamp = _VERSION + digest(*(each.pattern for each in store.config.collect.redact)).encode()
    changed: set[str] = set()
    if _last_stamp(store) == stamp:
        return changed
    with store.lock():
        if _last_stamp(store) != stamp and _has_records(store):
            from review_memory.memory.scrub import scrub_store

            changed = scrub_store(store)
        write_atomically(_state(store) / "scrubbed", stamp)
    return changed


def scrub_before_use(store: Store) -> None:
    """For whatever shows or sends an earlier release's records. A team's new pattern waits for `collect`."""
    if _last_stamp(store).startswith(_VERSION) or not _has_records(store):
        return
    try:
        scrub_if_due(store)
    except OSError as error:
        store.warnings.append(f"What is stored could not be searched for secrets again ({error}).")


def _last_stamp(store: Store) -> bytes:
    file = _state(store) / "scrubbed"
    return file.read_bytes() if file.is_file() else b""


def _state(store: Store) -> Path:
    return store.reviews_dir.with_name("state")  # `state_dir` would create it.


def _has_records(store: Store) -> bool:
    local = (store.items.path, store.proposals.path, store.reviews_dir / "handoffs", _state(store) / "held")
    return any(folder.exists() for folder in (*local, store.ledger_dir, store.cache_dir))
