"""Filing the distiller's answer: each rule joins what it repeats, or becomes a new idea."""

from collections.abc import Container, Iterator, Sequence
from itertools import count

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.core.text import digest
from review_memory.learn.drafting import is_touched
from review_memory.learn.ideas import Group, Idea
from review_memory.learn.reconcile import Reconciler
from review_memory.rules.view import RuleView

# A rule as the distiller gave it, with the id of the known rule that it repeats, if it named one.
Answered = tuple[Idea, str | None]


class Filing:
    """One batch of answers."""

    def __init__(self, desk: Reconciler) -> None:
        self._desk = desk
        self._claimed: set[str] = set()

    def file(self, group: Group, rules: Sequence[Answered], *, draft: bool) -> None:
        desk = self._desk
        if not draft:
            desk.matches.drop(group.doubtful)
        filed = []
        for idea, same_as in rules:
            if idea.support:
                merged = self._merge(idea, same_as)
                desk.put_idea(merged)
                filed.append(merged.id)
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
            text = repeated.rule_text if repeated and repeated.standing != "proposed" else idea.rule_text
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

    def _repeated(self, idea: Idea, same_as: str | None) -> RuleView | None:
        knowledge = self._desk.knowledge
        found = [knowledge.by_id.get(same_as or ""), *knowledge.saying("same", idea.rule_text, idea.repository)]
        return next((known for known in found if known and self._may_join(idea, known)), None)

    def _continued(self, idea: Idea) -> str | None:
        """What rests on mostly the same evidence, however it is worded now."""
        for known in self._on_same_evidence(idea):
            if self._may_join(idea, known) and guess(idea.rule_text, known.rule_text) != "opposite":
                return known.id
        return None

    def _on_same_evidence(self, idea: Idea) -> Iterator[RuleView]:
        knowledge = self._desk.knowledge
        for known, shared in knowledge.sharing(idea.support):
            taken = known.standing == "proposed" and known.id in self._claimed
            if 2 * shared > min(len(idea.support), len(known.evidence)) and not taken:
                yield known
        for earlier in self._desk.ideas_citing(idea.support):  # Evidence that was filed under an active rule.
            rule = knowledge.by_id.get(earlier.id)
            shared = len(earlier.support.keys() & idea.support.keys())
            if rule and rule.standing == "active" and 2 * shared > len(idea.support):
                yield rule

    def _may_join(self, idea: Idea, known: RuleView) -> bool:
        opposite = known.id in idea.conflicts_with or compare(idea.rule_text, known.rule_text) == "opposite"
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
        for idea in self._desk.ideas_citing(group.lessons):
            if idea.id in keep:
                continue
            if draft and not idea.draft:
                continue  # A draft never takes a model's evidence.
            taken = cited if idea.draft == draft else group.lessons.keys()
            support = {item: key for item, key in idea.support.items() if item not in taken}
            if support != idea.support:
                self._desk.put_idea(idea.model_copy(update={"support": support}))
                changed.append(idea.id)
        return changed
