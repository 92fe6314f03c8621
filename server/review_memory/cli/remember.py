"""`review-memory remember`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.workflows.decide import terminal_command
from review_memory.workflows.listing import listed
from review_memory.workflows.remember import remember


@click.command()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--scope", "globs", metavar="GLOB", multiple=True, help="Apply it only to these files.")
@json_option
def command(words: tuple[str, ...], globs: tuple[str, ...], as_json: bool) -> None:
    """Propose a rule in your own words. It still needs your answer to its card."""
    with open_store() as store:
        proposal = remember(store, " ".join(words), globs)
    if as_json:
        print_json(listed(proposal))
        return
    say(f"Proposal {proposal.key} is {proposal.status}: {proposal.rule_text}")
    if proposal.is_open:
        say(f"Next: {terminal_command(proposal.key)}", "bold")
