"""Print every figure beside its baseline and target, and exit 1 if one is missed."""

import argparse
import os
import platform
import sys
import time
import traceback

from benchmarks import checking, conversations, forges, growth, guard, labelling, quick, redaction, scale, scores
from benchmarks.table import Table
from benchmarks.workspace import Skipped, workspace

SECTIONS = {
    "quality": scores.quality,
    "batches": scores.batches,
    "matching": scores.matching,
    "collect": scale.collect,
    "learn": scale.learn,
    "report": scale.report,
    "start": quick.start,
    "size": quick.size,
    "growth": growth.growth,
    "label": labelling.concurrency,
    "grouping": labelling.grouping,
    "increment": labelling.increment,
    "guard": guard.shell,
    "plugin": guard.plugin,
    "forges": forges.requests,
    "conversations": conversations.collect,
    "check": checking.cost,
    "redaction": redaction.both_ways,
}


def chosen():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    names = parser.parse_args().names
    if unknown := [name for name in names if name not in SECTIONS]:
        parser.error(f"there is no section {unknown[0]!r}. Choose from: {', '.join(SECTIONS)}")
    return [name for name in SECTIONS if name in names or not names]  # Later ones change the stores of earlier ones.


def main():
    names, started = chosen(), time.monotonic()
    if os.name == "nt":
        sys.exit("The benchmarks read memory use from getrusage, which Windows lacks. Run them under WSL.")
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    print(f"{system}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    table = Table()
    with workspace() as space:
        for name in names:
            try:
                table.add(name, SECTIONS[name](space))
            except Skipped as reason:
                table.skip(name, str(reason))
            except Exception:  # noqa: BLE001 - the other sections' figures are still worth having
                traceback.print_exc()
                table.missed.append(f"all that `{name}` had left to measure, by the error above")
        print(f"\n{table.summary()}\nIt took {time.monotonic() - started:.0f} s.")
        print(f"Removing {space.folder}, which can take minutes.", flush=True)
    return 1 if table.missed else 0


if __name__ == "__main__":
    sys.exit(main())
