"""`review-memory rules`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.domain.support import scope_words
from review_memory.domain.text import counted, estimate_tokens
from review_memory.rules.ageing import flags
from review_memory.rules.recall import as_recalled
from review_memory.targets.active import active_rules


@click.command()
@json_option
def command(as_json: bool) -> None:
    """List the rules that are active in this checkout, and flag those that have aged."""
    with open_store() as store:
        rules = active_rules(store)
        flagged = flags(store, rules)
    if as_json:
        listed = [
            dict(as_recalled(rule))
            | {"line": rule.line.line, "approver": rule.record.approver, "flags": flagged[rule.id]}
            for rule in rules
        ]
        print_json({"rules": listed})
        return
    if not rules:
        say("No rule is active in this checkout. An accepted rule becomes active when its branch is merged.")
        return
    for rule in rules:
        rows = [
            (rule.id, rule.rule_text, "bold"),
            ("", f"{rule.target}:{rule.line.line}; {scope_words(rule.scope)}", "dim"),
        ]
        print_rows([*rows, *(("", f"Flagged: {flag.reason}", "yellow") for flag in flagged[rule.id])])
    say(f"\n{counted(len(rules), 'rule')}, about {sum(estimate_tokens(rule.line.item) for rule in rules):,} tokens.")
    if any(flagged.values()):
        say("A flagged rule stays active until you accept `review-memory retire ID` or `reword ID TEXT`.")
