"""`review-memory integrate`."""

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.pipeline.integrate import Integration, integrate


@click.command()
@click.argument("ids", nargs=-1, metavar="[ID]...")
@json_option
def command(ids: tuple[str, ...], as_json: bool) -> int:
    """Deliver approved proposals that are still waiting, and rebuild a rule branch that has come to conflict.

    `review` delivers what you accept, so this is needed only after a failure or when the base has moved. Name a
    delivered proposal to make its patch or its deleted branch again.
    """
    with open_store() as store:
        result = integrate(store, ids or None)
    if as_json:
        print_json(result)
    else:
        _show(result)
    if any(held.status not in ("approved", "integrated") for held in result.waiting):
        return 1
    return 3 if result.waiting else 0


def _show(result: Integration) -> None:
    for line in result.notes:
        note(line, "yellow")
    for shipped in result.delivered:
        say(f"{shipped.proposal}  {shipped.message}")
    for held in result.waiting:
        note(f"{held.proposal}  Not delivered. {held.reason}", "red")
    if result == Integration():
        say("Nothing is waiting to be delivered. `review-memory review` shows what you can approve.")
