"""The one door into the inbox: merge, filter, redact, store."""

import gc
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Literal

from review_memory.collect.dedupe import KnownPulls, join_lone_notes, join_twins
from review_memory.collect.screening import Scrubber, bot_name, evidence_in
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.records.item import Comment, Found, Item, Pull, Skip, Thread, author_key, render_dialogue
from review_memory.core.records.record import Frozen, now
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.brought_back import why_set_aside
from review_memory.core.store.folder import Folder
from review_memory.core.store.queries import ids_on_occasions, stored_ids
from review_memory.core.store.scrub_stamp import stamp_if_empty
from review_memory.core.store.store import Store
from review_memory.forges.threads import is_root, merge_threads
from review_memory.journal.events import record_event

Progress = Callable[[int, int | None], None]
Arrival = Literal["new", "updated", "unchanged"]

_BATCH = 2500  # Threads written under one hold of the lock.


class Collected(Frozen):
    """Counts of threads. Those set aside are also among the new and updated."""

    new: int = 0
    updated: int = 0
    unchanged: int = 0
    skipped: dict[str, int] = {}  # noqa: RUF012 - pydantic copies a default
    set_aside: int = 0
    redacted: dict[str, int] = {}  # noqa: RUF012
    notes: tuple[str, ...] = ()  # What a source wants the person to know, such as how to get more.

    def __add__(self, other: "Collected") -> "Collected":
        return Collected(
            new=self.new + other.new,
            updated=self.updated + other.updated,
            unchanged=self.unchanged + other.unchanged,
            skipped=Counter(self.skipped) + Counter(other.skipped),
            set_aside=self.set_aside + other.set_aside,
            redacted=Counter(self.redacted) + Counter(other.redacted),
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )


class PartlyCollected(ReviewMemoryError):
    """A source could not be read in full. Everything that could is stored, and counted in `collected`."""

    def __init__(self, message: str, collected: Collected) -> None:
        super().__init__(message)
        self.collected = collected


class CollectStopped(PartlyCollected, StoppedPartWay):
    pass


def held_comments(store: Store) -> Folder[Thread]:
    """Bots' findings and bare replies, redacted, in case the rest of their thread arrives later."""
    return store.state("held", Thread)


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A large export is a million objects without a cycle, which the collector would search again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_no_garbage_collection()
def ingest(
    store: Store, found: Iterable[Found], progress: Progress | None = None, scrubbed: Collection[str] = ()
) -> Collected:
    """Store what a source found. If the source fails part-way, what it gave until then is stored first.

    `scrubbed` names the items that were just redacted anew. One that arrives again counts as updated.
    """
    sightings: dict[str, list[Thread]] = defaultdict(list)
    pulls: list[Pull] = []
    stamp_if_empty(store)
    inbox = _Inbox(store, scrubbed)
    try:
        for entry in found:
            if isinstance(entry, Thread):
                sightings[entry.id].append(entry)
            elif isinstance(entry, Pull):
                pulls.append(entry)
            else:
                inbox.skipped[entry.reason] += entry.count
    finally:
        inbox.take_pulls(pulls, except_for=sightings)
        replaced = join_twins(store, sightings) + join_lone_notes(store, held_comments(store), sightings)
        keys = list(sightings)
        for start in range(0, len(keys), _BATCH):
            inbox.take_threads({key: sightings.pop(key) for key in keys[start : start + _BATCH]})
            if progress:
                progress(min(start + _BATCH, len(keys)), len(keys))
        _drop(store, replaced)
        collected = inbox.collected()
        if collected.new or collected.updated:
            record_event(store, "collected", **collected.model_dump(exclude={"notes"}))
    return collected


class _Inbox:
    def __init__(self, store: Store, scrubbed: Collection[str]) -> None:
        self._store = store
        self._scrubbed = scrubbed
        self._redactor = Redactor(store.config.collect.redact)
        self._scrubber = Scrubber(self._redactor)
        self._allowed_bots = {bot_name(login) for login in store.config.collect.bots}
        self._key_of = cache(author_key)
        self._changes: Counter[Arrival] = Counter()
        self._set_aside = 0
        self.skipped: Counter[str] = Counter()

    def collected(self) -> Collected:
        return Collected(
            new=self._changes["new"],
            updated=self._changes["updated"],
            unchanged=self._changes["unchanged"],
            skipped=+self.skipped,
            set_aside=self._set_aside,
            redacted=self._redactor.counts,
        )

    def take_pulls(self, pulls: list[Pull], except_for: dict[str, list[Thread]]) -> None:
        """Keep the headers, and bring the threads that came before them up to date."""
        if not pulls:
            return
        with self._store.lock():
            known = KnownPulls(self._store)
            news = known.news(pulls)
            occasions = {pull.occasion for pull in news}
            affected = ids_on_occasions(self._store, occasions) if news else []
            earlier = [key for key in affected if key not in except_for]
            self._write({key: [] for key in earlier}, known)
            known.save(news)  # Last, so that after a crash the same headers are news again.

    def take_threads(self, sightings: dict[str, list[Thread]]) -> None:
        with self._store.lock():
            self._write(sightings, KnownPulls(self._store))

    def _write(self, sightings: dict[str, list[Thread]], pulls: KnownPulls) -> None:
        forgotten = set(self._store.forgotten.keys())
        held = held_comments(self._store)
        stored_items = {item.id: item for item in self._store.items.many(self._indexed(sightings))}
        stored_held = {thread.id: thread for thread in held.many(sightings.keys() & held.keys())}
        handled = stored_items.keys() | stored_held.keys()
        arrived: dict[str, Thread | None] = {}
        for key, copies in sightings.items():
            seen = merge_threads(*copies) if copies else None
            if self._is_wanted(seen, key in handled, forgotten):
                arrived[key] = seen
        self._scrubber.expect(seen for key, seen in arrived.items() if seen and key not in handled)
        to_hold, to_store, to_drop = [], [], []
        for key, seen in arrived.items():
            stored = stored_items.get(key)
            thread = self._whole(seen, [part for part in (stored, stored_held.get(key)) if part], forgotten)
            if thread is None:
                continue
            kept = self._evidence(thread, pulls.of(thread.occasion), stored)
            rest = _left_over(thread, kept)
            if rest and rest != stored_held.get(key):
                to_hold.append(rest)
            if isinstance(kept, Skip):
                self.skipped[kept.reason] += 1
                if stored and kept.reason in ("own_output", "bot"):
                    to_drop.append(key)
            elif item := self._changed(kept, stored, counts=bool(seen)):
                to_store.append(item)
        held.put_many(to_hold)
        self._store.items.put_many(to_store)
        _drop(self._store, to_drop)

    def _indexed(self, keys: Iterable[str]) -> list[str]:
        """Asking the index once is far cheaper than failing to open each new thread's file."""
        return stored_ids(self._store, keys)

    def _is_wanted(self, thread: Thread | None, handled: bool, forgotten: set[str]) -> bool:
        """Turn away what will leave no trace, before the scanner is loaded for it."""
        if thread is None:
            return True
        if forgotten and self._is_forgotten(thread, forgotten):
            self.skipped["forgotten"] += 1
            return False
        if handled or thread.source_type == "review_thread":
            return True
        kept = evidence_in(thread, self._allowed_bots)
        if isinstance(kept, Skip):
            self.skipped[kept.reason] += 1
            return False
        return True

    def _is_forgotten(self, thread: Thread, forgotten: set[str]) -> bool:
        theirs = [comment for comment in thread.comments if self._is_among(comment, forgotten)]
        opened_it = any(is_root(thread, comment) for comment in theirs)
        return thread.id in forgotten or opened_it or 0 < len(theirs) == len(thread.comments)

    def _whole(self, thread: Thread | None, stored: list[Thread], forgotten: set[str]) -> Thread | None:
        """All that is known of a thread, redacted."""
        known = merge_threads(*stored) if stored else None
        if thread is None:
            return known
        thread = self._scrubber.scrub(thread, known)
        if known:
            # The team may have added a pattern since, so the fields that were just cleaned win.
            cleaned = {"hunk": thread.hunk or known.hunk, "path": thread.path or known.path}
            thread = merge_threads(known, thread).model_copy(update=cleaned)
        if not forgotten:
            return thread
        comments = tuple(comment for comment in thread.comments if not self._is_among(comment, forgotten))
        return thread.model_copy(update={"comments": comments})

    def _evidence(self, thread: Thread, pull: Pull | None, stored: Item | None) -> Item | Skip:
        if pull and pull.ours:
            return Skip(reason="own_output")
        kept = evidence_in(thread, self._allowed_bots)
        if isinstance(kept, Skip):
            return kept
        if pull and pull.author:
            kept = tuple(self._with_role(comment, thread, pull.author) for comment in kept)
        merged = thread.merged
        if not merged and pull and pull.merged is not None:
            merged = pull.merged
        item = _as_item(thread, kept, merged, stored)
        why = why_set_aside(self._store, item)
        return item.model_copy(update={"set_aside": why}) if why else item

    def _with_role(self, comment: Comment, thread: Thread, pull_author: str) -> Comment:
        """A bot's finding stays a reviewer's remark when the maintainer who confirmed it wrote the pull request."""
        adopted = thread.comments[0].bot and comment.id == thread.comments[0].id
        if adopted or comment.role == "author" or not self._is_among(comment, {pull_author}):
            return comment
        return comment.model_copy(update={"role": "author"})

    def _is_among(self, comment: Comment, keys: set[str]) -> bool:
        return comment.author is not None and (comment.author in keys or self._key_of(comment.author) in keys)

    def _changed(self, item: Item, stored: Item | None, *, counts: bool) -> Item | None:
        if item == stored:
            if counts:
                self._changes["updated" if item.id in self._scrubbed else "unchanged"] += 1
            return None
        self._changes["updated" if stored else "new"] += 1
        if item.set_aside is not None:
            self._set_aside += 1
        return item


def _drop(store: Store, keys: list[str]) -> None:
    if keys:
        store.labels.delete(*keys)
        store.items.delete(*keys)


def _as_item(thread: Thread, comments: tuple[Comment, ...], merged: bool | None, stored: Item | None) -> Item:
    return Item.model_validate(
        vars(thread)
        | {
            "comments": comments,
            "merged": merged,
            "captured_at": stored.captured_at if stored else now(),
            "raw_text": render_dialogue(comments),
            "set_aside": None,
        }
    )


def _left_over(thread: Thread, kept: Thread | Skip) -> Thread | None:
    """Only an inline thread can gain replies."""
    comments = thread.comments if isinstance(kept, Skip) else tuple(each for each in thread.comments if each.bot)
    if not comments or thread.source_type != "review_thread":
        return None
    return Thread.model_validate(vars(thread) | {"comments": comments})
