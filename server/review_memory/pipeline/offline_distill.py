"""Distilling without a model: a group's most rule-like sentence stands for all of it."""

from collections.abc import Sequence

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import counted
from review_memory.engines.stage import Json
from review_memory.pipeline.distilling.lessons import Lesson, shortfall
from review_memory.pipeline.distilling.records import Group
from review_memory.targets.wording import clean_rule_text

_CLOSE_PAIR = 0.3


def judge(group: Group, lessons: Sequence[Lesson]) -> list[Json]:
    sayable = [each for each in lessons if each.id in group.stands_for and each.citation.quotable and _is_sayable(each)]
    if not sayable or shortfall(lessons) or _is_coincidence(group, lessons):
        return []
    best = max(sayable, key=lambda lesson: (lesson.decision, lesson.confidence**2 * _typicality(group, lesson)))
    occasions = counted(len({lesson.occasion for lesson in lessons}), "occasion")
    return [
        {
            "rule_text": best.text,
            "evidence_refs": sorted(group.stands_for, key=lambda name: name != best.id),
            "scope": "repository",
            "confidence": round(best.confidence**2, 2),
            "rationale": f"Asked for on {occasions}. No model worded this draft, so check it against the quotes.",
        }
    ]


def _is_coincidence(group: Group, lessons: Sequence[Lesson]) -> bool:
    """Any two remarks may share a few words. With nobody to read them, it takes a third or a close likeness."""
    if any(lesson.decision or not lesson.draft for lesson in lessons):
        return False
    return len({lesson.occasion for lesson in lessons}) < 3 and group.cohesion(group.stands_for) < _CLOSE_PAIR


def _typicality(group: Group, lesson: Lesson) -> float:
    values = [value for first, second, value in group.likeness if lesson.id in (first, second)]
    return sum(values) / len(values) if values else 1


def _is_sayable(lesson: Lesson) -> bool:
    if lesson.text.endswith("?") and not lesson.decision:
        return False
    try:
        return len(clean_rule_text(lesson.text)) <= 500
    except ReviewMemoryError:
        return False
