"""`review-memory export`, `rate` and `forget`."""

from pathlib import Path

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.core.text import counted
from review_memory.memory.forget import Forgot, forget
from review_memory.memory.rate import rate
from review_memory.memory.team_export import export


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def export_command(file: Path, as_json: bool) -> None:
    """Write review threads, their labels and open proposals to FILE, for teammates to `collect`.

    A name that ends in .gz is packed. Notes, conversations with agents, internal notes and decisions stay here.
    """
    with open_store() as store:
        exported = export(store, file)
    if as_json:
        print_json(exported)
        return
    threads, labels = counted(exported.items, "thread"), counted(exported.labels, "label")
    say(f"Wrote {threads}, {labels} and {counted(exported.proposals, 'proposal')} to {file}.")
    if exported.withheld:
        say(f"Kept back {counted(exported.withheld, 'item')}: private, or set aside.", "dim")
    note(f"A teammate runs: review-memory collect {file.name}", "dim")


@click.command("rate", context_settings={"ignore_unknown_options": True})  # A reason may name a flag.
@click.argument("rating", type=int)
@click.argument("reason", nargs=-1)
@click.option("--session", metavar="ID", help="The conversation that is rated. The default is the latest one.")
@json_option
def rate_command(rating: int, reason: tuple[str, ...], session: str | None, as_json: bool) -> None:
    """Rate the agent's latest work from 1 (bad) to 10 (good).

    A rating of 4 or less with a REASON is evidence, like a correction.
    """
    with open_store() as store:
        rated = rate(store, rating, " ".join(reason), session)
    if as_json:
        print_json(rated)
    else:
        say(rated.message)


@click.command("forget")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--author", metavar="NAME", help="Forget all that this login or name said, now and in later collects.")
@json_option
def forget_command(ids: tuple[str, ...], author: str | None, as_json: bool) -> None:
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
