"""Time `collect` on 1,000 generated conversations (500 MB) in each client's format, then again with nothing new.

Run from the repository's root: python -m benchmarks.conversations [FORM...]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.clone import COMMAND, Clone
from tests.support.conversations import CLIENT_OF, START_MS, Agent, Person, Script, Tool, ran, save, wrote

CONVERSATIONS = 1000
TURNS = 8
READS_A_TURN = 6
TARGETS = {"first seconds": 60, "peak MB": 300, "again seconds": 1}


def script(number, root, prose):
    """About 500 kB, most of it tool output, as in real conversations."""
    chance = random.Random(number)

    def text(size):
        start = chance.randrange(len(prose) - size)
        return prose[start : start + size]

    steps = []
    for turn in range(TURNS):
        steps.append(Person(text(160)))
        steps += [Tool("read", {"filePath": f"src/m{n}.py"}, output=text(8000)) for n in range(READS_A_TURN)]
        steps += [ran("pytest -q", exit=int(turn == 3), output=text(3000)), wrote(f"src/m{turn}.py", text(3000))]
        steps += [ran("pytest -q", output=text(3000)), Agent(text(800))]
    return Script(f"ses_{number:06}", root, steps, start=START_MS + number * 3_600_000)


def collect(clone, home, client):
    """Wall seconds, CPU seconds, peak MB and the counts of one run."""
    elsewhere = ("XDG_DATA_HOME", "XDG_CONFIG_HOME", "OPENCODE_DB", "CLAUDE_CONFIG_DIR", "CODEX_HOME")
    env = {name: value for name, value in os.environ.items() if name not in elsewhere}
    env.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))  # The secret scanner's compiled rules.
    started = time.perf_counter()
    with subprocess.Popen(
        [*COMMAND, "collect", client, "--json"], cwd=clone.root, env=env | {"HOME": str(home)}, stdout=subprocess.PIPE
    ) as process:
        counts = json.load(process.stdout)
        usage = os.wait4(process.pid, 0)[2]
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak, counts


def measure(form, folder):
    clone, home, chance = Clone.create(folder / "repo"), folder / "home", random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(5000)]
    prose = "\n".join(" ".join(chance.choices(words, k=12)) for _ in range(20_000))
    save_all(home, form, (script(number, clone.root, prose) for number in range(CONVERSATIONS)))
    size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6
    first, first_cpu, peak, counts = collect(clone, home, CLIENT_OF[form])
    again, again_cpu, _, repeated = collect(clone, home, CLIENT_OF[form])
    expected = CONVERSATIONS * TURNS  # Every prompt but the first, and one command that was put right.
    if (counts["new"], repeated["new"], repeated["unchanged"]) != (expected, 0, expected):
        sys.exit(f"{form}: expected {expected} items once, and got {counts}, then {repeated}")
    figures = dict(zip(TARGETS, (first, peak, again), strict=True))
    missed = [name for name, target in TARGETS.items() if figures[name] >= target]
    print(
        f"{form}: {size:.0f} MB, {expected:,} items in {first:.1f} s ({first_cpu:.1f} s CPU), peak {peak:.0f} MB; "
        f"again in {again:.2f} s ({again_cpu:.2f} s CPU){'; MISSED ' + ', '.join(missed) if missed else ''}",
        flush=True,
    )
    return not missed


def save_all(home, form, scripts):
    """A few at a time: a child's peak memory starts from that of this process."""
    while batch := [each for _, each in zip(range(20), scripts, strict=False)]:
        save(home, form, *batch)


def main():
    met = []
    for form in sys.argv[1:] or CLIENT_OF:
        with tempfile.TemporaryDirectory() as folder:
            met.append(measure(form, Path(folder)))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
