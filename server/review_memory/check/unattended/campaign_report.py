"""A campaign's report: each pull request's outcome, the matrix and the exit code."""

import time
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, Field

from review_memory.check.judging import Judge
from review_memory.check.open_check import OpenCheck
from review_memory.check.results import Checked, Finding
from review_memory.check.unattended.matrix import Counts, Matrix
from review_memory.check.unattended.merging.merger import Merging
from review_memory.check.unattended.outcomes import (
    Event,
    Final,
    History,
    RunEnding,
    ending_of,
    history,
)
from review_memory.check.unattended.quality import concerns, counts_of, keep_matrix
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError, explain
from review_memory.core.records.record import Frozen, Record, now
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.engines.results import Usage
from review_memory.forges.failures import RateLimited
from review_memory.forges.forge import PullRequest

Ending = Literal["clean", "findings", "incomplete", "skipped", "failed", "blocked"]


class PullOutcome(Frozen):
    number: int
    url: str
    head: str
    outcome: Ending
    reason: str = ""
    findings: tuple[Finding, ...] = ()
    coverage: dict[str, int] = Field(default_factory=dict)
    final: Final | None = None  # None only in a report of an earlier release.


class CampaignReport(Record):
    started_at: AwareDatetime
    seconds: float
    blocked: str | None
    exit_code: int
    outcomes: dict[str, int]
    coverage: dict[str, int]
    usage: Usage
    cached: int
    pulls: tuple[PullOutcome, ...]
    ending: RunEnding | None = None
    needs_person: bool = False
    attention: tuple[str, ...] = ()  # Why it does.
    quality: Matrix | None = None
    merges: tuple[Merging, ...] = ()


def report_path(store: Store) -> Path:
    return store.state_dir / "campaign.json"


class Tally:
    """What has become of each pull request so far, so that a report can be made at any moment."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._started, self._clock = now(), time.monotonic()
        self._counts: dict[int, Counts] = {}
        self.engine = ""
        self.pulls: list[PullRequest] = []
        self.checks: dict[int, OpenCheck] = {}  # Of those that are due.
        self.judges: dict[int, list[Judge]] = {}  # By pull request, one a turn.
        self.outcomes: dict[int, PullOutcome] = {}
        self.events: defaultdict[int, list[Event]] = defaultdict(list)
        self.failing: dict[int, bool] = {}
        self.merges: list[Merging] = []
        self.is_cancelled = False

    def settle(
        self,
        pull: PullRequest,
        outcome: Ending,
        reason: str,
        events: list[Event],
        findings: tuple[Finding, ...] = (),
        coverage: dict[str, int] | None = None,
    ) -> None:
        self.events[pull.number] += events
        self.outcomes[pull.number] = PullOutcome(
            number=pull.number,
            url=pull.url,
            head=pull.head,
            outcome=outcome,
            reason=reason,
            findings=findings,
            coverage=coverage or {},
        )

    def answered(self, pull: PullRequest) -> int:
        return sum(judge.answered for judge in self.judges.get(pull.number, ()))

    def count(self, pull: PullRequest, check: OpenCheck, checked: Checked) -> None:
        """The costs are those of all its turns, and the rest is how the last one left it."""
        usage = sum((judge.usage for judge in self.judges[pull.number]), Usage())
        seconds = self._counts.get(pull.number, Counts()).seconds + time.monotonic() - check.meter.started
        counts = counts_of(check.change, checked, usage, seconds, self.answered(pull))
        self._counts[pull.number] = counts + check.meter.placed

    def report(self, stop: ReviewMemoryError | None) -> CampaignReport:
        for pull in self.pulls:
            if pull.number not in self.outcomes:
                event = Event(kind="cancel" if self.is_cancelled else "block", reason="The run ended before its turn.")
                self.settle(pull, "blocked", event.reason, [event])
        histories = [history(number, self.events[number]) for number in sorted(self.outcomes)]
        pulls = [self.outcomes[each.number].model_copy(update={"final": each.final}) for each in histories]
        ending = ending_of([each.final for each in histories], stopped=bool(stop), cancelled=self.is_cancelled)
        attention = [str(stop)] if stop and not isinstance(stop, StoppedPartWay | RateLimited) else []
        try:
            matrix = self._keep_matrix(histories, ending)
            attention += concerns(matrix)
        except (ReviewMemoryError, OSError) as error:
            matrix = None
            attention.append(f"The quality matrix was not stored. {explain(error)}")
        outcomes = Counter[str](each.outcome for each in pulls)
        coverage = Counter[str]()
        for each in pulls:
            coverage += Counter(each.coverage)
        first_turns = [judges[0] for judges in self.judges.values()]  # A later turn finds the first's answers cached.
        exit_code = _exit_code(stop, outcomes, failing=any(self.failing.values()))
        return CampaignReport(
            started_at=self._started,
            seconds=round(time.monotonic() - self._clock, 2),
            blocked=str(stop) if stop else None,
            exit_code=3 if any(each.is_unsettled for each in self.merges) else exit_code,
            outcomes=outcomes,
            coverage=coverage,
            usage=self.usage,
            cached=sum(judge.cached for judge in first_turns),
            pulls=tuple(pulls),
            ending=ending,
            needs_person=bool(attention),
            attention=tuple(attention),
            quality=matrix,
            merges=tuple(self.merges),
        )

    def _keep_matrix(self, histories: list[History], ending: RunEnding) -> Matrix:
        counts = sum(self._counts.values(), Counts())
        for pull in histories:
            if pull.number not in self._counts and pull.final == "blocked":
                check = self.checks.get(pull.number)
                counts += Counts(attempted=1, unavailable=len(check.change.hunks) if check else 0)
        if ending == "blocked" and not counts.attempted:
            counts += Counts(attempted=1)
        lenses = {lens for check in self.checks.values() for lens in check.change.standard.lenses}
        return keep_matrix(
            self._store,
            "campaign",
            replace(counts, usage=self.usage),
            subject=counted(len(histories), "open pull request"),
            ending=ending,
            engine=self.engine,
            lenses=sorted(lenses),
            pulls=histories,
        )

    @property
    def usage(self) -> Usage:
        usage = Usage()
        for judges in self.judges.values():
            for judge in judges:
                usage += judge.usage
        return usage


def _exit_code(stop: ReviewMemoryError | None, outcomes: Counter[str], *, failing: bool) -> int:
    if isinstance(stop, UsageError):
        return 2
    if stop or outcomes["incomplete"] or outcomes["failed"]:
        return 3
    return 1 if failing else 0
