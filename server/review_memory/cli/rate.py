"""`review-memory rate`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.workflows.rate import rate


@click.command("rate", context_settings={"ignore_unknown_options": True})  # A reason may name a flag.
@click.argument("rating", type=int)
@click.argument("reason", nargs=-1)
@click.option("--session", metavar="ID", help="The conversation that is rated. The default is the latest one.")
@json_option
def command(rating: int, reason: tuple[str, ...], session: str | None, as_json: bool) -> None:
    """Rate the agent's latest work from 1 (bad) to 10 (good).

    A rating of 4 or less with a REASON is evidence, like a correction.
    """
    with open_store() as store:
        rated = rate(store, rating, " ".join(reason), session)
    if as_json:
        print_json(rated)
    else:
        say(rated.message)
