"""What a forge knows that bears on a merge. None always means that it would not say, and never means no or yes."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, Protocol, TypeVar

from review_memory.core.records.record import Frozen
from review_memory.core.text import counted
from review_memory.forges.failures import Refused
from review_memory.forges.forge import PullRequest

T = TypeVar("T")

CheckState = Literal["pass", "fail", "pending", "unknown"]
Method = Literal["merge", "squash", "rebase"]

_WORST_FIRST: tuple[CheckState, ...] = ("fail", "unknown", "pending", "pass")


class Check(Frozen):
    """A check run, a commit status, a job or a pipeline. Its name is outside text."""

    name: str
    state: CheckState
    url: str = ""
    app: int | None = None  # The GitHub app that ran it.


class StandingReview(Frozen):
    """One person's standing review: their latest that approved or asked for changes, unless it was dismissed."""

    author: str | None
    approves: bool  # Otherwise it asks for changes.
    head: str | None  # The commit that they reviewed.
    can_push: bool | None


class Protection(Frozen):
    """The base branch's protection as we evaluate it, whatever the token could bypass. Each text is a clause."""

    required: tuple[Check, ...] | None = ()  # One that has not reported is pending.
    unmet: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()  # Not read, or not something that we can evaluate.
    queue: bool = False  # Merging joins a merge queue or train.


class ChangedFile(Frozen):
    path: str
    old_path: str


class MergeState(Frozen):
    pull: PullRequest  # Head, base, draft, fork, and whether it is merged already. Unless it is open, that is all.
    mergeable: bool | None = None
    stacked: bool | None = None
    author_can_push: bool | None = None
    verdicts: tuple[StandingReview, ...] | None = None
    checks: tuple[Check, ...] | None = None  # All that reported on the head.
    protection: Protection = Protection(required=None)
    methods: tuple[Method, ...] | None = None
    files: tuple[ChangedFile, ...] = ()
    files_cut: bool = True  # There may be more than `files`.

    @property
    def changes_requested(self) -> bool | None:
        return None if self.verdicts is None else any(not each.approves for each in self.verdicts)

    @property
    def maintainer_approved(self) -> bool:
        """At this head, by somebody known to be able to push, who is not the author."""
        return approvals_at(self.pull, self.verdicts or ()) > 0

    def obstacles(self, method: Method) -> list[str]:
        """What the forge's own state has against merging, as clauses. A policy adds its reasons to these."""
        if self.pull.state != "open":
            return [f"it is {self.pull.state}"]
        answers = (
            (not self.pull.draft, "it is a draft", ""),
            (_negated(self.stacked), "it is stacked on another pull request", "whether it is stacked"),
            (self.mergeable, "the forge does not call it mergeable", "whether it is mergeable"),
            (_negated(self.changes_requested), "changes are requested", "whether changes are requested"),
            (_among(method, self.methods), f"the method {method} is not allowed", "which methods are allowed"),
        )
        found = []
        for answer, if_no, question in answers:
            if not answer:
                found.append(f"the forge did not say {question}" if answer is None else if_no)
        if self.protection.required is None:
            found.append("the forge did not say which checks are required")
        for check in self.protection.required or ():
            if check.state != "pass":
                found.append(f"the required check {check.name} has not passed ({check.state})")
        return [*found, *self.protection.unmet, *self.protection.unknown]


class MergeResult(Frozen):
    """`enqueued` is not merged. After `unknown` the request may yet take effect, so read the state again."""

    outcome: Literal["merged", "enqueued", "refused", "unknown"]
    reason: str = ""
    already: bool = False  # It was merged before we asked, perhaps by somebody else and at another head.


class Merges(Protocol):
    """Single reads and writes. `forges.merging` builds on them what is safe to repeat."""

    def checks(self, pull: PullRequest) -> tuple[Check, ...] | None:
        """None unless every kind could be read."""

    def state(self, number: int) -> MergeState:
        """All but the files."""

    def send(self, state: MergeState, method: Method) -> MergeResult:
        """Ask once, with the head's sha, and never by force."""


def unless_refused(read: Callable[[], T]) -> T | None:
    try:
        return read()
    except Refused:
        return None


def required_check(name: str, reported: Iterable[Check] | None) -> Check:
    """All that report under a required name must pass."""
    if reported is None:
        return Check(name=name, state="unknown")
    states = [check.state for check in reported]
    return Check(name=name, state=min(states, key=_WORST_FIRST.index) if states else "pending")


def approvals_at(pull: PullRequest, verdicts: Sequence[StandingReview]) -> int:
    counting = [each for each in verdicts if each.approves and each.can_push and each.head == pull.head]
    return len({each.author for each in counting} - {None, pull.author})


def missing_approvals(needed: int, given: int) -> list[str]:
    return [f"the branch needs {counted(needed, 'approval')} at this head, and has {given}"] if given < needed else []


def _negated(answer: bool | None) -> bool | None:
    return None if answer is None else not answer


def _among(method: Method, methods: Sequence[Method] | None) -> bool | None:
    return None if methods is None else method in methods
