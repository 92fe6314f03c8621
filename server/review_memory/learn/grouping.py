"""Gathering one repository's lessons by topic, and finding those that repeat an active rule."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.learn.clustering import Matrix, Space, averaging, cluster, embed
from review_memory.learn.lessons import Lesson
from review_memory.rules.view import RuleView, Standing

# Quality is level from 0.16 to 0.22. Loose groups are the safer error, as the distiller can split one.
GROUP_THRESHOLD = 0.19
# A reviewer's raw sentence is full of chance words, so two of them must be this much more alike.
_DRAFT_STRICTNESS = 1.25


@dataclass(frozen=True)
class Topic:
    lessons: list[Lesson]  # The most typical first.
    rows: Matrix
    opposed: list[Lesson]  # What seems to ask for the opposite, among its own lessons or beside them.

    @property
    def has_decision(self) -> bool:
        return any(lesson.decision for lesson in self.lessons)

    def cohesion(self) -> float:
        """The mean likeness of two of its lessons."""
        count = len(self.lessons)
        if count == 1:
            return 1
        totals = np.bincount(self.rows.indices, self.rows.data)
        return float(totals @ totals - self.rows.data @ self.rows.data) / (count * (count - 1))


class Pool:
    """The lessons of one repository and the rules in force, in one vector space."""

    def __init__(self, lessons: Sequence[Lesson], rules: Sequence[RuleView], space: Space | None = None) -> None:
        self._lessons, self._rules = lessons, rules
        self._row_of = {lesson.id: number for number, lesson in enumerate(lessons)}
        texts, discussions, scale = [], [], []
        for lesson in lessons:
            texts.append(lesson.text)
            discussions.append(lesson.discussion)
            scale.append(_DRAFT_STRICTNESS**-0.5 if lesson.draft else 1)
        for rule in rules:  # Their rows follow the lessons'.
            texts.append(rule.rule_text)
            discussions.append(rule.heading)
            scale.append(1)
        rows, self.space = embed(texts, discussions, space)
        self._rows = rows.multiply(np.array(scale, np.float32)[:, None]).tocsr()

    def closest_rules(self, least: float, standing: Standing = "active") -> Iterator[tuple[Lesson, RuleView, float]]:
        """Each lesson that is at least that like a rule's wording and evidence, with the rule and the likeness."""
        rules, profiles = self._profiles(standing)
        if not rules or not self._lessons:
            return
        scores = self._rows[: len(self._lessons)] @ profiles.T
        best = scores.max(axis=1).toarray().ravel()
        closest = np.ravel(scores.argmax(axis=1))
        for number in np.flatnonzero(best >= least).tolist():
            yield self._lessons[number], rules[int(closest[number])], float(best[number])

    def written_near(self, topic: Topic, most: int) -> list[tuple[RuleView, float]]:
        """The written rules that are most like any of a topic's lessons, with the likeness, closest first."""
        rules, profiles = self._written
        if not rules:
            return []
        best = (topic.rows @ profiles.T).toarray().max(axis=0)
        closest = np.argsort(-best, kind="stable")[:most].tolist()
        return [(rules[number], float(best[number])) for number in closest if best[number] > 0]

    def centres(self, clusters: Sequence[Sequence[str]]) -> Matrix:
        numbers = []
        for ids in clusters:
            numbers.append([self._row_of[name] for name in ids])
        return averaging(numbers, self._rows.shape[0]) @ self._rows

    @cached_property
    def _written(self) -> tuple[list[RuleView], Matrix]:
        return self._profiles("written")

    def _profiles(self, standing: Standing) -> tuple[list[RuleView], Matrix]:
        rules, members = [], []
        for own_row, rule in enumerate(self._rules, start=len(self._lessons)):
            if rule.standing == standing:
                rules.append(rule)
                members.append([own_row, *(self._row_of[item] for item in rule.evidence if item in self._row_of)])
        profiles = averaging(members, self._rows.shape[0]) @ self._rows
        lengths = np.sqrt(profiles.power(2).sum(axis=1)).clip(1e-9)
        return rules, profiles.multiply(1 / lengths[:, None]).tocsr()

    def topics(self, lessons: Sequence[Lesson], alone: Callable[[Lesson], bool]) -> Iterator[Topic]:
        """Cluster some of the pool's lessons. `alone` says which make a topic even by themselves.

        A plain negation becomes a topic of its own. What only seems opposite stays, for the distiller to judge.
        """
        if not lessons:
            return
        occasions = [lesson.occasion for lesson in lessons]
        for numbers in cluster(self._rows_of(lessons), occasions, GROUP_THRESHOLD):
            members = [lessons[number] for number in numbers]
            if len(members) == 1 and not alone(members[0]):
                continue
            agreeing, opposed = _sides(self._typical_first(members))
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
    """Those that go with the first, and those that plainly negate it."""
    agreeing, opposed = [], []
    for lesson in lessons:
        if compare(lessons[0].text, lesson.text) == "opposite":
            opposed.append(lesson)
        else:
            agreeing.append(lesson)
    return agreeing, opposed
