"""`review-memory impact`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.rules.impact import Rate, impact
from review_memory.rules.revision import propose_rewordings


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Compare each rule's complaints per 100 reviewed pull requests, before and after it merged.

    Run `learn` first, so that recent reviews are counted. A rule that keeps being broken gets a proposal to reword it.
    """
    with open_store() as store:
        measured = impact(store)
        rewordings = {proposal.rule_id: proposal.key for proposal in propose_rewordings(store)}
    if as_json:
        print_json({"rules": [dict(rule) | {"reword_proposal": rewordings.get(rule.id)} for rule in measured]})
        return
    if not measured:
        say("No rule is active in this checkout, so there is nothing to measure yet.")
        return
    for rule in measured:
        rows = [
            (rule.id, rule.rule_text, "bold"),
            ("", f"before  {_in_words(rule.before)}", ""),
            ("", f"after   {_in_words(rule.after)}", ""),
            ("", f"merged {rule.merged_at:%Y-%m-%d}: {rule.verdict}", "dim"),
        ]
        if proposal := rewordings.get(rule.id):
            rows.append(("", f"It keeps being broken. For new words: review-memory review {proposal}", "yellow"))
        print_rows(rows)
    say("\nThese counts show no cause. A rule is chosen because its complaint was frequent,", "dim")
    say("so some fall is to be expected even if it does nothing.", "dim")


def _in_words(rate: Rate) -> str:
    if rate.interval is None:
        return "no reviewed PRs"
    low, high = rate.interval
    return f"{rate.per_100:.1f} per 100 PRs ({rate.complaints} of {rate.pull_requests:,}; 95% interval {low} to {high})"
