"""A rule's complaints over time, as bars on either side of the day it came into force."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import UTC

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
    """Periods are counted outwards from the merge, so that none straddles it."""
    if not any(month.complaints for month in measured.months):
        return None
    offsets = _by_offset(measured)
    start, end = min(offsets), max(offsets)
    width = math.ceil((end - start + 1) / _MOST_BARS)
    periods: Counter[int] = Counter()
    for offset, complaints in offsets.items():
        periods[offset // width] += complaints
    drawn = range(start // width, end // width + 1)
    return Chart(
        bars=[periods[period] for period in drawn],
        merged=sum(period < 0 for period in drawn),
        months_per_bar=width,
        first=measured.months[0].month,
        last=measured.months[-1].month,
    )


def _by_offset(measured: RuleImpact) -> dict[int, int]:
    """The month of the merge is cut in two: -1 is its part before the merge, and 0 the rest."""
    merge = _number(f"{measured.merged_at.astimezone(UTC):%Y-%m}")
    offsets = {}
    still_before = measured.before.complaints
    for month in measured.months:
        distance = _number(month.month) - merge
        if distance < 0:
            offsets[distance - 1] = month.complaints
            still_before -= month.complaints
        elif distance == 0:
            offsets[-1] = still_before
            offsets[0] = month.complaints - still_before
        else:
            offsets[distance] = month.complaints
    return offsets


def _number(month: str) -> int:
    return int(month[:4]) * 12 + int(month[5:])
