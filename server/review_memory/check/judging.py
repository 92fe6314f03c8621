"""Putting a review's passes to a model, or handing them to the calling agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from review_memory.check.passes import FINDING, VERIFYING
from review_memory.check.results import Checked
from review_memory.check.review import Review
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.text import counted
from review_memory.engines import cache
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.choice import ENGINE_VARIABLE, Engine
from review_memory.engines.leases import open_packets
from review_memory.engines.queue import TRIES
from review_memory.engines.results import Budget, Handout, Judged, Usage
from review_memory.engines.run import judge
from review_memory.engines.stage import AGENT_ENGINE, Form, Json, Stage, Task

NO_MODEL = (
    "Judging a rule takes a model. Choose one with --engine opencode, PROVIDER:MODEL or agent, "
    f"or set {ENGINE_VARIABLE}."
)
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

    def review(self, review: Review) -> Checked:
        self.broken = NO_MODEL if self.engine.name == OFFLINE_ENGINE else None
        stops = {}
        for stage in review.passes():
            stop = self._ask(stage) if stage.tasks else None
            if stop:
                stops[stage.form.name] = stop
        checked = _report(review, self.engine.name, stops)
        return checked.model_copy(update={"usage": self.usage, "cached": self.cached})

    def _ask(self, stage: Stage) -> str | None:
        """Returns why the pass ended early."""
        if self.broken:
            return self.broken
        try:
            result = self.run(stage, self.engine, self.budget.after(self.usage))
        except ReviewMemoryError as error:
            self.broken = str(error)
            return self.broken
        self.usage += result.usage
        self.answered += result.accepted
        self.cached += result.cached
        if result.stopped and self.usage.calls >= self.budget.calls:  # The loop knows only what was left of the cap.
            return f"The cap of {counted(self.budget.calls, 'call')} is reached (--max-calls). Run it again to go on."
        return result.stopped


def exchange(review: Review, answers: Json | None) -> Handout | Checked:
    """Take the agent's answers, then hand out the next packet of any pass, or else report."""
    taken = submit_answers(review.stage(_form_of(review, answers)), answers) if answers else Handout()
    fate = {"accepted": taken.accepted, "refused": taken.refused[:_MOST_REFUSALS]}
    cached = -taken.accepted  # The passes find what was just accepted in the cache.
    for stage in review.passes():
        handout = next_packet(stage) if stage.tasks else Handout()
        cached += handout.cached
        if handout.packet:
            return handout.model_copy(update=fate | {"cached": max(0, cached), "outcome": "pending", "findings": []})
    return _report(review, AGENT_ENGINE, {}).model_copy(update=fate | {"cached": max(0, cached)})


def _form_of(review: Review, answers: Json) -> Form:
    packet = open_packets(review.store).get(str(answers.get("packet")))
    return VERIFYING if packet and packet.stage == VERIFYING.name else FINDING


def _report(review: Review, engine: str, stops: Mapping[str, str]) -> Checked:
    strikes = cache.strikes(review.store)

    def why_unanswered(form: Form, task: Task) -> str:
        failed = strikes.readable(cache.strikes_key(form, task, engine))
        why = stops.get(form.name, "Another run is judging it. Try again when that has ended.")
        if failed and failed.count >= TRIES:
            why = f"No usable answer came ({failed.reason.rstrip('.')}). Try another engine, or --retry-parked."
        elif failed:
            why = f"The last try failed ({failed.reason.rstrip('.')}). {why}"
        return f"A finding is not verified. {why}" if form == VERIFYING else why

    return review.report(why_unanswered)
