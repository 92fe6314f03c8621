"""Checking every open pull request, for a scheduler. It reads and comments, and merges only if asked to."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from filelock import FileLock, Timeout
from pydantic import AwareDatetime

from review_memory.check.change import Standard, standard_at
from review_memory.check.judging import Judge
from review_memory.check.open_check import OpenCheck, pull_run_id
from review_memory.check.passes import unpark_all
from review_memory.check.pulls.diff import base_commit, pull_change
from review_memory.check.pulls.feedback import record_feedback
from review_memory.check.pulls.publish import is_published
from review_memory.check.request import Request
from review_memory.check.results import Checked
from review_memory.check.run import runs
from review_memory.check.unattended.campaign_report import CampaignReport, Ending, Tally, report_path
from review_memory.check.unattended.merging.merger import Merger, forget_attempt
from review_memory.check.unattended.outcomes import (
    Event,
    events_of,
    judged,
    replay,
)
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError, explain
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.records.record import Identified, now
from review_memory.core.store.files import write_atomically
from review_memory.core.store.folder import encode
from review_memory.core.store.store import Store
from review_memory.engines.choice import Engine
from review_memory.engines.results import Budget
from review_memory.engines.stage import AGENT_ENGINE
from review_memory.forges.connect import connect
from review_memory.forges.failures import RateLimited
from review_memory.forges.forge import Forge, PullRequest

_LEAST_SHARE = Budget(calls=2, tokens=40_000)  # One full packet and its verification.


class Checkpoint(Identified):
    """A pull request's last turn. `id` is that of its run."""

    number: int
    at: AwareDatetime


def run_campaign(
    store: Store,
    choose: Callable[[], Engine | None],
    budget: Budget,
    *,
    publish: bool,
    request: Request | None = None,
    merge: bool = False,
) -> CampaignReport:
    """The report is written however the run ends. `choose` is called inside it, since the choice can fail too."""
    tally = Tally(store)
    campaign = _Campaign(store, tally, budget, publish, request or Request(), merge)
    stop: ReviewMemoryError | None = StoppedPartWay("The run was cut short.")
    try:
        _ = store.config
        engine = _model(choose())
        with _lease(store), closing(connect(store.repo)) as forge:
            campaign.run(forge, engine)
        stop = None
    except (ReviewMemoryError, OSError) as error:
        stop = explain(error)
    except KeyboardInterrupt:
        tally.is_cancelled = True
        raise
    except Exception as error:
        stop = ReviewMemoryError(f"review-memory hit a bug ({type(error).__name__}).")
        raise
    finally:
        report = tally.report(stop)
        write_atomically(report_path(store), encode(report))
    for merging in report.merges:
        forget_attempt(store, merging)
    return report


def _model(engine: Engine | None) -> Engine:
    if engine is None or engine.name in (AGENT_ENGINE, OFFLINE_ENGINE):
        raise UsageError("--all-open runs unattended, so it needs --engine claude, codex, opencode or PROVIDER:MODEL.")
    return engine


@contextmanager
def _lease(store: Store) -> Iterator[None]:
    """The system frees it when the process ends, however it ends."""
    try:
        held = FileLock(store.cache_dir / "campaign.lock", timeout=0).acquire()
    except Timeout:
        raise StoppedPartWay("Another campaign is running in this repository. Wait for it to end.") from None
    with held:
        yield


class _Campaign:
    def __init__(
        self, store: Store, tally: Tally, budget: Budget, publish: bool, request: Request, merge: bool
    ) -> None:
        self._tally = tally
        self._merge = merge
        self._request = request
        self._store, self._budget, self._publish = store, budget, publish
        self._checkpoints = store.cache("campaign", Checkpoint)
        self._standards: dict[str, Standard] = {}

    def run(self, forge: Forge, engine: Engine) -> None:
        self._tally.engine = engine.name
        self._tally.pulls = forge.pulls.open()
        if self._publish:
            forge.reviews.account()
        due = self._triage(forge, engine)
        unpark_all(self._store)  # Nobody is here to say --retry-parked after an outage.
        short = []
        for place, pull in enumerate(due):
            could_use_more = self._take_turn(forge, engine, pull, waiting=len(due) - place)
            if could_use_more:
                short.append(pull)
        for place, pull in enumerate(short):  # What the small ones left over goes to the large.
            if self._left.calls and self._left.tokens >= _LEAST_SHARE.tokens:
                self._take_turn(forge, engine, pull, waiting=len(short) - place)
        if self._merge:
            self._merge_all(Merger(self._store, forge, engine, self._request))
        self._close_books(forge)

    @property
    def _left(self) -> Budget:
        return self._budget.after(self._tally.usage)

    def _triage(self, forge: Forge, engine: Engine) -> list[PullRequest]:
        """Every base's config is read before the first call. Whoever has waited longest for a turn goes first."""
        due = []
        last_turn: dict[int, float] = {}
        for pull in self._tally.pulls:
            if pull.draft or pull.bot:
                reason = "draft" if pull.draft else "bot"
                self._tally.settle(pull, "skipped", reason, [Event(kind="skip", reason=reason)])
                continue
            with self._isolated(pull):
                check = self._open(forge, pull)
                earlier = self._checkpoints.readable(check.run_id)
                inputs = check.key(engine.name)
                run = runs(self._store).readable(check.run_id)
                settled = run.result if run and run.settles(inputs) else None
                is_done = is_published(forge, pull, inputs) if self._publish else bool(earlier and settled)
                if is_done and (settled or not self._merge):  # A posted summary is no evidence for a merge.
                    record_feedback(self._store, forge, pull)
                    reason = "head already checked"
                    event = judged(settled) if settled else Event(kind="skip", reason=reason)
                    self._tally.settle(pull, "skipped", reason, [event], settled.findings if settled else ())
                else:
                    self._tally.checks[pull.number] = check
                    last_turn[pull.number] = earlier.at.timestamp() if earlier else 0
                    due.append(pull)
        return sorted(due, key=lambda pull: (last_turn[pull.number], pull.number))

    def _open(self, forge: Forge, pull: PullRequest) -> OpenCheck:
        if pull.base_branch not in self._standards:
            self._standards[pull.base_branch] = standard_at(self._store, base_commit(self._store, pull))
        change = pull_change(forge, pull, self._request.applied_to(self._standards[pull.base_branch]))
        request = self._request.model_copy(update={"pr": pull.number, "publish": self._publish})
        return OpenCheck(self._store, request, change, forge, pull)

    def _take_turn(self, forge: Forge, engine: Engine, pull: PullRequest, waiting: int) -> bool:
        """Give it an equal share of what is left. True if it could use more."""
        left = self._left
        only_advises = self._tally.checks[pull.number].change.only_advises
        if left.calls <= 0:
            ending: Ending = "skipped" if only_advises else "incomplete"
            reason = "The run's calls were spent before its turn (--max-calls)."
            self._tally.settle(pull, ending, reason, [Event(kind="skip" if only_advises else "block", reason=reason)])
            return False
        calls = min(left.calls, max(_LEAST_SHARE.calls, left.calls // waiting))
        tokens = min(left.tokens, max(_LEAST_SHARE.tokens, left.tokens // waiting))
        judge = Judge(engine, Budget(calls=calls, tokens=tokens))
        self._tally.judges.setdefault(pull.number, []).append(judge)
        checked = None
        with self._isolated(pull):
            check = self._tally.checks[pull.number].afresh()
            checked = check.judged_by(judge)
            self._tally.count(pull, check, checked)
            self._settle_checked(pull, checked)
        outcome = self._tally.outcomes[pull.number].outcome
        if judge.usage.calls or outcome != "incomplete":  # One that the budget left no call keeps its place in line.
            self._checkpoints.put(Checkpoint(id=pull_run_id(forge, pull.number), number=pull.number, at=now()))
        if checked and checked.rate_limited:  # It holds for the others as well.
            raise StoppedPartWay(checked.unpublished)
        if judge.broken and not only_advises:
            raise ReviewMemoryError(judge.broken)
        return outcome == "incomplete" and judge.answered > 0

    def _merge_all(self, merger: Merger) -> None:
        for merging in merger.merged_since({pull.number for pull in self._tally.pulls}):
            self._tally.merges.append(merging)
            pull = PullRequest(number=merging.number, url=merging.url, head=merging.head, state="merged")
            self._tally.settle(pull, "skipped", "merged since the last run", merging.events_after("waiting"))
        for pull in sorted(self._tally.pulls, key=lambda pull: pull.number):
            events = self._tally.events[pull.number]
            state = replay(events)
            if state in ("approved", "skipped") and not (pull.draft or pull.bot):
                with self._isolated(pull):
                    self._tally.merges.append(merger.consider(pull))
                    events += self._tally.merges[-1].events_after(state)

    def _close_books(self, forge: Forge) -> None:
        """A last look at pull requests that have closed since, for what people said just before."""
        still_open = {pull.number for pull in self._tally.pulls}
        for earlier in self._checkpoints.all():
            if earlier.id == pull_run_id(forge, earlier.number) and earlier.number not in still_open:
                try:
                    record_feedback(self._store, forge, forge.pulls.get(earlier.number))
                except ReviewMemoryError as error:
                    self._store.warnings.append(str(error))
                self._checkpoints.delete(earlier.id)
                runs(self._store).delete(earlier.id)

    @contextmanager
    def _isolated(self, pull: PullRequest) -> Iterator[None]:
        try:
            yield
        except RateLimited:  # It holds for the others as well.
            raise
        except Exception as error:  # noqa: BLE001 - even a bug that one diff brings out must not stop the rest
            reason = str(explain(error) or f"review-memory hit a bug ({type(error).__name__}).")
            self._tally.settle(pull, "failed", reason, [Event(kind="block", reason=reason, needs_person=True)])

    def _settle_checked(self, pull: PullRequest, checked: Checked) -> None:
        outcome: Ending = checked.outcome
        reason = " ".join(checked.gaps[:3])
        self._tally.failing[pull.number] = bool(checked.failing)
        if checked.unpublished:
            outcome, reason = "failed", f"Not fully published: {checked.unpublished} {reason}".strip()
        elif outcome == "clean" and (checked.has_gaps or not checked.coverage["covered"]):
            reason = checked.notes[0]  # Why nothing was judged.
        answered = self._tally.answered(pull)
        if self._left.tokens < _LEAST_SHARE.tokens:  # While others get further, its own turn will come.
            answered = sum(map(self._tally.answered, self._tally.pulls))
        events = events_of(checked, published=self._publish, answered=answered)
        self._tally.settle(pull, outcome, reason, events, checked.findings, checked.coverage)
