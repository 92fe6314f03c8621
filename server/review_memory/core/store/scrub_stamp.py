"""One small file that says which patterns the store's records were redacted by."""

from pathlib import Path

from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import Store
from review_memory.core.text import digest

VERSION = b"3:"  # Raise it when redaction learns a new shape, and every store is scrubbed once more.


def todays_stamp(store: Store) -> bytes:
    return VERSION + digest(*(each.pattern for each in store.config.collect.redact)).encode()


def last_stamp(store: Store) -> bytes:
    file = _state(store) / "scrubbed"
    return file.read_bytes() if file.is_file() else b""


def stamp(store: Store) -> None:
    write_atomically(_state(store) / "scrubbed", todays_stamp(store))


def stamp_if_empty(store: Store) -> None:
    """All that enters from now on is redacted by today's patterns, so it needs no scrub."""
    if last_stamp(store) == todays_stamp(store):
        return
    with store.lock():
        if not has_records(store):
            stamp(store)


def has_records(store: Store) -> bool:
    local = (store.items.path, store.proposals.path, store.reviews_dir / "handoffs", _state(store) / "held")
    return any(folder.exists() for folder in (*local, store.ledger_dir, store.cache_dir))


def _state(store: Store) -> Path:
    return store.reviews_dir.with_name("state")  # `state_dir` would create it.
