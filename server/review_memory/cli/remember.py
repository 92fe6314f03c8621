"""`review-memory remember`."""

from pathlib import Path

import click

from review_memory.cli.output import json_option, open_store
from review_memory.cli.proposals import announce
from review_memory.targets.reach import typed_globs
from review_memory.workflows.remember import remember


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--scope", "globs", metavar="GLOB", multiple=True, help="Apply it only to these files.")
@click.option("--replaces", metavar="ID", help="Retire this rule in the same change.")
@json_option
def command(words: tuple[str, ...], globs: tuple[str, ...], replaces: str | None, as_json: bool) -> None:
    """Propose a rule in your own words. It still needs your answer to its card."""
    with open_store() as store:
        scope = typed_globs(store.repo, globs, Path.cwd())
        announce(remember(store, " ".join(words), scope, replaces), as_json)
