"""A command that is killed, or meets a full disk, at any step ends after a rerun as one that was never disturbed.

Each scene prepares a world and returns the command to disturb.
"""

import os
import re
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from review_memory.core.records.proposal import Conflict, FileEdit
from review_memory.core.store.store import Store
from review_memory.deliver.integrate import integrate
from tests.support import conversations, records
from tests.support.checking import NO_PRINT, added
from tests.support.clone import Clone
from tests.support.delivery import approve
from tests.support.forges import github, gitlab  # noqa: F401 - fixtures
from tests.support.world import World, answers_to, differences

pytestmark = pytest.mark.slow

MODEL = ("--engine", "openai:small")
DAY = 24 * 3600
LATER = 100 * DAY  # When the disturbed command runs. The journal of the preparation is then old enough to archive.
SCRATCH = re.compile(r"^git object$|[/ ](ours|original|theirs)$")  # Nothing refers to these yet.
JOURNAL = re.compile(r"/MEMORY/(?!\.gitignore)")
SCENES = []


@dataclass
class Command:
    args: tuple
    typed: str | None = None
    then: tuple = ()  # What the rerun tells the person to run, when it finds its own part done.
    refusal: str | None = None  # What the rerun may say instead of succeeding.
    journal: bool = False
    code: int = 0


def scene(*variants, forge=None):
    def add(prepare):
        for variant in variants or [None]:
            name = "-".join(filter(None, [prepare.__name__, variant]))
            SCENES.append(pytest.param(prepare, [variant] if variant else [], forge, id=name))
        return prepare

    return add


def learnt(world):
    world.run("learn", world.reviews(1, 2), *MODEL)
    return world.json("proposals")["proposals"][0]


def converse(world):
    script = conversations.Script("ses_1", world.clone.root, conversations.corrected("No, use pathlib for paths."))
    conversations.save(Path.home(), "claude", script)


@scene()
def collect_files(world):
    return Command(("collect", world.reviews(1, 2)))


@scene(forge="gitlab")
def collect_forge(world):
    world.forge.say(world.forge.add_pull(), "alice", "Please use pathlib here.", path="cart.py")
    return Command(("collect", "gitlab"))


@scene()
def collect_conversations(world):
    converse(world)
    return Command(("collect", "claude"), journal=True)


@scene("label", "distill")
def agent_answers(world, stage):
    world.run("collect", world.reviews(1, 2))
    if stage == "distill":
        world.run("label", "--answers", world.answers("label"))
    return Command((stage, "--answers", world.answers(stage)), refusal="already answered")


@scene()
def a_look_at_the_code(world):
    world.clone.commit({"cart.py": "import pathlib\n"})
    world.run("collect", world.reviews(1, 2))
    world.run("label", "--answers", world.answers("label"))
    answers = answers_to(world.json("distill", "--engine", "agent"))
    answers["rules"][0]["search"] = [{"pattern": "pathlib"}]
    world.run("distill", "--answers", world.file("first.json", answers))
    return Command(("distill", *MODEL))


@scene("offline", "openai:small")
def learn(world, engine):
    """This is also `label` and `distill` with these engines."""
    world.run("collect", world.reviews(1))
    return Command(("learn", world.reviews(2), "--engine", engine))


@scene()
def distill_over_drafts(world):
    world.run("learn", world.reviews(1, 2), "--engine", "offline")
    world.run("label", *MODEL)
    return Command(("distill", *MODEL))


@scene()
def relabel(world):
    return Command(("relabel", learnt(world)["evidence_refs"][0], "noise"))


@scene()
def remember(world):
    return Command(("remember", "Use tabs in every Makefile."))


def card(name):
    return Command(("review", name), typed="a\n", then=("integrate",), refusal="is already")


@scene("branch", "working-tree")
def accept(world, delivery):
    name = world.propose()
    world.run("review", name, typed=f"t\ndelivery={delivery}\nq\n")
    return card(name)


@scene(forge="github")
def accept_pull_request(world):
    return card(world.propose())


@scene()
def accept_one_of_two_rivals_as_a_patch(world):
    with Store.open(world.clone.root) as store:
        rival = records.proposal("Never use tabs.")
        conflicts = (Conflict(id=rival.key, text=rival.rule_text, source="proposal"),)
        chosen = records.proposal("Use tabs.", conflicts=conflicts, delivery="patch")
        store.proposals.put_many([rival, chosen])
    return card(chosen.key)


@scene()
def reject(world):
    world.propose()
    return Command(("review",), typed="r\n", then=("integrate",))  # Naming it again would reopen it.


@scene()
def integrate_a_replacement_and_an_edit(world):
    old = world.accept(world.propose(), "working-tree")
    with Store.open(world.clone.root) as store:
        approve(store, "Indent.", kind="replace", rule_id=old, suggested_target="GEMINI.md", delivery="working-tree")
        approve(store, kind="edit", suggested_target="CLAUDE.md", edit=FileEdit(before=None, after="# New\n"))
    return Command(("integrate",))


@scene(forge="gitlab")
def integrate_over_a_conflicting_pull_request(world):
    world.accept(world.propose(), "pull-request")
    world.clone.commit({"AGENTS.md": "# Notes for agents\nMore.\n"})
    world.clone.git("push", "-q")
    return Command(("integrate",))


@scene()
def integrate_on_a_shared_branch(world):
    world.clone.git("switch", f"memory-rule/{world.accept(world.propose(), 'branch')}")
    world.clone.commit({"note.txt": "A reviewer was here."})
    world.clone.git("switch", "main")
    world.clone.commit({"AGENTS.md": "# Notes for agents\nMore.\n"})
    with Store.open(world.clone.root) as store:
        approve(store, "Be brief.")
    return Command(("integrate",))


@scene()
def retire(world):
    return Command(("retire", world.accept(world.propose(), "working-tree")))


@scene()
def export(world):
    learnt(world)
    return Command(("export", "team.jsonl"))


@scene()
def import_from_a_teammate(world):
    teammate = World(world.forker, Clone.create(world.folder / "teammate"))
    learnt(teammate)
    teammate.run("export", world.folder / "team.jsonl")
    return Command(("collect", world.folder / "team.jsonl"))


@scene()
def init(world):
    world.clone.commit({".mcp.json": '{"mcpServers": {}}\n'})
    return Command(("init", "--client", "claude"))


@scene()
def init_remove(world):
    world.run("init", "--client", "claude")
    return Command(("init", "--remove"), typed="")


@scene()
def rate(world):
    return Command(("rate", "2", "You used os.path again instead of pathlib."))


@scene("archive", "rebuild")
def memory(world, action):
    world.propose()
    world.run("memory", "rebuild" if action == "archive" else "archive")
    return Command(("memory", action), journal=True)


@scene("item", "author")
def forget(world, what):
    item = learnt(world)["evidence_refs"][0]
    if what == "item":
        return Command(("forget", item), journal=True)
    converse(world)
    world.run("collect", "claude")
    return Command(("forget", "--author", "Tester"), journal=True)


@scene()
def report(world):
    learnt(world)
    return Command(("report", "--output", "rules.html"))


@scene(forge="github")
def check_and_publish(world):
    world.accept(world.propose(NO_PRINT), "working-tree")
    world.clone.commit({})
    world.clone.git("push", "-q")
    world.forge.add_pull(files={"cart.py": added("print(1)")})
    return Command(("check", "--pr", "1", "--publish", *MODEL), code=1)


def distinct_steps(effects, journal):
    """A step that follows an unseen one leaves the same state as that one, so only the first of a run is tried."""
    unseen = [bool(SCRATCH.search(each) or (not journal and JOURNAL.search(each))) for each in effects]
    return [step for step in range(len(effects)) if not (step and unseen[step - 1])]


def rerun(world, command):
    ran = world.attempt(*command.args, typed=command.typed, seconds=LATER + 90)
    if ran.code != command.code:
        assert command.refusal and command.refusal in ran.err, ran.err
        if command.then:
            world.run(*command.then, seconds=LATER + 90)


@pytest.mark.parametrize(("prepare", "variant", "forge"), SCENES)
def test_a_rerun_after_a_kill_or_a_full_disk_ends_as_an_undisturbed_run(world, model, request, prepare, variant, forge):
    world.forge = forge and request.getfixturevalue(forge)
    command = prepare(world, *variant)
    restore = world.save()

    def disturbed(**fault):
        restore()
        model.requests.clear()
        return world.attempt(*command.args, typed=command.typed, seconds=LATER, **fault)

    before, calm = world.state(command.journal), disturbed()
    expected, calls = world.state(command.journal), len(model.requests)
    assert calm.code == command.code and calm.effects, calm.err
    assert expected != before or command.args == ("memory", "rebuild")

    steps = distinct_steps(calm.effects, command.journal)
    writes = [step for step in steps if calm.effects[step].startswith(("write", "open"))]
    faults = [*(("kill_at", step) for step in steps), *(("full_from", step) for step in writes[::-8])]
    wrong = []
    for fault, step in faults:
        ran = disturbed(**{fault: step})
        if fault == "kill_at":
            # Two changes in one tick of the file clock can spare a run a step.
            assert ran.code == -signal.SIGKILL or 0 < len(ran.effects) <= step, (step, calm.effects)
        elif any(effect.startswith(("write", "open")) for effect in ran.effects[step:]):
            assert ran.code in (command.code, 3) and "No space left" in ran.out + ran.err, (calm.effects[step], ran.err)
        rerun(world, command)
        if found := differences(expected, world.state(command.journal)):
            wrong.append(f"{fault} {step}, {calm.effects[step]}:\n{found}")
        assert len(model.requests) <= calls + 1, "Only the call in flight may be paid for twice."
    if wrong:
        pytest.fail("\n".join(wrong), pytrace=False)


def test_a_ref_lock_left_by_a_killed_git_is_cleared(store, clone):
    name = approve(store)
    lock = f".git/refs/heads/memory-rule/{name}.lock"
    clone.write({lock: ""})
    os.utime(clone.root / lock, (0, 0))
    assert [shipped.proposal for shipped in integrate(store).delivered] == [name]
