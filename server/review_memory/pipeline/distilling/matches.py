"""Evidence that repeats or contradicts an active rule is counted against it, and not proposed."""

from collections.abc import Iterable

from review_memory.domain.feedback import Match
from review_memory.pipeline.distilling.known import Knowledge, Known
from review_memory.pipeline.distilling.lessons import Lesson, Lessons
from review_memory.store.store import Store


class Matches:
    """`store.matches` with changes that are not yet written."""

    def __init__(self, store: Store) -> None:
        self._folder = store.matches
        self._changed: dict[str, Match | None] = {}

    def begin_again(self, lessons: Lessons, knowledge: Knowledge) -> None:
        """Drop what a survey will find afresh. A rule that is retired, or on another branch, keeps its history."""
        for match in self._folder.all():
            known = knowledge.by_id.get(match.rule_id)
            if (known and known.standing == "active") or not lessons.get(match.id):
                self._changed[match.id] = None

    def add(self, lesson: Lesson, rule: Known, *, contradicts: bool = False) -> None:
        if lesson.id not in rule.evidence:
            said = lesson.citation
            self._changed[lesson.id] = Match(
                id=lesson.id,
                rule_id=rule.id,
                contradicts=contradicts,
                occasion=said.occasion,
                said_at=said.said_at,
                url=said.url,
            )

    def drop(self, items: Iterable[str]) -> None:
        self._changed |= dict.fromkeys(items)

    def get(self, item: str) -> Match | None:
        return self._changed[item] if item in self._changed else self._stored(item)

    def write(self) -> int:
        """Returns how many are new or changed."""
        new = [match for item, match in self._changed.items() if match and match != self._stored(item)]
        self._folder.put_many(new)
        self._folder.delete(*(item for item, match in self._changed.items() if not match))
        self._changed.clear()
        return len(new)

    def _stored(self, item: str) -> Match | None:
        return self._folder.readable(item)
