"""`review-memory label`."""

import click

from review_memory.cli.judging import Judging, judging_options, run_stage
from review_memory.pipeline.label import LabelStage


@click.command()
@judging_options()
def command(judging: Judging) -> int:
    """Judge which threads teach something lasting, the most promising first.

    Without --engine, REVIEW_MEMORY_ENGINE or your user config decides. With neither, OpenCode is offered when it is
    installed; otherwise no model is used.
    """
    return run_stage(LabelStage, judging, then="distill")
