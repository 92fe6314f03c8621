"""One pass over the lessons: count repeats of active rules, bring proposals in step, and find what to ask."""

from collections import defaultdict
from collections.abc import Sequence

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.core.store.queries import lesson_versions
from review_memory.core.store.store import Store
from review_memory.learn.group_question import add_reasons, question
from review_memory.learn.grouping import Pool, Topic
from review_memory.learn.ideas import Queued, considered_lessons
from review_memory.learn.layout import Clusters, Layout
from review_memory.learn.lessons import Lesson, shortfall, weight
from review_memory.learn.reconcile import Reconciler
from review_memory.rules.view import RuleView

# How like an active rule a lesson must be. Between the two, words alone are wrong more often than right.
_WORTH_ASKING = 0.13
_COUNTS_UNTIL_ASKED = 0.4
_WRITTEN_WORTH_ASKING = 0.25  # There may be hundreds, so one is often near by chance.
_MOST_WRITTEN = 12

_MOST_DRAFTS = 200  # Below these, unread groups are mostly coincidences of wording.


class GroupFinder:
    """It only reads until `save`, so it can work without the lock."""

    def __init__(self, store: Store) -> None:
        self._store, self._reconciler = store, Reconciler(store)
        self._seen, self._checked = considered_lessons(store)
        self._suspected: dict[str, RuleView] = {}  # The rule that an item may repeat, for the distiller to say.
        self._topics: list[tuple[Topic, Pool]] = []
        self.layout = Layout({}, {})
        self.regrouped: set[str] | None = None  # The lessons that were looked at, unless all were.

    def run(self, *, offline: bool) -> list[Queued]:
        questions = self.find(offline=offline)
        self.save()
        return questions

    def find(self, *, offline: bool, earlier: Layout | None = None, decided: bool = True) -> list[Queued]:
        """Returns the groups that hold something no model has seen, the weightiest first.

        With an `earlier` layout, those are only the ones that changed lessons touch. `decided` says whether a person
        has settled anything since.
        """
        versions, home = lesson_versions(self._store), self._reconciler.lessons.home
        changed = earlier.changed_in(versions) if earlier else set()
        if earlier and earlier.home == home and earlier.can_take(len(changed)):
            self.layout = Layout(versions, self._regroup(earlier, changed), home, earlier.drift + len(changed))
        else:
            self.layout = Layout(versions, self._group_all(), home)
        self._update_proposals(None if decided else self.regrouped)
        return self._questions(offline=offline)

    def save(self) -> None:
        self._reconciler.commit()

    def _questions(self, *, offline: bool) -> list[Queued]:
        due = [(topic, pool) for topic, pool in self._topics if self._is_due(topic, offline=offline)]
        due.sort(key=lambda each: -weight(each[0].lessons, each[0].cohesion()))
        if offline:
            due = due[:_MOST_DRAFTS] + [each for each in due[_MOST_DRAFTS:] if each[0].has_decision]
        questions = []
        for topic, pool in due:
            written = pool.written_near(topic, _MOST_WRITTEN)
            questions.append(question(topic, self._reconciler.existing, self._seen, self._suspected, written))
            add_reasons(questions[-1].shown["nearby_rules"], self._reconciler.proposals)
        return questions

    def _group_all(self) -> dict[str, Clusters]:
        reconciler = self._reconciler
        by_repository = _by_repository(reconciler.lessons.all())
        reconciler.matches.begin_again(reconciler.lessons, reconciler.existing)
        return {repository: self._group(repository, lessons) for repository, lessons in by_repository.items()}

    def _regroup(self, earlier: Layout, changed: set[str]) -> dict[str, Clusters]:
        reconciler = self._reconciler
        new = _by_repository(reconciler.lessons.many(sorted(changed)))
        clusters = dict(earlier.clusters)
        self.regrouped = set(changed)
        for repository in sorted(clusters.keys() | new.keys()):
            old = clusters.get(repository)
            touched = old.touched_by(changed, new[repository]) if old else set()
            names = {lesson.id for lesson in new[repository]}
            for number in touched:
                names.update(clusters[repository].members[number])
            self.regrouped |= names
            lessons = _by_repository(reconciler.lessons.many(sorted(names)))[repository]
            reconciler.matches.begin_again(reconciler.lessons, reconciler.existing, names)
            if names:
                regrouped = self._group(repository, lessons, old)
                clusters[repository] = old.replacing(touched, regrouped) if old else regrouped
        gone = [name for name in changed if not reconciler.lessons.get(name)]
        reconciler.matches.drop(gone)
        return clusters

    def _group(self, repository: str, lessons: Sequence[Lesson], earlier: Clusters | None = None) -> Clusters:
        """Group what is neither an active rule's own evidence nor plainly that rule again.

        A looser repeat is still grouped, for the distiller to say whether it is that rule, its opposite or another.
        """
        reconciler = self._reconciler
        rules = [rule for rule in reconciler.existing.by_id.values() if reconciler.counts_for(rule, repository)]
        settled: set[str] = set()
        for rule in rules:
            settled.update(rule.evidence)
        evidence = reconciler.lessons.many(sorted(settled.difference(lesson.id for lesson in lessons)))
        pool = Pool([*lessons, *_by_repository(evidence)[repository]], rules, earlier.space if earlier else None)
        for lesson, rule, _ in pool.closest_rules(_WRITTEN_WORTH_ASKING, "written"):
            if lesson.id not in settled:
                self._count_written(lesson, rule)
        for lesson, rule, likeness in pool.closest_rules(_WORTH_ASKING):
            if lesson.id not in settled and self._count_repeat(lesson, rule, likeness):
                settled.add(lesson.id)
        rest = [lesson for lesson in lessons if lesson.id not in settled]
        members, alone = [], {lesson.id for lesson in rest}
        for topic in pool.topics(rest, alone=lambda lesson: lesson.decision or lesson.id in self._suspected):
            self._topics.append((topic, pool))
            members.append([lesson.id for lesson in topic.lessons])
            alone.difference_update(members[-1])
        members += [[name] for name in sorted(alone)]
        return Clusters(members, pool.centres(members), pool.space)

    def _count_written(self, lesson: Lesson, rule: RuleView) -> None:
        """Only the same words count without a model's say: the figure is shown to the team as a fact."""
        for same in self._reconciler.existing.saying("same", lesson.text, lesson.repository):
            if same.standing == "written":
                self._reconciler.matches.add(lesson, same)
                return
        if not lesson.draft and self._is_new(lesson):
            self._suspected[lesson.id] = rule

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

    def _update_proposals(self, among: set[str] | None) -> None:
        reconciler = self._reconciler
        for topic, _ in self._topics:
            opposed = tuple(each.id for each in topic.opposed)
            for lesson in topic.lessons:
                reconciler.opposed[lesson.id] = opposed
        everything = reconciler.ideas.keys() | reconciler.proposals.keys()
        reconciler.reconcile(everything if among is None else reconciler.resting_on(among))

    def _is_due(self, topic: Topic, *, offline: bool) -> bool:
        if not offline and any(lesson.id in self._suspected for lesson in topic.lessons):
            return True
        return any(map(self._is_new, topic.lessons)) and not shortfall(topic.lessons)

    def _is_new(self, lesson: Lesson) -> bool:
        return (lesson.id, lesson.key) not in self._seen


def _by_repository(lessons: Sequence[Lesson]) -> defaultdict[str, list[Lesson]]:
    found = defaultdict(list)
    for lesson in lessons:
        found[lesson.repository].append(lesson)
    return found
