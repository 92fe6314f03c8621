"""Filing the distiller's answer: each rule joins what it repeats, or becomes a new idea."""

from collections.abc import Container, Sequence
from itertools import count

from review_memory.domain.text import digest
from review_memory.matching.similarity import compare
from review_memory.pipeline.distilling.desk import Desk
from review_memory.pipeline.distilling.drafting import is_touched
from review_memory.pipeline.distilling.known import Known
from review_memory.pipeline.distilling.records import Group, Idea

# A rule as the distiller gave it, with the id of the known rule that it repeats, if it named one.
Answered = tuple[Idea, str | None]


class Filing:
    """One batch of answers."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._claimed: set[str] = set()

    def file(self, group: Group, rules: Sequence[Answered], *, draft: bool) -> None:
        desk = self._desk
        if not draft:
            desk.matches.drop(group.doubtful)
        filed = {}
        for idea, same_as in rules:
            if idea.support:
                merged = self._merge(idea, same_as)
                desk.ideas[merged.id] = filed[merged.id] = merged
                self._claimed.add(merged.id)
        cited = {item for idea, _ in rules for item in idea.support}
        changed = self._release(group, cited, keep=filed, draft=draft)
        desk.opposed |= dict.fromkeys(group.lessons, group.opposed)
        desk.reconcile([*filed, *changed])

    def _merge(self, idea: Idea, same_as: str | None) -> Idea:
        repeated = self._repeated(idea, same_as)
        name = repeated.id if repeated else self._continued(idea) or self._new_id(idea)
        earlier = self._desk.ideas.get(name)
        if not earlier:
            text = repeated.text if repeated and repeated.standing != "proposed" else idea.rule_text
            return idea.model_copy(update={"id": name, "rule_text": text, "support": idea.support | self._cited(name)})
        support = idea.support | {item: key for item, key in earlier.support.items() if item not in idea.support}
        if idea.draft and not earlier.draft:
            return earlier.model_copy(update={"support": support})
        changes = {"id": name, "support": support}
        if repeated and earlier.draft == idea.draft:
            return idea.model_copy(update=changes | {"rule_text": earlier.rule_text})
        return idea.model_copy(update=changes)

    def _cited(self, name: str) -> dict[str, str]:
        """The evidence of a proposal that came without its idea, as a teammate's does."""
        proposal = self._desk.proposals.get(name)
        cited = {each.item: each.lesson for each in proposal.evidence} if proposal and proposal.is_open else {}
        return {each.id: each.key for each in self._desk.lessons.many(cited) if each.text == cited[each.id]}

    def _repeated(self, idea: Idea, same_as: str | None) -> Known | None:
        knowledge = self._desk.knowledge
        found = [knowledge.by_id.get(same_as or ""), *knowledge.saying("same", idea.rule_text, idea.repository)]
        return next((known for known in found if known and self._may_join(idea, known)), None)

    def _continued(self, idea: Idea) -> str | None:
        """What rests on mostly the same evidence, however it is worded now."""
        knowledge, matches = self._desk.knowledge, self._desk.matches
        for known, shared in knowledge.sharing(idea.support):
            taken = known.standing == "proposed" and known.id in self._claimed
            if 2 * shared > min(len(idea.support), len(known.evidence)) and not taken and self._may_join(idea, known):
                return known.id
        repeats = [match.rule_id for match in map(matches.get, idea.support) if match and not match.contradicts]
        for known in filter(None, map(knowledge.by_id.get, dict.fromkeys(repeats))):
            if 2 * repeats.count(known.id) > len(idea.support) and self._may_join(idea, known):
                return known.id
        return None

    def _may_join(self, idea: Idea, known: Known) -> bool:
        opposite = known.id in idea.conflicts_with or compare(idea.rule_text, known.text) == "opposite"
        return not opposite and known.repository in (None, idea.repository)

    def _new_id(self, idea: Idea) -> str:
        """Teammates who distill the same words get the same id. An idea that lapsed untouched gets its own back."""
        names = (digest(idea.repository, idea.rule_text, str(attempt))[:8] for attempt in count())
        return next(name for name in names if self._is_free(name))

    def _is_free(self, name: str) -> bool:
        proposal = self._desk.proposals.get(name)
        return name not in self._desk.knowledge.by_id and not (proposal and is_touched(proposal))

    def _release(self, group: Group, cited: set[str], keep: Container[str], *, draft: bool) -> list[str]:
        """Take the cited items from other ideas. A model's look at a group also ends the drafts made from it."""
        changed = []
        for idea in self._desk.ideas.values():
            taken = cited if idea.draft == draft else set() if draft else group.lessons.keys()
            if idea.id not in keep and not taken.isdisjoint(idea.support):
                support = {item: key for item, key in idea.support.items() if item not in taken}
                self._desk.ideas[idea.id] = idea.model_copy(update={"support": support})
                changed.append(idea.id)
        return changed
