"""What every forge offers, and the values that cross that line."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Literal, Protocol, runtime_checkable

from pydantic import AwareDatetime

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Authority, Pull, SourceType, Thread
from review_memory.core.records.record import Frozen
from review_memory.forges.feeds import Feed, Sighting, Unread
from review_memory.forges.site import Site

if TYPE_CHECKING:
    from review_memory.forges.api import Api


class PullRequest(Frozen):
    """A pull request or a merge request."""

    number: int
    url: str
    title: str = ""
    body: str = ""
    state: Literal["open", "merged", "closed"]
    draft: bool = False
    author: str | None = None
    bot: bool = False
    head: str = ""  # The commit.
    head_branch: str = ""
    base: str = ""  # The commit. GitLab names it only when a merge request is read by number.
    base_branch: str = ""
    from_fork: bool = False
    updated_at: AwareDatetime | None = None


class FileChange(Frozen):
    path: str
    old_path: str
    status: Literal["added", "modified", "renamed", "removed"]
    patch: str | None  # Hunks without file headers. None if the forge withheld them: binary, or too large.


class FilesCut(ReviewMemoryError):
    def __init__(self, forge: str, pull: str, listed: list[FileChange]) -> None:
        super().__init__(f"{forge} lists only {len(listed):,} files of {pull}. Fetch its branch and work locally.")
        self.listed = listed


class Note(Frozen):
    """A comment as it stands on the forge, not redacted."""

    id: str
    author: str | None
    text: str
    url: str


class Discussion(Frozen):
    notes: tuple[Note, ...]
    path: str | None = None  # None in the general conversation.
    line: int | None = None
    resolved: bool | None = None
    outdated: bool = False  # The code that it was about has changed since.


class Reaction(Frozen):
    author: str | None
    name: str  # "+1", "-1", or the forge's own name for another emoji.


class InlineComment(Frozen):
    path: str
    line: int  # In the new file.
    text: str
    old_path: str | None = None
    old_line: int | None = None  # Set for an unchanged line, which GitLab addresses on both sides.


class History(Protocol):
    """What was said in reviews."""

    def feeds(self) -> Mapping[str, Feed]: ...

    def gaps(self) -> list[str]:
        """Sentences about what this run could not read."""

    def header(self, number: int) -> Pull: ...

    def threads(self, number: int, kind: SourceType) -> list[Thread]:
        """One pull request's whole threads of one kind."""

    def resolutions(self, number: int) -> Mapping[str, bool]:
        """Whether each thread of a pull request is resolved, by item id, where the thread itself does not say."""

    def authority(self, login: str) -> Authority | None:
        """None if this token may not ask."""


@runtime_checkable
class CatchingUp(Protocol):
    """A history whose feeds can yield `Unread`."""

    failure: str | None  # Set when a failure, and no standing limit, left comments unread.

    def catch_up(self, numbers: Sequence[int]) -> Iterator[tuple[int, Sequence[Sighting | Unread]]]:
        """For each pull request, what the feed passed over, with `Unread` if some is still missing."""


class Pulls(Protocol):
    """Pull requests. `fork` is the path of the project that holds the branch, where that is another."""

    body_limit: int

    def open(self) -> list[PullRequest]: ...

    def get(self, number: int) -> PullRequest: ...

    def changes(self, number: int) -> list[FileChange]: ...

    def for_branch(self, branch: str, fork: str | None = None) -> list[PullRequest]:
        """In any state, newest first."""

    def create(self, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest: ...

    def update(self, number: int, title: str, body: str) -> None: ...

    def close(self, number: int) -> None: ...


class Reviews(Protocol):
    """Single reads and writes. `forges.posting` builds on them what is safe to repeat."""

    def account(self) -> str:
        """The login that our comments appear under."""

    def conversation(self, number: int) -> list[Note]: ...

    def discussions(self, number: int) -> list[Discussion]:
        """The inline threads."""

    def reactions(self, number: int, note: str) -> list[Reaction]:
        """On an inline comment."""

    def comment(self, number: int, text: str) -> Note: ...

    def edit(self, number: int, note: str, text: str) -> Note: ...

    def review(self, number: int, head: str, comments: Sequence[InlineComment]) -> None: ...


class Forge(Protocol):
    """GitHub, GitLab or Gitea, for one project. `connect` makes one."""

    site: Site
    api: "Api"
    history: History
    pulls: Pulls
    reviews: Reviews

    def close(self) -> None: ...
