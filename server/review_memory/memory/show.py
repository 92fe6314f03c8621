"""Everything that is known under one id: a proposal, the rule it became, or an item."""

from collections import Counter

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Item
from review_memory.core.records.labeling import Labeling
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen
from review_memory.core.records.rule import Declined, Match, Rule
from review_memory.core.store.store import Store
from review_memory.core.tree import WorkingTree
from review_memory.rules.active import find_rule
from review_memory.rules.ageing import Flag, flags
from review_memory.rules.impact import landings
from review_memory.rules.recall import uses
from review_memory.rules.view import RuleView
from review_memory.rules.written import WrittenRule, as_written, complaints
from review_memory.rules.written_history import find_by_any_id


class RuleStory(Frozen):
    record: Rule
    rule_text: str  # As its line reads now.
    location: str | None  # None when the line is gone, and the rule with it.
    commit: str | None
    complaints: tuple[Match, ...]  # Those made since it landed.
    outcomes: dict[str, int]
    uses: int
    flags: tuple[Flag, ...]


class WrittenStory(WrittenRule):
    heading: str
    also_at: tuple[str, ...]
    from_default_branch: bool
    matches: tuple[Match, ...]  # The newest first.
    outcomes: dict[str, int]
    uses: int
    flags: tuple[Flag, ...]


class Story(Frozen):
    """A fresh clone has only `rule` or `declined`; the rest is local."""

    proposal: Proposal | None = None
    rule: RuleStory | None = None
    declined: Declined | None = None
    item: Item | None = None
    labeling: Labeling | None = None
    written: WrittenStory | None = None


def story(store: Store, name: str) -> Story:
    record = store.rules.get(name)
    found = Story(
        proposal=store.proposals.get(name),
        rule=_rule_story(store, record) if record else None,
        declined=store.declined.get(name),
        item=store.items.get(name),
        labeling=store.labels.get(name),
    )
    may_be_written = found == Story(declined=found.declined)  # A retired one may still stand, or stand again.
    written = find_by_any_id(store, name) if may_be_written else None
    if written:
        return Story(written=_written_story(store, written))
    if found == Story():
        raise ReviewMemoryError(
            f"No proposal, rule or item has the id {name!r}. `review-memory proposals --all` and `rules` list ids."
        )
    return found


def _written_story(store: Store, rule: RuleView) -> WrittenStory:
    matches = [match for match in store.matches.all() if match.rule_id == rule.id]
    return WrittenStory(
        **dict(as_written([rule], complaints(store))[0]),
        heading=rule.heading,
        also_at=tuple(copy.location for copy in rule.copies),
        from_default_branch=not rule.guarded,
        matches=tuple(sorted(matches, key=lambda match: match.said_at, reverse=True)),
        outcomes=Counter(entry.outcome for entry in store.feedback.all() if entry.rule_id == rule.id),
        uses=uses(store)[rule.id],
        flags=flags(store, [rule])[rule.id],
    )


def _rule_story(store: Store, record: Rule) -> RuleStory:
    active = find_rule(WorkingTree(store.repo), record.id)
    landing = landings(store.repo).get(record.id)
    since = landing.at if landing else record.approved_at
    return RuleStory(
        record=record,
        rule_text=active.rule_text if active else record.rule_text,
        location=f"{active.target}:{active.line.line}" if active else None,
        commit=landing.commit if landing else None,
        uses=uses(store)[record.id],
        flags=flags(store, [active])[record.id] if active else (),
        complaints=tuple(each for each in store.matches.all() if each.rule_id == record.id and each.said_at > since),
        outcomes=Counter(entry.outcome for entry in store.feedback.all() if entry.rule_id == record.id),
    )
