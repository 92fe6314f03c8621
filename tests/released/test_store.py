"""What the release stored opens whole, and the work that it left waiting gets finished."""

import json

import pytest

from tests.released.interface import LATER
from tests.released.test_interface import missing

MODEL = ("--engine", "openai:scripted")
STATUSES = ("pending", "deferred", "rejected", "superseded", "approved", "integrated", "retired")


def records(clone, folder):
    files = sorted((clone.root / folder).glob("*.json"))
    assert files, folder
    return {file.stem: json.loads(file.read_bytes()) for file in files}


def run(world, *args):
    ran = world.run(*args, "--json", seconds=LATER)
    assert "damaged" not in ran.err
    return ran.json


def asked_about(model):
    return {shown["id"] for request in model.requests for shown in request.packet.get("items", ())}


def test_every_record_reads_as_it_was_written(world, clone, ids):
    reviews = ".agent-memory/reviews"
    proposals, items = records(clone, f"{reviews}/proposals"), records(clone, f"{reviews}/inbox")
    labels, rules = records(clone, f"{reviews}/labeled"), records(clone, ".agent-memory/rules")
    assert {proposal["status"] for proposal in proposals.values()} == set(STATUSES)
    stories = {key: {"proposal": proposal} for key, proposal in proposals.items()}
    for key, declined in records(clone, ".agent-memory/declined").items():
        stories[key]["declined"] = declined
    stories[ids["merged"]]["rule"] = {"record": rules[ids["merged"]], "location": "AGENTS.md:5"}
    unusual = [key for key, item in items.items() if len(item["comments"]) > 1 or item["source_type"] == "rating"]
    for key in (ids["item"], *unusual, *records(clone, ".git/review-memory/ledger/corrections")):
        stories[key] = {"item": items[key], "labeling": labels[key]}

    status = run(world, "status")
    assert (status["items"], status["unlabelled"], status["rules"]) == (len(items), len(items) - len(labels), 1)
    for key, story in stories.items():
        assert missing(story, run(world, "show", key)) == []
    assert run(world, "verify", "--strict", "--base", "HEAD~4")["ok"]
    assert "lesson" in {hit["kind"] for hit in run(world, "memory", "search", "Decimal")["results"]}
    assert clone.git("status", "--porcelain") == ""


def test_the_waiting_approval_joins_the_open_branch_without_a_new_card(world, clone, ids):
    [delivered] = run(world, "integrate")["delivered"]
    assert (delivered["proposal"], delivered["location"]) == (ids["approved"], f"memory-rule/{ids['on_branch']}")
    clone.git("merge", "-q", delivered["location"])
    active = {rule["id"] for rule in run(world, "rules")["rules"]}
    assert active == {ids["merged"], ids["on_branch"], ids["approved"]}
    assert run(world, "verify", "--strict", "--base", "origin/main")["ok"]


@pytest.mark.parametrize("name", ["pending", "deferred"])
def test_an_open_proposal_can_be_accepted(world, clone, ids, name):
    world.run("review", ids[name], typed="t\ndelivery=working-tree\na\n", seconds=LATER)
    assert f"<!-- rule:{ids[name]} -->" in clone.read("AGENTS.md")


def test_a_packet_that_the_release_handed_out_can_be_answered(world):
    assert world.json("label", "--answers", "../answers.json")["accepted"] == 2
    assert run(world, "status")["unlabelled"] == 0


def test_only_what_was_never_labelled_is_paid_for_and_no_decision_is_undone(world, clone, model):
    reviews = ".agent-memory/reviews"
    waiting = records(clone, f"{reviews}/inbox").keys() - records(clone, f"{reviews}/labeled").keys()
    decided = records(clone, ".git/review-memory/ledger/decisions")
    assert run(world, "collect", "../reviews.json")["new"] == 0
    run(world, "label", *MODEL)
    run(world, "distill", *MODEL)
    assert asked_about(model) == waiting
    for key, proposal in decided.items():
        assert run(world, "show", key)["proposal"]["status"] == proposal["status"]


def test_after_git_clean_the_cache_and_the_ledger_bring_everything_back(world, clone, model, ids):
    corrections = records(clone, ".git/review-memory/ledger/corrections")
    clone.git("clean", "-fdxq")
    assert run(world, "collect", "../reviews.json")["new"] == 25
    run(world, "label", *MODEL)
    assert asked_about(model) == set()
    status = run(world, "status")
    assert (status["unlabelled"], status["proposals"]["approved"], status["proposals"]["rejected"]) == (0, 1, 1)
    assert run(world, "show", min(corrections))["labeling"]["engine"] == "person"


def test_a_teammate_takes_the_export_with_its_labels(world, clone, model, ids):
    clone.git("clone", "-q", "../origin.git", "../teammate")
    clone.root = clone.root.with_name("teammate")
    assert run(world, "collect", "../team.jsonl")["new"] == 25
    run(world, "label", *MODEL)
    assert asked_about(model) == set()
    assert run(world, "show", ids["item"])["labeling"]["lesson"] == "Give every outgoing HTTP request a timeout."


@pytest.mark.parametrize("by_hand", [False, True], ids=["reworded", "edited by hand"])
def test_rewriting_a_rule_keeps_the_fields_of_a_later_release(world, clone, ids, by_hand):
    path = f".agent-memory/rules/{ids['merged']}.json"
    record = json.loads(clone.read(path)) | {"owners": {"teams": ["web"], "since": None}}
    record["evidence"] = [link | {"weight": number} for number, link in enumerate(record["evidence"])]
    clone.commit({path: json.dumps(record)})
    if by_hand:
        clone.commit({"AGENTS.md": clone.read("AGENTS.md").replace("never with", "not with")})
        key = ids["pending"]
    else:
        key = run(world, "reword", ids["merged"], "Log with `logging`, not with `print(`.")["candidate_id"]
    world.run("review", key, typed="t\ndelivery=working-tree\na\n", seconds=LATER)
    rewritten = json.loads(clone.read(path))
    assert "not with" in rewritten["rule_text"]
    assert (rewritten["owners"], rewritten["evidence"]) == (record["owners"], record["evidence"])
