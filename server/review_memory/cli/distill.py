"""`review-memory distill`."""

import click

from review_memory.cli.judging import Judging, judging_options, run_stage
from review_memory.pipeline.distill import DistillStage


@click.command()
@judging_options
def command(options: Judging) -> int:
    """Turn recurring lessons into proposed rules, the best supported first.

    Evidence that repeats an active rule is counted against that rule instead. No instruction file is changed.
    """
    return run_stage(DistillStage, options, then="review")
