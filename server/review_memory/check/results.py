"""What a check reports."""

from collections import Counter
from typing import Literal

from pydantic import Field

from review_memory.check.risk import Risk
from review_memory.core.config import SEVERITIES, Severity
from review_memory.core.records.record import Frozen
from review_memory.core.text import counted, one_line
from review_memory.engines.results import Refused, Usage

CheckOutcome = Literal["clean", "findings", "incomplete"]
RULES_LENS = "rules"
REJECTED_FINDING = "rejected-"  # Starts the id of evidence that people did not want a lens's finding.
NOT_JUDGED = "only written rules apply"  # A note says why they were not judged.
PARTLY_JUDGED = "judged, but not against every written rule"


class Sighting(Frozen):
    """Another line or lens that shows a finding's cause."""

    path: str
    line: int
    lens: str
    reason: str


class Finding(Frozen):
    id: str  # The same for as long as the rule or lens, the path and the line's text are.
    hunk: str
    rule: str | None  # None unless the lens is "rules".
    rule_text: str  # Empty without a rule.
    path: str
    line: int
    quote: str
    reason: str
    fix: str
    risk: Risk
    verified: bool  # False if the second pass gave no verdict.
    removed: bool = False  # The quoted line was removed, and `line` is where it stood.
    columns: tuple[int, int] = (1, 1)  # Of the quote's first character, and just past its last.
    taught_by: str | None = None
    written_at: str | None = None  # The file and line of a hand-written rule.
    commit: str | None = None  # In a trial.
    lens: str = RULES_LENS
    severity: Severity = "high"
    impact: str = ""
    evidence: str = ""  # Code that shows it. It occurs in what the model was shown.
    suggestion: str | None = None  # The exact text to put in place of the whole line, indentation included.
    unverified: str | None = None  # Why `verified` is false.
    also: tuple[Sighting, ...] = ()

    @property
    def topic(self) -> str:
        """Its rule's id, or else its lens."""
        return self.rule or self.lens

    @property
    def heading(self) -> str:
        return self.rule_text or f"{self.lens.capitalize()} ({self.severity})"

    def reaches(self, severity: Severity) -> bool:
        return SEVERITIES.index(self.severity) <= SEVERITIES.index(severity)


class Signal(Frozen):
    """What code found out without a model: "secrets", "conflict markers", "linters" or "ci"."""

    name: str
    status: Literal["pass", "fail", "unavailable"]
    detail: str = ""


class Coverage(Frozen):
    id: str
    path: str
    line: int | None = None
    status: Literal["covered", "skipped", "unavailable"] = "unavailable"
    reason: str
    risk: Risk | None = None  # None for what was left out.


class Checked(Frozen):
    packet: None = None
    outcome: CheckOutcome
    change: str
    findings: tuple[Finding, ...]
    hunks: tuple[Coverage, ...]
    coverage: dict[str, int]
    refuted: int = 0  # By the second pass.
    linted: int = 0  # Left to the linter that had reported them.
    usage: Usage = Field(default_factory=Usage)
    cached: int = 0
    accepted: int = 0
    refused: tuple[Refused, ...] = ()
    notes: tuple[str, ...] = ()
    unpublished: str | None = None  # Why the forge did not get all of it.
    rate_limited: bool = False  # That was the cause.
    lenses: tuple[str, ...] = ()  # Those that were on.
    fail_on: Severity = "high"
    summary: str = ""  # What changed, in a model's words and at most three lines.
    signals: tuple[Signal, ...] = ()
    raised: tuple[Finding, ...] = ()  # All that was not refuted, before any was merged or left to a linter.
    risk: Risk = "low"  # Of the riskiest hunk.

    @property
    def failing(self) -> list[Finding]:
        """The findings that make the command exit 1."""
        return [finding for finding in self.findings if finding.reaches(self.fail_on)]

    @property
    def has_gaps(self) -> bool:
        """Whether anything went unjudged, even where that fails nothing."""
        return self.outcome == "incomplete" or any(hunk.reason in (NOT_JUDGED, PARTLY_JUDGED) for hunk in self.hunks)

    def noting(self, *notes: str) -> "Checked":
        return self.model_copy(update={"notes": (*self.notes, *notes)})

    @property
    def why_skipped(self) -> str:
        return ", ".join(dict.fromkeys(hunk.reason for hunk in self.hunks if hunk.status == "skipped"))

    @property
    def verdict(self) -> str:
        found = counted(len(self.findings), "finding")
        if self.outcome == "incomplete":
            return f"Incomplete: {found} so far"
        if self.findings:
            return found
        if self.has_gaps:
            return "No findings so far" if self.coverage["covered"] else "Nothing was judged"
        return "No findings" if self.coverage["covered"] else "Nothing to judge"

    @property
    def extent(self) -> str:
        """Such as "3 hunks covered, 2 skipped (binary)"."""
        if not self.hunks:
            return "nothing has changed"
        parts = [f"{counted(self.coverage['covered'], 'hunk')} covered"]
        if self.why_skipped:
            parts.append(f"{self.coverage['skipped']:,} skipped ({self.why_skipped})")
        if self.coverage["unavailable"]:
            parts.append(f"{self.coverage['unavailable']:,} unavailable")
        return ", ".join(parts)

    @property
    def gaps(self) -> list[str]:
        """Why hunks are unavailable, one sentence a cause."""
        missed = [hunk for hunk in self.hunks if hunk.status == "unavailable"]
        first_path = {hunk.reason: one_line(hunk.path) for hunk in reversed(missed)}
        sentences = []
        for why, number in Counter(hunk.reason for hunk in missed).most_common():
            others = f" and {number - 1:,} more" if number > 1 else ""
            sentences.append(f"{first_path[why]}{others}: {why}")
        return sentences
