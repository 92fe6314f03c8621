"""Threads that a walk has met and not yet taken."""

import heapq
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from pydantic import AwareDatetime

from review_memory.domain.item import SourceType, Thread
from review_memory.domain.record import Frozen
from review_memory.forges.failures import Refused
from review_memory.forges.forge import History, Sighting
from review_memory.sources.merging import is_root, merge_threads

DAWN = datetime(1970, 1, 1, tzinfo=UTC)


class Waiting(Frozen):
    """What the cursor keeps of such a thread: none of its text, which is not yet redacted."""

    pull: int
    kind: SourceType
    active_at: AwareDatetime
    opened_at: AwareDatetime | None
    changed: bool  # It was met above a stretch, so it is taken whatever the limit.


class WaitingThreads:
    """The threads that are waiting, with as much of each as this run has seen."""

    def __init__(self, history: History, waiting: Mapping[str, Waiting]) -> None:
        self._history = history
        self.waiting = dict(waiting)
        self._whole: dict[str, Thread] = {}
        self._parts: dict[str, list[Thread]] = {}
        self._fragments: dict[str, list[Thread]] = {}
        self._by_age = sorted((-each.opened_at.timestamp(), key) for key, each in waiting.items() if each.opened_at)

    def add(self, sighting: Sighting, *, changed: bool) -> None:
        thread, earlier = sighting.thread, self.waiting.get(sighting.thread.id)
        if sighting.whole:
            self._whole[thread.id] = thread
        elif earlier is None or thread.id in self._parts:
            self._parts.setdefault(thread.id, []).append(thread)
        first = thread.comments[0]
        opened_at = first.created_at if is_root(thread, first) else earlier.opened_at if earlier else None
        times = [each.updated_at or each.created_at or DAWN for each in thread.comments]
        self.waiting[thread.id] = Waiting(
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
        return self._by_age[0][1] if self._by_age and -self._by_age[0][0] > at.timestamp() else None

    def where(self, test: Callable[[Waiting], bool]) -> list[str]:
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
