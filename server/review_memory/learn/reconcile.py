"""Keeping proposals and matches in step with ideas, evidence and the rules that the repository has.

A proposal that nobody has touched is wholly derived from its idea. One that a person has touched only gains and loses
evidence. Hold the store's lock from construction to `write`, or else make sure before it that nothing has changed.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import Citation, Conflict, Lapsed, Proposal, Scope
from review_memory.core.records.record import now
from review_memory.core.records.rule import Match
from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.core.store.store import Store
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh
from review_memory.learn import drafting
from review_memory.learn import ideas as records
from review_memory.learn.existing_rules import IN_FORCE, Knowledge, from_files, from_proposals
from review_memory.learn.ideas import Idea
from review_memory.learn.lessons import Lesson, Lessons, shortfall
from review_memory.rules.scope import covers
from review_memory.rules.today import Today
from review_memory.rules.view import RuleView

_MOST_DISSENT = 10


class Matches:
    """`store.matches` with changes that are not yet written."""

    def __init__(self, store: Store) -> None:
        self._folder = store.matches
        self._changed: dict[str, Match | None] = {}

    def begin_again(self, lessons: Lessons, existing: Knowledge, among: Iterable[str] | None = None) -> None:
        """Drop what grouping will find afresh. A rule that is retired, or on another branch, keeps its history."""
        for match in self._folder.all() if among is None else self._folder.many(among):
            rule = existing.by_id.get(match.rule_id)
            if (rule and rule.standing in IN_FORCE) or not lessons.get(match.id):
                self._changed[match.id] = None

    def add(self, lesson: Lesson, rule: RuleView, *, contradicts: bool = False) -> None:
        if lesson.id not in rule.evidence:
            said = lesson.citation
            self._changed[lesson.id] = Match(
                id=lesson.id,
                rule_id=rule.id,
                contradicts=contradicts,
                occasion=said.occasion,
                said_at=said.said_at,
                url=said.url,
            )

    def drop(self, items: Iterable[str]) -> None:
        self._changed |= dict.fromkeys(items)

    def write(self) -> int:
        """Returns how many are new or changed."""
        new = [match for item, match in self._changed.items() if match and match != self._folder.readable(item)]
        self._folder.put_many(new)
        self._folder.delete(*(item for item, match in self._changed.items() if not match))
        self._changed.clear()
        return len(new)


class Reconciler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.lessons, self.matches = Lessons(store), Matches(store)
        self.ideas: dict[str, Idea] = {}
        # Ideas by the items that they cite and by the rules that they contradict, or once did.
        self._citing: defaultdict[str, set[str]] = defaultdict(set)
        self._contradicting: defaultdict[str, set[str]] = defaultdict(set)
        for idea in records.ideas(store).all():
            self.put_idea(idea)
        self.proposals = {proposal.key: proposal for proposal in store.proposals.all()}
        self.existing = Knowledge([*from_files(store), *from_proposals(self.proposals.values())])
        self.opposed: dict[str, tuple[str, ...]] = {}  # For an item, those on its topic that seem to oppose it.
        self._stored_ideas, self._stored_proposals = dict(self.ideas), dict(self.proposals)

    def put_idea(self, idea: Idea) -> None:
        self.ideas[idea.id] = idea
        for item in idea.support:
            self._citing[item].add(idea.id)
        for rival in idea.conflicts_with:
            self._contradicting[rival].add(idea.id)

    def ideas_citing(self, items: Iterable[str]) -> list[Idea]:
        names: set[str] = set()
        for item in items:
            names.update(idea.id for idea in self._ideas_named(self._citing[item]) if item in idea.support)
        return self._ideas_named(names)

    def _ideas_named(self, names: set[str]) -> list[Idea]:
        return [self.ideas[name] for name in sorted(names) if name in self.ideas]

    def counts_for(self, rule: RuleView, repository: str) -> bool:
        """Whether that repository's reviews say anything about this rule's fortunes."""
        if rule.standing not in IN_FORCE:
            return False
        if repository == self.lessons.home:
            return True
        return any(lesson.repository == repository for lesson in self.lessons.many(rule.evidence))

    def reconcile(self, names: Iterable[str]) -> None:
        """Bring these ideas' proposals up to date, and the conflicts of whatever they contradict."""
        names = sorted(names)
        for name in names:
            self._settle(name)
        rivals: set[str] = set()
        for name in names:
            rivals.update(rule.id for rule in self._mark_conflicts(name))
        for name in sorted(rivals.difference(names)):
            self._mark_conflicts(name)

    def update_all(self) -> None:
        self.reconcile(self.ideas.keys() | self.proposals.keys())
        self.commit()

    def resting_on(self, items: set[str]) -> set[str]:
        """The ideas and proposals that cite any of these items, for or against."""
        names = {idea.id for idea in self.ideas_citing(items)}
        for name, proposal in self.proposals.items():
            if any(citation.item in items for citation in proposal.evidence + proposal.dissent):
                names.add(name)
        return names

    def commit(self) -> None:
        if changes := self.write():
            record_event(self._store, "distill", counts=changes)
            refresh(self._store)

    def write(self) -> Counter[str]:
        """Ideas go first: they were paid for, and the rest follows from them."""
        for proposal in Today(self._store).held(self.proposals.values()):
            self.proposals[proposal.key] = proposal
        folder = records.ideas(self._store)
        folder.put_many(idea for idea in self.ideas.values() if idea != self._stored_ideas.get(idea.id))
        changed = [each for each in self.proposals.values() if each != self._stored_proposals.get(each.key)]
        self._store.proposals.put_many(changed)
        folder.delete(*(self._stored_ideas.keys() - self.ideas.keys()))
        counts = Counter(self._change(proposal) for proposal in changed)
        return counts + Counter(matched=self.matches.write())

    def _change(self, proposal: Proposal) -> str:
        earlier = self._stored_proposals.get(proposal.key)
        if not proposal.is_open:
            return "superseded"
        return "updated" if earlier and earlier.is_open else "proposed"

    def _settle(self, name: str) -> None:
        idea, proposal = self.ideas.get(name), self.proposals.get(name)
        lessons = self.lessons.current(idea.support) if idea else []
        cover = self._covering_rule(name, idea or proposal, lessons)
        if idea:
            self._count_matches(idea, lessons, cover)
            if not idea.support or (idea.draft and not lessons):
                del self.ideas[name]
        if proposal and (drafting.is_touched(proposal) or not idea):
            if proposal.is_open and proposal.kind in ("add", "replace"):
                self._top_up(proposal, idea, lessons, cover)
        elif idea and not cover and _is_enough(idea, lessons):
            self._put(drafting.fresh(idea, lessons, proposal))
        elif proposal and proposal.is_open:
            lapsed = drafting.with_evidence(proposal, [each.citation for each in lessons])
            self._supersede(lapsed, cover, idea.withdrawn if idea else "")

    def _covering_rule(self, name: str, said: Idea | Proposal | None, lessons: Sequence[Lesson]) -> RuleView | None:
        """The settled rule or refusal that makes a proposal of this idea needless."""
        if not said:
            return None
        rivals = said.conflicts_with if isinstance(said, Idea) else ()
        refusals = []
        for rule, shared in self.existing.sharing(lesson.id for lesson in lessons):
            refused = rule.standing == "declined" and 2 * shared > len(lessons)
            if refused and guess(said.rule_text, rule.rule_text) != "opposite":  # In doubt, the person is asked.
                refusals.append(rule)
        same = self.existing.saying("same", said.rule_text, said.repository)
        for candidate in (self.existing.by_id.get(name), *same, *refusals):
            if candidate and candidate.standing != "proposed" and candidate.id not in rivals:
                return candidate
        return None

    def _count_matches(self, idea: Idea, lessons: Sequence[Lesson], cover: RuleView | None) -> None:
        if not lessons:
            return
        rules = [cover] if cover else self._rivals(idea.id, idea.rule_text, idea.repository, idea.scope)
        for rule in rules:
            if not self.counts_for(rule, lessons[0].repository):
                continue
            for lesson in lessons:
                contradicts = not cover or compare(lesson.text, rule.rule_text) == "opposite"
                self.matches.add(lesson, rule, contradicts=contradicts)

    def _top_up(self, proposal: Proposal, idea: Idea | None, lessons: Sequence[Lesson], cover: RuleView | None) -> None:
        """For a proposal that a person touched, or that came from a teammate without its idea."""
        touched = drafting.is_touched(proposal)
        kept = list(proposal.evidence)
        if proposal.origin == "distill":
            keeps_draft = proposal.draft and touched
            kept = [citation for citation in kept if not self.lessons.withdrawn(citation, draft=keeps_draft)]
        lost = len(kept) < len(proposal.evidence)
        updated = drafting.joined(proposal, idea, lessons, kept) if lessons or lost else proposal
        occasions = len({citation.occasion for citation in updated.evidence})
        needed = 1 if touched else 2
        if (lost and occasions < needed) or (cover and not touched):
            self._supersede(updated, cover)
        else:
            self._put(updated)

    def _put(self, proposal: Proposal) -> None:
        self.proposals[proposal.key] = proposal
        earlier = self.existing.by_id.get(proposal.key)
        if earlier and earlier.standing != "proposed":
            return
        if not proposal.is_open:
            self.existing.by_id.pop(proposal.key, None)
        for rule in from_proposals([proposal]):
            self.existing.put(rule)

    def _supersede(self, proposal: Proposal, cover: RuleView | None, withdrawn: str = "") -> None:
        reason = withdrawn or "Too little evidence is left."
        if cover:
            reason = f"It says the same as {cover.id} ({cover.standing})."
        self._put(advance(proposal, Lapsed(type="superseded", at=now(), reason=reason)))

    def _rivals(self, name: str, text: str, repository: str, scope: Scope) -> list[RuleView]:
        """What the distiller says that this contradicts, and its plain negations whose files it covers."""
        named = list(self.ideas[name].conflicts_with) if name in self.ideas else []
        named += [idea.id for idea in self._ideas_named(self._contradicting[name]) if name in idea.conflicts_with]
        found = [self.existing.by_id[rival] for rival in named if rival in self.existing.by_id]
        for rule in self.existing.saying("opposite", text, repository):
            if scope == "repository" or covers(scope, rule.scope):
                found.append(rule)
        return [rule for rule in dict.fromkeys(found) if rule.id != name and rule.standing != "declined"]

    def _mark_conflicts(self, name: str) -> list[RuleView]:
        proposal = self.proposals.get(name)
        if not (proposal and proposal.is_open and proposal.origin == "distill"):
            return []
        rivals = self._rivals(name, proposal.rule_text, proposal.repository, proposal.scope)
        replaced = next((rule.id for rule in rivals if rule.standing == "active"), None)
        self.proposals[name] = proposal.model_copy(
            update={
                "kind": "replace" if replaced else "add",
                "rule_id": replaced,
                "conflicts": tuple(Conflict(id=rule.id, text=rule.rule_text, source=rule.target) for rule in rivals),
                "dissent": self._dissent(proposal, rivals),
            }
        )
        return rivals

    def _dissent(self, proposal: Proposal, rivals: Sequence[RuleView]) -> tuple[Citation, ...]:
        """The latest remarks that seem to speak against it, for the person to read."""
        against: set[str] = set()
        for rule in rivals:
            against.update(rule.evidence)
        nearby = {each.item for each in proposal.dissent}
        for item in proposal.evidence_refs:
            nearby.update(self.opposed.get(item, ()))
        dissent = []
        for lesson in self.lessons.many((against | nearby) - set(proposal.evidence_refs)):
            if lesson.id in against or guess(lesson.text, proposal.rule_text) == "opposite":
                dissent.append(lesson.citation)
        dissent.sort(key=lambda each: (each.said_at, each.item))
        return tuple(dissent[-_MOST_DISSENT:])


def _is_enough(idea: Idea, lessons: Sequence[Lesson]) -> bool:
    if idea.withdrawn or not lessons:
        return False
    return bool(idea.witnesses) or not shortfall(lessons)
