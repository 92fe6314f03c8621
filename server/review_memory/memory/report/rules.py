"""The rules in force as the report shows them, the troubled ones first, each with a chart of its complaints."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC

from review_memory.core.records.rule import Match
from review_memory.memory.report.evidence import Quoter, ShownEvidence
from review_memory.rules.attention import Concern, Survey
from review_memory.rules.impact import RuleImpact
from review_memory.rules.view import RuleView

_MOST_OF_A_KIND = 400
_ROOM_FOR_QUOTES = 2000
_KINDS = {
    "still_asked": "Still broken",
    "contradicted": "Contradicted",
    "gone": "Out of date",
    "over_budget": "Too long",
    "unread": "Unread",
    "aged": "Aged",
    "twice": "Stated twice",
    "one_folder": "Costly",
}
_LINK_TO_DISSENT = re.compile(r"(\(\S+ threads?\)): \S+")

_MOST_BARS = 24


@dataclass(frozen=True)
class Chart:
    bars: list[int]  # Complaints in each period.
    merged: int  # The first bar that lies after the merge.
    months_per_bar: int
    first: str
    last: str


def chart(measured: RuleImpact) -> Chart | None:
    """Periods are counted outwards from the merge, so that none straddles it."""
    if not any(month.complaints for month in measured.months):
        return None
    offsets = _by_offset(measured)
    start, end = min(offsets), max(offsets)
    width = math.ceil((end - start + 1) / _MOST_BARS)
    periods: Counter[int] = Counter()
    for offset, complaints in offsets.items():
        periods[offset // width] += complaints
    drawn = range(start // width, end // width + 1)
    return Chart(
        bars=[periods[period] for period in drawn],
        merged=sum(period < 0 for period in drawn),
        months_per_bar=width,
        first=measured.months[0].month,
        last=measured.months[-1].month,
    )


def _by_offset(measured: RuleImpact) -> dict[int, int]:
    """The month of the merge is cut in two: -1 is its part before the merge, and 0 the rest."""
    merge = _number(f"{measured.merged_at.astimezone(UTC):%Y-%m}")
    offsets = {}
    still_before = measured.before.complaints
    for month in measured.months:
        distance = _number(month.month) - merge
        if distance < 0:
            offsets[distance - 1] = month.complaints
            still_before -= month.complaints
        elif distance == 0:
            offsets[-1] = still_before
            offsets[0] = month.complaints - still_before
        else:
            offsets[distance] = month.complaints
    return offsets


def _number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:])


@dataclass(frozen=True)
class RuleEntry:
    rule: RuleView
    impact: RuleImpact
    chart: Chart | None
    concerns: Sequence[Concern]
    evidence: ShownEvidence  # What it was approved on.
    repeats: ShownEvidence
    dissent: ShownEvidence
    findings: Mapping[str, int]  # What people did with those of `check`.


def tag_of(concern: Concern, result: RuleImpact | None) -> str:
    """A written rule is flagged for older complaints too, which do not show that it is still broken."""
    if concern.kind == "still_asked" and result and result.before.complaints and not result.after.complaints:
        return "Asked for"
    return _KINDS[concern.kind]


def reason_of(concern: Concern) -> str:
    """Without the link to a dissenting thread, which may be private. The rule's own entry lists the public ones."""
    return _LINK_TO_DISSENT.sub(r"\1.", concern.reason)


def rule_entries(survey: Survey, measured: Mapping[str, RuleImpact], concerns: Sequence[Concern]) -> list[RuleEntry]:
    store = survey.store
    troubles: defaultdict[str, list[Concern]] = defaultdict(list)
    for concern in concerns:
        if concern.line and concern.rules:  # The others are about a whole file.
            troubles[concern.rules[0].id].append(concern)
    matches: defaultdict[tuple[str, bool], list[Match]] = defaultdict(list)
    for match in store.matches.all():
        matches[match.rule_id, match.contradicts].append(match)
    findings: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for feedback in store.feedback.all():
        findings[feedback.rule_id][feedback.outcome] += 1

    def urgency(rule: RuleView) -> tuple[bool, bool, int]:
        result = measured[rule.id]
        return result.verdict != "more", not troubles[rule.id], -result.after.complaints

    approved = sorted(survey.active, key=urgency)[:_MOST_OF_A_KIND]
    written = sorted(survey.written, key=urgency)[:_MOST_OF_A_KIND]
    quoter = Quoter(store, _ROOM_FOR_QUOTES)
    entries = []
    for rule in sorted([*approved, *written], key=urgency):
        proposal = store.proposals.readable(rule.id)
        entry = RuleEntry(
            rule=rule,
            impact=measured[rule.id],
            chart=chart(measured[rule.id]),
            concerns=troubles[rule.id],
            evidence=quoter.linked(rule.record.evidence if rule.record else (), proposal.evidence if proposal else ()),
            repeats=quoter.matched(matches[rule.id, False]),
            dissent=quoter.matched(matches[rule.id, True]),
            findings=findings[rule.id],
        )
        entries.append(entry)
    return entries
