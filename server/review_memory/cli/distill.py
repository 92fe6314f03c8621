"""`review-memory distill`."""

from collections.abc import Iterator
from contextlib import contextmanager

import click

from review_memory.cli.judging import Judging, judging_options, run_stage
from review_memory.cli.output import note
from review_memory.domain.text import counted
from review_memory.pipeline.distill import DistillStage
from review_memory.rules.revision import propose_rewordings
from review_memory.store.store import Store


@click.command()
@judging_options()
def command(judging: Judging) -> int:
    """Turn recurring lessons into proposed rules, the best supported first.

    Evidence that repeats an active rule is counted against that rule instead. No instruction file is changed.
    """
    if judging.dry_run:
        return run_stage(DistillStage, judging)
    with Store.open() as store:
        with telling_matches(store):
            code = run_stage(DistillStage, judging, then="review")
        for offer in propose_rewordings(store):
            note(f"Rule {offer.rule_id} keeps being broken. For new words: review-memory review {offer.key}")
    return code


@contextmanager
def telling_matches(store: Store) -> Iterator[None]:
    """Plain repeats of active rules are counted before any group is judged, so a run's own counts leave them out."""
    before = set(store.matches.keys())
    yield
    if new := len(set(store.matches.keys()) - before):
        note(f"Counted {counted(new, 'remark')} against active rules. See `review-memory impact`.")
