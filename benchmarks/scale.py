"""`collect`, offline `learn` and `report` on the largest history, and their growth from a tenth of it."""

import sys
from pathlib import Path

from benchmarks.measure import measure, product, require, typical
from benchmarks.table import Row, amount, memory, ratio, seconds
from benchmarks.workspace import History

FLOOR = Path(__file__).with_name("floor.py")
MOST_GROWTH = 12


def collect(space):
    def floor(name):
        return measure([sys.executable, FLOOR, space.whole.source, space.folder / name])

    before, (_, run), after = floor("floor-before"), space.whole.collected, floor("floor-after")
    least = typical([before, after])
    require(run.json["new"], "collect stored nothing")
    yield ratio(f"`collect`, bitcoin ({least.json:,} comments)", run, least, 4, "floor")
    yield memory("`collect`, bitcoin", run, ("at most", 1000), f"floor {amount(least.megabytes, 'MB')}")
    yield from _growth("`collect`", run, space.tenth.collected[1])


def learn(space):
    yield from _learned(History(space, "secp256k1", space.reviews("secp256k1")), "secp256k1", "under", 30, 500)
    yield from _learned(space.whole, "bitcoin", "at most", 180, 1500)
    yield from _growth("`learn`", space.whole.learned[1], space.tenth.learned[1])


def report(space):
    size = product(space.whole.learned[0], "report", "--json").json["bytes"]
    yield Row("`report`, bitcoin: size", size / 1e6, "MB", ("under", 5))


def _learned(history, stream, sense, most_seconds, most_megabytes):
    _, run = history.learned
    require(run.json["proposals"], f"learn proposed nothing on {stream}")
    yield seconds(f"offline `learn`, {stream}", run, (sense, most_seconds))
    yield memory(f"offline `learn`, {stream}", run, (sense, most_megabytes))


def _growth(command, whole, tenth):
    yield ratio(f"{command}, growth from a tenth", whole, tenth, MOST_GROWTH, "a tenth")
    grown, baseline = whole.megabytes / tenth.megabytes, f"a tenth {amount(tenth.megabytes, 'MB')}"
    yield Row(f"{command}, growth from a tenth: memory", grown, "x", ("at most", MOST_GROWTH), baseline)
