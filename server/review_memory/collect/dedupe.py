"""Joining what arrives in pieces: a pull request's header, a reply without its thread, a thread without ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

from review_memory.core.records.item import Pull, Thread, author_key
from review_memory.core.records.record import Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.queries import ids_on_occasions, items_with_occasion_containing, review_threads
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.forges.threads import UNIDENTIFIED, UNNUMBERED, is_root, wording

_PAGE_SIZE = 200  # A file each would cost as much as the threads themselves.


class PullPage(Identified):
    pulls: dict[int, Pull]


class KnownPulls:
    """A kept header holds its author as an `author_key` and no outside text. Use it under the store's lock."""

    def __init__(self, store: Store) -> None:
        self._folder = store.reviews("pulls", PullPage)
        self._pages: dict[str, dict[int, Pull]] = {}

    def all(self) -> Iterator[Pull]:
        for page in self._folder.all():
            yield from page.pulls.values()

    def of(self, occasion: str) -> Pull | None:
        repository, _, number = occasion.rpartition("#")
        if not number.isdecimal():
            return None
        return self._page(_page_key(repository, int(number))).get(int(number))

    def news(self, pulls: Iterable[Pull]) -> list[Pull]:
        """Take headers in, and return those that changed. `save` makes them last."""
        changed = {}
        for pull in pulls:
            page = self._page(_page_key(pull.repository, pull.number))
            known = page.get(pull.number)
            latest = _updated(known or Pull(repository=pull.repository, number=pull.number), pull)
            if latest != known:
                page[pull.number] = changed[pull.occasion] = latest
        return list(changed.values())

    def save(self, pulls: Iterable[Pull]) -> None:
        keys = {_page_key(pull.repository, pull.number) for pull in pulls}
        self._folder.put_many(PullPage(id=key, pulls=self._pages[key]) for key in keys)

    def _page(self, key: str) -> dict[int, Pull]:
        if key not in self._pages:
            self._pages[key] = next((dict(page.pulls) for page in self._folder.many([key])), {})
        return self._pages[key]


@lru_cache(maxsize=1024)
def _page_key(repository: str, number: int) -> str:
    return f"{digest(repository)[:10]}-{number // _PAGE_SIZE}"


def _updated(known: Pull, seen: Pull) -> Pull:
    return Pull(
        repository=seen.repository,
        number=seen.number,
        author=author_key(seen.author) if seen.author else known.author,
        merged=known.merged if known.merged or seen.merged is None else seen.merged,  # A merge is final.
        created_at=seen.created_at or known.created_at,
        marked=known.marked or seen.ours,
    )


_NOTE = "note_"


def join_lone_notes(store: Store, held: Folder[Thread], sightings: dict[str, list[Thread]]) -> list[str]:
    """Make threads that share a discussion or a note sightings of the one that opened first.

    Returns the ids of the others, which that one replaces.
    """
    arrived = [each for each in chain.from_iterable(sightings.values()) if _is_gitlabs(each)]
    if not arrived:
        return []
    occasions = {thread.occasion for thread in arrived}
    stored = store.items.many(ids_on_occasions(store, occasions))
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


_DISTINCTIVE = 40  # Characters.


def join_twins(store: Store, sightings: dict[str, list[Thread]]) -> list[str]:
    """Make each such thread a sighting of its twin, which opens with the same words on the same file.

    Returns the ids of the stored items that their twins now replace.
    """
    arrived = [each for each in chain.from_iterable(sightings.values()) if each.path and each.comments]
    if not arrived:
        return []
    stored = list(filter(_lacks_ids, items_with_occasion_containing(store, f"#{UNNUMBERED}")))
    without_ids = {thread.id: thread for thread in (*stored, *filter(_lacks_ids, arrived))}
    if not without_ids:
        return []
    earlier = review_threads(store) if any(map(_lacks_ids, arrived)) else ()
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
