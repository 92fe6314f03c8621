"""`review-memory impact` and `verify`."""

from collections.abc import Iterator, Mapping, Sequence

import click

from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.core.text import counted
from review_memory.rules.impact import Rate, RuleImpact, impact
from review_memory.rules.revision import propose_rewordings
from review_memory.rules.verify import verify


@click.command()
@json_option
def impact_command(as_json: bool) -> None:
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
    print_rows(_impact_rows(measured, rewordings))
    say("\nThese counts show no cause. A rule is chosen because its complaint was frequent,", "dim")
    say("so some fall is to be expected even if it does nothing.", "dim")


def _impact_rows(
    measured: Sequence[RuleImpact], rewordings: Mapping[str | None, str]
) -> Iterator[tuple[str, str, str]]:
    for rule in measured:
        yield rule.id, rule.rule_text, "bold"
        yield "", f"before  {_in_words(rule.before)}", ""
        yield "", f"after   {_in_words(rule.after)}", ""
        yield "", f"merged {rule.merged_at:%Y-%m-%d}: {rule.verdict}", "dim"
        if rule.id in rewordings:
            yield "", f"It keeps being broken. For new words: review-memory review {rewordings[rule.id]}", "yellow"


def _in_words(rate: Rate) -> str:
    if rate.interval is None:
        return "no reviewed PRs"
    low, high = rate.interval
    return f"{rate.per_100:.1f} per 100 PRs ({rate.complaints} of {rate.pull_requests:,}; 95% interval {low} to {high})"


@click.command()
@click.option("--base", metavar="REF", help="Also warn of harness files changed since REF with no record.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@json_option
def verify_command(base: str | None, strict: bool, as_json: bool) -> int:
    """Check harness files and rule records, for CI and pre-commit. It needs no model and no local store."""
    with open_store() as store:
        result = verify(store, base)
    errors = sum(problem.severity == "error" for problem in result.problems)
    failed = bool(result.problems if strict else errors)
    if as_json:
        print_json(dict(result) | {"ok": not failed})
        return int(failed)
    for problem in result.problems:
        colour = "red" if problem.severity == "error" else "yellow"
        path = problem.path if problem.path.isprintable() else ascii(problem.path)
        say(f"{path}:{problem.line}: {problem.severity}: {problem.message}", colour)
    found = f"{counted(errors, 'error')}, {counted(len(result.problems) - errors, 'warning')}"
    say(f"Checked {counted(result.files, 'harness file')} and {counted(result.rules, 'rule')}: {found}.")
    return int(failed)
