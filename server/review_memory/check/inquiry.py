"""What the rules' and the lenses' parts of one review share: the hunks, the code served, and what is unanswered."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from review_memory.check.change import Change, Hunk
from review_memory.check.context import Context, Served
from review_memory.check.formats import Lint
from review_memory.check.overview import Overview
from review_memory.check.passes import CheckForm, Pass, asides
from review_memory.core.store.store import Store
from review_memory.engines.stage import Json, Task

_MOST_LINTS = 10


class Question(NamedTuple):
    task: Task
    hunk: Hunk

    def adding(self, fields: Json) -> "Question":
        return Question(self.task.model_copy(update={"shown": self.task.shown | fields}), self.hunk)


@dataclass
class Inquiry:
    store: Store
    change: Change
    hunks: Sequence[Hunk]
    lints: Sequence[Lint]
    context: Context
    overview: Overview
    unanswered: dict[str, tuple[CheckForm, Task]] = field(default_factory=dict)  # By hunk.
    unadvised: set[str] = field(default_factory=set)  # Hunks with an open question that could fail nothing.

    @cached_property
    def advisory_rules(self) -> set[str]:
        standard = self.change.standard
        return {rule.id for rule in standard.rules if not standard.binds(rule)}

    def _only_advises(self, task: Task) -> bool:
        return bool(task.shared) and all(shown.get("id") in self.advisory_rules for shown in task.shared)

    def stage(self, form: CheckForm, questions: Sequence[Question] = (), share: float = 1) -> Pass:
        rule_ids = {rule.id for rule in self.change.standard.rules}
        hard = {task.id for task, hunk in questions if hunk.risk == "high"}
        share = share if self.change.standard.lenses else 1
        tasks = sorted((each.task for each in questions), key=self._only_advises)
        return Pass(self.store, form, rule_ids, tasks, hard=hard, share=share)

    def answered(self, stage: Pass, questions: Sequence[Question]) -> Iterator[tuple[Question, Sequence[Json]]]:
        """The others leave their hunks uncovered."""
        for question in questions:
            if question.task.id in stage.answers:
                yield question, stage.answers[question.task.id]
            elif self._only_advises(question.task) and question.hunk.id not in self.change.optional:
                self.unadvised.add(question.hunk.id)
            else:
                self.unanswered[question.hunk.id] = stage.form, question.task

    def serve(self, hunk: Hunk, entries: Sequence[Json]) -> Served | None:
        needs = asides(entries, "need")
        return self.context.serve(hunk, needs) if needs else None

    def surroundings(self, hunk: Hunk, numbers: Sequence[int], served: Served | None) -> Json:
        parts = [self.context.enclosing(hunk, numbers), served.text if served else ""]
        return {"context": "\n\n".join(filter(None, parts))} if any(parts) else {}

    def linted(self, hunk: Hunk) -> Json:
        told: list[Json] = []
        for lint in self.lints:
            if len(told) == _MOST_LINTS:
                break
            if not lint.path.endswith(hunk.path):
                continue
            line = next((line for line in hunk.changed if lint.is_at(hunk.path, line.number)), None)
            if line:
                told.append({"quote": line.text.strip()[:80], "says": self.change.redactor.clean(lint.message)})
        return {"linted": told} if told else {}


def is_all_refuted(suspects: int, quotes: int, entries: Sequence[Json], served: Served) -> bool:
    """For quotes that name no suspect. Where code is lacking, one cannot speak for a suspect that waits for it."""
    lacks_code = bool(served.missing or asides(entries, "need"))
    return quotes >= (suspects if lacks_code else 1)


def why_unserved(names: Sequence[str]) -> str:
    return f"It hangs on code that could not be served: {', '.join(names)}."
