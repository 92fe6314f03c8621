"""`review-memory remember`, `retire` and `reword`: proposals that a person asks for."""

from pathlib import Path

import click

from review_memory.approve.remember import remember
from review_memory.cli.approve.proposals import announce
from review_memory.cli.output import json_option, open_store
from review_memory.rules.reach import typed_globs
from review_memory.rules.revision import retire, reword


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--scope", "globs", metavar="GLOB", multiple=True, help="Apply it only to these files.")
@click.option("--replaces", metavar="ID", help="Retire this rule in the same change.")
@json_option
def remember_command(words: tuple[str, ...], globs: tuple[str, ...], replaces: str | None, as_json: bool) -> None:
    """Propose a rule in your own words. It still needs your answer to its card."""
    with open_store() as store:
        scope = typed_globs(store.repo, globs, Path.cwd())
        announce(remember(store, " ".join(words), scope, replaces), as_json)


@click.command()
@click.argument("rule_id", metavar="ID")
@click.option("--reason", default="", help="Why, for the commit message.")
@json_option
def retire_command(rule_id: str, reason: str, as_json: bool) -> None:
    """Propose removing a rule. It stays active until you accept the card and the change is merged."""
    with open_store() as store:
        announce(retire(store, rule_id, reason), as_json)


@click.command()
@click.argument("rule_id", metavar="ID")
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@json_option
def reword_command(rule_id: str, words: tuple[str, ...], as_json: bool) -> None:
    """Propose new words for a rule, which keeps its id and evidence."""
    with open_store() as store:
        announce(reword(store, rule_id, " ".join(words)), as_json)
