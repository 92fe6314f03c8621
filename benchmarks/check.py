"""Score an engine's precision and recall on the made-up diffs in benchmarks/diffs.

Run from the repository's root: python -m benchmarks.check ENGINE [COMMAND...]
For the engine `agent`, COMMAND is run once a packet: it reads the packet on stdin and prints the answers.
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from review_memory.check.change import Change, Standard
from review_memory.check.judging import Judge, exchange
from review_memory.check.passes import FINDING
from review_memory.check.patch import read_patch
from review_memory.check.review import Review
from review_memory.core.config import Config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.store import Store
from review_memory.core.tree import WorkingTree
from review_memory.engines.answers import read_answers
from review_memory.engines.choice import configured_engine
from review_memory.engines.results import Budget, Usage
from review_memory.rules.view import RuleView
from tests.support.clone import Clone

FOLDER = Path(__file__).with_name("diffs")
CORPUS = tomllib.loads((FOLDER / "corpus.toml").read_text("utf-8"))
MOST_PACKETS = 100  # A case's, so that a command which never answers cannot run for ever.


def patches():
    rows = [f'ZONES["{number:05}"] = {number % 7}' for number in range(20_000)]
    rows[14_999] = "print(ZONES)"
    huge = "--- /dev/null\n+++ b/shop/zones.py\n@@ -0,0 +1,20000 @@\n" + "".join(f"+{row}\n" for row in rows)
    return {file.stem: file.read_bytes() for file in sorted(FOLDER.glob("*.patch"))} | {"huge-hunk": huge.encode()}


def check_all(store, judge):
    """Each case is a check of its own, as it would be in use."""
    rules = [RuleView(name, rule["text"], tuple(rule["scope"])) for name, rule in CORPUS["rules"].items()]
    standard = Standard(WorkingTree(store.repo), rules, Config())
    return {name: judge(store, Change(name, standard).add(read_patch(patch))) for name, patch in patches().items()}


def by_model(engine):
    return lambda store, change: Judge(engine, Budget()).review(Review(store, change))


def by_agent(answer):
    def judge(store, change):
        answers = None
        for _ in range(MOST_PACKETS):
            if not (result := exchange(Review(store, change), answers)).packet:
                return result
            answers = read_answers(FINDING, answer(result.model_dump(mode="json")))
        raise ReviewMemoryError(f"{change.name} is not answered after {MOST_PACKETS} packets.")

    return judge


def score(results):
    """A hit has the right rule, file and line. What an incomplete check did not verify counts as missed."""
    wanted = {(each["case"], each["rule"], each["path"], each["line"]) for each in CORPUS["breaches"]}
    found = {(name, f.rule, f.path, f.line) for name, result in results.items() for f in result.findings if f.verified}
    usage = sum((result.usage for result in results.values()), Usage())
    return {
        "cases": len(results),
        "breaches": len(wanted),
        "precision": round(len(found & wanted) / len(found), 3) if found else None,
        "recall": round(len(found & wanted) / len(wanted), 3),
        "false alarms": [" ".join(map(str, each)) for each in sorted(found - wanted)],
        "missed": [" ".join(map(str, each)) for each in sorted(wanted - found)],
        "incomplete": {name: result.gaps[0] for name, result in results.items() if result.gaps},
        "calls": usage.calls,
        "tokens": usage.tokens,
    }


def main(name, *command):
    def answer(packet):
        return subprocess.run(command, input=json.dumps(packet), stdout=subprocess.PIPE, encoding="utf-8").stdout

    judge = by_agent(answer) if name == "agent" else by_model(configured_engine(name))
    with tempfile.TemporaryDirectory() as folder, Store.open(Clone.create(Path(folder) / "repo").root) as store:
        scores = score(check_all(store, judge))
    print(json.dumps(scores, indent=1, ensure_ascii=False))
    return 3 if scores["incomplete"] else 0


if __name__ == "__main__":
    if sys.argv[1:] in ([], ["agent"]):
        sys.exit(__doc__)
    try:
        sys.exit(main(*sys.argv[1:]))
    except ReviewMemoryError as error:
        sys.exit(str(error))
