"""What became of a rule in use."""

from typing import Literal

from pydantic import AwareDatetime

from review_memory.domain.record import Identified

Outcome = Literal["accepted", "rejected", "fixed", "unresolved", "obsolete"]


class Feedback(Identified):
    """The latest outcome of one finding. `id` is the finding's, so recording it twice counts once."""

    rule_id: str
    outcome: Outcome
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
