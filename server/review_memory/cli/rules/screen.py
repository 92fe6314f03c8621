"""`review-memory rules`."""

from collections.abc import Iterator, Mapping, Sequence

import click

from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.core.records.proposal import scope_words
from review_memory.core.text import counted, estimate_tokens
from review_memory.rules.active import active_rules
from review_memory.rules.ageing import Flag, flags
from review_memory.rules.recall import as_recalled
from review_memory.rules.view import RuleView
from review_memory.rules.written import as_written, complaints, written_rules


@click.command()
@json_option
def rules_command(as_json: bool) -> None:
    """List the rules that are active in this checkout, and flag those that have aged."""
    with open_store() as store:
        rules = active_rules(store)
        flagged = flags(store, rules)
        written = as_written(written_rules(store), complaints(store))
    if as_json:
        print_json({"rules": [_as_json(rule, flagged[rule.id]) for rule in rules], "written": written})
        return
    if not rules:
        say("No rule is active in this checkout. An accepted rule becomes active when its branch is merged.")
        return
    print_rows(_rule_rows(rules, flagged))
    tokens = sum(estimate_tokens(rule.line.item) for rule in rules)
    say(f"\n{counted(len(rules), 'rule')}, about {tokens:,} tokens.")
    if any(flagged.values()):
        say("A flagged rule stays active until you accept `review-memory retire ID` or `reword ID TEXT`.")


def _as_json(rule: RuleView, flagged: Sequence[Flag]) -> dict[str, object]:
    approver = rule.record.approver if rule.record else None
    return dict(as_recalled(rule)) | {"line": rule.line.line, "approver": approver, "flags": flagged}


def _rule_rows(rules: Sequence[RuleView], flagged: Mapping[str, Sequence[Flag]]) -> Iterator[tuple[str, str, str]]:
    for rule in rules:
        yield rule.id, rule.rule_text, "bold"
        yield "", f"{rule.location}; {scope_words(rule.scope)}", "dim"
        for flag in flagged[rule.id]:
            yield "", f"Flagged: {flag.reason}", "yellow"
