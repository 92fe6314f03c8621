"""Gathering one repository's lessons by topic, and finding those that repeat an active rule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.learn.clustering import Matrix, averaging, cluster, vectorise
from review_memory.learn.lessons import Lesson
from review_memory.rules.view import RuleView

# Quality is level from 0.16 to 0.22. Loose groups are the safer error, as the distiller can split one.
GROUP_THRESHOLD = 0.19
# A reviewer's raw sentence is full of chance words, so two of them must be this much more alike.
_DRAFT_STRICTNESS = 1.25


@dataclass(frozen=True)
class Topic:
    lessons: list[Lesson]  # The most typical first.
    rows: Matrix
    opposed: list[Lesson]  # What seems to ask for the opposite, among its own lessons or beside them.

    def cohesion(self) -> float:
        """The mean likeness of two of its lessons."""
        if (count := len(self.lessons)) == 1:
            return 1
        totals = np.bincount(self.rows.indices, self.rows.data)
        return float(totals @ totals - self.rows.data @ self.rows.data) / (count * (count - 1))


class Pool:
    """The lessons of one repository and the active rules, in one vector space."""

    def __init__(self, lessons: Sequence[Lesson], rules: Sequence[RuleView]) -> None:
        self._lessons, self._rules = lessons, rules
        self._row_of = {lesson.id: number for number, lesson in enumerate(lessons)}
        texts = [each.text for each in lessons] + [rule.rule_text for rule in rules]
        rows = vectorise(texts, [each.discussion for each in lessons] + [""] * len(rules))
        scale = [_DRAFT_STRICTNESS**-0.5 if each.draft else 1 for each in lessons] + [1] * len(rules)
        self._rows = rows.multiply(np.array(scale, np.float32)[:, None]).tocsr()

    def closest_rules(self, least: float) -> Iterator[tuple[Lesson, RuleView, float]]:
        """Each lesson that is at least that like a rule's wording and evidence, with the rule and the likeness."""
        if not self._rules:
            return
        count = len(self._lessons)
        members = [
            [count + number, *(self._row_of[item] for item in rule.evidence if item in self._row_of)]
            for number, rule in enumerate(self._rules)
        ]
        profiles = averaging(members, self._rows.shape[0]) @ self._rows
        lengths = np.sqrt(profiles.power(2).sum(axis=1)).clip(1e-9)
        scores = self._rows[:count] @ profiles.multiply(1 / lengths[:, None]).T
        best, closest = scores.max(axis=1).toarray().ravel(), np.ravel(scores.argmax(axis=1))
        for number in np.flatnonzero(best >= least).tolist():
            yield self._lessons[number], self._rules[int(closest[number])], float(best[number])

    def topics(self, lessons: Sequence[Lesson], alone: Callable[[Lesson], bool]) -> Iterator[Topic]:
        """Cluster some of the pool's lessons. `alone` says which make a topic even by themselves.

        A plain negation becomes a topic of its own. What only seems opposite stays, for the distiller to judge.
        """
        if not lessons:
            return
        for numbers in cluster(self._rows_of(lessons), [lesson.occasion for lesson in lessons], GROUP_THRESHOLD):
            if len(numbers) > 1 or alone(lessons[numbers[0]]):
                agreeing, opposed = _sides(self._typical_first([lessons[number] for number in numbers]))
                doubtful = [each for each in agreeing[1:] if guess(agreeing[0].text, each.text) == "opposite"]
                yield Topic(agreeing, self._rows_of(agreeing), opposed + doubtful)
                if opposed:
                    yield Topic(opposed, self._rows_of(opposed), agreeing)

    def _typical_first(self, lessons: list[Lesson]) -> list[Lesson]:
        rows = self._rows_of(lessons)
        typical = (rows @ rows.sum(axis=0)).round(4).tolist()
        ranked = sorted(zip(typical, lessons, strict=True), key=lambda pair: (-pair[0], -pair[1].confidence))
        return [lesson for _, lesson in ranked]

    def _rows_of(self, lessons: Sequence[Lesson]) -> Matrix:
        return self._rows[[self._row_of[lesson.id] for lesson in lessons]]


def _sides(lessons: list[Lesson]) -> tuple[list[Lesson], list[Lesson]]:
    against = {lesson.id for lesson in lessons if compare(lessons[0].text, lesson.text) == "opposite"}
    return [each for each in lessons if each.id not in against], [each for each in lessons if each.id in against]
