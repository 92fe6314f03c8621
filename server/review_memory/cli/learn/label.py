"""`review-memory label` and `relabel`."""

from typing import get_args

import click

from review_memory.approve.consent import require_person
from review_memory.cli.judging import Judging, judging_options, run_stage
from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.core.records.labeling import Label
from review_memory.learn.label import LabelStage
from review_memory.learn.relabel import relabel


@click.command()
@judging_options()
def label_command(judging: Judging) -> int:
    """Judge which threads teach something lasting, the most promising first.

    Without --engine, REVIEW_MEMORY_ENGINE or your user config decides. With neither, a terminal offers the coding
    agents that are installed; otherwise no model is used.
    """
    return run_stage(LabelStage, judging, then="distill")


@click.command()
@click.argument("item")
@click.argument("labels", metavar="LABEL...", nargs=-1, required=True, type=click.Choice(get_args(Label)))
@click.option("--lesson", metavar="TEXT", help="What it teaches, in one sentence.")
@json_option
def relabel_command(item: str, labels: tuple[Label, ...], lesson: str | None, as_json: bool) -> None:
    """Correct the labels of one item. No engine will overwrite them.

    A LABEL is rule, workflow, testing, security, architecture, documentation or noise.
    Any label but noise brings back a thread that was set aside, if a person gives it at a terminal.
    """
    with open_store() as store:
        found = store.items.get(item)
        vouched = None
        if found and found.set_aside and "noise" not in labels:
            require_person(f"Item {found.id} is set aside ({found.set_aside}). Bringing it back")
            vouched = found
        correction = relabel(store, item, labels, lesson, vouched=vouched)
    if vouched:
        note(f"Brought {vouched.id} back. It is set aside again if a new comment gives an AI instructions.")
    if as_json:
        print_json(correction)
        return
    say(f"{correction.id} is now {', '.join(each.label for each in correction.labels)}. {correction.lesson}".strip())
    note("Next: review-memory distill", "dim")
