"""`collect` on 1,000 generated conversations (500 MB) in each client's format, then again with nothing new."""

import random
import shutil

from benchmarks.measure import product, require, typical
from benchmarks.table import memory, seconds
from tests.support.conversations import CLIENT_OF, START_MS, Agent, Person, Script, Tool, ran, save, wrote

CONVERSATIONS = 1000
TURNS = 8
READS_A_TURN = 6


def collect(space):
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlucmfw", k=chance.randint(2, 9))) for _ in range(5000)]
    prose = "\n".join(" ".join(chance.choices(words, k=12)) for _ in range(20_000))
    for form in CLIENT_OF:
        clone, home = space.repository(form), space.folder / f"{form}-home"
        save(home, form, *(_script(number, clone.root, prose) for number in range(CONVERSATIONS)))
        yield from _collect(form, clone, home)
        shutil.rmtree(home)


def _collect(form, clone, home):
    size = sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6
    first, *later = (product(clone, "collect", CLIENT_OF[form], "--json", env={"HOME": str(home)}) for _ in range(4))
    again, expected = typical(later), CONVERSATIONS * TURNS  # Every prompt but the first, and one mended command.
    counts = first.json["new"], again.json["new"], again.json["unchanged"]
    require(counts == (expected, 0, expected), f"{form} should give {expected} items once, and gave {counts}")
    figure = f"{form}, {CONVERSATIONS:,} conversations"
    yield seconds(f"{figure} ({size:.0f} MB)", first, ("under", 60))
    yield memory(figure, first, ("under", 300))
    yield seconds(f"{form}, nothing new", again, ("under", 1))


def _script(number, root, prose):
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
