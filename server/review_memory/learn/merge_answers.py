"""Merging the distiller's answers into what is there: each rule joins what it repeats, or becomes a new idea."""

from collections.abc import Container, Iterator, Sequence
from itertools import count

from review_memory.core.sameness import compare
from review_memory.core.similarity import guess
from review_memory.core.text import digest
from review_memory.learn.drafting import NOT_VETTED, is_touched
from review_memory.learn.existing_rules import IN_FORCE
from review_memory.learn.ideas import Group, Idea, Vetting
from review_memory.learn.reconcile import Reconciler
from review_memory.rules.view import RuleView

# A rule as the distiller gave it, with the id of the existing rule that it repeats, if it named one.
Answered = tuple[Idea, str | None]


class AnswerMerger:
    """One batch of answers."""

    def __init__(self, reconciler: Reconciler) -> None:
        self._reconciler = reconciler
        self._claimed: set[str] = set()  # Ideas that an answer of this batch has gone to.

    def merge(self, group: Group, rules: Sequence[Answered], *, draft: bool) -> None:
        reconciler = self._reconciler
        if not draft:
            reconciler.matches.drop(group.doubtful)
        merged_ids = []
        cited: set[str] = set()
        for idea, same_as in rules:
            if idea.support:
                merged = self._merged(idea, same_as)
                reconciler.put_idea(merged)
                merged_ids.append(merged.id)
                self._claimed.add(merged.id)
                cited.update(idea.support)
        changed = self._release(group, cited, keep=merged_ids, draft=draft)
        reconciler.opposed |= dict.fromkeys(group.lessons, group.opposed)
        reconciler.reconcile([*merged_ids, *changed])

    def reword(self, idea: Idea, same_as: str | None) -> None:
        """An idea that keeps its id, unless its new words turn out to be another rule's."""
        reconciler = self._reconciler
        repeated = self._repeated(idea, same_as)
        changed = [idea]
        if repeated and repeated.id != idea.id:
            ended = Vetting(is_done=True, withdrawn=f"It says the same as {repeated.id}.")
            changed = [self._absorbed(idea, repeated), idea.model_copy(update={"support": {}, "vetting": ended})]
        for each in changed:
            reconciler.put_idea(each)
        reconciler.reconcile(each.id for each in changed)

    def _absorbed(self, idea: Idea, home: RuleView) -> Idea:
        """The rule that a draft turned out to repeat, with the draft's evidence and its warning."""
        earlier = self._reconciler.ideas.get(home.id)
        vetting = idea.vetting or Vetting()
        if vetting.seen_once:  # It may have been shown no code, so it vouches for no words.
            if earlier and home.standing == "proposed":
                return earlier.model_copy(update={"support": earlier.support | idea.support})
            idea = idea.model_copy(update={"vetting": Vetting(is_done=home.standing != "proposed")})
            return self._merged(idea, home.id)
        merged = self._merged(idea, home.id)
        if vetting.is_done and merged.vetting and merged.vetting.is_done and not merged.vetting.warning:
            warned = merged.vetting.model_copy(update={"warning": vetting.warning})
            return merged.model_copy(update={"vetting": warned})
        return merged

    def _merged(self, idea: Idea, same_as: str | None) -> Idea:
        """The idea under its lasting id, with the evidence and wording that the id already has."""
        repeated = self._repeated(idea, same_as)
        name = repeated.id if repeated else self._continued(idea)
        if name is None:
            name = self.new_id(idea)
        earlier = self._reconciler.ideas.get(name)
        if repeated and not earlier:
            earlier = self._adopted(name)
        text = idea.rule_text
        if earlier:
            support = idea.support | {item: key for item, key in earlier.support.items() if item not in idea.support}
            if idea.draft and not earlier.draft:
                return earlier.model_copy(update={"support": support})
            if repeated and earlier.vetting:
                conflicts = tuple(dict.fromkeys([*earlier.conflicts_with, *idea.conflicts_with]))
                return earlier.model_copy(update={"support": support, "conflicts_with": conflicts})
            if earlier.vetting and not idea.vetting:  # New words must not silently undo what the code showed.
                idea = idea.model_copy(update={"vetting": Vetting()})
            if repeated and earlier.draft == idea.draft:
                text = earlier.rule_text
        else:
            support = idea.support | self._evidence_without_idea(name)
            if repeated and repeated.standing != "proposed":
                text = repeated.rule_text
        return idea.model_copy(update={"id": name, "rule_text": text, "support": support})

    def _adopted(self, name: str) -> Idea | None:
        """A model's proposal that came without its idea. Its words may have been held against the code elsewhere."""
        proposal = self._reconciler.proposals.get(name)
        if not proposal or not proposal.is_open or proposal.draft or is_touched(proposal):
            return None
        warning = proposal.objection.warning if proposal.objection else ""
        return Idea(
            id=name,
            rule_text=proposal.rule_text,
            scope=proposal.scope,
            confidence=proposal.confidence,
            rationale=proposal.rationale,
            target=proposal.suggested_target,
            repository=proposal.repository,
            cohesion=1,
            draft=False,
            support=self._evidence_without_idea(name),
            enforce_with=proposal.enforce_with,
            vetting=Vetting() if warning == NOT_VETTED else Vetting(is_done=True, warning=warning),
        )

    def _evidence_without_idea(self, name: str) -> dict[str, str]:
        """The evidence of a proposal that came without its idea, as a teammate's does."""
        proposal = self._reconciler.proposals.get(name)
        if not (proposal and proposal.is_open):
            return {}
        keys = {}
        for citation in proposal.evidence:
            lesson = self._reconciler.lessons.get(citation.item)
            if lesson and lesson.text == citation.lesson:
                keys[lesson.id] = lesson.key
        return keys

    def _repeated(self, idea: Idea, same_as: str | None) -> RuleView | None:
        existing = self._reconciler.existing
        named = existing.by_id.get(same_as or "")
        for rule in (named, *existing.saying("same", idea.rule_text, idea.repository)):
            if rule and self._may_join(idea, rule):
                return rule
        return None

    def _continued(self, idea: Idea) -> str | None:
        """What rests on mostly the same evidence, however it is worded now."""
        for rule in self._on_same_evidence(idea):
            if self._may_join(idea, rule) and guess(idea.rule_text, rule.rule_text) != "opposite":
                return rule.id
        return None

    def _on_same_evidence(self, idea: Idea) -> Iterator[RuleView]:
        existing = self._reconciler.existing
        for rule, shared in existing.sharing(idea.support):
            taken = rule.standing == "proposed" and rule.id in self._claimed
            if 2 * shared > min(len(idea.support), len(rule.evidence)) and not taken:
                yield rule
        for earlier in self._reconciler.ideas_citing(idea.support):  # Evidence that was filed under a rule in force.
            home = existing.by_id.get(earlier.id)
            shared = len(earlier.support.keys() & idea.support.keys())
            if home and home.standing in IN_FORCE and 2 * shared > len(idea.support):
                yield home

    def _may_join(self, idea: Idea, rule: RuleView) -> bool:
        opposite = rule.id in idea.conflicts_with or compare(idea.rule_text, rule.rule_text) == "opposite"
        return not opposite and rule.repository in (None, idea.repository)

    def new_id(self, idea: Idea) -> str:
        """Teammates who distill the same words get the same id. An idea that lapsed untouched gets its own back."""
        names = (digest(idea.repository, idea.rule_text, str(attempt))[:8] for attempt in count())
        return next(name for name in names if self._is_free(name))

    def _is_free(self, name: str) -> bool:
        proposal = self._reconciler.proposals.get(name)
        return name not in self._reconciler.existing.by_id and not (proposal and is_touched(proposal))

    def _release(self, group: Group, cited: set[str], keep: Container[str], *, draft: bool) -> list[str]:
        """Take the cited items from other ideas. A model's look at a group also ends the drafts made from it."""
        changed = []
        for idea in self._reconciler.ideas_citing(group.lessons):
            if idea.id in keep:
                continue
            if draft and not idea.draft:
                continue  # A draft never takes a model's evidence.
            taken = cited if idea.draft == draft else group.lessons.keys()
            support = {item: key for item, key in idea.support.items() if item not in taken}
            if support != idea.support:
                self._reconciler.put_idea(idea.model_copy(update={"support": support}))
                changed.append(idea.id)
        return changed
