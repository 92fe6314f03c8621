"""Keeping a matrix for every run and campaign, and the baselines that they are held against."""

import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from statistics import median
from typing import Literal

from review_memory.check.change import Change
from review_memory.check.results import Checked
from review_memory.check.run import Run
from review_memory.check.unattended.failures import with_standing_failures
from review_memory.check.unattended.matrix import PASS_MARK, Counts, Matrix, Votes, scored
from review_memory.check.unattended.outcomes import (
    Event,
    History,
    RunEnding,
    calls_for_a_person,
    events_of,
    history,
    replay,
)
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Identified, now
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.results import Usage
from review_memory.engines.stage import Json

Kind = Literal["run", "campaign"]

_MOST_KEPT = 1000  # Of each kind.
_BASELINE_VALUES = 5
_LEAST_BASELINE_VALUES = 3
_VOTES_COUNT_FOR = timedelta(days=90)


class Baseline(Identified):
    """The first passing values of each measure. It then stays put, so that a slow decline shows too."""

    values: dict[str, tuple[float, ...]]

    @property
    def medians(self) -> dict[str, float]:
        return {name: median(seen) for name, seen in self.values.items() if len(seen) >= _LEAST_BASELINE_VALUES}

    def learning_from(self, matrix: Matrix) -> "Baseline":
        values = dict(self.values)
        for measure in matrix.measures:
            if measure.value is not None and (measure.score or 0) >= PASS_MARK:
                values[measure.name] = (*values.get(measure.name, ()), measure.value)[:_BASELINE_VALUES]
        return Baseline(id=self.id, values=values)


def stored_matrices(store: Store, kind: Kind | None = None) -> list[Matrix]:
    """Oldest first."""
    folder = _matrices(store)
    return list(folder.many(_keys(folder, kind or "")))


def matrix_of(store: Store, run: Run) -> Matrix | None:
    """That of the latest attempt at this run's very inputs."""
    folder = _matrices(store)
    keys = _keys(folder, f"run-{_mark(run)}")
    return folder.readable(keys[-1]) if keys else None


def keep_history(store: Store, run: Run, pull: History) -> Matrix | None:
    """Bring the run's matrix up to date with what became of its pull request. The scores stay."""
    with store.lock():
        matrix = matrix_of(store, run)
        if matrix:
            matrix = matrix.model_copy(update={"pulls": (pull,)})
            _matrices(store).put(matrix)
    return matrix


def why_quality_fails(store: Store, run: Run) -> str | None:
    """None if the run has a matrix and no area of it fails. "Not measured" is not failing."""
    matrix = matrix_of(store, run)
    if matrix is None:
        return "No quality matrix is stored for this review. Check it again."
    parts = []
    for area in matrix.failing:
        worst = next(each for each in area.measures if each.score == area.score)
        parts.append(f"{area.name} ({worst})")
    if not parts:
        return None
    why = f"Quality fails in {' and '.join(parts)}."
    if any(area.name == "publication" for area in matrix.failing):
        why += " `check --pr N --publish` measures publication again."
    return why


def counts_of(change: Change, checked: Checked, usage: Usage, seconds: float, answered: int) -> Counts:
    """`usage` may span several attempts, whose last gave `checked`."""
    lines = sum(len(hunk.changed) for hunk in change.hunks)
    was_in_vain = not (answered or checked.cached)
    return Counts(
        covered=checked.coverage["covered"],
        unavailable=checked.coverage["unavailable"],
        attempted=1,
        finished=int(checked.outcome != "incomplete"),
        size=max(lines / 100, 1) if usage.calls else 0,
        seconds=seconds if checked.usage.calls else 0,
        wasted=usage.tokens if was_in_vain else usage.retry_tokens,
        usage=usage,
    )


@dataclass
class Meter:
    """Follows one review, from when it is opened."""

    started: float = field(default_factory=time.monotonic)
    answered: int = 0
    placed: Counts = field(default_factory=Counts)  # What was found on the pull request after publishing.
    matrix: Matrix | None = None

    def keep(
        self, store: Store, change: Change, run: Run, checked: Checked, number: int | None, *, published: bool
    ) -> None:
        """`checked` is the run's result after publishing, and `number` its pull request's."""
        counts = counts_of(change, checked, run.usage, time.monotonic() - self.started, self.answered)
        if not checked.usage.calls:  # A rerun from the cache must not hide how slow the review was.
            counts = replace(counts, seconds=_pace(matrix_of(store, run)) * counts.size)
        pull = history(number or 0, events_of(checked, published=published, answered=self.answered))
        ending: RunEnding = "complete"
        if pull.final == "blocked":
            ending = "partial" if counts.covered else "blocked"
        self.matrix = keep_matrix(
            store,
            "run",
            counts + self.placed,
            subject=checked.change,
            engine=run.inputs.model,
            lenses=checked.lenses,
            ending=ending,
            pulls=[pull] if number else [],
            run=run,
            moot=self._moot(),
            is_fresh=bool(checked.usage.calls),
        )

    def _moot(self) -> list[str]:
        """Where these have no value, there was nothing to count, and no later run could clear an old failure."""
        names = ["hunks judged"]
        if self.placed.summaries_placed:
            names.append("comments placed")
        if self.answered:  # The review is no longer one that got no usable answer.
            names.append("tokens wasted")
        return names


def _pace(matrix: Matrix | None) -> float:
    speeds = [each.value for each in matrix.measures if each.unit == "seconds"] if matrix else []
    return max(filter(None, speeds), default=0)


@contextmanager
def matrix_if_stopped(store: Store, number: int | None) -> Iterator[None]:
    """A run that fails or is interrupted leaves a matrix too."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        is_cancelled = isinstance(error, KeyboardInterrupt)
        event = Event(kind="cancel") if is_cancelled else Event(kind="block", needs_person=True)
        with suppress(ReviewMemoryError, OSError):  # The first failure is the one to tell.
            keep_matrix(
                store,
                "run",
                Counts(attempted=int(not is_cancelled)),
                subject=f"pull request {number}" if number else "a local change",
                ending="cancelled" if is_cancelled else "blocked",
                pulls=[history(number, [event])] if number else [],
            )
        raise


def keep_matrix(
    store: Store,
    kind: Kind,
    counts: Counts,
    *,
    subject: str,
    ending: RunEnding,
    engine: str = "",
    lenses: Sequence[str] = (),
    pulls: Sequence[History] = (),
    run: Run | None = None,
    moot: Collection[str] = (),
    is_fresh: bool = True,
) -> Matrix:
    folder, baselines = _matrices(store), store.cache("baselines", Baseline)
    name = digest(kind, engine, *lenses)[:16]
    mark = _mark(run) if run else ""
    with store.lock():
        baseline = baselines.readable(name) or Baseline(id=name, values={})
        areas = scored(counts, _votes(store), baseline.medians)
        if run and pulls:
            areas = with_standing_failures(store, run, areas, moot)
        matrix = Matrix(
            id=f"{time.time_ns()}-{kind}-{mark}".rstrip("-"),
            kind=kind,
            at=now(),
            subject=subject,
            engine=engine,
            ending=ending,
            areas=areas,
            usage=counts.usage,
            pulls=tuple(pulls),
        )
        folder.put(matrix)
        folder.delete(*_keys(folder, kind)[:-_MOST_KEPT])
        learned = baseline.learning_from(matrix)
        if is_fresh and counts.seconds and learned != baseline:  # A run from the cache shows nothing new.
            baselines.put(learned)
    return matrix


def concerns(matrix: Matrix) -> list[str]:
    """What needs a person."""
    return calls_for_a_person(matrix.pulls) + quality_concerns(matrix)


def outcome_fields(matrix: Matrix | None) -> Json:
    """What the JSON for one pull request shares with a campaign's."""
    if not (matrix and matrix.pulls):
        return {}
    attention = concerns(matrix)
    return {
        "final": matrix.pulls[0].final,
        "needs_person": bool(attention),
        "attention": attention,
        "quality": matrix.model_dump(mode="json"),
    }


def quality_concerns(matrix: Matrix) -> list[str]:
    """A review that is only unfinished is none: its pull request says if it is stuck."""
    unfinished = ("hunks judged", "reviews finished")
    reasons = []
    for measure in matrix.measures:
        if measure.name in unfinished or measure.score is None:
            continue
        if measure.fell:
            reasons.append(f"Quality fell ({measure}).")
        elif measure.score < PASS_MARK:
            reasons.append(f"Quality is below the pass mark ({measure}).")
    return reasons


def differences(pulls: Sequence[History]) -> list[str]:
    """Where a stored outcome is not what its stored events lead to."""
    found = []
    for pull in pulls:
        try:
            again: str = replay(pull.events)
        except ReviewMemoryError as error:
            found.append(f"Pull request {pull.number}: {error}")
            continue
        if again != pull.final:
            found.append(f"Pull request {pull.number} is stored as {pull.final}, but its events lead to {again}.")
    return found


def _votes(store: Store) -> Votes:
    since = now() - _VOTES_COUNT_FOR
    fates = [each.outcome for each in store.feedback.all() if each.at >= since]
    return Votes(right=fates.count("accepted") + fates.count("fixed"), wrong=fates.count("rejected"))


def _matrices(store: Store) -> Folder[Matrix]:
    return store.cache("quality", Matrix)


def _keys(folder: Folder[Matrix], start: str) -> list[str]:
    keys = folder.keys()
    return [key for key in keys if key.partition("-")[2].startswith(start)]


def _mark(run: Run) -> str:
    return digest(run.id, run.inputs.digest)[:16]
