"""What the card says about a proposal and the change that accepting it would make."""

import re
from collections.abc import Iterator, Sequence

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.proposal import Citation, Proposal
from review_memory.domain.support import one_per_occasion, scope_words, support, where_said
from review_memory.domain.text import counted, one_line, shorten
from review_memory.gate.card import Card, Quote, Row
from review_memory.pipeline.delivering.upkeep import Chore
from review_memory.pipeline.plan import Plan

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
_HEADER = re.compile(
    r"^(?:--- (?:a/(?P<old>.*)|/dev/null)\n\+\+\+ (?:b/(?P<new>.*)|/dev/null)\n)?@@ \S+ \+(?P<line>\d+).*", re.MULTILINE
)


def card_for(proposal: Proposal, change: Plan | ReviewMemoryError) -> Card:
    """`change` is the plan, or the reason why there is none. The person can then still retarget or reject."""
    plan = change if isinstance(change, Plan) else None
    title = _TITLES[proposal.kind].format(target=proposal.suggested_target, rule=proposal.rule_id)
    blocked = [] if plan else [Row("Blocked", str(change), "warning")]
    is_raw_draft = proposal.draft and not any(event.type == "revised" for event in proposal.history)
    return Card(
        title=f"{title}? ({proposal.candidate_id}{', draft' if proposal.draft else ''})",
        rule="" if proposal.kind == "edit" else proposal.rule_text,
        facts=() if proposal.kind == "edit" else (_scope_and_labels(proposal), *_trial(proposal)),
        rationale=proposal.rationale + _DRAFT * is_raw_draft,
        evidence=str(support(proposal.evidence)),
        quotes=tuple(map(_quote, one_per_occasion(proposal.evidence, _QUOTES))),
        warnings=(*_warnings(proposal, plan), *blocked),
        delivery=_delivery(plan) if plan else "",
        diff=_hunks(plan.diff) if plan else "",
    )


def _scope_and_labels(proposal: Proposal) -> Row:
    review = f"; review by {proposal.review_by}" if proposal.review_by else ""
    return Row("Scope", f"{scope_words(proposal.scope)}; labels: {', '.join(proposal.labels)}{review}")


def _trial(proposal: Proposal) -> Iterator[Row]:
    """Nothing once the text or the scope has changed, since the count was about another rule."""
    if (trial := proposal.trial) and (trial.rule_text, trial.scope) == (proposal.rule_text, proposal.scope):
        yield Row("Tried", str(trial))


def _quote(citation: Citation) -> Quote:
    return Quote(citation.item, shorten(one_line(citation.quote), 240), where_said(citation))


def _warnings(proposal: Proposal, plan: Plan | None) -> Iterator[Row]:
    for conflict in proposal.conflicts:
        where = f"proposal {conflict.id}" if conflict.source == "proposal" else conflict.source
        yield Row("Conflict", f'{where} says "{shorten(conflict.text, 110)}"', "warning")
    if proposal.dissent:
        first = proposal.dissent[0]
        against = f'{counted(len(proposal.dissent), "thread")}, such as "{shorten(one_line(first.quote), 70)}"'
        yield Row("Against", against, "warning")
    if proposal.enforce_with:
        yield Row("Better", f"Let {proposal.enforce_with} enforce this, and reject the rule.", "warning")
    if plan and plan.creates:
        yield Row("Creates", f"{plan.target}, which does not exist yet", "warning")
    yield from (Row("Warning", warning, "warning") for warning in (plan.warnings if plan else ()))
    yield from (Row("Also", text, "warning") for text in _upkeep(plan.upkeep if plan else ()))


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
    how = (_JOINING if plan.branch else _DELIVERIES)[plan.delivery].format(base=plan.base, branch=plan.branch)
    return f"{how}; file {plan.tokens_before:,} -> {plan.tokens_after:,} tokens"


def _hunks(diff: str) -> str:
    """The diff with one short line, such as `@ AGENTS.md:12`, in place of each hunk's headers."""
    path = ""

    def place(header: re.Match[str]) -> str:
        nonlocal path
        path = header["new"] or header["old"] or path
        return f"@{path}:{header['line']}"

    return _HEADER.sub(place, diff)
