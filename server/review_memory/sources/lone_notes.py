"""Putting GitLab's lone notes into their threads. A webhook or a flat list does not name a reply's first note."""

import json
from collections.abc import Iterator

from review_memory.domain.item import Thread
from review_memory.sources.merging import is_root
from review_memory.store.folder import Folder
from review_memory.store.store import Store

_NOTE = "note_"


def join_lone_notes(store: Store, held: Folder[Thread], sightings: dict[str, list[Thread]]) -> list[str]:
    """Make threads that share a discussion or a note sightings of the one that opened first.

    Returns the ids of the others, which that one replaces.
    """
    if not (arrived := [each for seen in sightings.values() for each in seen if _is_gitlabs(each)]):
        return []
    occasions = {thread.occasion for thread in arrived}
    stored = store.items.select("WHERE occasion IN (SELECT value FROM json_each(?))", [json.dumps(list(occasions))])
    earlier = [each for each in (*stored, *held.all()) if each.occasion in occasions and _is_gitlabs(each)]
    firsts: dict[tuple[str, str], Thread] = {}
    replaced = []
    for thread in sorted([*earlier, *arrived], key=_age):
        first = next((firsts[name] for name in _names(thread) if name in firsts), thread)
        firsts |= dict.fromkeys(_names(thread), first)
        if first.id != thread.id:
            sightings.pop(thread.id, None)
            sightings.setdefault(first.id, [first]).append(thread.model_copy(update={"id": first.id}))
            replaced.append(thread.id)
    return replaced


def _is_gitlabs(thread: Thread) -> bool:
    return bool(thread.comments) and thread.comments[0].id.startswith(_NOTE)


def _names(thread: Thread) -> Iterator[tuple[str, str]]:
    names = (thread.discussion, *(comment.id for comment in thread.comments))
    return ((thread.occasion, name) for name in names if name)


def _age(thread: Thread) -> tuple[int, str, bool]:
    """Note numbers rise. A stored thread may lack its first note, and is then older than the next one's own thread."""
    first = thread.comments[0]
    return len(first.id), first.id, is_root(thread, first)
