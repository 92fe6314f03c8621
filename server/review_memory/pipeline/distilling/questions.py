"""Turning a topic into what the distiller is shown."""

from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from review_memory.domain.text import digest, one_line, shorten
from review_memory.engines.packing import printed_size
from review_memory.engines.stage import Json
from review_memory.pipeline.distilling.grouping import Topic
from review_memory.pipeline.distilling.known import Knowledge, Known
from review_memory.pipeline.distilling.lessons import Lesson, spread
from review_memory.pipeline.distilling.records import Group, Queued

_MOST_SHOWN = 16
_MOST_NEARBY = 4
_GROUP_BYTES = 12_000


def question(
    topic: Topic, knowledge: Knowledge, seen: Container[tuple[str, str]], suspected: Mapping[str, Known]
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
    return Queued(
        id="g" + digest(*sorted(name + key for name, key in keys.items()))[:9],
        shown={
            "items": _items(shown),
            "nearby_rules": _nearby(lessons, knowledge, list(dict.fromkeys(doubtful.values()))),
        },
        group=Group(
            repository=lessons[0].repository,
            lessons=keys,
            stands_for={name: tuple(others) for name, others in stands_for.items()},
            likeness=tuple(
                (shown[first].id, shown[second].id, round(float(likeness[places[first], second]), 3))
                for first, second in combinations(range(len(shown)), 2)
                if shown[first].occasion != shown[second].occasion
            ),
            opposed=tuple(lesson.id for lesson in topic.opposed),
            doubtful=tuple(doubtful),
        ),
    )


def _places_to_show(lessons: Sequence[Lesson], seen: Container[tuple[str, str]]) -> list[int]:
    """As many as fit: the most typical, then decisions and what is new, from different occasions."""
    others = sorted(lessons[1:], key=lambda lesson: (not lesson.decision, (lesson.id, lesson.key) in seen))
    chosen = spread([lessons[0], *others])[:_MOST_SHOWN]
    while len(chosen) > 2 and printed_size(_items(chosen)) > _GROUP_BYTES:
        chosen.pop()
    names = {lesson.id for lesson in chosen}
    return [place for place, lesson in enumerate(lessons) if lesson.id in names]


def _items(lessons: Sequence[Lesson]) -> list[Json]:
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


def _nearby(lessons: Sequence[Lesson], knowledge: Knowledge, suspected: Sequence[Known]) -> list[Json]:
    sharing = [known for known, _ in knowledge.sharing(lesson.id for lesson in lessons)]
    near = knowledge.near([lesson.text for lesson in lessons[:3]], lessons[0].repository)
    return [
        {"id": known.id, "text": shorten(known.text, 240), "status": known.standing}
        for known in list(dict.fromkeys([*suspected[:3], *near[:1], *sharing[:2], *near]))[:_MOST_NEARBY]
    ]
