"""The card that a person decides on: what it says about a proposal, as plain lines for any channel."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import (
    Citation,
    Proposal,
    one_per_occasion,
    rule_id_of,
    scope_words,
    support,
    where_said,
)
from review_memory.core.text import counted, is_web_link, one_line, shorten, spell_hidden
from review_memory.deliver.change import Chore
from review_memory.deliver.citing import needs_showing
from review_memory.deliver.plan import Plan
from review_memory.rules.files.rule_lines import marker

WIDTH = 70  # An 80-column terminal, less an editor's frame.
MOST_LINES = 24
_VISIBLE_LINES = 16  # What an editor's prompt shows of a message on a 24-line screen.
_INDENT = 10

Tone = Literal["title", "plain", "rule", "quote", "faint", "warning", "added", "removed", "context"]


@dataclass(frozen=True)
class Row:
    heading: str
    text: str
    tone: Tone = "plain"

    @property
    def margin(self) -> str:
        return "" if self.tone in ("title", "added", "removed", "context") else self.heading.ljust(_INDENT)


@dataclass(frozen=True)
class Quote:
    item: str
    text: str
    source: str  # A link, or where it was said.
    short_link: str = ""  # Such as `#1479`.
    private: bool = False  # Accepting publishes it because the card showed it, so no view may leave it out.


@dataclass(frozen=True)
class Card:
    title: str
    rule: str
    facts: tuple[Row, ...]
    rationale: str
    evidence: str
    quotes: tuple[Quote, ...]
    warnings: tuple[Row, ...]
    delivery: str
    diff: str
    beside_rule: str = ""  # The changed lines of the diff that `rule` does not already say.

    def lines(self, width: int) -> list[Row]:
        """All of it, for a terminal, whose top scrolls away: the argument comes first, then the change."""
        return _wrapped(self._argument(), width) + self._changed(width) + _wrapped(self._consequences(), width)

    def text(self) -> str:
        """For an editor's prompt, which cuts off the end: the change comes first and the argument last."""
        rows = self._change() + _wrapped(self._argument(), WIDTH)
        return "\n".join(row.margin + row.text for row in rows)

    def compact(self) -> "Card | None":
        """Shorten the argument until the card fits an editor's prompt. None if the change itself would not."""
        room = WIDTH - _INDENT - 2
        card = replace(
            self,
            rationale=shorten(self.rationale, 2 * room - 10),
            quotes=tuple(replace(quote, text=shorten(quote.text, room)) for quote in self.quotes),
        )
        while len(card.quotes) > 1 and card.height > _VISIBLE_LINES:
            card = replace(card, quotes=card.quotes[:-1])
        return card if len(card._change()) <= _VISIBLE_LINES and card.height <= MOST_LINES else None

    @property
    def height(self) -> int:
        return sum(1 + (len(line) - 1) // WIDTH for line in self.text().split("\n") if line)

    def _change(self) -> list[Row]:
        title = [Row("", line, "title") for line in textwrap.wrap(visible(self.title), WIDTH, break_on_hyphens=False)]
        return title + self._changed(WIDTH) + _wrapped(self._consequences(), WIDTH)

    def _changed(self, width: int) -> list[Row]:
        return diff_lines(self.diff, width) or _wrapped([Row("Rule", self.rule, "rule")], width)

    def _consequences(self) -> list[Row]:
        return [*self.warnings, Row("Delivery", self.delivery)]

    def _argument(self) -> list[Row]:
        rows = [*self.facts, Row("Why", self.rationale), Row("Evidence", self.evidence)]
        for quote in self.quotes:
            rows += [Row("", f'"{quote.text}"', "quote"), Row("", quote.source, "faint")]
        return rows


def visible(text: str) -> str:
    return spell_hidden(text).replace("\r", "<CR>").replace("\n", "<LF>")


def _wrapped(rows: list[Row], width: int) -> list[Row]:
    lines = []
    for row in rows:
        lines += _wrap(row, width)
    return lines


def _wrap(row: Row, width: int) -> list[Row]:
    is_link = is_web_link(row.text)
    text = visible(one_line(row.text))
    lines = textwrap.wrap(text, width - _INDENT, break_long_words=not is_link, break_on_hyphens=False)
    headed = [Row(row.heading, line, row.tone) for line in lines[:1]]
    return headed + [Row("", line, row.tone) for line in lines[1:]]


def diff_lines(diff: str, width: int) -> list[Row]:
    if not diff:
        return []
    tones: dict[str, Tone] = {"+": "added", "-": "removed"}
    rows = []
    for line in diff.removesuffix("\n").split("\n"):
        mark, text = line[:1], visible(line[1:].removesuffix("\r"))
        first, *rest = textwrap.wrap(text, width - 2, subsequent_indent="    ", break_on_hyphens=False) or [""]
        parts = [f"{mark} {first}".rstrip(), *(f"  {part}" for part in rest)]
        rows += [Row("", part, tones.get(mark, "context")) for part in parts]
    return rows


_TITLES = {
    "add": "Add a rule to {target}",
    "edit": "Apply this edit to {target}",
    "reword": "Reword rule {rule} in {target}",
    "replace": "Replace rule {rule} in {target}",
    "retire": "Retire rule {rule} from {target}",
}
_DELIVERIES = {
    "pull-request": "push a branch and open a pull request against {base}",
    "branch": "a commit on a local branch, based on {base}",
    "patch": "a patch file",
    "working-tree": "written to your working tree",
}
_JOINING = {
    "pull-request": "push to {branch}, the pull request against {base}",
    "branch": "a commit on the local branch {branch}, based on {base}",
}
_CHORES = {
    "retire": ("retires", "rule", "whose line is gone"),
    "update": ("records", "rule", "as edited or moved by hand"),
    "decline": ("shares", "idea", "that you rejected"),
}
_REJECTIONS_NAMED = 8
_DRAFT = " No model worded this draft, so check it against the quotes."
_QUOTES = 3
_PULL = re.compile(r"/(?P<kind>pulls?|issues|merge_requests|pull-?requests?|\+)/(?P<number>\d+)(?:[/#?]|$)")
_HEADER = re.compile(
    r"^(?:--- (?:a/(?P<old>.*)|/dev/null)\n\+\+\+ (?:b/(?P<new>.*)|/dev/null)\n)?@@ \S+ \+(?P<line>\d+).*", re.MULTILINE
)


def card_for(proposal: Proposal, change: Plan | ReviewMemoryError) -> Card:
    """`change` is the plan, or the reason why there is none. The person can then still retarget or reject."""
    plan = change if isinstance(change, Plan) else None
    action = _TITLES[proposal.kind].format(target=proposal.suggested_target, rule=proposal.rule_id)
    name = f"{proposal.candidate_id}, draft" if proposal.draft else proposal.candidate_id
    is_edit = proposal.kind == "edit"
    diff = _hunks(plan.diff) if plan else ""
    return Card(
        title=f"{action}? ({name})",
        rule="" if is_edit or (diff and proposal.kind == "retire") else proposal.rule_text,
        facts=() if is_edit else (_scope_and_labels(proposal), *_trial(proposal)),
        rationale=_rationale(proposal),
        evidence=str(support(proposal.evidence)),
        quotes=tuple(map(_quote, one_per_occasion(proposal.evidence, _QUOTES))),
        warnings=(*_code_warnings(proposal, plan), *_proposal_warnings(proposal), *_change_warnings(change)),
        delivery=_delivery(plan) if plan else "",
        diff=diff,
        beside_rule=_beside_rule(proposal, diff),
    )


def _beside_rule(proposal: Proposal, diff: str) -> str:
    if proposal.kind == "edit":
        return diff
    kept = []
    for line in diff.split("\n"):
        is_rule = line.startswith("+") and (marker(rule_id_of(proposal)) in line or proposal.rule_text in line)
        if line.startswith(("+", "-")) and line[1:].strip() and not is_rule:
            kept.append(line)
    return "\n".join(kept)


def _rationale(proposal: Proposal) -> str:
    was_revised = any(event.type == "revised" for event in proposal.history)
    if proposal.draft and not was_revised:
        return proposal.rationale + _DRAFT
    return proposal.rationale


def _scope_and_labels(proposal: Proposal) -> Row:
    review = f"; review by {proposal.review_by}" if proposal.review_by else ""
    return Row("Scope", f"{scope_words(proposal.scope)}; labels: {', '.join(proposal.labels)}{review}")


def _trial(proposal: Proposal) -> Iterator[Row]:
    """Nothing once the text or the scope has changed, since the count was about another rule."""
    trial = proposal.trial
    if trial and (trial.rule_text, trial.scope) == (proposal.rule_text, proposal.scope):
        yield Row("Tried", str(trial))


def _quote(citation: Citation) -> Quote:
    words = shorten(one_line(citation.quote), 240)
    return Quote(citation.item, words, where_said(citation), short_link(citation.url), needs_showing(citation))


def short_link(url: str | None) -> str:
    if not url or not is_web_link(url):
        return ""
    pull = _PULL.search(url)
    if pull is None:
        return "link"
    return f"!{pull['number']}" if pull["kind"] == "merge_requests" else f"#{pull['number']}"


def _code_warnings(proposal: Proposal, plan: Plan | None) -> Iterator[Row]:
    for warning in proposal.warnings:
        if plan is None or warning not in plan.warnings:
            yield Row("Code", warning, "warning")


def _proposal_warnings(proposal: Proposal) -> Iterator[Row]:
    for conflict in proposal.conflicts:
        where = f"proposal {conflict.id}" if conflict.source == "proposal" else conflict.source
        yield Row("Conflict", f'{where} says "{shorten(conflict.text, 110)}"', "warning")
    if proposal.dissent:
        first = proposal.dissent[0]
        against = f'{counted(len(proposal.dissent), "thread")}, such as "{shorten(one_line(first.quote), 70)}"'
        yield Row("Against", against, "warning")
    if proposal.enforce_with:
        yield Row("Better", f"Let {proposal.enforce_with} enforce this, and reject the rule.", "warning")


def _change_warnings(change: Plan | ReviewMemoryError) -> Iterator[Row]:
    if not isinstance(change, Plan):
        yield Row("Blocked", str(change), "warning")
        return
    if change.creates:
        yield Row("Creates", f"{change.target}, which does not exist yet", "warning")
    for warning in change.warnings:
        yield Row("Warning", warning, "warning")
    for sentence in _upkeep(change.upkeep):
        yield Row("Also", sentence, "warning")


def _upkeep(chores: Sequence[Chore]) -> Iterator[str]:
    for action, (verb, noun, detail) in _CHORES.items():
        alike = [chore for chore in chores if chore.action == action]
        if not alike:
            continue
        sentence = f"{verb} {counted(len(alike), noun)} {detail}"
        if len(alike) == 1:
            yield f'{sentence}: {alike[0].id}, "{shorten(alike[0].text, 50)}"'
        elif action == "decline" and len(alike) > _REJECTIONS_NAMED:
            yield sentence  # Each was on a card of its own.
        else:
            yield f"{sentence}: {', '.join(chore.id for chore in alike)}"


def _delivery(plan: Plan) -> str:
    wordings = _JOINING if plan.branch else _DELIVERIES
    how = wordings[plan.delivery].format(base=plan.base, branch=plan.branch)
    return f"{how}; file {plan.tokens_before:,} -> {plan.tokens_after:,} tokens"


def _hunks(diff: str) -> str:
    """The diff with one short line, such as `@ AGENTS.md:12`, in place of each hunk's headers."""
    path = ""

    def place(header: re.Match[str]) -> str:
        nonlocal path
        path = header["new"] or header["old"] or path
        return f"@{path}:{header['line']}"

    return _HEADER.sub(place, diff)
