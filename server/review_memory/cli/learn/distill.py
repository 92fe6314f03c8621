"""`review-memory distill`, and `learn`, which runs every stage up to it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import click

from review_memory.approve.listing import PAGE, count_proposals, listed
from review_memory.cli.approve.proposals import show_proposals
from review_memory.cli.judging import (
    Judging,
    choose_engine,
    describe_estimate,
    is_bound_for_drafts,
    judge_with_progress,
    judging_options,
    run_stage,
    show_judged,
    warn_of_drafts,
)
from review_memory.cli.learn.collect import collect_options, show_collected
from review_memory.cli.output import note, note_failure, open_store, print_json, progress_bar, say
from review_memory.collect.run import Collected, CollectOptions, PartlyCollected
from review_memory.core.config import CONFIG_PATH
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.queries import surest_lesson_ids
from review_memory.core.store.store import Store
from review_memory.core.text import counted, shorten
from review_memory.engines.choice import Engine, configured_engine
from review_memory.engines.results import Budget, Judged
from review_memory.engines.run import estimate
from review_memory.engines.stage import AGENT_ENGINE, Stage
from review_memory.forges.site import names_forge
from review_memory.learn.distill import DistillStage
from review_memory.learn.label import LabelStage
from review_memory.learn.run import label_and_distill
from review_memory.learn.seen_once import SeenOnce, held_back, pick_for_vetting
from review_memory.memory.intake import collect
from review_memory.rules.revision import propose_rewordings
from review_memory.rules.written import WrittenRule, as_written, complaints, written_rules


@click.command()
@click.option("--once", is_flag=True, help="Also propose strong lessons seen only once, if today's code follows them.")
@judging_options()
def distill_command(judging: Judging, once: bool = False) -> int:
    """Turn recurring lessons into proposed rules, the best supported first.

    Evidence that repeats an active rule is counted against that rule instead. No instruction file is changed.
    """
    if once and not judging.answers and not judging.dry_run and is_bound_for_drafts(configured_engine(judging.engine)):
        raise UsageError("--once needs a model to read the code. Choose one with --engine, or see `proposals --once`.")
    # Picking again with every answer would keep an agent's chain of packets from ending.
    make_stage = _with_seen_once if once and not judging.answers else DistillStage
    if judging.dry_run:
        code = run_stage(make_stage, judging)
        note("Holding the best proposals against the code takes up to three more questions each.", "dim")
        return code
    with Store.open() as store:
        with telling_matches(store):
            code = run_stage(make_stage, judging, then="review")
        if not (judging.as_json or judging.answers or judging.engine == AGENT_ENGINE):
            _show_unproposed(_still_asked_for(store), held_back(store))
        for offer in propose_rewordings(store):
            note(f"Rule {offer.rule_id} keeps being broken. For new words: review-memory review {offer.key}")
    return code


def _with_seen_once(store: Store) -> Stage:
    if picked := pick_for_vetting(store):
        note(f"Seen once: {counted(picked, 'strong lesson')} for a model to hold against the code.", "dim")
    else:
        note("No strong lesson that was seen once is left to hold against this repository's code.", "dim")
    return DistillStage(store)


@contextmanager
def telling_matches(store: Store) -> Iterator[None]:
    """Plain repeats of active rules are counted before any group is judged, so a run's own counts leave them out."""
    before = set(store.matches.keys())
    yield
    new = len(set(store.matches.keys()) - before)
    if new:
        note(f"Counted {counted(new, 'remark')} against active rules. See `review-memory impact`.")


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@collect_options
@judging_options(without=("answers", "worker", "limit"))
def learn_command(sources: tuple[str, ...], options: CollectOptions, judging: Judging) -> None:
    """Collect, label and distill, then show the best proposals.

    A SOURCE is anything that `collect` takes. With none, the inbox is used as it stands.
    """
    judging = replace(judging, limit=options.limit)
    engine = configured_engine(judging.engine)  # A wrong name is told before a long collection, not after it.
    if engine and engine.name == AGENT_ENGINE and not judging.dry_run:
        raise UsageError(
            "The agent engine works a packet at a time. Use `label` and `distill` with --engine agent, "
            "or `learn` with --engine claude, codex, opencode or PROVIDER:MODEL."
        )
    with open_store(dry_run=judging.dry_run) as store:
        if is_bound_for_drafts(engine) and not judging.dry_run and (sources or store.items.count()):
            warn_of_drafts()
        collected, problem = _collect(store, sources, options, judging.as_json)
        result: dict[str, object] = {"collect": collected}
        if judging.dry_run:
            result |= _estimate(store, judging)
        else:
            result |= _learn(store, judging)
    stops = [stage.stopped for stage in result.values() if isinstance(stage, Judged) and stage.stopped]
    if stops and not problem:
        problem = StoppedPartWay(stops[0])
    if problem:
        result["error"] = str(problem)
    if judging.as_json:
        print_json(result)
    if problem:
        note_failure(problem, problem.exit_code)
        raise click.exceptions.Exit(problem.exit_code)


def _collect(
    store: Store, sources: tuple[str, ...], options: CollectOptions, quiet: bool
) -> tuple[Collected, ReviewMemoryError | None]:
    """A bad file or a rate limit does not hold up what has already arrived."""
    if not any(map(names_forge, sources)):
        options = options.model_copy(update={"limit": None})  # It then limits labelling alone.
    collected, problem = Collected(), None
    try:
        if sources:
            with progress_bar("Collecting") as progress:
                collected = collect(store, sources, options=options, progress=progress)
    except (PartlyCollected, StoppedPartWay) as error:
        collected, problem = getattr(error, "collected", collected), error
    if not store.items.count() and (problem or not sources):
        raise problem or UsageError("The inbox is empty. Name a source: `review-memory learn github`, or a file.")
    if sources and not quiet:
        show_collected(collected)
    return collected, problem


def _estimate(store: Store, judging: Judging) -> dict[str, object]:
    stage = LabelStage(store)
    expected = estimate(stage, choose_engine(judging, stage).name, judging.limit)
    if not judging.as_json:
        say(describe_estimate(expected, stage.form))
        say("Distilling adds about a seventh, and about 7,000 tokens for each proposal held against the code.")
        say("This was a dry run: nothing was stored.")
    return {"label": expected}


def _learn(store: Store, judging: Judging) -> dict[str, object]:
    def run(stage: Stage, engine: Engine, budget: Budget) -> Judged:
        judged = judge_with_progress(stage, engine, budget)
        if not judging.as_json:
            show_judged(judged, stage.form)
        return judged

    engine = choose_engine(judging, LabelStage(store))
    with telling_matches(store):
        labelled, distilled = label_and_distill(store, engine, judging.budget, run)
    best, total = store.proposals.ranked("pending", limit=PAGE), count_proposals(store, "pending")
    written, held = _still_asked_for(store), held_back(store)
    if not judging.as_json:
        _show_unproposed(written, held)
        if surest_lesson_ids(store, limit=1):
            say("Lessons that were seen only once: review-memory proposals --once", "dim")
            if engine.name != OFFLINE_ENGINE:
                say("To propose those that today's code follows: review-memory distill --once", "dim")
        say()
        if best:
            show_proposals(best, total)
        else:
            say("Nothing to propose yet: a rule needs evidence from two occasions.")
    found = {"proposals": list(map(listed, best)), "total": total, "written": written, "held_back": held}
    return {"label": labelled, "distill": distilled, **found}


def _still_asked_for(store: Store) -> list[WrittenRule]:
    counts = complaints(store)
    asked_for = [rule for rule in written_rules(store) if rule.id in counts]
    return sorted(as_written(asked_for, counts), key=lambda rule: -rule.complaints)


def _show_unproposed(written: Sequence[WrittenRule], held: Sequence[SeenOnce]) -> None:
    """What was found and made no proposal. It goes to stderr, since stdout may hold a packet."""
    if written:
        note("\nReviewers asked for what is already written:", "bold")
    for rule in written[:PAGE]:
        note(f"{rule.id}  {shorten(rule.rule_text, 160)}")
        indent = " " * len(rule.id)
        note(f"{indent}  {rule.path}:{rule.line}; asked for on {counted(rule.complaints, 'occasion')}", "dim")
    if len(written) > PAGE:
        note(f"And {len(written) - PAGE} more. See `review-memory rules`.", "dim")
    if held:
        speakers = Counter(each.author or "an unnamed account" for each in held)
        names = ", ".join(name for name, _ in speakers.most_common(3))
        note(f"\nHeld back {counted(len(held), 'standing rule')} for lack of a maintainer's word ({names}).", "yellow")
        note(f"Name maintainers in CODEOWNERS, or under [collect] maintainers in {CONFIG_PATH}.", "dim")
        note("`review-memory proposals --once` lists what was held back.", "dim")
