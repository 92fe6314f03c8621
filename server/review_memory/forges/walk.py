"""Reading a forge's history from the latest change backwards, so that a run can stop anywhere and carry on.

The cursor lists the stretches of time that have been read, and the pages on which each one ended. A walk starts at the
top, takes what is new, and on reaching such a stretch jumps past it, or stops if it has enough.
"""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime

from review_memory.core.records.item import Pull, SourceType, Thread
from review_memory.core.records.record import Frozen, Identified
from review_memory.forges.failures import Refused
from review_memory.forges.feeds import Feed, FeedRow, Sighting, Unread
from review_memory.forges.forge import CatchingUp, History
from review_memory.forges.threads import is_root, merge_threads

DAWN = datetime(1970, 1, 1, tzinfo=UTC)


class UntakenThread(Frozen):
    """What the cursor keeps of such a thread: none of its text, which is not yet redacted."""

    pull: int
    kind: SourceType
    active_at: AwareDatetime
    opened_at: AwareDatetime | None
    changed: bool  # It was met above a stretch, so it is taken whatever the limit.


class WaitingThreads:
    """The threads that are waiting, with as much of each as this run has seen."""

    def __init__(self, history: History, waiting: Mapping[str, UntakenThread]) -> None:
        self._history = history
        self.waiting = dict(waiting)
        self._whole: dict[str, Thread] = {}
        self._parts: dict[str, list[Thread]] = {}
        self._fragments: dict[str, list[Thread]] = {}
        self._by_age: list[tuple[float, str]] = []  # A heap with the newest on top, hence the negative times.
        for key, thread in waiting.items():
            if thread.opened_at:
                heapq.heappush(self._by_age, (-thread.opened_at.timestamp(), key))

    def add(self, sighting: Sighting, *, changed: bool) -> None:
        thread, earlier = sighting.thread, self.waiting.get(sighting.thread.id)
        if sighting.whole:
            self._whole[thread.id] = thread
        elif earlier is None or thread.id in self._parts:
            self._parts.setdefault(thread.id, []).append(thread)
        first = thread.comments[0]
        opened_at = earlier.opened_at if earlier else None
        if is_root(thread, first):
            opened_at = first.created_at
        times = [each.updated_at or each.created_at or DAWN for each in thread.comments]
        self.waiting[thread.id] = UntakenThread(
            pull=sighting.pull,
            kind=thread.source_type,
            active_at=max(*times, earlier.active_at if earlier else DAWN),
            opened_at=opened_at,
            changed=changed or bool(earlier and earlier.changed),
        )
        if opened_at:
            heapq.heappush(self._by_age, (-opened_at.timestamp(), thread.id))

    def newest_opened_after(self, at: datetime) -> str | None:
        while self._by_age and self._by_age[0][1] not in self.waiting:
            heapq.heappop(self._by_age)
        if not self._by_age:
            return None
        negative_time, key = self._by_age[0]
        return key if -negative_time > at.timestamp() else None

    def where(self, test: Callable[[UntakenThread], bool]) -> list[str]:
        keys = [key for key, thread in self.waiting.items() if test(thread)]
        return sorted(keys, key=lambda key: self.waiting[key].opened_at or DAWN, reverse=True)

    def forget_parts(self) -> None:
        """The walk will not pass the other comments of these threads."""
        self._fragments |= self._parts
        self._parts.clear()

    def whole(self, key: str) -> Thread | None:
        """None if it has been deleted since."""
        if key in self._parts:
            return merge_threads(*reversed(self._parts[key]))
        if key not in self._whole:
            self._whole |= {each.id: each for each in self._fetch(key) if each.id not in self._parts}
        return self._whole.get(key)

    def remove(self, key: str) -> None:
        del self.waiting[key]
        self._parts.pop(key, None)
        self._fragments.pop(key, None)
        self._whole.pop(key, None)

    def _fetch(self, key: str) -> list[Thread]:
        """If the server will not list that pull request, what the walk saw of the thread is better than nothing."""
        waiting = self.waiting[key]
        try:
            return self._history.threads(waiting.pull, waiting.kind)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return [merge_threads(*reversed(self._fragments[key]))] if key in self._fragments else []


_OVERLAP = timedelta(minutes=10)  # A change can appear in a listing later than its time says.
_FAMILIAR_ROWS = 50  # So many known rows in a row end the overlap early.
_BATCH = 1000


class Stretch(Frozen):
    newest: AwareDatetime
    oldest: AwareDatetime
    pages: dict[str, str]  # Where each feed goes on. One that has ended is absent.


class Cursor(Identified):
    stretches: tuple[Stretch, ...] = ()  # Newest first.
    edges: dict[str, AwareDatetime] = {}  # noqa: RUF012 - the rows that were read at the ends of each stretch
    waiting: dict[str, UntakenThread] = {}  # noqa: RUF012
    taken: int = 0  # Threads counted against the limit.
    limit: int | None = None
    since: AwareDatetime | None = None
    unread: tuple[int, ...] = ()  # Pull requests inside the stretches that were read only in part.
    anonymous: bool = False  # Read without a token, and so without resolution and permissions.

    @property
    def has_older(self) -> bool:
        return bool(self.waiting) or any(stretch.pages for stretch in self.stretches)


@dataclass
class Batch:
    found: list[Thread | Pull] = field(default_factory=list)
    resolutions: dict[str, bool] = field(default_factory=dict)  # Also of threads that are stored already.


class Walk:
    """`finish` completes a thread and may make requests. `keep` must not: it also runs after one has failed.

    Once `must_stop` says so, the walk goes no further back, as if it had reached its limit.
    """

    def __init__(
        self,
        history: History,
        cursor: Cursor,
        finish: Callable[[Thread, int], Thread],
        keep: Callable[[Batch, Cursor], None],
        must_stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._history, self._start, self._finish, self._keep = history, cursor, finish, keep
        self._must_stop = must_stop
        self._current: Stretch | None = None
        self._below = list(cursor.stretches)
        self._edges = dict(cursor.edges)
        self._threads = WaitingThreads(history, cursor.waiting)
        self._taken = cursor.taken
        self._unread = set(cursor.unread)
        self._met: set[int] = set()
        self._batch = Batch()

    def run(self) -> None:
        try:
            rows: _Rows | None = _Rows(self._history.feeds(), None)
            while rows:
                rows = self._read_down(rows)
            self._catch_up()
        finally:
            self._flush()

    def _read_down(self, rows: "_Rows") -> "_Rows | None":
        """Read until the next stretch, and return the rows beyond it if they are wanted."""
        since, familiar = self._start.since, 0
        floor = self._current.oldest if self._current else None
        while True:
            key, entry = rows.peek()
            at = entry.updated_at if entry else DAWN
            self._take_opened_after(max(at, since or DAWN))
            if self._below and (_reaches(self._below[0], at) or familiar >= _FAMILIAR_ROWS):
                return self._join()
            if entry is None or (since and at < since):
                self._end(rows, at)
                return None
            if not self._below and self._has_enough():
                return None
            is_familiar = self._below and at <= self._below[0].newest and key in self._edges
            familiar = familiar + 1 if is_familiar else 0
            if floor is None or at <= floor:
                self._read(key, entry)
                self._cover(at, rows)
            rows.advance()

    def _read(self, key: str, entry: FeedRow) -> None:
        unseen = () if key in self._edges else entry.read()
        for found in unseen:
            if isinstance(found, Pull):
                self._batch.resolutions |= self._history.resolutions(found.number)
                self._batch.found.append(found)
            elif isinstance(found, Unread):
                self._unread.add(found.pull)
                self._met.add(found.pull)
            else:
                self._threads.add(found, changed=bool(self._below))
        self._edges[key] = entry.updated_at

    def _catch_up(self) -> None:
        """Read what earlier runs passed over. It lies within their reach, so the limit does not hold it back."""
        if not isinstance(self._history, CatchingUp) or self._must_stop():
            return
        for number, parts in self._history.catch_up(sorted(self._unread - self._met, reverse=True)):
            self._batch.resolutions |= self._history.resolutions(number)
            for found in parts:
                if isinstance(found, Sighting):
                    self._batch.found.append(self._finish(found.thread, number))
            if Unread(number) not in parts:
                self._unread.remove(number)
            if len(self._batch.found) >= _BATCH:
                self._flush()

    def _cover(self, at: datetime, rows: "_Rows") -> None:
        newest = self._current.newest if self._current else at
        self._current = Stretch(newest=newest, oldest=at, pages=rows.pages)

    def _join(self) -> "_Rows | None":
        below, since = self._below[0], self._start.since or DAWN
        self._threads.forget_parts()
        self._take(self._threads.where(lambda thread: thread.changed and thread.active_at >= since))
        newest = max(self._current.newest, below.newest) if self._current else below.newest
        self._current = self._below.pop(0).model_copy(update={"newest": newest})
        if below.oldest < since:
            self._take(self._threads.where(lambda thread: thread.active_at >= since))
            return None
        if not self._below and self._has_enough():
            return None
        return _Rows(self._history.feeds(), below.pages)

    def _end(self, rows: "_Rows", at: datetime) -> None:
        """The feeds have run out, or reached `since`."""
        since = self._start.since or DAWN
        if at > DAWN:
            self._threads.forget_parts()
        self._take(self._threads.where(lambda thread: thread.active_at >= since))
        if self._current:
            self._cover(at, rows)

    def _has_enough(self) -> bool:
        limit = self._start.limit
        return (limit is not None and self._taken >= limit) or (self._taken > 0 and self._must_stop())

    def _take_opened_after(self, at: datetime) -> None:
        """No reply is older than its thread, so these threads have been seen whole."""
        while True:
            key = self._threads.newest_opened_after(at)
            if not key or not self._may_take(key):
                return
            self._take([key])

    def _may_take(self, key: str) -> bool:
        return self._threads.waiting[key].changed or not self._has_enough()

    def _take(self, keys: list[str]) -> None:
        for key in filter(self._may_take, keys):
            waiting = self._threads.waiting[key]
            if thread := self._threads.whole(key):
                self._batch.found.append(self._finish(thread, waiting.pull))
                only_bots = all(comment.bot for comment in thread.comments)
                if not waiting.changed and not only_bots:
                    self._taken += 1
            self._threads.remove(key)
            if len(self._batch.found) >= _BATCH:
                self._flush()

    def _flush(self) -> None:
        stretches = (self._current, *self._below) if self._current else tuple(self._below)
        self._edges = {key: at for key, at in self._edges.items() if _at_an_edge(stretches, at)}
        position = {
            "stretches": stretches,
            "edges": self._edges,
            "waiting": self._threads.waiting,
            "taken": self._taken,
            "unread": tuple(sorted(self._unread)),
        }
        self._keep(self._batch, self._start.model_copy(update=position))
        self._batch = Batch()


def _reaches(stretch: Stretch, at: datetime) -> bool:
    return at < stretch.newest - _OVERLAP or at <= stretch.oldest


def _at_an_edge(stretches: tuple[Stretch, ...], at: datetime) -> bool:
    return any(at == each.oldest or each.newest - _OVERLAP <= at <= each.newest for each in stretches)


class _Rows:
    """Several feeds as one, latest change first."""

    def __init__(self, feeds: Mapping[str, Feed], pages: Mapping[str, str] | None) -> None:
        """`pages` says where each feed goes on. Without it, all start at the top."""
        self._rest: dict[str, Iterator[FeedRow]] = {}
        self._heads: dict[str, FeedRow] = {}
        for name, feed in feeds.items():
            if pages is not None and name not in pages:
                continue  # It has ended.
            self._rest[name] = feed(pages[name] if pages else None)
            head = next(self._rest[name], None)
            if head:
                self._heads[name] = head

    @property
    def pages(self) -> dict[str, str]:
        return {name: head.page for name, head in self._heads.items()}

    def peek(self) -> tuple[str, FeedRow | None]:
        name = self._latest()
        if not name:
            return "", None
        head = self._heads[name]
        return f"{name}:{head.key}", head

    def advance(self) -> None:
        name = self._latest()
        if head := next(self._rest[name], None):
            self._heads[name] = head
        else:
            del self._heads[name]

    def _latest(self) -> str:
        return max(self._heads, key=lambda name: self._heads[name].updated_at, default="")
