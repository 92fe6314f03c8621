"""What the report shows. Each list is capped, so that the page stays small for any store."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from review_memory.core.records.proposal import Proposal
from review_memory.core.store.queries import count_lessons
from review_memory.core.store.store import Store
from review_memory.core.text import estimate_tokens, shorten
from review_memory.core.tree import WorkingTree
from review_memory.journal.events import event_logs, read_events
from review_memory.rules.active import active_rules
from review_memory.rules.ageing import Flag, flags
from review_memory.rules.impact import RuleImpact, impact
from review_memory.rules.view import RuleView
from review_memory.rules.written import instruction_files

_MOST_BARS = 24
_MOST_PROPOSALS = 300
_MOST_RULES = 500
_MOST_FILES = 50
_MOST_EVENTS = 100
_FRAME = ("format", "timestamp", "event")


@dataclass(frozen=True)
class Chart:
    bars: list[int]  # Complaints in each period.
    merged: int  # The first bar that lies after the merge.
    months_per_bar: int
    first: str
    last: str


def chart(measured: RuleImpact) -> Chart | None:
    """Periods are counted from the month of the merge, so that a longer one never straddles it."""
    if not measured.months:
        return None
    merge = f"{measured.merged_at:%Y-%m}"
    offsets = {_number(month.month) - _number(merge): month.complaints for month in measured.months}
    start, end = min(0, *offsets), max(0, *offsets)
    width = math.ceil((end - start + 1) / _MOST_BARS)
    periods: Counter[int] = Counter()
    for offset, complaints in offsets.items():
        periods[offset // width] += complaints
    return Chart(
        bars=[periods[period] for period in range(start // width, end // width + 1)],
        merged=-(start // width),
        months_per_bar=width,
        first=min(merge, measured.months[0].month),
        last=max(merge, measured.months[-1].month),
    )


def _number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:])


@dataclass(frozen=True)
class RuleEntry:
    rule: RuleView
    impact: RuleImpact
    flags: tuple[Flag, ...]
    chart: Chart | None


@dataclass(frozen=True)
class FileCost:
    path: str
    tokens: int
    rule_tokens: int


@dataclass(frozen=True)
class Contents:
    project: str
    funnel: dict[str, int]
    proposals: list[Proposal]
    proposal_count: int
    rules: list[RuleEntry]
    rule_count: int
    files: list[FileCost]
    budget: int
    events: list[tuple[str, str, str]]  # When, what, and the details.


def contents(store: Store) -> Contents:
    rules = active_rules(store)
    flagged = flags(store, rules)
    shown = sorted(rules, key=lambda rule: not flagged[rule.id])[:_MOST_RULES]
    measured = {each.id: each for each in impact(store, shown)}
    return Contents(
        project=store.repo.project if store.repo.remotes else store.repo.main_root.name,
        funnel=_funnel(store, len(rules)),
        proposals=store.proposals.ranked("pending", "deferred", "approved", limit=_MOST_PROPOSALS),
        proposal_count=store.proposals.count_in("pending", "deferred", "approved"),
        rules=[RuleEntry(rule, measured[rule.id], flagged[rule.id], chart(measured[rule.id])) for rule in shown],
        rule_count=len(rules),
        files=_files(store, rules)[:_MOST_FILES],
        budget=store.config.rules.file_tokens,
        events=_events(store),
    )


def _funnel(store: Store, active: int) -> dict[str, int]:
    return {
        "Comments": sum(len(item.comments) for item in store.items.all()),
        "Threads": store.items.count(),
        "Lessons": count_lessons(store),
        "Proposals": store.proposals.count_proposed_rules(),
        "Active rules": active,
    }


def _files(store: Store, rules: list[RuleView]) -> list[FileCost]:
    tree = WorkingTree(store.repo)
    rule_tokens: Counter[str] = Counter()
    for rule in rules:
        rule_tokens[rule.target] += estimate_tokens(rule.line.item)
    costs = []
    for path in instruction_files(store):
        if text := tree.text(path):
            costs.append(FileCost(path, estimate_tokens(text), rule_tokens[path]))
    return sorted(costs, key=lambda cost: -cost.tokens)


def _events(store: Store) -> list[tuple[str, str, str]]:
    rows = []
    for event in islice(_newest_first(store), _MOST_EVENTS):
        minute = str(event.get("timestamp", ""))[:16].replace("T", " ")
        rows.append((minute, event["event"], _details(event)))
    return rows


def _newest_first(store: Store) -> Iterator[dict[str, Any]]:
    for log in reversed(event_logs(store)):
        yield from reversed(list(read_events(log)))


def _details(event: dict[str, Any]) -> str:
    facts = {name: _plain(value) for name, value in event.items() if value and name not in _FRAME}
    return shorten("; ".join(f"{name.replace('_', ' ')} {said}" for name, said in facts.items() if said), 240)


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {each}" for name, each in value.items() if each)
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
