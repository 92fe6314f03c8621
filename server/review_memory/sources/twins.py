"""Recognising a thread that one export gives without ids, as a bare GraphQL query does, and another with them."""

from collections import defaultdict
from collections.abc import Iterable

from review_memory.domain.item import Thread
from review_memory.domain.text import one_line
from review_memory.redaction import visible
from review_memory.sources.merging import UNIDENTIFIED, UNNUMBERED, is_root
from review_memory.store.store import Store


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
    twins = _by_opening([*arrived, *earlier], {thread.path for thread in without_ids.values()})
    replaced = set()
    for key, thread in without_ids.items():
        if candidates := twins.get(_opening(thread)):
            twin = candidates.pop(next(iter(candidates)))
            sightings.pop(key, None)
            seen = twin.model_copy(update={"comments": (*twin.comments, *thread.comments), "resolved": thread.resolved})
            sightings.setdefault(twin.id, [twin]).append(seen)
            replaced.add(key)
    return [item.id for item in stored if item.id in replaced]


def _by_opening(threads: Iterable[Thread], paths: set[str | None]) -> dict[tuple[str, str], dict[str, Thread]]:
    found: dict[tuple[str, str], dict[str, Thread]] = defaultdict(dict)
    for thread in threads:
        if thread.path in paths and not _lacks_ids(thread) and is_root(thread, thread.comments[0]):
            found[_opening(thread)].setdefault(thread.id, thread)
    return found


def _lacks_ids(thread: Thread) -> bool:
    return bool(thread.path) and thread.comments[0].id.startswith(UNIDENTIFIED)


def _opening(thread: Thread) -> tuple[str, str]:
    return thread.path or "", one_line(visible(thread.comments[0].text))
