"""Noticing that the store was redacted by other patterns than today's. Nearly always, this reads one small file."""

from review_memory.core.store.scrub_stamp import VERSION, has_records, last_stamp, stamp, todays_stamp
from review_memory.core.store.store import Store


def scrub_if_due(store: Store) -> set[str]:
    """Apply this release's patterns and the team's to what is stored. Returns the ids of the items that changed."""
    if not _is_due(store):
        return set()
    from review_memory.memory.scrub import scrub_store

    with store.lock():
        if not _is_due(store):  # Another process got there first.
            return set()
        changed = scrub_store(store)
        stamp(store)
    return changed


def scrub_before_use(store: Store) -> None:
    """For whatever shows or sends an earlier release's records. A team's new pattern waits for `collect`."""
    if last_stamp(store).startswith(VERSION):
        return
    try:
        scrub_if_due(store)
    except OSError as error:
        store.warnings.append(f"What is stored could not be searched for secrets again ({error}).")


def _is_due(store: Store) -> bool:
    return last_stamp(store) != todays_stamp(store) and has_records(store)
