"""One pass over the lessons: count repeats of active rules, bring proposals in step, and find what to ask."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import combinations

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.core.store.store import Store
from review_memory.core.text import digest, one_line, shorten
from review_memory.engines.stage import Json, printed_size
from review_memory.learn.existing_rules import Knowledge
from review_memory.learn.grouping import Pool, Topic
from review_memory.learn.ideas import Group, Queued, considered_lessons
from review_memory.learn.lessons import Lesson, shortfall, spread, weight
from review_memory.learn.reconcile import Reconciler
from review_memory.rules.view import RuleView

_MOST_SHOWN = 16
_MOST_NEARBY = 4
_GROUP_BYTES = 12_000

# How like an active rule a lesson must be. Between the two, words alone are wrong more often than right.
_WORTH_ASKING = 0.13
_COUNTS_UNTIL_ASKED = 0.4

_MOST_DRAFTS = 200  # Below these, unread groups are mostly coincidences of wording.


def _question(
    topic: Topic, existing: Knowledge, seen: Container[tuple[str, str]], suspected: Mapping[str, RuleView]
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
    return Queued(
        id="g" + digest(*sorted(name + key for name, key in keys.items()))[:9],
        shown={
            "items": _items(shown),
            "nearby_rules": _nearby(lessons, existing, list(dict.fromkeys(doubtful.values()))),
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


def _nearby(lessons: Sequence[Lesson], existing: Knowledge, suspected: Sequence[RuleView]) -> list[Json]:
    items = [lesson.id for lesson in lessons]
    sharing = [rule for rule, _ in existing.sharing(items)]
    near = existing.near([lesson.text for lesson in lessons[:3]], lessons[0].repository)
    best_first = list(dict.fromkeys([*suspected[:3], *near[:1], *sharing[:2], *near]))
    return [
        {"id": rule.id, "text": shorten(rule.rule_text, 240), "status": rule.standing}
        for rule in best_first[:_MOST_NEARBY]
    ]


class GroupFinder:
    def __init__(self, store: Store) -> None:
        self._store, self._reconciler = store, Reconciler(store)
        self._seen, self._checked = considered_lessons(store)
        self._suspected: dict[str, RuleView] = {}  # The rule that an item may repeat, for the distiller to say.

    def run(self, *, offline: bool) -> list[Queued]:
        """Returns the groups that hold something no model has seen, the weightiest first."""
        topics = self._all_topics()
        self._update_proposals(topics)
        due = [topic for topic in topics if self._is_due(topic, offline=offline)]
        due.sort(key=lambda topic: -weight(topic.lessons, topic.cohesion()))
        if offline:
            due = due[:_MOST_DRAFTS] + [topic for topic in due[_MOST_DRAFTS:] if topic.has_decision]
        questions = [_question(topic, self._reconciler.existing, self._seen, self._suspected) for topic in due]
        for question in questions:
            self._add_reasons(question.shown["nearby_rules"])
        return questions

    def _add_reasons(self, nearby: Sequence[Json]) -> None:
        for rule in nearby:
            proposal = self._reconciler.proposals.get(rule["id"])
            if proposal and proposal.rejected_because:
                rule["rejected_because"] = proposal.rejected_because

    def _all_topics(self) -> list[Topic]:
        reconciler = self._reconciler
        by_repository = defaultdict(list)
        for lesson in reconciler.lessons.all():
            by_repository[lesson.repository].append(lesson)
        reconciler.matches.begin_again(reconciler.lessons, reconciler.existing)
        topics = []
        for lessons in by_repository.values():
            topics += self._topics(lessons)
        return topics

    def _topics(self, lessons: Sequence[Lesson]) -> list[Topic]:
        """Group what is neither an active rule's own evidence nor plainly that rule again.

        A looser repeat is still grouped, for the distiller to say whether it is that rule, its opposite or another.
        """
        reconciler = self._reconciler
        repository = lessons[0].repository
        rules = [rule for rule in reconciler.existing.by_id.values() if reconciler.counts_for(rule, repository)]
        settled: set[str] = set()
        for rule in rules:
            settled.update(rule.evidence)
        pool = Pool(lessons, rules)
        for lesson, rule, likeness in pool.closest_rules(_WORTH_ASKING):
            if lesson.id not in settled and self._count_repeat(lesson, rule, likeness):
                settled.add(lesson.id)
        rest = [lesson for lesson in lessons if lesson.id not in settled]
        return list(pool.topics(rest, alone=lambda lesson: lesson.decision or lesson.id in self._suspected))

    def _count_repeat(self, lesson: Lesson, rule: RuleView, likeness: float) -> bool:
        """Returns whether the lesson is that rule in so many words.

        A close likeness is counted for `impact` until a model has looked, but keeps nothing from being proposed.
        """
        relation = compare(lesson.text, rule.rule_text)
        if relation != "unrelated":
            self._reconciler.matches.add(lesson, rule, contradicts=relation == "opposite")
        elif not self._was_judged(lesson, rule):
            guessed = guess(lesson.text, rule.rule_text)
            close = guessed != "unrelated" or likeness >= _COUNTS_UNTIL_ASKED
            if close:
                self._reconciler.matches.add(lesson, rule, contradicts=guessed == "opposite")
            if not lesson.draft and (close or self._is_new(lesson)):
                self._suspected[lesson.id] = rule
        return relation == "same"

    def _was_judged(self, lesson: Lesson, rule: RuleView) -> bool:
        """Whether a model has filed it under this rule, or has been asked and did not."""
        idea = self._reconciler.ideas.get(rule.id)
        filed = idea is not None and not idea.draft and idea.support.get(lesson.id) == lesson.key
        return filed or (lesson.id, lesson.key) in self._checked

    def _update_proposals(self, topics: Sequence[Topic]) -> None:
        reconciler = self._reconciler
        for topic in topics:
            opposed = tuple(each.id for each in topic.opposed)
            for lesson in topic.lessons:
                reconciler.opposed[lesson.id] = opposed
        reconciler.update_all()

    def _is_due(self, topic: Topic, *, offline: bool) -> bool:
        if not offline and any(lesson.id in self._suspected for lesson in topic.lessons):
            return True
        return any(map(self._is_new, topic.lessons)) and not shortfall(topic.lessons)

    def _is_new(self, lesson: Lesson) -> bool:
        return (lesson.id, lesson.key) not in self._seen
