"""The time and memory of a command, from its start to its exit."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from statistics import median

from tests.support.clone import COMMAND

REPEATS = 9

# A child's peak memory starts from its parent's, so a small process stands between this large one and the command.
STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {used.ru_utime + used.ru_stime} {used.ru_maxrss}", file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""
PEAK_BYTES = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu: float
    megabytes: float
    output: str = ""

    @property
    def json(self):
        return json.loads(self.output)

    def __add__(self, later):
        return Run(self.seconds + later.seconds, self.cpu + later.cpu, max(self.megabytes, later.megabytes))


def measure(command, folder=None, *, env=None, stdin=""):
    done = subprocess.run(
        [sys.executable, "-ISc", STOPWATCH, *map(str, command)],
        cwd=folder,
        env=os.environ | (env or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
    )
    require(not done.returncode, f"{command} exited {done.returncode}:\n{done.stdout[-500:]}\n{done.stderr}")
    wall, cpu, peak = map(float, done.stderr.split()[-3:])
    return Run(wall, cpu, peak * PEAK_BYTES / 1e6, done.stdout)


def product(clone, *args, **options):
    return measure([*COMMAND, *args], clone.root, **options)


def warm_medians(*takers, repeats=REPEATS):
    """Each function's typical run. They take turns, so that a busy moment slows all of them alike."""
    rounds = [[take() for take in takers] for _ in range(1 + repeats)][1:]
    return [typical(runs) for runs in zip(*rounds, strict=True)]


def typical(runs):
    figures = (median(getattr(run, name) for run in runs) for name in ("seconds", "cpu", "megabytes"))
    return Run(*figures, runs[-1].output)


def require(condition, problem):
    """A figure counts only if the work was really done."""
    if not condition:
        raise RuntimeError(f"The measurement is void: {problem}")
