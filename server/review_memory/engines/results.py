"""What a stage's run may spend, and what it reports."""

from typing import Self

from pydantic import ConfigDict, Field

from review_memory.core.records.record import Frozen
from review_memory.engines.stage import Json


class Usage(Frozen):
    """Input, cached, output and reasoning tokens do not overlap. `retry_tokens` is the part spent on asking again."""

    calls: int = 0
    retries: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    retry_tokens: int = 0
    cost_usd: float | None = None  # At list prices, where they are known.

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.cached_tokens + self.output_tokens + self.reasoning_tokens

    def __add__(self, other: "Usage") -> "Usage":
        counts = {name: value + getattr(other, name) for name, value in self if name != "cost_usd"}
        costs = [cost for cost in (self.cost_usd, other.cost_usd) if cost is not None]
        return Usage(**counts, cost_usd=round(sum(costs), 6) if costs else None)


class Budget(Frozen):
    """Hard caps on one run."""

    calls: int = 500
    tokens: int = 2_000_000
    tasks: int | None = None

    def part(self, fraction: float) -> Self:
        """A share for the first of two stages, so that the second still runs."""
        shares = {"calls": max(1, int(self.calls * fraction)), "tokens": int(self.tokens * fraction)}
        return self.model_copy(update=shares)

    def after(self, spent: Usage) -> "Budget":
        """What is left for the next stage, whose tasks are of another kind."""
        return Budget(calls=self.calls - spent.calls, tokens=self.tokens - spent.tokens)


class Refused(Frozen):
    item: str
    reason: str


class Tally(Frozen):
    accepted: int = 0
    cached: int = Field(default=0, description="Answers that were paid for earlier and used again.")
    refused: tuple[Refused, ...] = ()
    counts: dict[str, int] = Field(default_factory=dict)
    parked: int = Field(default=0, description="Left aside after several unusable answers from this engine.")
    remaining: int = Field(default=0, description="Still queued, not counting this packet or the parked.")


class Judged(Tally):
    """A run of a model or of the offline engine."""

    engine: str
    usage: Usage = Field(default_factory=Usage)
    stopped: str | None = None  # Why it ended early; the same command carries on.
    warnings: tuple[str, ...] = ()


class Handout(Tally):
    """The fate of the last answers, and the next packet. Its tasks are an extra field, named by the stage."""

    model_config = ConfigDict(extra="allow")

    packet: str | None = Field(default=None, description="Null when there is nothing more to answer.")
    instructions: str = ""
    answer_schema: Json = Field(default_factory=dict)


class Estimate(Frozen):
    tasks: int
    cached: int
    calls: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None = None  # At list prices, where they are known, and without reasoning.

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens
