"""`review-memory distill`."""

import click

from review_memory.cli.judging import Judging, judging_options, run_stage
from review_memory.cli.output import note
from review_memory.pipeline.distill import DistillStage
from review_memory.rules.revision import propose_rewordings
from review_memory.store.store import Store


@click.command()
@judging_options
def command(options: Judging) -> int:
    """Turn recurring lessons into proposed rules, the best supported first.

    Evidence that repeats an active rule is counted against that rule instead. No instruction file is changed.
    """
    code = run_stage(DistillStage, options, then="review")
    if not options.dry_run:
        with Store.open() as store:
            for offer in propose_rewordings(store):
                note(f"Rule {offer.rule_id} keeps being broken. For new words: review-memory review {offer.key}")
    return code
