"""What a person, another release or the machine may do to a store that is in use."""

import json
from itertools import product
from pathlib import Path

import pytest

from review_memory.core.records.rule import Feedback, Match
from review_memory.core.store.store import Store
from tests.support import conversations
from tests.support.checking import NO_PRINT
from tests.support.distilling import taught
from tests.support.forges import github  # noqa: F401 - a fixture
from tests.support.labelling import entry
from tests.support.records import START, decided, proposal
from tests.support.world import differences

MODEL = "--engine openai:small"
LEDGER, CACHE = ".git/review-memory/ledger", ".git/review-memory/cache"
REVIEWS, STATE = ".agent-memory/reviews", ".agent-memory/state"
# Each folder of records, with a command that reads it.
READERS = {
    ".agent-memory/rules": "rules",
    ".agent-memory/declined": f"distill {MODEL}",
    ".agent-memory/edits": "init --client claude",
    f"{REVIEWS}/inbox": "export ../team.jsonl",
    f"{REVIEWS}/labeled": f"label {MODEL}",
    f"{REVIEWS}/proposals": "proposals",
    f"{REVIEWS}/matches": "impact",
    f"{REVIEWS}/pulls": "collect github --pr 1",
    f"{REVIEWS}/handoffs": "memory rebuild",
    f"{STATE}/backlog": "distill --engine agent",
    f"{STATE}/groups-model": "distill --engine agent",
    f"{STATE}/packets": "label --engine agent",
    f"{STATE}/consent": "review",
    f"{STATE}/conversations": "collect claude",
    f"{STATE}/cursors": "collect github",
    f"{STATE}/held": "collect github --pr 3",
    f"{STATE}/permissions": "collect github --pr 1",
    f"{STATE}/open-rules-fresh": "collect github",
    f"{CACHE}/answers": "forget --author nobody",
    f"{CACHE}/strikes": "label --engine agent",
    f"{CACHE}/ideas": "distill --engine offline",
    f"{CACHE}/considered": f"learn {MODEL}",
    f"{LEDGER}/decisions": "proposals",
    f"{LEDGER}/corrections": f"label {MODEL}",
    f"{LEDGER}/forgotten": "forget ses_2",
    f"{LEDGER}/ratings": "forget --author nobody",
    f"{LEDGER}/feedback": "report",
}


@pytest.fixture
def used(world, github):  # noqa: F811
    """A store that holds every kind of record."""
    world.forge = github
    for author in ("alice", "bob", "lint[bot]"):
        github.say(github.add_pull(), author, "Please use pathlib here.", path="cart.py")
    steps = conversations.corrected("No, use pathlib for paths.")
    scripts = [conversations.Script(f"ses_{n}", world.clone.root, steps, start=n * 10**11) for n in (1, 2)]
    conversations.save(Path.home(), "claude", *scripts)
    world.run("init", "--client", "claude")
    with Store.open(world.clone.root) as store:
        store.proposals.put(decided(proposal("Never write comments."), "reject"))
    rule = world.accept(world.propose(NO_PRINT), "branch")
    world.clone.git("merge", "-q", f"memory-rule/{rule}")
    world.run("collect", "github", "claude")
    world.run("forget", "ses_2")
    world.run("learn", *MODEL.split())
    world.run("rate", "8")
    with Store.open(world.clone.root) as store:
        world.run("relabel", store.items.keys()[0], "rule", "--lesson", "Use `pathlib` instead of `os.path`.")
        store.feedback.put(Feedback(id="f1", rule_id=rule, outcome="fixed", at=START, occasion="pr"))
        for number in (31, 32):
            taught(store, number, "Release every database cursor in a finally block.")
    world.run("collect", world.reviews(7))
    packet = world.json("label", "--engine", "agent")
    wrong = {"packet": packet["packet"], "labeled": [entry(packet["items"][0], confidence=90)]}
    world.run("label", "--answers", world.file("answers.json", wrong))
    world.run("review", world.propose(), typed="q\n")
    world.json("distill", "--engine", "agent")
    with Store.open(world.clone.root) as store:
        store.matches.put(Match(id="m1", rule_id=rule, occasion="pr", said_at=START))
    return world


def newer(content):
    return json.dumps(json.loads(content) | {"format": 2}).encode()


def torn(content):
    return content[:20]


SPOILS = {newer: "Upgrade review-memory", torn: "damaged"}


@pytest.mark.slow
def test_a_newer_or_damaged_record_in_any_folder_is_named_once_and_kept(used):
    restore, wrong = used.save(), []
    for (spoil, advice), (folder, command) in product(SPOILS.items(), READERS.items()):
        restore()
        spoilt = {file: spoil(file.read_bytes()) for file in (used.clone.root / folder).glob("*.json")}
        for file, content in spoilt.items():
            file.write_bytes(content)
        ran = used.attempt(*command.split(), typed="1\nq\nq\n" if command == "review" else None)
        lines = [line.partition(": ")[2] for line in ran.err.splitlines() if folder in line and advice in line]
        homes = (".json", ".damaged") if spoil is torn else (".json",)
        lost = [
            file.name
            for file, content in spoilt.items()
            if not any(each.exists() and each.read_bytes() == content for each in map(file.with_suffix, homes))
        ]
        if lost or not lines or len(set(lines)) < len(lines):
            wrong.append(f"{len(spoilt)} {spoil.__name__} in {folder}: lost {lost}, said {ran.err[-300:]!r}")
    assert not wrong, "\n".join(wrong)


def learnt(world):
    world.run("learn", world.reviews(1, 2, 3), *MODEL.split())
    return world.json("proposals")["proposals"][0]


def scribbled(content):
    return content[:4096] + b"\xff" * (len(content) - 4096)


@pytest.mark.slow
def test_a_deleted_or_corrupt_index_changes_no_answer(world):
    learnt(world)
    questions = (("status",), ("proposals",), ("memory", "search", "pathlib"))
    expected = [world.json(*question) for question in questions]
    for spoil in (None, lambda _: b"", lambda _: b"not a database" * 99, lambda whole: whole[:-5000], scribbled):
        for name in ("index", "search"):
            file = world.clone.root / STATE / f"{name}.sqlite"
            file.write_bytes(spoil(file.read_bytes())) if spoil else file.unlink()
        assert [world.json(*question) for question in questions] == expected


def test_git_clean_costs_no_decision_and_no_paid_answer(world, model):
    best = learnt(world)
    world.run("relabel", best["evidence_refs"][0], "noise")
    world.run("distill", *MODEL.split())
    world.run("review", best["candidate_id"], typed="d\n")
    world.run("review", world.propose("Never write comments."), typed="r\n")
    world.accept(world.propose(), "branch")
    world.run("rate", "8")
    before, paid = world.state(), len(model.requests)

    world.clone.git("clean", "-fdx")
    world.run("learn", world.reviews(1, 2, 3), *MODEL.split())

    after = world.state()
    notes = [name for name, text in before.items() if "/inbox/" in name and '"source_type": "note"' in text]
    assert differences({name: text for name, text in before.items() if name not in notes}, after) == ""
    assert len(model.requests) == paid


@pytest.mark.parametrize("largest", [1, 600, 20_000])
def test_a_real_limit_on_file_size_stops_with_a_message_and_a_rerun_finishes(world, largest):
    command = ("learn", world.reviews(1, 2), "--engine", "offline")
    restore = world.save()
    world.run(*command)
    expected = world.state()
    restore()
    stopped = world.attempt(*command, largest_file=largest)
    assert stopped.code == 3 and "Free some space" in stopped.err, stopped.err
    world.run(*command)
    assert differences(expected, world.state()) == ""
