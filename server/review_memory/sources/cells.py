"""Numbers and dates as spreadsheets and data frames write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from itertools import product

from review_memory.sources.payload import moment

_NUMBER = re.compile(r"(?i)(?:pr|mr)? ?[#!]?(?:(\d{1,3}(?:[,.'\s]\d{3})+)|(\d+)(?:[.,]0+)?)")
_EXPONENT = re.compile(r"(\d)[.,](\d+)[eE]\+?(\d{1,2})")
_SERIAL_DAY = re.compile(r"[3-6]\d{4}(?:[.,]\d+)?")
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_SLASHED = re.compile(r"(\d\d?)/(\d\d?)/")
_DAYS = ("%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d %Y", "%B %d %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def plain_number(cell: str) -> str:
    """`#1,207`, `1207.0` and `1.207E+3` are all `1207`. A number that was rounded is blank, and other text is kept."""
    if short := _EXPONENT.fullmatch(cell):
        digits, length = short[1] + short[2], int(short[3]) + 1
        return digits[:length] if len(digits) >= length else ""
    found = _NUMBER.fullmatch(cell)
    return re.sub(r"\D", "", found[1] or found[2]) if found else cell


class Dates:
    """One column. `01/02/2026` is read only when another of its dates shows which number is the day."""

    def __init__(self, cells: Iterable[str]) -> None:
        pairs = [found for found in map(_SLASHED.match, cells) if found]
        shown = [order for part, order in ((1, "%d/%m"), (2, "%m/%d")) if any(int(pair[part]) > 12 for pair in pairs)]
        slashed = (f"{shown[0]}/%Y", f"{shown[0]}/%y") if len(shown) == 1 else ()
        self._formats = [day + time for day, time in product((*slashed, *_DAYS), _TIMES)]

    def read(self, cell: str) -> datetime | None:
        if not cell:
            return None
        if _SERIAL_DAY.fullmatch(cell):
            return _DAY_ZERO + timedelta(seconds=round(float(cell.replace(",", ".")) * 86400))
        return moment(cell) or self._written(cell.replace(",", ""))

    def _written(self, cell: str) -> datetime | None:
        for form in self._formats:
            try:
                found = datetime.strptime(cell, form).replace(tzinfo=UTC)
            except ValueError:
                continue
            self._formats.insert(0, self._formats.pop(self._formats.index(form)))  # The next row is likely the same.
            return found
        return None
