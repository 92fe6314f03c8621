"""`review-memory check --merge`, but for a real campaign, which calls the merger itself."""

from collections.abc import Sequence
from contextlib import closing

from review_memory.check.judging import Judge
from review_memory.check.open_check import open_check
from review_memory.check.passes import unpark_all
from review_memory.check.pulls.publish import is_published
from review_memory.check.request import Request
from review_memory.check.results import Checked
from review_memory.check.run import runs
from review_memory.check.unattended.merging.merger import Merger, Merging, forget_attempt
from review_memory.check.unattended.outcomes import Event, calls_for_a_person, events_of, history, judged, replay
from review_memory.check.unattended.quality import concerns, keep_history
from review_memory.cli.check.output import show_checked
from review_memory.cli.judging import Judging, judge_with_progress
from review_memory.cli.output import note, print_json, say
from review_memory.core.errors import UsageError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.store import Store
from review_memory.engines.choice import Engine, configured_engine
from review_memory.engines.stage import AGENT_ENGINE
from review_memory.forges.connect import connect

_WORDS = {
    "merged": ("is merged", "green"),
    "enqueued": ("is in the merge queue, and not merged yet", "yellow"),
    "would_merge": ("would be merged", "green"),
    "refused": ("is not merged", "yellow"),
    "unknown": ("may or may not be merged. Run the command again to find out", "red"),
    "failed": ("is not merged, because something could not be read", "red"),
}


def merge_one(store: Store, request: Request, options: Judging) -> int:
    assert request.pr
    engine = _model(options)
    with closing(connect(store.repo)) as forge:
        merger = Merger(store, forge, engine, request)
        pull = forge.pulls.get(request.pr)
        checked, events = None, [Event(kind="skip", reason=f"It is {pull.state}.")]
        if pull.state == "open":
            checked, events = _review(store, request, engine, options)
            if not options.as_json:  # The findings are not lost if the merge stops on a rate limit.
                show_checked(checked, store.config.check.parts)
        merging = merger.consider(pull)
        run = merger.stored_run(pull)
    ended = history(pull.number, [*events, *merging.events_after(replay(events))])
    matrix = keep_history(store, run, ended) if run and run.inputs.head == pull.head else None
    if options.as_json:
        attention = concerns(matrix) if matrix else calls_for_a_person([ended])
        outcome = {"final": ended.final, "needs_person": bool(attention), "attention": attention, "quality": matrix}
        reviewed = checked.model_dump(mode="json") if checked else {}
        print_json(reviewed | outcome | {"merges": [merging.model_dump(mode="json")]})
    else:
        show_merges([merging])
    if checked and checked.unpublished:
        note(f"not fully published: {checked.unpublished}", "red")
    for gap in checked.gaps[:5] if checked else ():
        note(f"not checked: {gap}", "red")
    forget_attempt(store, merging)
    if merging.is_unsettled or ended.final == "blocked":
        return 3
    return 1 if checked and checked.failing else 0


def merge_dry_run(store: Store, request: Request, options: Judging) -> int:
    """It goes by the stored reviews: no model is called, and nothing is posted."""
    engine = _model(options)
    with closing(connect(store.repo)) as forge:
        merger = Merger(store, forge, engine, request, dry_run=True)
        pulls = [forge.pulls.get(request.pr)] if request.pr else forge.pulls.open()
        merges = []
        for pull in sorted(pulls, key=lambda pull: pull.number):
            if pull.bot and not request.pr:
                reasons = ("A bot opened it, and --all-open skips those.",)
                merges.append(
                    Merging(number=pull.number, url=pull.url, head=pull.head, outcome="refused", reasons=reasons)
                )
            else:
                merges.append(merger.consider(pull))
    if options.as_json:
        print_json({"dry_run": True, "merges": [each.model_dump(mode="json") for each in merges]})
    else:
        show_merges(merges, dry_run=True)
        note("This was a dry run, from the stored reviews." if merges else "No pull request is open.", "dim")
    return 3 if any(each.is_unsettled for each in merges) else 0


def show_merges(merges: Sequence[Merging], *, dry_run: bool = False) -> None:
    for merging in merges:
        words, style = _WORDS[merging.outcome]
        if dry_run and merging.outcome == "refused":
            words = "would not be merged"
        say(f"Pull request {merging.number} at {merging.head[:8]} {words}.", style)
        for reason in merging.reasons:
            say(f"  {reason}")


def _model(options: Judging) -> Engine:
    engine = configured_engine(options.engine, options.concurrency)
    if engine is None or engine.name in (AGENT_ENGINE, OFFLINE_ENGINE):
        raise UsageError("--merge rests on a model's review. Give --engine claude, codex, opencode or PROVIDER:MODEL.")
    return engine


def _review(store: Store, request: Request, engine: Engine, options: Judging) -> tuple[Checked, list[Event]]:
    """A head that is reviewed already costs no call, whatever CI has said since."""
    with open_check(store, request) as check:
        assert check.forge and check.pull
        inputs = check.key(engine.name)
        run = runs(store).readable(check.run_id)
        if run and run.settles(inputs) and (not request.publish or is_published(check.forge, check.pull, inputs)):
            return run.result, [judged(run.result)]
        if options.retry_parked:
            unpark_all(store)
        judge = Judge(engine, options.budget, judge_with_progress)
        checked = check.judged_by(judge)
        return checked, events_of(checked, published=request.publish, answered=judge.answered)
