"""A rule's complaints over time, as the bars of a small chart."""

import math
from collections import Counter
from dataclasses import dataclass

from review_memory.rules.impact import RuleImpact

_MOST_BARS = 24


@dataclass(frozen=True)
class Chart:
    bars: list[int]  # Complaints in each period.
    merged: int  # The first bar that lies after the merge.
    months_per_bar: int
    first: str
    last: str


def chart(measured: RuleImpact) -> Chart | None:
    """Periods are counted from the month of the merge, so that a longer one never straddles it."""
    if not measured.months:
        return None
    merge = f"{measured.merged_at:%Y-%m}"
    offsets = {_number(month.month) - _number(merge): month.complaints for month in measured.months}
    start, end = min(0, *offsets), max(0, *offsets)
    width = math.ceil((end - start + 1) / _MOST_BARS)
    periods: Counter[int] = Counter()
    for offset, complaints in offsets.items():
        periods[offset // width] += complaints
    return Chart(
        bars=[periods[period] for period in range(start // width, end // width + 1)],
        merged=-(start // width),
        months_per_bar=width,
        first=min(merge, measured.months[0].month),
        last=max(merge, measured.months[-1].month),
    )


def _number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:])
