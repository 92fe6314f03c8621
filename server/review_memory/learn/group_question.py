"""What the distiller is shown of one group, and what is needed to save its answer."""

from collections.abc import Container, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING

from review_memory.core.records.proposal import Proposal
from review_memory.core.text import digest, one_line, shorten
from review_memory.engines.stage import Json, printed_size
from review_memory.learn.existing_rules import Knowledge
from review_memory.learn.ideas import Group, Queued
from review_memory.learn.lessons import Lesson, spread, weight
from review_memory.learn.written_context import in_context
from review_memory.rules.view import RuleView

if TYPE_CHECKING:  # It loads NumPy, which a draft's packet does not need.
    from review_memory.learn.grouping import Topic

_MOST_SHOWN = 16
_MOST_NEARBY = 4
_GROUP_BYTES = 12_000
_NEARBY_WRITTEN = 0.12


def question(
    topic: "Topic",
    existing: Knowledge,
    seen: Container[tuple[str, str]],
    suspected: Mapping[str, RuleView],
    written: Sequence[tuple[RuleView, float]],
) -> Queued:
    lessons = topic.lessons
    places = _places_to_show(lessons, seen)
    shown = [lessons[place] for place in places]
    likeness = (topic.rows @ topic.rows[places].T).toarray()
    stands_for = {lesson.id: [lesson.id] for lesson in shown}
    for lesson, closest in zip(lessons, likeness.argmax(axis=1), strict=True):
        if lesson.id not in stands_for:
            stands_for[shown[closest].id].append(lesson.id)
    keys = {lesson.id: lesson.key for lesson in lessons}
    doubtful = {lesson.id: suspected[lesson.id] for lesson in lessons if lesson.id in suspected}
    pairs = []
    for first, second in combinations(range(len(shown)), 2):
        if shown[first].occasion != shown[second].occasion:
            value = round(float(likeness[places[first], second]), 3)
            pairs.append((shown[first].id, shown[second].id, value))
    alike = [rule for rule, closeness in written[:2] if closeness >= _NEARBY_WRITTEN]
    return Queued(
        weight=weight(lessons, topic.cohesion()),
        written=tuple(rule.id for rule, _ in written),
        id="g" + digest(*sorted(name + key for name, key in keys.items()))[:9],
        shown={
            "items": shown_items(shown),
            "nearby_rules": nearby_rules(lessons, existing, list(dict.fromkeys(doubtful.values())), alike),
        },
        group=Group(
            repository=lessons[0].repository,
            lessons=keys,
            stands_for={name: tuple(others) for name, others in stands_for.items()},
            likeness=tuple(pairs),
            opposed=tuple(lesson.id for lesson in topic.opposed),
            doubtful=tuple(doubtful),
        ),
    )


def _places_to_show(lessons: Sequence[Lesson], seen: Container[tuple[str, str]]) -> list[int]:
    """As many as fit: the most typical, then decisions and what is new, from different occasions."""
    others = sorted(lessons[1:], key=lambda lesson: (not lesson.decision, (lesson.id, lesson.key) in seen))
    chosen = spread([lessons[0], *others])[:_MOST_SHOWN]
    while len(chosen) > 2 and printed_size(shown_items(chosen)) > _GROUP_BYTES:
        chosen.pop()
    names = {lesson.id for lesson in chosen}
    return [place for place, lesson in enumerate(lessons) if lesson.id in names]


def shown_items(lessons: Sequence[Lesson]) -> list[Json]:
    occasions = list(dict.fromkeys(lesson.occasion for lesson in lessons))
    return [_item(lesson, occasions.index(lesson.occasion) + 1) for lesson in lessons]


def _item(lesson: Lesson, occasion: int) -> Json:
    item: Json = {"id": lesson.id, "lesson": shorten(lesson.text, 400), "evidence": lesson.citation.quote}
    marks = {
        "occasion": occasion,
        "path": shorten(one_line(lesson.path or ""), 100),
        "decision": lesson.decision,
        "outsider": lesson.citation.authority == "outsider" and not lesson.vouched,
    }
    return item | {name: value for name, value in marks.items() if value}


def nearby_rules(
    lessons: Sequence[Lesson], existing: Knowledge, suspected: Sequence[RuleView], written: Sequence[RuleView]
) -> list[Json]:
    items = [lesson.id for lesson in lessons]
    sharing = [rule for rule, _ in existing.sharing(items)]
    near = existing.near([lesson.text for lesson in lessons[:3]], lessons[0].repository)
    best_first = list(dict.fromkeys([*suspected[:3], *near[:1], *sharing[:2], *near]))
    return [_shown_rule(rule) for rule in dict.fromkeys([*best_first[:_MOST_NEARBY], *written])]


def add_reasons(nearby: Sequence[Json], proposals: Mapping[str, Proposal]) -> None:
    for rule in nearby:
        proposal = proposals.get(rule["id"])
        if proposal and proposal.rejected_because:
            rule["rejected_because"] = proposal.rejected_because


def _shown_rule(rule: RuleView) -> Json:
    shown = in_context(rule) if rule.standing == "written" else {"id": rule.id, "text": shorten(rule.rule_text, 240)}
    return shown | {"status": rule.standing}
