import json
import shutil

import pytest
from filelock import FileLock

from review_memory.check.unattended.campaign_report import report_path
from tests.support.checking import MODEL, added
from tests.support.fake_forge import Reply
from tests.support.model import Reply as ModelReply
from tests.support.rules import admit

ALL = ("--all-open", *MODEL)


def outcomes(report):
    return [pull["outcome"] for pull in report["pulls"]]


def test_every_pull_request_gets_one_outcome_and_a_checked_head_is_skipped(rule, forge, store, model, check):
    for fields in ({}, {"draft": True}, {"author": "renovate[bot]"}, {}):
        forge.add_pull(files={"a.py": added("print(1)")}, **fields)
    forge.add_pull(files={"b.py": added("x = 1")})
    forge.fail(Reply(403, {"message": "No"}), r"/1/(files|diffs)")

    first = check(*ALL, "--publish", code=3)
    assert outcomes(first) == ["failed", "skipped", "skipped", "findings", "clean"]
    assert (first["usage"]["calls"], first["coverage"]) == (3, {"covered": 2})
    assert json.loads(report_path(store).read_bytes()) == first

    second = check(*ALL, "--publish", code=1)
    assert (outcomes(second), second["cached"]) == (["findings", *["skipped"] * 4], 2)

    shutil.rmtree(store.cache_dir / "campaign")  # A fresh CI machine.
    assert outcomes(check(*ALL, "--publish")) == ["skipped"] * 5
    assert len(model.requests) == 3
    assert not forge.sent(r"/merge$")


def test_a_huge_pull_request_does_not_starve_the_rest_and_is_finished_later(rule, github, model, check):
    github.add_pull(files={"big.py": added(*(f"value_{number} = {number}" for number in range(9000)))})
    github.add_pull(files={"a.py": added("print(1)")})
    github.add_pull(files={"b.py": added("x = 1")})

    first = check(*ALL, "--max-calls", 7, code=3)

    assert (outcomes(first), first["usage"]["calls"]) == (["incomplete", "findings", "clean"], 7)
    assert outcomes(check(*ALL)) == ["clean", "skipped", "skipped"]


def test_what_people_said_just_before_a_merge_is_recorded(rule, github, store, model, check):
    pull = github.add_pull(files={"a.py": added("print(1)")})
    check(*ALL, "--publish", code=1)
    next(note for note in pull.notes if note.kind == "inline").reactions.append(("alice", "-1"))
    github.change(pull, state="merged")

    check(*ALL, "--publish")

    assert [entry.outcome for entry in store.feedback.all()] == ["rejected"]


@pytest.mark.parametrize("cause", ["no such setting", "needs --engine", "Another campaign"])
def test_a_blocked_run_makes_no_call_and_still_writes_its_report(clone, rule, github, store, model, check, cause):
    github.add_pull(files={"a.py": added("print(1)")})
    clone.write({".agent-memory/config.toml": "typo = 1"} if cause == "no such setting" else {})
    with FileLock(store.cache_dir / ("campaign.lock" if cause == "Another campaign" else "other.lock")):
        check(*(ALL[:1] if cause == "needs --engine" else ALL), code=2 if cause == "needs --engine" else 3)

    assert cause in json.loads(report_path(store).read_bytes())["blocked"]
    assert not model.requests


def test_a_wrong_key_is_tried_once_and_not_for_every_pull_request(rule, github, model, check):
    for name in "abc":
        github.add_pull(files={f"{name}.py": added("x = 1")})
    model.script = lambda _: ModelReply("bad key", status=401)

    report = check(*ALL, code=3)

    assert (outcomes(report), len(model.requests)) == (["incomplete", "blocked", "blocked"], 1)


@pytest.mark.parametrize("publish", [False, True])
def test_a_head_is_checked_again_when_its_verdict_could_differ(clone, rule, github, store, model, check, publish):
    pull = github.add_pull(files={"a.py": added("eval(1)")})

    def run(*engine, code=0):
        if publish:  # A scheduled job starts with no store.
            shutil.rmtree(store.cache_dir, ignore_errors=True)
        return outcomes(check(*ALL, *engine, *["--publish"] * publish, code=code))

    def merge(files):
        clone.commit(files)
        clone.git("push", "-q", "origin", "main")

    assert run() == ["clean"]
    merge({"other.txt": "x\n"})
    for note in pull.notes:
        note.body += "\n**Rule check: Incomplete"  # The words decide nothing.
    assert run() == ["skipped"]
    merge({".agent-memory/config.toml": "[collect]\nredact = ['ACME']\n"})
    assert run() == ["clean"]
    admit(store, "Never call `eval(`.")
    merge({})
    assert run(code=1) == ["findings"]
    assert run("--engine", "openai:other", code=1) == ["findings"]


def test_a_failed_publishing_keeps_the_findings_and_is_tried_again(rule, github, model, check):
    github.add_pull(files={"a.py": added("print(1)")})
    github.fail(Reply(403, {"message": "No"}), r"POST .*/(reviews|comments)$", times=2)

    assert "a.py:1" in check(*ALL, "--publish", code=3, as_json=False)
    assert outcomes(check(*ALL, "--publish", code=1)) == ["findings"]
