"""Lessons that no proposal rests on. The most particular conventions are often said only once."""

from collections.abc import Iterable

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen, Identified, now
from review_memory.core.store.queries import policy_lesson_ids, surest_lesson_ids
from review_memory.core.store.store import Store
from review_memory.core.text import one_line
from review_memory.engines.stage import AGENT_ENGINE
from review_memory.learn.backlog import GroupQueue
from review_memory.learn.ideas import Idea, Queued, Vetting, ideas
from review_memory.learn.lessons import Lesson, Lessons
from review_memory.learn.merge_answers import AnswerMerger
from review_memory.learn.reconcile import Reconciler
from review_memory.learn.vetting import BEST, picked_once
from review_memory.rules.active import active_rules
from review_memory.rules.files.choice import suggest_target
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.revision import ASKED_FOR, file_once, free_id
from review_memory.rules.today import Today

_STRONG = 0.7


class SeenOnce(Frozen):
    """Like a listed proposal, it links to its evidence and quotes none."""

    item: str
    lesson: str
    labels: tuple[Label, ...]
    confidence: float
    author: str | None
    url: str | None
    held_back: bool  # Stated as a standing rule by a reviewer who is not known to be a maintainer.


def seen_once(store: Store) -> list[SeenOnce]:
    """The strong ones: standing rules first, then the surest."""
    names = dict.fromkeys([*policy_lesson_ids(store), *surest_lesson_ids(store, least=_STRONG)])
    found = [lesson for lesson in _unused(store, names) if lesson.held_back or lesson.confidence >= _STRONG]
    found.sort(key=lambda lesson: (not lesson.held_back, -lesson.confidence, "`" not in lesson.text))
    return list(map(_listed, found))


def held_back(store: Store) -> list[SeenOnce]:
    """The standing rules that would be proposed if their speaker were a maintainer."""
    return [_listed(lesson) for lesson in _unused(store, policy_lesson_ids(store)) if lesson.held_back]


def promote(store: Store, item_id: str) -> Proposal:
    """Propose one lesson as it stands. It goes through the gate like any other proposal."""
    lesson = Lessons(store).get(item_id)
    if not lesson:
        raise ReviewMemoryError(f"{item_id!r} is not the id of a lesson. `review-memory proposals --once` lists them.")
    for earlier in store.proposals.all():
        if item_id in earlier.evidence_refs and earlier.status in ("pending", "deferred", "approved", "integrated"):
            return earlier
    text = clean_rule_text(lesson.text)
    proposal = Proposal(
        candidate_id=free_id(store, "promote", lesson.id),
        rule_text=text,
        labels=lesson.labels,
        evidence_refs=(lesson.id,),
        evidence=(lesson.citation,),
        confidence=lesson.confidence,
        rationale="Said once in review, and picked from the lessons by hand.",
        suggested_target=suggest_target(store, "repository", lesson.labels, text),
        created_at=now(),
        repository=lesson.repository,
        origin="person",
        draft=lesson.draft,
        rank=ASKED_FOR,
    )
    filed = file_once(store, next(iter(Today(store).held([proposal])), proposal))
    with store.lock():  # The distiller would be paid to propose it a second time.
        picked = ideas(store).many(picked_once(store).keys())
        ideas(store).delete(*(idea.id for idea in picked if _is_waiting(idea) and item_id in idea.support))
    return filed


def pick_for_vetting(store: Store) -> int:
    """Queue the strongest for the distiller, which proposes one only if today's code follows it. Returns how many."""
    groups = GroupQueue(store, AGENT_ENGINE)
    groups.prepare()
    with store.lock():
        groups.ids()  # What is about to be grouped was not seen once.
        reconciler, today, picked = Reconciler(store), Today(store), picked_once(store)
        merger = AnswerMerger(reconciler)
        waiting = filter(_is_waiting, reconciler.ideas.values())
        names = [idea.id for idea in waiting if reconciler.lessons.current(idea.support)]
        for lesson in reconciler.lessons.many(each.item for each in seen_once(store)):
            citing = reconciler.ideas_citing([lesson.id])
            is_tried = any(idea.vetting and idea.support[lesson.id] == lesson.key for idea in citing)
            is_trusted = lesson.vouched and not lesson.draft
            if len(names) < BEST and is_trusted and not is_tried and today.can_search(lesson.repository):
                idea = _as_idea(store, lesson)
                name = merger.new_id(idea)
                namesake = reconciler.ideas.get(name)  # The same words, which wait or were withdrawn.
                if not (namesake and namesake.vetting and reconciler.lessons.current(namesake.support)):
                    names.append(name)
                    reconciler.put_idea(idea.model_copy(update={"id": name}))
        reconciler.commit()
        picked.delete(*picked.keys())
        picked.put_many(Identified(id=name) for name in names)
    return len(names)


def _is_waiting(idea: Idea) -> bool:
    return idea.vetting is not None and idea.vetting.seen_once and idea.awaits_code


def _as_idea(store: Store, lesson: Lesson) -> Idea:
    text = one_line(lesson.text)
    return Idea(
        id="",
        rule_text=text,
        scope="repository",
        confidence=lesson.confidence,
        rationale="",
        target=suggest_target(store, "repository", lesson.labels, text),
        repository=lesson.repository,
        cohesion=1,
        draft=False,
        support={lesson.id: lesson.key},
        vetting=Vetting(seen_once=True),
    )


def _unused(store: Store, names: Iterable[str]) -> list[Lesson]:
    names = list(names)
    used = _in_use(store) if names else set()
    return Lessons(store).many(name for name in names if name not in used)


def _in_use(store: Store) -> set[str]:
    """Items that support a proposal, a rule or a refusal, or that wait for the distiller."""
    used = set(store.matches.keys())
    for proposal in store.proposals.all():
        if proposal.status != "superseded":
            used.update(proposal.evidence_refs)
    for rule in active_rules(store):
        used.update(rule.evidence)
    for declined in store.declined.all():
        used.update(declined.evidence_refs)
    for queued in store.state("groups-model", Queued).all():
        used.update(queued.group.lessons)
    return used


def _listed(lesson: Lesson) -> SeenOnce:
    return SeenOnce(
        item=lesson.id,
        lesson=lesson.text,
        labels=lesson.labels,
        confidence=lesson.confidence,
        author=lesson.citation.author,
        url=lesson.citation.url,
        held_back=lesson.held_back,
    )
