"""Putting a review's passes to a model, or handing them to the calling agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from review_memory.check.passes import CheckForm, Pass
from review_memory.check.results import Checked
from review_memory.check.review import Review
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.text import counted
from review_memory.engines import cache
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.choice import ENGINE_VARIABLE, Engine, configured_engine
from review_memory.engines.leases import open_packets
from review_memory.engines.queue import TRIES
from review_memory.engines.results import Budget, Handout, Judged, Usage
from review_memory.engines.run import judge
from review_memory.engines.stage import AGENT_ENGINE, Json, Stage, Task

NO_MODEL = (
    "Judging a change takes a model. Choose one with --engine claude, codex, opencode, PROVIDER:MODEL or agent, "
    f"or set {ENGINE_VARIABLE}."
)
_CAP = "The cap of"
_MOST_REFUSALS = 10  # Each hunk that is handed out again carries its own.


@dataclass
class Judge:
    """A model, what it may spend on one review, and what it did spend."""

    engine: Engine
    budget: Budget
    run: Callable[[Stage, Engine, Budget], Judged] = judge
    usage: Usage = field(default_factory=Usage)
    answered: int = 0
    cached: int = 0
    broken: str | None = None  # A wrong key, model or address, which no other review would get past.
    second: Engine | None = None  # For high-risk hunks and disputes.
    warnings: list[str] = field(default_factory=list)

    def review(self, review: Review) -> Checked:
        self.broken = NO_MODEL if self.engine.name == OFFLINE_ENGINE else None
        tokens = review.change.standard.config.check.review_tokens
        if tokens and tokens < self.budget.tokens:
            self.budget = self.budget.model_copy(update={"tokens": tokens})
        before = self.answered
        stops, was_held_back = self._go_through(review)
        cached = self.cached  # Later turns find this one's answers in the cache.
        while was_held_back and self.answered > before:  # What verifying left of its share goes to the other hunks.
            before = self.answered
            stops, was_held_back = self._go_through(review)
        self.cached = cached
        checked = _report(review, self.engine.name, stops).noting(*dict.fromkeys(self.warnings))
        return checked.model_copy(update={"usage": self.usage, "cached": self.cached})

    def _go_through(self, review: Review) -> tuple[dict[str, str], bool]:
        """Returns why passes ended early, and whether one of them had only a share of the budget."""
        stops = {}
        was_held_back = False
        for stage in review.passes(has_second_engine=bool(self.second), is_capped=True):
            for engine, part in self._divide(stage):
                stop = self._ask(part, engine) if part.tasks else None
                if stop:
                    stops[stage.form.name] = stop
                    was_held_back |= stage.share < 1 and stop.startswith(_CAP)
        return stops, was_held_back

    def _divide(self, stage: Pass) -> list[tuple[Engine, Pass]]:
        """The parts keep their answers in the whole."""
        if not self.second:
            return [(self.engine, stage)]
        hard = replace(stage, tasks=[task for task in stage.tasks if task.id in stage.hard])
        rest = replace(stage, tasks=[task for task in stage.tasks if task.id not in stage.hard])
        return [(self.second, hard), (self.engine, rest)]

    def _ask(self, stage: Pass, engine: Engine) -> str | None:
        """Returns why the pass ended early."""
        if self.broken:
            return self.broken
        left = self.budget.after(self.usage)
        try:
            result = self.run(stage, engine, left.part(stage.share) if left.calls > 0 else left)
        except ReviewMemoryError as error:
            self.broken = str(error)
            return self.broken
        self.usage += result.usage
        self.answered += result.accepted
        self.cached += result.cached
        self.warnings += result.warnings
        # The loop knows only what was left of a cap.
        if result.stopped and (self.usage.calls >= self.budget.calls or "--max-calls" in result.stopped):
            return f"{_CAP} {counted(self.budget.calls, 'call')} is reached (--max-calls). Run it again to go on."
        if result.stopped and "--max-tokens" in result.stopped:
            return (
                f"{_CAP} {self.budget.tokens:,} tokens leaves no room for a call (--max-tokens, or `review_tokens` "
                "under [check]). Run it again to go on."
            )
        return result.stopped


def second_engine(name: str) -> Engine | None:
    if name in (AGENT_ENGINE, OFFLINE_ENGINE):
        raise UsageError("--second-engine takes opencode or PROVIDER:MODEL.")
    return configured_engine(name)


def exchange(review: Review, answers: Json | None) -> Handout | Checked:
    """Take the agent's answers, then hand out the next packet of any pass, or else report."""
    taken = submit_answers(_stage_of(review, answers), answers) if answers else Handout()
    fate = {"accepted": taken.accepted, "refused": taken.refused[:_MOST_REFUSALS]}
    cached = -taken.accepted  # The passes find what was just accepted in the cache.
    for stage in review.passes():
        handout = next_packet(stage) if stage.tasks else Handout()
        cached += handout.cached
        if handout.packet:
            return handout.model_copy(update=fate | {"cached": max(0, cached), "outcome": "pending", "findings": []})
    return _report(review, AGENT_ENGINE, {}).model_copy(update=fate | {"cached": max(0, cached)})


def _stage_of(review: Review, answers: Json) -> Pass:
    packet = open_packets(review.store).get(str(answers.get("packet")))
    return review.stage(packet.stage if packet else "")


def _report(review: Review, engine: str, stops: Mapping[str, str]) -> Checked:
    strikes = cache.strikes(review.store)

    def why_unanswered(form: CheckForm, task: Task) -> str:
        failed = strikes.readable(cache.strikes_key(form, task, engine))
        why = stops.get(form.name, "Another run is judging it. Try again when that has ended.")
        if failed and failed.count >= TRIES:
            why = f"No usable answer came ({failed.reason.rstrip('.')}). Try another engine, or --retry-parked."
        elif failed:
            why = f"The last try failed ({failed.reason.rstrip('.')}). {why}"
        return f"A finding is not verified. {why}" if form.verifies else why

    return review.report(why_unanswered)
