"""`review-memory relabel`."""

from typing import get_args

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.domain.labeling import Label
from review_memory.pipeline.labelling.relabel import relabel


@click.command()
@click.argument("item")
@click.argument("labels", metavar="LABEL...", nargs=-1, required=True, type=click.Choice(get_args(Label)))
@click.option("--lesson", metavar="TEXT", help="What it teaches, in one sentence.")
@json_option
def command(item: str, labels: tuple[Label, ...], lesson: str | None, as_json: bool) -> None:
    """Correct the labels of one item. No engine will overwrite them.

    A LABEL is rule, workflow, testing, security, architecture, documentation or noise.
    """
    with open_store() as store:
        correction = relabel(store, item, labels, lesson)
    if as_json:
        print_json(correction)
        return
    say(f"{correction.id} is now {', '.join(each.label for each in correction.labels)}. {correction.lesson}".strip())
    note("Next: review-memory distill", "dim")
