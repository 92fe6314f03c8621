"""Everything that a new rule might repeat or contradict."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from review_memory.core.records.proposal import Proposal, Scope
from review_memory.core.records.rule import Rule
from review_memory.core.sameness import Relation
from review_memory.core.similarity import KnownRules
from review_memory.core.store.store import Store
from review_memory.rules.active import active_rules
from review_memory.rules.written import written_rules

# "approved" waits to be merged, here or in a teammate's pull request.
Standing = Literal["active", "written", "declined", "approved", "proposed"]

_STANDING: dict[str, Standing] = {
    "pending": "proposed",
    "deferred": "proposed",
    "approved": "approved",
    "integrated": "approved",
    "rejected": "declined",
    "retired": "declined",
}


@dataclass(frozen=True)
class Known:
    id: str
    text: str
    standing: Standing
    source: str = "proposal"  # The file that holds it.
    evidence: tuple[str, ...] = ()
    repository: str | None = None  # An open proposal is its repository's own. What is settled holds for all.
    scope: Scope = "repository"


def from_files(store: Store) -> list[Known]:
    """What the checked-out tree and teammates' pull requests say. An earlier entry outranks a later one."""
    found = []
    for rule in active_rules(store):
        evidence = tuple(link.item for link in rule.record.evidence)
        found.append(Known(rule.id, rule.rule_text, "active", rule.target, evidence, scope=rule.scope))
    for declined in store.declined.all():
        found.append(Known(declined.id, declined.rule_text, "declined", evidence=declined.evidence_refs))
    for record in store.state("open-rules", Rule).all():
        evidence = tuple(link.item for link in record.evidence)
        found.append(Known(record.id, record.rule_text, "approved", evidence=evidence, scope=record.scope))
    for written in written_rules(store):
        found.append(Known(written.id, written.text, "written", written.source))
    return found


def from_proposals(proposals: Iterable[Proposal]) -> Iterator[Known]:
    for each in proposals:
        if each.kind in ("add", "replace") and (standing := _STANDING.get(each.status)):
            repository = each.repository if each.is_open else None
            yield Known(each.key, each.rule_text, standing, "proposal", each.evidence_refs, repository, each.scope)


class Knowledge:
    """Known rules by id, by wording and by evidence."""

    def __init__(self, entries: Iterable[Known]) -> None:
        self.by_id: dict[str, Known] = {}
        self._by_text: KnownRules[Known] = KnownRules()
        self._by_item: defaultdict[str, set[str]] = defaultdict(set)
        for known in entries:
            if known.id not in self.by_id:
                self.put(known)

    def put(self, known: Known) -> None:
        earlier = self.by_id.get(known.id)
        self.by_id[known.id] = known
        if not earlier or earlier.text != known.text:
            self._by_text.add(known.text, known)
        for item in known.evidence:
            self._by_item[item].add(known.id)

    def saying(self, relation: Relation, text: str, repository: str) -> list[Known]:
        """Those in the same words, or their plain negation, the settled ones first."""
        found = self._current(self._by_text.saying(relation, text), repository)
        return sorted(found, key=lambda known: known.standing == "proposed")

    def near(self, texts: Iterable[str], repository: str) -> list[Known]:
        found = sorted((each for text in texts for each in self._by_text.near(text)), key=lambda each: -each.closeness)
        return self._current((each.rule for each in found), repository)

    def sharing(self, items: Iterable[str]) -> list[tuple[Known, int]]:
        """Those that rest on some of these items, with how many, the most first."""
        counts = Counter(
            name
            for item in items
            for name in sorted(self._by_item.get(item, ()))
            if name in self.by_id and item in self.by_id[name].evidence
        )
        return [(self.by_id[name], count) for name, count in counts.most_common()]

    def _current(self, found: Iterable[Known], repository: str) -> list[Known]:
        """Without what has since been dropped or reworded, and without other repositories' proposals."""
        live = {old.id: now for old in found if (now := self.by_id.get(old.id)) and now.text == old.text}
        return [known for known in live.values() if known.repository in (None, repository)]
