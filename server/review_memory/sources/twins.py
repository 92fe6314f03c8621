"""Recognising a thread that one export gives without ids, as a bare GraphQL query does, and another with them."""

from collections import defaultdict
from collections.abc import Iterable

from review_memory.domain.item import Thread
from review_memory.sources.merging import UNIDENTIFIED, UNNUMBERED, is_root, wording
from review_memory.store.store import Store

_DISTINCTIVE = 40  # Characters.


def join_twins(store: Store, sightings: dict[str, list[Thread]]) -> list[str]:
    """Make each such thread a sighting of its twin, which opens with the same words on the same file.

    Returns the ids of the stored items that their twins now replace.
    """
    if not (arrived := [each for seen in sightings.values() for each in seen if each.path and each.comments]):
        return []
    stored = list(filter(_lacks_ids, store.items.select(f"WHERE occasion LIKE '%#{UNNUMBERED}%' ORDER BY rowid")))
    without_ids = {thread.id: thread for thread in (*stored, *filter(_lacks_ids, arrived))}
    if not without_ids:
        return []
    earlier = store.items.select("WHERE source_type = 'review_thread'") if any(map(_lacks_ids, arrived)) else ()
    candidates = _by_path([*arrived, *earlier], {thread.path for thread in without_ids.values()})
    replaced = set()
    for key, thread in without_ids.items():
        if twin := _twin(thread, candidates[thread.path].values()):
            del candidates[thread.path][twin.id]
            sightings.pop(key, None)
            learned = {"comments": (*twin.comments, *thread.comments[1:]), "resolved": thread.resolved}
            sightings.setdefault(twin.id, [twin]).append(twin.model_copy(update=learned))
            replaced.add(key)
    return [item.id for item in stored if item.id in replaced]


def _by_path(threads: Iterable[Thread], paths: set[str | None]) -> dict[str | None, dict[str, Thread]]:
    found: dict[str | None, dict[str, Thread]] = defaultdict(dict)
    for thread in threads:
        if thread.path in paths and not _lacks_ids(thread) and is_root(thread, thread.comments[0]):
            found[thread.path].setdefault(thread.id, thread)
    return found


def _twin(thread: Thread, candidates: Iterable[Thread]) -> Thread | None:
    """The same words, or a long remark to which something was added between the two exports."""
    words, extended = _opening(thread), None
    for candidate in candidates:
        shorter, longer = sorted((words, _opening(candidate)), key=len)
        if shorter == longer:
            return candidate
        if len(shorter) >= _DISTINCTIVE and longer.startswith(shorter):
            extended = extended or candidate
    return extended


def _lacks_ids(thread: Thread) -> bool:
    return bool(thread.path) and thread.comments[0].id.startswith(UNIDENTIFIED)


def _opening(thread: Thread) -> str:
    return wording(thread.comments[0].text)
