"""One pass over every lesson: count repeats of active rules, bring proposals in step, and find what to ask."""

from collections import defaultdict
from collections.abc import Sequence

from review_memory.matching.similarity import compare
from review_memory.pipeline.distilling.desk import Desk
from review_memory.pipeline.distilling.grouping import Pool, Topic
from review_memory.pipeline.distilling.known import Known
from review_memory.pipeline.distilling.lessons import Lesson, shortfall, weight
from review_memory.pipeline.distilling.questions import question
from review_memory.pipeline.distilling.records import Queued, considered
from review_memory.store.store import Store


def survey(store: Store, most: int | None) -> list[Queued]:
    """The groups that hold something no model has seen, the weightiest first. Decisions are exempt from `most`."""
    desk = Desk(store)
    by_repository = defaultdict(list)
    for lesson in desk.lessons.all():
        by_repository[lesson.repository].append(lesson)
    desk.matches.begin_again(desk.lessons, desk.knowledge)
    topics = [topic for lessons in by_repository.values() for topic in _topics(desk, lessons)]

    for topic in topics:
        desk.opposed |= dict.fromkeys((each.id for each in topic.lessons), tuple(each.id for each in topic.opposed))
    desk.reconcile(desk.ideas.keys() | desk.proposals.keys())
    desk.write()

    seen = {pair for record in considered(store).all() for pair in record.lessons.items()}
    due = [
        topic
        for topic in topics
        if any((each.id, each.key) not in seen for each in topic.lessons) and not shortfall(topic.lessons)
    ]
    due.sort(key=lambda topic: -weight(topic.lessons, topic.cohesion()))
    wanted = [
        topic
        for place, topic in enumerate(due)
        if most is None or place < most or any(each.decision for each in topic.lessons)
    ]
    return [question(topic, desk.knowledge, seen) for topic in wanted]


def _topics(desk: Desk, lessons: Sequence[Lesson]) -> list[Topic]:
    """Group what is neither an active rule's own evidence nor plainly that rule again.

    A looser repeat is counted and still grouped, so that the distiller can say that it is really a contradiction.
    """
    repository = lessons[0].repository
    rules = [known for known in desk.knowledge.by_id.values() if desk.counts_for(known, repository)]
    settled = {item for rule in rules for item in rule.evidence}
    pool = Pool(lessons, rules)
    for lesson, closest in pool.repeats():
        if lesson.id not in settled and _count(desk, lesson, closest):
            settled.add(lesson.id)
    return list(pool.topics([lesson for lesson in lessons if lesson.id not in settled]))


def _count(desk: Desk, lesson: Lesson, rule: Known) -> bool:
    relation = compare(lesson.text, rule.text)
    desk.matches.add(lesson, rule, contradicts=relation == "opposite")
    return relation == "same"
