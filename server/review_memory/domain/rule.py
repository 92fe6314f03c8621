"""The records that are committed: approved rules and edits, and ideas that the team turned down."""

from datetime import date
from typing import Literal

from pydantic import AwareDatetime

from review_memory.domain.labeling import Label
from review_memory.domain.proposal import Scope
from review_memory.domain.record import Committed, Identified


class EvidenceLink(Committed):
    item: str
    said_at: AwareDatetime
    url: str | None = None


class Rule(Identified, Committed):
    rule_text: str
    scope: Scope
    labels: tuple[Label, ...]
    target: str
    rationale: str
    evidence: tuple[EvidenceLink, ...]
    approver: str
    approved_at: AwareDatetime
    digest: str  # Of the parsed list item, whitespace aside. It is not the consent digest.
    review_by: date | None = None
    reworded_by: tuple[str, ...] = ()  # Proposal ids, oldest first.


class Declined(Identified, Committed):
    rule_text: str
    reason: Literal["rejected", "retired"]
    by: str
    at: AwareDatetime
    evidence_refs: tuple[str, ...] = ()


class RecordedEdit(Identified, Committed):
    """A harness file's content that a person approved or `init` wrote. `id` derives from `path` and `digest`."""

    path: str
    digest: str | None  # Of what the file says, apart from layout and rule lines. None is a deleted file.
    by: str
    at: AwareDatetime
