"""Distilling without a model: a sentence that stands alone as a rule, and that others echo, becomes a draft."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import FROM_PULLS
from review_memory.core.similarity import guess
from review_memory.core.text import counted
from review_memory.core.words import whole_stems
from review_memory.engines.stage import Json
from review_memory.learn.ideas import Group
from review_memory.learn.lessons import Lesson, shortfall, without_pasted
from review_memory.learn.offline_labels import stands_alone, states_practice
from review_memory.rules.files.wording import clean_rule_text

_CLOSE_PAIR = 0.3
_SAME_WORDS = 0.5  # A group this alike repeats one request, whatever its grammar.
_ECHOES = 2  # A word recurs fully once this many other remarks have it.
_FULL_SENTENCE = 3  # Fewer words than this say little, however often they recur.
_QUESTION_OR_EDIT = re.compile(r"\?\W*$|\(\?\)|^\(|\bs/")
_CODE = re.compile(r"`[^`]+`")
# What any edit is asked for with, and where. Two remarks that share only these do not echo each other.
_ANY_REVIEW = frozenset(whole_stems("add remove drop move change need think line above below"))


class _Draft(NamedTuple):
    lesson: Lesson
    support: Sequence[Lesson]
    quality: float


def judge(group: Group, lessons: Sequence[Lesson]) -> list[Json]:
    shown = [each for each in lessons if each.id in group.stands_for]
    cohesion = group.cohesion(group.stands_for)
    drafts = []
    for lesson in shown:
        if not (lesson.citation.quotable and _is_sayable(lesson)):
            continue
        support = _support(lesson, shown, cohesion)
        if support:
            drafts.append(_Draft(lesson, support, _quality(lesson, support)))
    if not drafts or shortfall(lessons):
        return []
    best, support, quality = max(drafts, key=lambda draft: (draft.lesson.decision, draft.quality))
    cited = group.cited(each.id for each in support)
    occasions = counted(len({each.occasion for each in lessons if each.id in cited}), "occasion")
    return [
        {
            "rule_text": best.text,
            "evidence_refs": sorted((each.id for each in support), key=lambda name: name != best.id),
            "scope": "repository",
            "confidence": round(quality, 2),
            "rationale": f"Asked for on {occasions}.",
        }
    ]


def _support(lesson: Lesson, shown: Sequence[Lesson], cohesion: float) -> Sequence[Lesson]:
    """The evidence for this sentence as a rule, if it is enough."""
    shown = [each for each in shown if guess(lesson.text, each.text) != "opposite"]
    if lesson.decision or not lesson.draft:
        return [] if shortfall(shown) else shown
    own = _own_words(lesson)
    support = [each for each in shown if each is lesson or own & _own_words(each)]
    occasions = len({each.occasion for each in support})
    # Any two remarks may share a few words. With nobody to read them, it takes a third or a close likeness.
    recurs = occasions >= 3 or (occasions == 2 and cohesion >= _CLOSE_PAIR)
    if not recurs or shortfall(support):
        return []
    verbatim = cohesion >= _SAME_WORDS and len(own) >= _FULL_SENTENCE
    if verbatim or lesson.citation.source_type not in FROM_PULLS or _is_rule(lesson, support):
        return support
    return []


def _is_rule(lesson: Lesson, support: Sequence[Lesson]) -> bool:
    """Unless it states the team's practice, some of its words and each name in it must have come up elsewhere."""
    elsewhere: set[str] = set()
    for other in _elsewhere(lesson, support):
        elsewhere.update(whole_stems(other.text))
    own = _own_words(lesson)
    names = set(whole_stems(" ".join(_CODE.findall(lesson.text))))
    telling = len(own) >= (_FULL_SENTENCE if names else 2)
    recurs = telling and len(own & elsewhere) >= min(2, len(own) / 2) and names <= elsewhere
    return stands_alone(lesson.text) and (recurs or states_practice(lesson.text))


def _quality(lesson: Lesson, support: Sequence[Lesson]) -> float:
    """How rule-like its words are, and how many of them came up on other occasions too."""
    if lesson.decision or not lesson.draft:
        return lesson.confidence**2
    own = _own_words(lesson)
    elsewhere = [_own_words(other) for other in _elsewhere(lesson, support)]
    recurring = 0.0
    for stem in own:
        echoes = sum(stem in other for other in elsewhere)
        recurring += min(echoes / _ECHOES, 1)
    return lesson.confidence**2 * max(recurring, 1) / max(len(own), _FULL_SENTENCE)


def _elsewhere(lesson: Lesson, support: Sequence[Lesson]) -> list[Lesson]:
    return [each for each in without_pasted([lesson, *support]) if each.occasion != lesson.occasion]


def _own_words(lesson: Lesson) -> set[str]:
    return set(whole_stems(lesson.text)) - _ANY_REVIEW


def _is_sayable(lesson: Lesson) -> bool:
    if _QUESTION_OR_EDIT.search(lesson.text) and not lesson.decision:
        return False
    try:
        return len(clean_rule_text(lesson.text)) <= 500
    except ReviewMemoryError:
        return False
