"""`review-memory retire`."""

import click

from review_memory.cli.output import json_option, open_store
from review_memory.cli.proposals import announce
from review_memory.rules.revision import retire


@click.command()
@click.argument("rule_id", metavar="ID")
@click.option("--reason", default="", help="Why, for the commit message.")
@json_option
def command(rule_id: str, reason: str, as_json: bool) -> None:
    """Propose removing a rule. It stays active until you accept the card and the change is merged."""
    with open_store() as store:
        announce(retire(store, rule_id, reason), as_json)
