"""Proposals as both doors list them."""

from pydantic import Field

from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import (
    Conflict,
    Kind,
    Proposal,
    Scope,
    Status,
    Support,
    one_per_occasion,
    support,
)
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store

PAGE = 10


class Listed(Frozen):
    """It links to evidence and quotes none, so that strangers' words stay out of an agent's context."""

    candidate_id: str
    kind: Kind
    status: Status
    rule_text: str
    labels: tuple[Label, ...]
    scope: Scope
    suggested_target: str
    rule_id: str | None = Field(description="The rule that is reworded, replaced or retired.")
    confidence: float
    rationale: str
    draft: bool = Field(description="Made without a model.")
    enforce_with: str | None = Field(description="A formatter or linter that could do this rule's job.")
    conflicts: tuple[Conflict, ...]
    warnings: tuple[str, ...] = Field(default=(), description="Where it disagrees with today's code.")
    support: Support
    links: tuple[str, ...]
    evidence_refs: tuple[str, ...]


def listed(proposal: Proposal) -> Listed:
    links = [citation.url for citation in one_per_occasion(proposal.evidence, 3) if citation.url]
    return Listed.model_validate(dict(proposal) | {"support": support(proposal.evidence), "links": links})


def count_proposals(store: Store, status: Status) -> int:
    return store.proposals.count_in(status)
