"""Scoring a run: from what was counted to six areas of 1 to 4. Nothing here reads or writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Literal, NamedTuple

from pydantic import AwareDatetime

from review_memory.check.unattended.outcomes import History, RunEnding
from review_memory.core.records.record import Frozen, Identified
from review_memory.engines.results import Usage

AREAS = ("coverage", "reliability", "publication", "precision", "speed", "tokens")
NOT_MEASURED = "not measured"
PASS_MARK = 3

_LEAST_CALLS = 10  # Among fewer, one rate limit would fail the run.
_LEAST_VOTES = 5
_CLEAR_DROP = 0.15  # Of a share.
_CLEAR_RISE = 2  # Times a cost.


@dataclass(frozen=True)
class Counts:
    """What one review did. A campaign adds its reviews up."""

    covered: int = 0
    unavailable: int = 0
    attempted: int = 0
    finished: int = 0
    summaries_due: int = 0
    summaries_placed: int = 0
    comments_due: int = 0
    comments_placed: int = 0
    duplicates: int = 0
    size: float = 0  # Hundreds of changed lines that were paid for, and at least one a review.
    seconds: float = 0
    wasted: int = 0  # Tokens spent on asking again, or for no usable answer.
    usage: Usage = field(default_factory=Usage)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(**{each.name: getattr(self, each.name) + getattr(other, each.name) for each in fields(self)})


class Votes(NamedTuple):
    right: int = 0  # Findings that people fixed or accepted.
    wrong: int = 0


class Scale(NamedTuple):
    area: str
    unit: Literal["share", "count", "seconds", "tokens"]
    marks: tuple[float, float, float]  # What earns 4, 3 and 2.
    more_is_better: bool = True


SCALES = {
    "hunks judged": Scale("coverage", "share", (1, 0.9, 0.75)),
    "reviews finished": Scale("reliability", "share", (1, 0.9, 0.75)),
    "calls that were no retry": Scale("reliability", "share", (1, 0.75, 0.5)),
    "summaries placed": Scale("publication", "share", (1, 0.9, 0.75)),
    "comments placed": Scale("publication", "share", (1, 0.9, 0.75)),
    "duplicates": Scale("publication", "count", (0, 0, 0), more_is_better=False),
    "findings fixed or accepted": Scale("precision", "share", (0.9, 0.7, 0.5)),
    "seconds per 100 lines": Scale("speed", "seconds", (60, 300, 600), more_is_better=False),
    "tokens per 100 lines": Scale("tokens", "tokens", (15_000, 60_000, 120_000), more_is_better=False),
    "tokens wasted": Scale("tokens", "share", (0, 0.25, 0.5), more_is_better=False),
}


class Measure(Frozen):
    name: str
    unit: str
    value: float | None  # None is "not measured".
    score: int | None
    baseline: float | None = None
    fell: bool = False
    earlier: bool = False  # An earlier run of this head failed it, and this one did not measure it.

    def shown(self, value: float | None) -> str:
        if value is None:
            return NOT_MEASURED
        return f"{value:.0%}" if self.unit == "share" else f"{value:,.0f}"

    def __str__(self) -> str:
        before = f", against a baseline of {self.shown(self.baseline)}" if self.fell else ""
        when = " in an earlier run" if self.earlier else ""
        return f"{self.name}: {self.shown(self.value)}{when}{before}"


class Area(Frozen):
    name: str
    score: int | None  # That of its worst measure.
    status: Literal["pass", "fail", "not measured"]
    measures: tuple[Measure, ...]


class Matrix(Identified):
    """Real runs only. A calibration is a record of another kind."""

    kind: Literal["run", "campaign"]
    at: AwareDatetime
    subject: str
    engine: str  # Empty if the run ended before one was chosen.
    ending: RunEnding
    areas: tuple[Area, ...]
    usage: Usage
    pulls: tuple[History, ...] = ()

    @property
    def failing(self) -> list[Area]:
        return [area for area in self.areas if area.status == "fail"]

    @property
    def measures(self) -> list[Measure]:
        return [measure for area in self.areas for measure in area.measures]

    @property
    def falls(self) -> list[Measure]:
        return [measure for measure in self.measures if measure.fell]


def scored(counts: Counts, votes: Votes, baseline: Mapping[str, float]) -> tuple[Area, ...]:
    return areas_of([_measure(name, value, baseline.get(name)) for name, value in _values(counts, votes).items()])


def areas_of(measures: Sequence[Measure]) -> tuple[Area, ...]:
    return tuple(_area(name, measures) for name in AREAS)


def _values(counts: Counts, votes: Votes) -> dict[str, float | None]:
    usage = counts.usage
    has_calls = usage.calls >= _LEAST_CALLS
    spent = usage.tokens + counts.wasted  # Waste counts twice.
    return {
        "hunks judged": _ratio(counts.covered, counts.covered + counts.unavailable),
        "reviews finished": _ratio(counts.finished, counts.attempted),
        "calls that were no retry": _ratio(usage.calls - usage.retries, usage.calls) if has_calls else None,
        "summaries placed": _ratio(counts.summaries_placed, counts.summaries_due),
        "comments placed": _ratio(counts.comments_placed, counts.comments_due),
        "duplicates": counts.duplicates if counts.summaries_placed else None,
        "findings fixed or accepted": _ratio(votes.right, sum(votes)) if sum(votes) >= _LEAST_VOTES else None,
        "seconds per 100 lines": _ratio(counts.seconds, counts.size) if counts.seconds else None,
        "tokens per 100 lines": _ratio(spent, counts.size) if spent else None,
        "tokens wasted": _ratio(counts.wasted, usage.tokens) if has_calls or counts.wasted == usage.tokens else None,
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _measure(name: str, value: float | None, baseline: float | None) -> Measure:
    scale = SCALES[name]
    if value is None:
        return Measure(name=name, unit=scale.unit, value=None, score=None, baseline=baseline)
    sign = 1 if scale.more_is_better else -1
    score = 1 + sum(sign * value >= sign * mark for mark in scale.marks)
    fell = baseline is not None and score < 4 and _is_clearly_worse(scale, value, baseline)
    return Measure(name=name, unit=scale.unit, value=round(value, 4), score=score, baseline=baseline, fell=fell)


def _is_clearly_worse(scale: Scale, value: float, baseline: float) -> bool:
    if scale.unit != "share":
        return value > baseline * _CLEAR_RISE
    drop = baseline - value if scale.more_is_better else value - baseline
    return drop >= _CLEAR_DROP


def _area(name: str, all_measures: Sequence[Measure]) -> Area:
    measures = [each for each in all_measures if SCALES[each.name].area == name]
    score = min((each.score for each in measures if each.score), default=None)
    if score is None:
        return Area(name=name, score=None, status="not measured", measures=tuple(measures))
    return Area(name=name, score=score, status="pass" if score >= PASS_MARK else "fail", measures=tuple(measures))
