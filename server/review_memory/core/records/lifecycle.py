"""How a proposal moves. Nothing else sets a status."""

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Decided, Event, Proposal, Revised, Status

_OPEN: tuple[Status, ...] = ("pending", "deferred")
_MOVES: dict[str, tuple[tuple[Status, ...], Status]] = {
    "accept": (_OPEN, "approved"),
    "reject": (_OPEN, "rejected"),
    "defer": (_OPEN, "deferred"),
    "revised": (_OPEN, "pending"),
    "superseded": (_OPEN, "superseded"),
    # A rule is delivered again when its branch is rebuilt or its pull request is opened later.
    "delivered": (("approved", "integrated"), "integrated"),
    "reopened": (("approved", "integrated"), "deferred"),
    "reconsidered": (("rejected",), "pending"),
    "retired": (("integrated",), "retired"),
    "restored": (("retired",), "integrated"),  # The change that retired it was never merged.
}


def advance(proposal: Proposal, event: Event) -> Proposal:
    move: str = event.decision if isinstance(event, Decided) else event.type
    if move == "reopened" and proposal.status == "rejected":
        move = "reconsidered"  # Stored as "reopened", which every release can read.
    allowed_from, status = _MOVES[move]
    name = proposal.candidate_id
    if proposal.status not in allowed_from:
        raise ReviewMemoryError(
            f"Proposal {name} is {proposal.status}, so '{move}' does not apply. See `review-memory show {name}`."
        )
    if isinstance(event, Decided) and event.digest != proposal.change_digest(event.delivery):
        raise ReviewMemoryError(f"Proposal {name} changed after its card was shown. Run `review-memory review {name}`.")
    changes: dict[str, object] = {"status": status, "history": (*proposal.history, event)}
    if isinstance(event, Revised):
        changes |= {
            "rule_text": event.rule_text,
            "scope": event.scope,
            "suggested_target": event.target,
            "delivery": event.delivery,
            "review_by": event.review_by,
        }
    return proposal.model_copy(update=changes)


def undecided(proposal: Proposal) -> Proposal:
    """The proposal before its first move, for a copy whose decisions do not count where it is read."""
    return proposal.model_copy(update={"status": "pending", "history": ()})


def has_consent(proposal: Proposal) -> bool:
    """Whether a person accepted this proposal exactly as it now stands."""
    approval = proposal.approval
    return (
        proposal.status in ("approved", "integrated")
        and approval is not None
        and approval.digest == proposal.change_digest(approval.delivery)
    )
