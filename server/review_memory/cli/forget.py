"""`review-memory forget`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.domain.text import counted
from review_memory.workflows.forget import Forgot, forget


@click.command("forget")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--author", metavar="NAME", help="Forget all that this login or name said, now and in later collects.")
@json_option
def command(ids: tuple[str, ...], author: str | None, as_json: bool) -> None:
    """Remove evidence from every local store. It is not collected again.

    ID is an item's or a conversation's. Labels, citations, cached answers and journal pages go with it.
    Commits, pull requests, exported files and the original are out of reach.
    """
    with open_store() as store:
        forgot = forget(store, ids, author)
    if as_json:
        print_json(forgot)
    else:
        _show(forgot, author)


def _show(forgot: Forgot, author: str | None) -> None:
    if author and not (forgot.items or forgot.trimmed or forgot.handoffs):
        say(f"Nothing here is by {author}: check the spelling. Nothing by that name will be collected.")
        return
    handoffs = f" and {counted(forgot.handoffs, 'journal page')}" if forgot.handoffs else ""
    say(f"Forgot {counted(len(forgot.items), 'item')}{handoffs}.")
    if forgot.trimmed:
        say(f"Removed their replies from {counted(len(forgot.trimmed), 'other thread')}, to be labelled again.")
    if forgot.proposals_changed:
        say(f"Proposals that lost evidence: {', '.join(forgot.proposals_changed)}.")
    if forgot.proposals_removed:
        say(f"Proposals that rested on it, now removed: {', '.join(forgot.proposals_removed)}.")
    for line in forgot.out_of_reach:
        say(line, "yellow")
