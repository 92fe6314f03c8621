"""A change to the harness that waits for a person, and the support behind it in words."""

import json
from collections.abc import Sequence
from datetime import date
from typing import Literal

from pydantic import AwareDatetime

from review_memory.core.records.item import FROM_PULLS, Authority, SourceType
from review_memory.core.records.labeling import Label
from review_memory.core.records.record import Frozen, Record
from review_memory.core.text import counted, digest

Kind = Literal["add", "edit", "reword", "replace", "retire"]
Status = Literal["pending", "deferred", "rejected", "superseded", "approved", "integrated", "retired"]
Scope = Literal["repository"] | tuple[str, ...]
Delivery = Literal["pull-request", "branch", "patch", "working-tree"]
Channel = Literal["terminal", "elicitation", "question"]
Origin = Literal["distill", "person", "guard", "impact", "delivery"]


class Citation(Frozen):
    """One piece of evidence, copied so that a decision outlives the inbox."""

    item: str
    source_type: SourceType
    occasion: str
    said_at: AwareDatetime
    quote: str
    lesson: str = ""
    url: str | None = None
    author: str | None = None
    authority: Authority = "unknown"
    quotable: bool = True


class FileEdit(Frozen):
    """An exact change to one file. None is an absent file; the text is base64 when `binary` is set."""

    before: str | None
    after: str | None
    binary: bool = False
    executable: bool | None = None  # None leaves the mode alone.
    worktree: str | None = None  # The only worktree that may take it, while that exists.

    @property
    def unused(self) -> set[str]:
        """Fields that a digest leaves out, so that the first release's digests still hold."""
        return {name for name in ("executable", "worktree") if getattr(self, name) is None}


class Conflict(Frozen):
    """An existing rule or another proposal that says the opposite."""

    id: str
    text: str
    source: str  # A path, or "proposal".


class Trial(Frozen):
    """What this wording found in changes that were already merged."""

    rule_text: str
    scope: Scope
    changes: int  # Those that were judged in full.
    flagged: int
    findings: int
    unjudged: int = 0

    def __str__(self) -> str:
        found = f" ({counted(self.findings, 'finding')})" if self.findings else ""
        gap = f"; {self.unjudged} more not judged" if self.unjudged else ""
        return f"flags {self.flagged} of {counted(self.changes, 'recent change')}{found}{gap}"


class Objection(Frozen):
    """What a model that read the code has against this wording."""

    rule_text: str
    scope: Scope
    warning: str


class Decided(Frozen):
    """A person's answer to a card."""

    type: Literal["decided"] = "decided"
    at: AwareDatetime
    decision: Literal["accept", "reject", "defer"]
    by: str
    channel: Channel
    digest: str
    delivery: Delivery
    quoted: tuple[str, ...] = ()  # The items whose quotes the card showed.
    creates: bool = False  # The card said that the target would be created.
    carries: tuple[str, ...] | None = None  # The upkeep that the card listed. None in older approvals.
    reason: str = ""  # Why it was rejected, if the person said.


class Revised(Frozen):
    """A person changed the wording, scope, target or delivery, which needs a card of its own."""

    type: Literal["revised"] = "revised"
    at: AwareDatetime
    by: str
    channel: Channel
    rule_text: str
    scope: Scope
    target: str
    delivery: Delivery | None
    review_by: date | None = None


class Delivered(Frozen):
    type: Literal["delivered"] = "delivered"
    at: AwareDatetime
    delivery: Delivery
    location: str  # The branch, the patch file or the edited file.
    commit: str | None = None
    url: str | None = None


class Lapsed(Frozen):
    """What happened to a proposal without anyone deciding on it."""

    type: Literal["superseded", "reopened", "retired", "restored"]
    at: AwareDatetime
    reason: str


Event = Decided | Revised | Delivered | Lapsed


class Proposal(Record):
    candidate_id: str  # Also the id of the rule that an `add` or a `replace` becomes.
    kind: Kind = "add"
    rule_text: str
    labels: tuple[Label, ...] = ("rule",)
    scope: Scope = "repository"
    evidence_refs: tuple[str, ...] = ()
    confidence: float
    rationale: str
    suggested_target: str  # Relative to the repository root, with forward slashes.
    status: Status = "pending"
    created_at: AwareDatetime
    repository: str
    origin: Origin = "distill"
    rank: float = 0.0  # Higher is shown first.
    draft: bool = False  # Made without a model.
    rule_id: str | None = None  # The rule that is reworded, replaced or retired.
    edit: FileEdit | None = None  # For kind `edit`: the change to `suggested_target`.
    delivery: Delivery | None = None  # The person's choice; None takes the default.
    review_by: date | None = None  # When the rule is to be looked at again.
    enforce_with: str | None = None  # A formatter or linter that could do this rule's job.
    trial: Trial | None = None
    warnings: tuple[str, ...] = ()  # Where it disagrees with today's code.
    objection: Objection | None = None  # One of those warnings, until the text or the scope changes.
    outdated: bool = False  # The code proves one of those warnings, so it is shown later.
    conflicts: tuple[Conflict, ...] = ()
    evidence: tuple[Citation, ...] = ()
    dissent: tuple[Citation, ...] = ()  # Stored lessons that ask for the opposite.
    history: tuple[Event, ...] = ()

    @property
    def key(self) -> str:
        return self.candidate_id

    @property
    def is_open(self) -> bool:
        return self.status in ("pending", "deferred")

    @property
    def approval(self) -> Decided | None:
        decisions = [event for event in self.history if isinstance(event, Decided)]
        return decisions[-1] if decisions and decisions[-1].decision == "accept" else None

    @property
    def rejected_because(self) -> str:
        decisions = [event for event in self.history if isinstance(event, Decided)]
        return decisions[-1].reason if decisions and self.status == "rejected" else ""

    @property
    def delivered(self) -> Delivered | None:
        return next((event for event in reversed(self.history) if isinstance(event, Delivered)), None)

    def change_digest(self, delivery: Delivery) -> str:
        """Name the exact change that a person consents to."""
        change = self.model_dump(include={"candidate_id", "kind", "rule_id", "rule_text", "suggested_target", "scope"})
        edit = self.edit.model_dump(exclude=self.edit.unused) if self.edit else None
        return digest(json.dumps([change, edit, delivery, self.review_by], sort_keys=True, default=str))


def rule_id_of(proposal: Proposal) -> str:
    """The rule that stands, or that goes, once the proposal is delivered."""
    return proposal.rule_id if proposal.rule_id and proposal.kind != "replace" else proposal.candidate_id


_FROM_CHATS = ("correction", "failure", "rating")


class Support(Frozen):
    pull_requests: int
    conversations: int
    notes: int
    reviewers: int
    latest: date | None

    def __str__(self) -> str:
        counts = {"PR": self.pull_requests, "conversation": self.conversations, "note": self.notes}
        parts = [counted(number, noun) for noun, number in counts.items() if number]
        if self.reviewers:
            parts.append(counted(self.reviewers, "reviewer"))
        return ", ".join([*parts, f"latest {self.latest}"]) if parts else ""


def support(evidence: Sequence[Citation]) -> Support:
    pulls = [citation for citation in evidence if citation.source_type in FROM_PULLS]
    chats = {citation.occasion for citation in evidence if citation.source_type in _FROM_CHATS}
    notes = {citation.occasion for citation in evidence if citation.source_type not in FROM_PULLS + _FROM_CHATS}
    return Support(
        pull_requests=len({citation.occasion for citation in pulls}),
        conversations=len(chats),
        notes=len(notes),
        reviewers=len({citation.author for citation in pulls if citation.author}),
        latest=max((citation.said_at.date() for citation in evidence), default=None),
    )


def one_per_occasion(evidence: Sequence[Citation], limit: int) -> list[Citation]:
    first = {citation.occasion: citation for citation in reversed(evidence)}
    return [citation for citation in evidence if first[citation.occasion] is citation][:limit]


def where_said(citation: Citation) -> str:
    return citation.url or f"a {citation.source_type.replace('_', ' ')} of {citation.said_at:%Y-%m-%d}"


def scope_words(scope: Scope) -> str:
    return "the whole repository" if scope == "repository" else ", ".join(scope)
