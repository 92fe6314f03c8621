"""Everything that a new rule might repeat or contradict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from review_memory.core.records.proposal import Proposal
from review_memory.core.records.rule import Rule
from review_memory.core.sameness import Relation
from review_memory.core.similarity import KnownRules
from review_memory.core.store.store import Store
from review_memory.rules.active import active_rules
from review_memory.rules.view import RuleView, Standing
from review_memory.rules.written import written_rules

IN_FORCE = ("active", "written")

_STANDING: dict[str, Standing] = {
    "pending": "proposed",
    "deferred": "proposed",
    "approved": "approved",
    "integrated": "approved",
    "rejected": "declined",
    "retired": "declined",
}


def from_files(store: Store) -> list[RuleView]:
    """What the checked-out tree and teammates' pull requests say. An earlier entry outranks a later one."""
    found, written = active_rules(store), written_rules(store)
    still_written = {rule.id for rule in written}
    for declined in store.declined.all():
        if declined.id in still_written:
            continue
        found.append(RuleView(declined.id, declined.rule_text, standing="declined", evidence=declined.evidence_refs))
    for record in store.state("open-rules", Rule).all():
        evidence = tuple(link.item for link in record.evidence)
        found.append(RuleView(record.id, record.rule_text, record.scope, standing="approved", evidence=evidence))
    return found + written


def from_proposals(proposals: Iterable[Proposal]) -> Iterator[RuleView]:
    for proposal in proposals:
        if proposal.kind in ("add", "replace") and proposal.status in _STANDING:
            yield RuleView(
                proposal.key,
                proposal.rule_text,
                proposal.scope,
                standing=_STANDING[proposal.status],
                evidence=proposal.evidence_refs,
                repository=proposal.repository if proposal.is_open else None,
            )


class Knowledge:
    """Existing rules by id, by wording and by evidence."""

    def __init__(self, entries: Iterable[RuleView]) -> None:
        self.by_id: dict[str, RuleView] = {}
        self._by_text: KnownRules[RuleView] = KnownRules()
        self._by_item: defaultdict[str, set[str]] = defaultdict(set)
        for known in entries:
            if known.id not in self.by_id:
                self.put(known)

    def put(self, known: RuleView) -> None:
        earlier = self.by_id.get(known.id)
        self.by_id[known.id] = known
        if not earlier or earlier.rule_text != known.rule_text:
            for wording in known.wordings:
                self._by_text.add(wording, known)
        for item in known.evidence:
            self._by_item[item].add(known.id)

    def saying(self, relation: Relation, text: str, repository: str) -> list[RuleView]:
        """Those in the same words, or their plain negation, the settled ones first."""
        found = self._current(self._by_text.saying(relation, text), repository)
        return sorted(found, key=lambda known: known.standing == "proposed")

    def near(self, texts: Iterable[str], repository: str) -> list[RuleView]:
        found = sorted((each for text in texts for each in self._by_text.near(text)), key=lambda each: -each.closeness)
        return self._current((each.rule for each in found), repository)

    def sharing(self, items: Iterable[str]) -> list[tuple[RuleView, int]]:
        """Those that rest on some of these items, with how many, the most first."""
        counts: Counter[str] = Counter()
        for item in items:
            for name in sorted(self._by_item.get(item, ())):
                if name in self.by_id and item in self.by_id[name].evidence:
                    counts[name] += 1
        return [(self.by_id[name], count) for name, count in counts.most_common()]

    def _current(self, found: Iterable[RuleView], repository: str) -> list[RuleView]:
        """Without what has since been dropped or reworded, and without other repositories' proposals."""
        live = {}
        for old in found:
            now = self.by_id.get(old.id)
            if now and now.rule_text == old.rule_text and now.repository in (None, repository):
                live[now.id] = now
        return list(live.values())
