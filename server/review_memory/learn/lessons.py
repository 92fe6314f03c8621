"""The lessons that count as evidence now, and how much a set of them weighs."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from review_memory.core.records.item import FROM_PULLS, LOCAL_PROJECT, Comment, Item
from review_memory.core.records.labeling import PERSON, Label, Labeling
from review_memory.core.records.proposal import Citation
from review_memory.core.store.queries import lesson_ids, reviewed_projects
from review_memory.core.store.store import Store
from review_memory.core.text import digest, is_web_link, one_line, shorten, split_sentences
from review_memory.engines.answers import quote_occurs
from review_memory.learn.maintainers import Maintainers

_QUOTE = 200
_DISCUSSION = 2000
_OPENING_COMMIT = re.compile(r"^[0-9a-f]{40}[,:]? ")
_CLEARLY_ONE_TOPIC = 0.5


@dataclass(frozen=True)
class Lesson:
    key: str  # Changes with the thread or its label, which ends whatever support it gave.
    citation: Citation
    repository: str
    labels: tuple[Label, ...]
    confidence: float
    draft: bool
    decision: bool  # A standing decision, which needs no second occasion.
    vouched: bool  # Somebody other than an outsider stands behind it.
    path: str | None
    discussion: str
    held_back: bool = False  # It would be a decision if its speaker were known to be a maintainer.

    @property
    def id(self) -> str:
        return self.citation.item

    @property
    def text(self) -> str:
        return self.citation.lesson

    @property
    def occasion(self) -> str:
        return self.citation.occasion


class Lessons:
    """Reads each lesson once, when it is first wanted."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._read: dict[str, Lesson | None] = {}

    @cached_property
    def home(self) -> str:
        """The project that notes and corrections belong to.

        A clone with no remote adopts the only one collected, and a fork with no reviews of its own its namesake.
        """
        project = self._store.repo.project
        reviewed = reviewed_projects(self._store) - {LOCAL_PROJECT}
        if project != LOCAL_PROJECT:
            reviewed = {name for name in reviewed if name.rpartition("/")[2] == project.rpartition("/")[2]}
        return reviewed.pop() if len(reviewed) == 1 else project

    def all(self) -> list[Lesson]:
        return self.many(lesson_ids(self._store, self._floor))

    def many(self, ids: Iterable[str]) -> list[Lesson]:
        return [lesson for lesson in map(self.get, ids) if lesson]

    def current(self, keys: dict[str, str]) -> list[Lesson]:
        """The lessons that are still what they were when these keys were taken."""
        return [lesson for lesson in self.many(keys) if lesson.key == keys[lesson.id]]

    def get(self, name: str) -> Lesson | None:
        if name not in self._read:
            item, labeling = self._records(name)
            if item and labeling and self._counts(item, labeling):
                self._read[name] = self._lesson(item, labeling)
            else:
                self._read[name] = None
        return self._read[name]

    def withdrawn(self, citation: Citation, *, draft: bool) -> bool:
        """Whether copied evidence no longer holds. An item that is merely absent, as after `git clean`, still does."""
        lesson = self.get(citation.item)
        if lesson and lesson.text == citation.lesson:
            return False
        item, labeling = self._records(citation.item)
        if citation.item in self._forgotten or (item and item.set_aside):
            return True
        if not (item and labeling and citation.lesson):
            return False
        redone = labeling.revision == item.revision and labeling.engine != PERSON and not labeling.draft
        return not (draft and redone)  # A model's second look at a draft must not undo what a person did with it.

    @cached_property
    def _forgotten(self) -> set[str]:
        return set(self._store.forgotten.keys())

    @cached_property
    def _maintainers(self) -> Maintainers:
        return Maintainers(self._store)

    @cached_property
    def _floor(self) -> float:
        return self._store.config.label.confidence_floor

    def _records(self, name: str) -> tuple[Item | None, Labeling | None]:
        return self._store.items.readable(name), self._store.labels.readable(name)

    def _counts(self, item: Item, labeling: Labeling) -> bool:
        if item.set_aside or item.id in self._forgotten or not item.comments:
            return False
        return labeling.has_lesson and labeling.confidence >= self._floor and labeling.revision == item.revision

    def _lesson(self, item: Item, labeling: Labeling) -> Lesson:
        repository = item.repository if _names_its_project(item) else self.home
        item = self._maintainers.recognised_in(item, at_home=repository == self.home)
        lasting = [entry for entry in labeling.labels if entry.label != "noise"]
        quoted = [(entry.evidence, _speaker(item, entry.evidence)) for entry in lasting]
        deciding = [(quote, speaker) for quote, speaker in quoted if _decides(item, labeling, speaker)]
        evidence, speaker = (deciding or quoted)[0]
        backers = [comment for comment in item.comments if comment is speaker or comment.role != "author"]
        citation = Citation(
            item=item.id,
            source_type=item.source_type,
            occasion=item.occasion,
            said_at=item.said_at,
            quote=_whole_sentence(evidence, speaker.text),
            lesson=labeling.lesson,
            url=item.source_reference if is_web_link(item.source_reference) else None,
            author=speaker.author,
            authority=speaker.authority,
            quotable=item.quotable,
        )
        return Lesson(
            key=digest(item.revision, labeling.lesson, str(labeling.draft), str(bool(deciding)))[:10],
            citation=citation,
            repository=repository,
            labels=tuple(entry.label for entry in lasting),
            confidence=labeling.confidence,
            draft=labeling.draft,
            decision=bool(deciding),
            vouched=any(map(_vouches, backers)),
            path=item.path,
            discussion="" if labeling.draft else " ".join(each.text for each in item.comments)[:_DISCUSSION],
            held_back=labeling.policy and not deciding and speaker.role == "reviewer" and not speaker.bot,
        )


def shortfall(lessons: Sequence[Lesson]) -> str | None:
    """Why this evidence is too little for a proposal, if it is."""
    if any(lesson.decision for lesson in lessons):
        return None
    if len({lesson.occasion for lesson in lessons}) < 2:
        return "A rule needs evidence from two occasions, or an item marked `decision`."
    has_outsider = any(lesson.citation.authority == "outsider" for lesson in lessons)
    if has_outsider and not any(lesson.vouched for lesson in lessons):
        return "A rule needs one voice that is not an outsider's."
    return None


def weight(lessons: Sequence[Lesson], cohesion: float) -> float:
    """Each occasion counts once, by its labeller's confidence, and less when the lessons barely resemble each other."""
    by_occasion: dict[str, float] = {}
    for lesson in without_pasted(lessons):
        counted = lesson.confidence
        if lesson.decision and not lesson.draft:
            counted *= 2
        by_occasion[lesson.occasion] = max(counted, by_occasion.get(lesson.occasion, 0))
    reviewers = {lesson.citation.author for lesson in lessons} - {None}
    breadth = 1 + 0.02 * min(len(reviewers), 5)  # Only settles near ties: one reviewer can own a convention.
    return sum(by_occasion.values()) * min(cohesion / _CLEARLY_ONE_TOPIC, 1) * breadth


def without_pasted(lessons: Iterable[Lesson]) -> list[Lesson]:
    """The same words from one person on one day are one remark, pasted on stacked pull requests.

    Only for drafts: a model's quote may be a stock phrase from two different requests.
    """
    first: dict[object, Lesson] = {}
    for lesson in lessons:
        said = lesson.citation
        if lesson.draft and said.author:
            first.setdefault((said.author, said.quote, said.said_at.date()), lesson)
        else:
            first.setdefault(lesson.id, lesson)
    return list(first.values())


def spread(lessons: Iterable[Lesson]) -> list[Lesson]:
    """The same order, except that every occasion gets a turn before any gets a second."""
    first: dict[str, Lesson] = {}
    later = []
    for lesson in lessons:
        if lesson.occasion in first:
            later.append(lesson)
        else:
            first[lesson.occasion] = lesson
    return [*first.values(), *later]


def _names_its_project(item: Item) -> bool:
    """What was said on this machine only carries the name that the clone's remote had that day."""
    return item.source_type in FROM_PULLS and item.repository != LOCAL_PROJECT


def _speaker(item: Item, quote: str) -> Comment:
    """Who said it first. The labeller saw shortened text, so a quote may occur in no comment word for word."""
    for comment in item.comments:
        if quote_occurs(quote, comment.text):
            return comment
    return max(item.comments, key=lambda comment: sum(word in comment.text for word in quote.split()))


def _decides(item: Item, labeling: Labeling, speaker: Comment) -> bool:
    if speaker.role == "person" and item.source_type == "note":
        return speaker.authority == "maintainer"  # A note that an agent passed on has no authority.
    if speaker.role == "person":
        return labeling.policy
    return labeling.policy and speaker.role == "reviewer" and speaker.authority == "maintainer"


def _vouches(comment: Comment) -> bool:
    named = comment.author is not None and not comment.bot and comment.role != "agent"
    return comment.role == "person" or (named and comment.authority != "outsider")


def _whole_sentence(quote: str, comment: str) -> str:
    sentence = next((one_line(part) for part in split_sentences(comment) if quote_occurs(quote, part)), "")
    sentence = _OPENING_COMMIT.sub("", sentence)
    return sentence if 0 < len(sentence) <= _QUOTE else shorten(one_line(quote), _QUOTE)
