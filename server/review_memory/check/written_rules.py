"""Holding a change to hand-written rules, at a bounded cost and without changing the exit code unless asked to."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from functools import cached_property

from review_memory.check.patch import FileDiff
from review_memory.check.results import NOT_JUDGED, PARTLY_JUDGED, Checked, Coverage, Finding
from review_memory.check.risk import RISKS
from review_memory.core.text import counted
from review_memory.core.words import stems
from review_memory.engines.stage import printed_size
from review_memory.rules.view import RuleView

_ONE_BATCH = 14_000  # Bytes of rules that a hunk is asked about at once.
_LEAST_ROOM = 4_000
_CHANGE_CHARACTERS = 200_000
_MOST_PLACES = 5


class Chooser:
    """Where a file's written rules do not fit one question, those that share rare words with the change go first.

    The order holds for the whole change, so that files in the same scope share their rules, and with that a packet.
    """

    def __init__(self, rules: Sequence[RuleView], files: Sequence[FileDiff]) -> None:
        self._written = [rule for rule in rules if rule.standing == "written"]
        self._files = files
        self._sizes = {rule.id: printed_size({"id": rule.id, "text": rule.rule_text}) for rule in rules}

    def choose(self, in_scope: Sequence[RuleView]) -> tuple[RuleView, ...]:
        written = [rule for rule in in_scope if rule.standing == "written"]
        approved = [rule for rule in in_scope if rule.standing != "written"]
        room = max(_ONE_BATCH - self._size(approved), _LEAST_ROOM)
        if self._size(written) <= room:
            return tuple(in_scope)
        chosen = set()
        for rule in sorted(written, key=lambda rule: -self._relevance[rule.id]):
            if self._sizes[rule.id] <= room:
                chosen.add(rule.id)
                room -= self._sizes[rule.id]
        return (*approved, *(rule for rule in written if rule.id in chosen))

    def _size(self, rules: Iterable[RuleView]) -> int:
        return sum(self._sizes[rule.id] for rule in rules)

    @cached_property
    def _relevance(self) -> dict[str, float]:
        changed = [file.path for file in self._files]
        for file in self._files:
            for block in file.blocks:
                changed += [line.text for line in block.lines if line.sign != " "]
        in_change = set(stems("\n".join(changed)[:_CHANGE_CHARACTERS]))
        of_rule = {rule.id: set(stems(rule.rule_text)) for rule in self._written}
        spread = Counter(stem for each in of_rule.values() for stem in each)
        relevance = {}
        for rule in self._written:
            shared = sum(1 / spread[stem] for stem in sorted(of_rule[rule.id] & in_change))
            is_narrow = rule.scope != "repository"
            relevance[rule.id] = (shared + is_narrow + 0.1) / math.sqrt(len(of_rule[rule.id]) + 1)
        return relevance


def with_written_rules(
    checked: Checked, rules: Sequence[RuleView], optional: Container[str], unasked: Sequence[RuleView]
) -> Checked:
    """Say where each broken rule is written, and what was left out. A gap in an `optional` hunk fails nothing."""
    places = {rule.id: rule.location for rule in rules if rule.standing == "written"}
    findings = tuple(_placed(finding, places) for finding in checked.findings)
    checked = _excused(checked.model_copy(update={"findings": findings}), optional)
    if optional:  # They are judged last, however risky.
        risks = [hunk.risk for hunk in checked.hunks if hunk.risk]
        checked = checked.model_copy(update={"risk": min(risks, key=RISKS.index, default="low")})
    if partly := sum(hunk.reason == PARTLY_JUDGED for hunk in checked.hunks):
        checked = checked.noting(
            f"Written rules were not fully checked in {counted(partly, 'hunk')}, which fails nothing by default."
        )
    if unasked:
        checked = checked.noting(_left_out(unasked))
    advice = [finding for finding in findings if finding.written_at and not finding.reaches(checked.fail_on)]
    if advice:
        checked = checked.noting("Findings against written rules fail the check only with --fail-on medium.")
    return checked


def _placed(finding: Finding, places: dict[str, str]) -> Finding:
    return finding.model_copy(update={"written_at": places.get(finding.rule or "")})


def _excused(checked: Checked, optional: Container[str]) -> Checked:
    missed = [hunk for hunk in checked.hunks if hunk.status == "unavailable" and hunk.id in optional]
    if not missed:
        return checked
    hunks = tuple(
        _skipped(hunk) if hunk.status == "unavailable" and hunk.id in optional else hunk for hunk in checked.hunks
    )
    coverage = dict(checked.coverage)
    coverage["unavailable"] -= len(missed)
    coverage["skipped"] += len(missed)
    outcome = checked.outcome
    if not coverage["unavailable"]:
        outcome = "findings" if checked.findings else "clean"
    notes = [
        f"Written rules were not checked in {counted(number, 'hunk')}, which fails nothing by default. {why}"
        for why, number in Counter(hunk.reason for hunk in missed).most_common(3)
    ]
    return checked.model_copy(update={"hunks": hunks, "coverage": coverage, "outcome": outcome}).noting(*notes)


def _skipped(hunk: Coverage) -> Coverage:
    return hunk.model_copy(update={"status": "skipped", "reason": NOT_JUDGED})


def _left_out(unasked: Sequence[RuleView]) -> str:
    by_file = Counter(rule.target for rule in unasked).most_common(_MOST_PLACES)
    where = ", ".join(f"{number:,} in {path}" for path, number in by_file)
    return (
        f"To bound the cost, {counted(len(unasked), 'written rule')} with the least in common with this change "
        f"went unchecked in some or all files ({where}). Rules in a folder's own AGENTS.md are asked only there."
    )
