"""Have a release write a made-up repository and store, and note what programs see of it.

Run it with the interpreter of a checkout of that release, whose own test helpers it uses:

    PYTHONPATH=RELEASE:THIS_CHECKOUT RELEASE/.venv/bin/python -P -m tests.released.record
"""

import json
import os
import sys
import tarfile
import tempfile
from pathlib import Path

from review_memory.core.config import Config
from tests.released.interface import ARCHIVE, SNAPSHOT, commands, tools, tour, unpack
from tests.support.clone import Clone
from tests.support.faults import Forker
from tests.support.labelling import entry
from tests.support.model import ScriptedModel
from tests.support.payloads import comment
from tests.support.world import World, answers_to, capable_model

MODEL = ("--engine", "openai:scripted")
LESSONS = {
    "merged": "Log with `logging`, never with `print(`.",
    "on_branch": "Build paths with `pathlib` instead of `os.path`.",
    "approved": "Store money as `Decimal`, since floats round badly.",
    "pending": "Give every outgoing HTTP request a timeout.",
    "deferred": "Freeze the clock in tests that compare dates.",
    "rejected": "Sort dictionary keys alphabetically in templates.",
    "superseded": "Prefix feature flags by their owning squad.",
    "retired": "Compile stylesheets through `sassc` before release.",
}
GIT_CONFIG = """[user]
name = Tester
email = tester@example.com
[init]
defaultBranch = main
templateDir =
[maintenance]
auto = false
"""
SETTINGS = """journal = true
[collect]
bots = ["coderabbitai"]
redact = ['CUST-\\d{6}']
[label]
confidence_floor = 0.3
[guard]
paths = ["prompts/"]
shell = "restore"
[rules]
file_tokens = 7000
recall_tokens = 500
"""


def script(request):
    """Each thread's lesson is the one that it states."""
    if "items" not in request.packet:
        return answers_to(request.packet)
    labeled, noise = [], []
    for shown in request.packet["items"]:
        lessons = [lesson for lesson in LESSONS.values() if lesson in shown["text"]]
        labeled += [entry(shown, lesson=lesson) for lesson in lessons]
        noise += [] if lessons else [shown["id"]]
    return {"packet": request.packet["packet"], "noise": noise, "labeled": labeled}


def start(folder):
    clone = Clone.create(folder / "shop")
    clone.git("init", "-q", "--bare", "../origin.git")
    clone.git("remote", "add", "origin", "../origin.git")
    files = {"AGENTS.md": "# Notes for agents\n", "shop/cart.py": "total = 0\n", ".agent-memory/config.toml": SETTINGS}
    clone.commit(files, "Start")
    clone.git("push", "-q", "-u", "origin", "main")
    clone.git("remote", "set-head", "origin", "main")
    return clone


def learn(world):
    said = [lesson for lesson in LESSONS.values() for _ in range(3)]
    said.append("Could you explain why this loop starts at one?")
    reviews = [comment(n, text, pr=n, by=f"reviewer{n % 5}") for n, text in enumerate(said, 1)]
    reviews.append(comment(50, "Agreed, and fixed for CUST-123456 too.", pr=len(said), by="bo", reply_to=len(said)))
    world.file("reviews.json", reviews)
    world.run("collect", "../reviews.json")
    world.run("label", *MODEL)
    world.run("distill", *MODEL)
    by_text = {each["rule_text"]: each for each in world.json("proposals", "--all")["proposals"]}
    ids = {name: by_text[lesson]["candidate_id"] for name, lesson in LESSONS.items()}
    for item in by_text[LESSONS["superseded"]]["evidence_refs"]:
        world.run("relabel", item, "noise")
    world.run("distill", *MODEL)
    return ids | {"item": by_text[LESSONS["pending"]]["evidence_refs"][0]}


def merge(world, name):
    world.accept(name, "branch")
    world.clone.git("merge", "-q", "--no-ff", f"memory-rule/{name}")
    world.clone.git("branch", "-d", f"memory-rule/{name}")
    world.clone.git("push", "-q")


def decide(world, ids):
    world.run("review", ids["rejected"], typed="r\n")
    world.run("review", ids["deferred"], typed="d\n")
    merge(world, ids["merged"])
    merge(world, ids["retired"])
    merge(world, world.json("retire", ids["retired"])["candidate_id"])
    world.accept(ids["on_branch"], "branch")
    cannot_sign = {"GIT_CONFIG_PARAMETERS": "'commit.gpgsign=true' 'gpg.program=false'"}  # So the approval waits.
    world.attempt("review", ids["approved"], typed="t\ndelivery=branch\na\n", env=os.environ | cannot_sign)


def leave_work(world):
    for name, line in (("change", "print(total)"), ("clean", "count = 1")):
        patch = f"--- a/shop/cart.py\n+++ b/shop/cart.py\n@@ -1 +1,2 @@\n total = 0\n+{line}\n"
        (world.folder / f"{name}.diff").write_text(patch, encoding="utf-8")
    world.run("check", "../clean.diff", *MODEL)
    world.run("rate", "3", "It ignored the failing test and said that all was well.")
    world.run("label", *MODEL)
    world.run("export", "../team.jsonl")
    world.file("more.json", [comment(70, "Please always close database cursors.", pr=70)])
    world.file("late.json", [comment(n, "Please always use pathlib here.", pr=n, by=f"late{n}") for n in (60, 61)])
    world.run("collect", "../late.json")
    world.answers("label")


def build(forker, folder):
    world = World(forker, start(folder))
    for client in ("opencode", "claude", "cursor", "codex"):
        world.run("init", "--client", client)
    world.clone.commit({}, "Set up review-memory")
    world.clone.git("push", "-q")
    ids = learn(world)
    decide(world, ids)
    leave_work(world)
    world.clone.git("gc", "-q", "--prune=now")
    world.clone.git("-C", "../origin.git", "gc", "-q", "--prune=now")
    return ids


def pack(folder):
    def anonymous(member):
        member.uname = member.gname = ""
        return member

    for file in filter(Path.is_file, folder.rglob("*")):
        for local in (str(folder), sys.prefix):
            assert local.encode() not in file.read_bytes(), f"{file} names this machine"
    with tarfile.open(ARCHIVE, "w:xz") as archive:
        for top in sorted(folder.iterdir()):
            archive.add(top, top.name, filter=anonymous)


def observe(forker, folder, ids):
    return {
        "ids": ids,
        "settings": Config().model_dump(mode="json"),
        "commands": commands(),
        "tour": tour(World(forker, unpack(folder / "tour")), ids),
        "tools": tools(unpack(folder / "tools").root, ids),
    }


def one_entry_a_line(sections):
    blocks = []
    for title, entries in sections.items():
        lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
        blocks.append(f' "{title}": {{\n{lines}\n }}')
    return "{\n" + ",\n".join(blocks) + "\n}\n"


def main():
    with tempfile.TemporaryDirectory() as temporary, ScriptedModel(script) as model:
        folder = Path(temporary).resolve()
        (folder / ".gitconfig").write_text(GIT_CONFIG, encoding="utf-8")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
        os.environ.clear()
        os.environ.update(model.env, HOME=str(folder), PATH=path, GIT_CONFIG_NOSYSTEM="1")
        with Forker() as forker:
            ids = build(forker, folder / "made")
            pack(folder / "made")
            model.script = capable_model
            SNAPSHOT.write_text(one_entry_a_line(observe(forker, folder, ids)), encoding="utf-8")


if __name__ == "__main__":
    main()
