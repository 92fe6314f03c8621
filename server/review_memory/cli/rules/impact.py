"""`review-memory impact`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta

import click

from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.core.records.record import now
from review_memory.core.store.queries import count_unlabelled
from review_memory.core.text import counted, shorten
from review_memory.memory.verdicts import VERDICTS
from review_memory.rules.active import active_rules
from review_memory.rules.impact import Rate, RuleImpact, impact
from review_memory.rules.revision import propose_rewordings, rule_in_force
from review_memory.rules.waiting import waiting_branches
from review_memory.rules.written import complaints, written_rules

_FORESEEABLE = timedelta(days=730)
_LONGEST_RULE = 200


@click.command()
@click.argument("rule_id", metavar="[ID]", required=False)
@json_option
def impact_command(rule_id: str | None, as_json: bool) -> None:
    """Compare each rule's complaints per 100 reviewed pull requests, before and after it merged.

    Run `learn` first, so that recent reviews are counted. A rule that keeps being broken gets a proposal to reword it.
    """
    with open_store() as store:
        rules = [rule_in_force(store, rule_id)] if rule_id else [*active_rules(store), *written_rules(store)]
        measured = impact(store, rules)
        asked_for = complaints(store)
        unlabelled = count_unlabelled(store)
        rewordings = {proposal.rule_id: proposal.key for proposal in propose_rewordings(store)}
        waiting = () if rule_id or as_json else waiting_branches(store)
    written = {rule.id for rule in rules if rule.standing == "written"}
    if as_json:
        listed = [dict(rule) | {"reword_proposal": rewordings.get(rule.id)} for rule in measured]
        print_json(
            {
                "rules": [rule for rule in listed if rule["id"] not in written],
                "written": [rule for rule in listed if rule["id"] in written],
                "unlabelled": unlabelled,
            }
        )
        return
    for branch in waiting:
        say(f"{branch}\n", "yellow")
    if not measured:
        say("No rule is active in this checkout, so there is nothing to measure yet.")
        return
    quiet = set() if rule_id else written - asked_for.keys()
    _show([rule for rule in measured if rule.id not in quiet], rewordings, named=bool(rule_id))
    if not rule_id and not any(rule.months for rule in measured):
        say("No reviewed pull request is labelled yet. Next: review-memory learn github (or gitlab, gitea or a file)")
    elif quiet:
        say(f"No labelled review asks for {len(quiet):,} of the {counted(len(written), 'written rule')}.")
    if unlabelled:
        say(f"Not counted: {counted(unlabelled, 'thread')} with no label yet. Next: review-memory learn", "yellow")
    elif any(rule.months for rule in measured):
        say("No collected thread is unlabelled.", "dim")


def _show(measured: Sequence[RuleImpact], rewordings: Mapping[str | None, str], *, named: bool) -> None:
    early = [rule for rule in measured if rule.verdict == "too early"]
    judged = [rule for rule in measured if rule.verdict != "too early"]
    if judged:
        judged.sort(key=lambda rule: (rule.verdict != "more", -rule.after.complaints))
        print_rows(_rows(judged, rewordings, named=named))
        say("These counts show no cause. A rule is chosen because its complaint was frequent,", "dim")
        say("so some fall is to be expected even if it does nothing.\n", "dim")
    if early:
        say(f"It is too early to tell{'' if named else ' for ' + counted(len(early), 'rule')}.")
        say(_when(early))
        print_rows(_rows(early, rewordings, named=named))
        say()


def _when(early: Sequence[RuleImpact]) -> str:
    first = min(early, key=lambda rule: rule.pulls_needed)
    all_at_once = all(rule.pulls_needed == first.pulls_needed for rule in early)
    look = "Look again" if all_at_once else f"Look again at {first.id}, the soonest,"
    if not first.pulls_needed:
        return f"{look} when the rest of the threads are labelled."
    look += f" after {counted(first.pulls_needed, 'more reviewed pull request')}"
    if not first.look_again:
        return f"{look}."
    is_far = first.look_again > (now() + _FORESEEABLE).date()
    return f"{look}, {'years away' if is_far else f'around {first.look_again}'} at the recent pace."


def _rows(
    measured: Sequence[RuleImpact], rewordings: Mapping[str | None, str], *, named: bool
) -> Iterator[tuple[str, str, str]]:
    for rule in measured:
        yield rule.id, rule.rule_text if named else shorten(rule.rule_text, _LONGEST_RULE), "bold"
        if not (named or rule.after.pull_requests or rule.id in rewordings):
            continue
        yield "", f"before  {_in_words(rule.before)}", ""
        yield "", f"after   {_in_words(rule.after)}", ""
        if rule.verdict != "too early":
            yield "", f"verdict {VERDICTS[rule.verdict]}", "yellow" if rule.verdict == "more" else ""
        merged = f"merged {rule.merged_at:%Y-%m-%d}" if rule.merged_at.timestamp() else "older than this shallow clone"
        yield "", f"{rule.location}, {merged}", "dim"
        if rule.id in rewordings:
            yield "", f"It keeps being broken. For new words: review-memory review {rewordings[rule.id]}", "yellow"


def _in_words(rate: Rate) -> str:
    if rate.interval is None:
        return "no reviewed PRs"
    low, high = rate.interval
    return f"{rate.per_100:.1f} per 100 PRs ({rate.complaints} of {rate.pull_requests:,}; 95% interval {low} to {high})"
