"""A figure with its baseline and target, and the Markdown table of them."""

import operator
from collections import defaultdict
from dataclasses import dataclass

COLUMNS = {"Section": 13, "Figure": 58, "Measured": 22, "Baseline": 32, "Target": 16, "Met": 6}
SENSES = {"at most": operator.le, "under": operator.lt, "at least": operator.ge}


@dataclass(frozen=True)
class Row:
    figure: str
    value: float
    unit: str = ""
    target: tuple[str, float] | None = None  # A sense and a bound.
    baseline: str = ""
    cpu: float | None = None  # The same figure by CPU time, which a busy machine disturbs less.

    @property
    def met(self):
        return self.target and SENSES[self.target[0]](self.value, self.target[1])

    def cells(self):
        measured = amount(self.value, self.unit) + (f" (CPU {amount(self.cpu)})" if self.cpu else "")
        target = f"{self.target[0]} {self.target[1]:,g} {self.unit}".strip() if self.target else ""
        return self.figure, measured, self.baseline, target, {True: "yes", False: "MISSED", None: ""}[self.met]


def amount(value, unit=""):
    decimals = 0 if isinstance(value, int) or value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3
    return f"{value:,.{decimals}f} {unit}".strip()


def seconds(figure, run, target, baseline=""):
    return Row(figure, run.seconds, "s", target, baseline, run.cpu)


def memory(figure, run, target, baseline=""):
    return Row(f"{figure}: memory", run.megabytes, "MB", target, baseline)


def ratio(figure, run, base, most, base_name):
    baseline = f"{amount(run.seconds, 's')}; {base_name} {amount(base.seconds, 's')}"
    return Row(figure, run.seconds / base.seconds, "x", ("at most", most), baseline, run.cpu / base.cpu)


class Table:
    """Prints each row as it arrives, since a whole run takes minutes."""

    def __init__(self):
        self.met, self.missed, self._skipped = [], [], defaultdict(list)
        _print(COLUMNS)
        _print("-" * width for width in COLUMNS.values())

    def add(self, section, rows):
        for row in rows:
            _print([section, *row.cells()])
            if row.target:
                (self.met if row.met else self.missed).append(row.figure)

    def skip(self, section, reason):
        self._skipped[reason].append(section)

    def summary(self):
        lines = [f"Targets met: {len(self.met)} of {len(self.met) + len(self.missed)}."]
        lines += [f"Missed: {figure}" for figure in self.missed]
        lines += [f"Skipped {', '.join(sections)}: {reason}" for reason, sections in self._skipped.items()]
        return "\n".join(lines)


def _print(cells):
    padded = (cell.ljust(width) for cell, width in zip(cells, COLUMNS.values(), strict=True))
    print(f"| {' | '.join(padded)} |", flush=True)
