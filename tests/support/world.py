"""A clone with its forge and model, which a drill can save, put back and compare."""

import copy
import gzip
import json
import re
import shutil
from difflib import unified_diff
from itertools import count, islice

from tests.support.checking import reviewed
from tests.support.distilling import whole_group
from tests.support.faults import Job
from tests.support.labelling import label_all
from tests.support.payloads import comment

_TIMES = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?|\d{8}-\d{6}|(?m:^Date: .*|^index \w+\.\.\w+)")
_COMMITS = re.compile(r"\b[0-9a-f]{40}\b|(?<=Rule-Approval: \w{8} )\w+")  # Both are digests of a time.
# A killed check cannot record what it spent, so the rerun, which finds those answers cached, reports less.
_COSTS = re.compile(r'"(calls|input_tokens|output_tokens)": \d+|Cost: [\w ,-]+\.')
# A record of what happened, or what is made again when it is needed. A crash may change these.
_PASSING = re.compile(
    r"^\.agent-memory/state/(?!report)|/MEMORY/|/cache/(quality|baselines|failures|servers)/|/holders/|/lock$|\.tmp$"
)


def capable_model(request):
    return answers_to(request.packet)


def answers_to(packet):
    if "hunks" in packet:
        return reviewed(packet)
    if "items" in packet:
        return label_all(packet)
    return {"packet": packet["packet"], "none": [], "rules": list(map(whole_group, packet["groups"]))}


class World:
    def __init__(self, forker, clone, forge=None):
        self.forker, self.clone, self.forge = forker, clone, forge
        self.folder = clone.root.parent

    def job(self, *args, **options):
        return Job(list(args), self.clone.root, **options)

    def attempt(self, *args, **options):
        return self.forker.run(self.job(*args, **options))[0]

    def run(self, *args, **options):
        ran = self.attempt(*args, **options)
        assert ran.code == 0, (args, ran.out, ran.err)
        return ran

    def json(self, *args, **options):
        return self.run(*args, "--json", **options).json

    def file(self, name, content):
        """A JSON file beside the clone."""
        (self.folder / name).write_text(json.dumps(content), encoding="utf-8")
        return self.folder / name

    def reviews(self, *numbers):
        said = "Please always use pathlib here instead of os.path."
        comments = [comment(n, said, pr=n, by=f"reviewer{n}") for n in numbers]
        return self.file(f"reviews-{numbers[0]}.json", comments)

    def answers(self, stage):
        return self.file("answers.json", answers_to(self.json(stage, "--engine", "agent")))

    def propose(self, text="Use tabs in every Makefile."):
        return self.json("remember", text)["candidate_id"]

    def accept(self, name, delivery):
        self.run("review", name, typed=f"t\ndelivery={delivery}\na\n")
        return name

    def save(self):
        """Return a function that puts everything back as it is now."""
        places = [self.clone.root, *([self.forge.bare] if self.forge else [])]
        for place in places:
            shutil.rmtree(place / ".git/hooks" if place == self.clone.root else place / "hooks", ignore_errors=True)
            shutil.copytree(place, f"{place}-saved")
        hosted = self.forge and copy.deepcopy((self.forge.pulls, self.forge.notes))

        def restore():
            for place in places:
                shutil.rmtree(place)
                shutil.copytree(f"{place}-saved", place)
            if self.forge:
                (self.forge.pulls, self.forge.notes), self.forge._ids = copy.deepcopy(hosted), count(5000)

        return restore

    def state(self, journal=False):
        """Records, files, refs, the forge and `git status`, with times and commit ids masked."""
        root = self.clone.root
        found = [path for top in root.iterdir() if top.name != ".git" for path in (top, *top.rglob("*"))]
        found += (root / ".git/review-memory").rglob("*")
        names = [path.relative_to(root).as_posix() for path in found if path.is_file()]
        kept = [name for name in names if not _PASSING.search(name) or (journal and _is_page(name))]
        state = {name: _text(root / name) for name in kept}
        history = ("log", "--all", "--topo-order", "--patch", "--format=%D%n%B")
        state["git status"] = self.clone.git("status", "--porcelain", "--untracked-files=all")
        state["git log"] = self.clone.git(*history)
        if self.forge:
            state["pushed"] = self.forge.git(*history)
            state["pulls"] = str([_pull(each) for each in self.forge.pulls.values()])
        for name in state:
            if name == "pulls" or "/cache/runs/" in name:
                state[name] = _COSTS.sub("COST", state[name])
        return {name: _COMMITS.sub("COMMIT", _TIMES.sub("TIME", text)) for name, text in state.items()}


def differences(expected, found):
    """Between two states, as a diff."""
    lines = (
        line
        for name in sorted(expected.keys() | found.keys())
        for line in unified_diff(*(state.get(name, "ABSENT").splitlines() for state in (expected, found)), name, n=0)
    )
    return "\n".join(line.rstrip() for line in islice(lines, 16))


def _is_page(name):
    return "/MEMORY/" in name and not re.search(r"/STATE/|/RAW/.*jsonl$|\.tmp$", name)


def _text(path):
    return (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode(errors="replace")


def _pull(pull):
    notes = [(note.author, note.kind, note.path, note.line, note.body, note.resolved) for note in pull.notes]
    return pull.number, pull.state, pull.branch, pull.title, pull.body, notes
