"""Distilling without a model: a group's most rule-like sentence stands for all of it."""

from collections.abc import Sequence

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import counted
from review_memory.engines.stage import Json
from review_memory.matching.words import whole_stems
from review_memory.pipeline.distilling.lessons import Lesson, shortfall
from review_memory.pipeline.distilling.records import Group
from review_memory.targets.wording import clean_rule_text

_CLOSE_PAIR = 0.3
_ECHOES = 2  # A word recurs fully once this many other remarks have it.
_FULL_SENTENCE = 3  # Fewer words than this say little, however often they recur.
_MOST_COMPARED = 20
_ANY_REVIEW = frozenset(
    whole_stems("add remove drop move change need line sure think look like better above below next wrong extra couple")
)


def judge(group: Group, lessons: Sequence[Lesson]) -> list[Json]:
    sayable = [each for each in lessons if each.id in group.stands_for and each.citation.quotable and _is_sayable(each)]
    if not sayable or shortfall(lessons) or _is_coincidence(group, lessons):
        return []
    best = max(sayable, key=lambda lesson: (lesson.decision, _quality(lesson, lessons)))
    if not (confidence := round(_quality(best, lessons), 2)):
        return []
    occasions = counted(len({lesson.occasion for lesson in lessons}), "occasion")
    return [
        {
            "rule_text": best.text,
            "evidence_refs": sorted(group.stands_for, key=lambda name: name != best.id),
            "scope": "repository",
            "confidence": confidence,
            "rationale": f"Asked for on {occasions}.",
        }
    ]


def _is_coincidence(group: Group, lessons: Sequence[Lesson]) -> bool:
    """Any two remarks may share a few words. With nobody to read them, it takes a third or a close likeness."""
    if any(lesson.decision or not lesson.draft for lesson in lessons):
        return False
    return len({lesson.occasion for lesson in lessons}) < 3 and group.cohesion(group.stands_for) < _CLOSE_PAIR


def _quality(lesson: Lesson, lessons: Sequence[Lesson]) -> float:
    """How rule-like its words are, and how many of them came up on other occasions too."""
    if lesson.decision or not lesson.draft:
        return lesson.confidence**2
    own = set(whole_stems(lesson.text)) - _ANY_REVIEW
    elsewhere = [
        set(whole_stems(other.text)) for other in lessons[:_MOST_COMPARED] if other.occasion != lesson.occasion
    ]
    recurring = sum(min(sum(stem in other for other in elsewhere) / _ECHOES, 1) for stem in own)
    return lesson.confidence**2 * min(recurring / max(len(own), _FULL_SENTENCE), 1)


def _is_sayable(lesson: Lesson) -> bool:
    if lesson.text.endswith("?") and not lesson.decision:
        return False
    try:
        return len(clean_rule_text(lesson.text)) <= 500
    except ReviewMemoryError:
        return False
