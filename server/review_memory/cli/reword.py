"""`review-memory reword`."""

import click

from review_memory.cli.output import json_option, open_store
from review_memory.cli.proposals import announce
from review_memory.rules.revision import reword


@click.command()
@click.argument("rule_id", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def command(rule_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Propose new words for a rule, which keeps its id and evidence."""
    with open_store() as store:
        announce(reword(store, rule_id, " ".join(words)), as_json)
