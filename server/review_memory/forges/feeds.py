"""A forge's history as listings that run from the latest change backwards, and what their rows yield."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from review_memory.core.records.item import Pull, Thread


@dataclass(frozen=True)
class Sighting:
    """A thread in a feed."""

    thread: Thread
    pull: int
    whole: bool = True  # Otherwise this is one comment, and the others are rows of their own.


@dataclass(frozen=True)
class Unread:
    """A pull request of which a part was not read. The cursor keeps it, since no feed will list it again."""

    pull: int


@dataclass(frozen=True)
class FeedRow:
    """One row of a feed. Reading it may cost requests, so a row that is already covered is never read."""

    key: str
    updated_at: datetime
    page: str  # The URL that listed it.
    read: Callable[[], Sequence[Pull | Sighting | Unread]]


Feed = Callable[[str | None], Iterator[FeedRow]]  # Latest change first, from the top or from a page's URL.
