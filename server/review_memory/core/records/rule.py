"""The committed records (rules, edits, declined ideas), and what became of a rule in use."""

from datetime import date
from typing import Literal

from pydantic import AwareDatetime

from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Committed, Identified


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


FindingFate = Literal["accepted", "rejected", "fixed", "unresolved", "obsolete"]


class Feedback(Identified):
    """The latest outcome of one finding. `id` is the finding's, so recording it twice counts once."""

    rule_id: str
    outcome: FindingFate
    at: AwareDatetime
    occasion: str
    url: str | None = None


class Match(Identified):
    """Evidence that repeats or contradicts a rule the team already has. `id` is the item's."""

    rule_id: str
    contradicts: bool = False
    occasion: str
    said_at: AwareDatetime
    url: str | None = None


class Forgotten(Identified):
    """An item id, or a hashed author name, that must not be collected again."""

    at: AwareDatetime
