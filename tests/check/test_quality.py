import json
import os
import random
import signal
from typing import get_args

import click
import pytest

from review_memory.check.run import runs
from review_memory.check.unattended import quality
from review_memory.check.unattended.campaign_report import report_path
from review_memory.check.unattended.failures import with_standing_failures
from review_memory.check.unattended.matrix import Counts, Votes, scored
from review_memory.check.unattended.outcomes import Event, Final, ImpossibleMove, move, replay
from review_memory.check.unattended.quality import concerns, keep_matrix, stored_matrices, why_quality_fails
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.record import now
from review_memory.core.records.rule import Feedback
from review_memory.engines.results import Usage
from tests.support.checking import MODEL, added, reviewer
from tests.support.fake_forge import Reply
from tests.support.forges import on_every_forge
from tests.support.model import Reply as ModelReply

ALL = ("--all-open", *MODEL)
EVENTS = {name: Event(kind=name) for name in ("skip", "block", "cancel", "refuse_merge", "merge")} | {
    "clean": Event(kind="judge", covered=1),
    "faulty": Event(kind="judge", covered=1, failing=1),
    "gaps": Event(kind="judge", covered=1, unavailable=1),
    "empty": Event(kind="judge"),
}


def finals(report):
    return [pull["final"] for pull in report["pulls"]]


def scores(report):
    return {area["name"]: area["score"] for area in report["quality"]["areas"]}


def values(report):
    return {each["name"]: each["value"] for area in report["quality"]["areas"] for each in area["measures"]}


@pytest.mark.parametrize(
    ("events", "final"),
    [
        ("skip", "skipped"),
        ("empty", "skipped"),
        ("gaps", "blocked"),
        ("clean block", "blocked"),
        ("gaps clean", "approved"),
        ("clean cancel", "approved"),
        ("faulty refuse_merge", "changes_requested"),
        ("clean refuse_merge", "merge_blocked"),
        ("clean refuse_merge merge", "merged"),
        ("clean merge block", "merged"),
        ("cancel", "cancelled"),
    ],
)
def test_events_lead_to_one_outcome(events, final):
    assert replay(EVENTS[name] for name in events.split()) == final


def test_nothing_is_merged_unless_its_last_verdict_was_clean():
    dice, reached = random.Random(1), set()
    for _ in range(500):
        state, verdict = "waiting", None
        for name in dice.choices(list(EVENTS), k=6):
            try:
                after = move(state, EVENTS[name])
            except ImpossibleMove:
                continue
            if state != "merged" and name in ("clean", "faulty", "gaps", "empty", "block"):
                verdict = name
            assert after != "merged" or verdict == "clean"
            assert state != "merged" or after == "merged"
            state = after
            reached.add(state)
    assert reached == set(get_args(Final))


@pytest.mark.parametrize(
    ("counts", "area", "score"),
    [
        (Counts(covered=10), "coverage", 4),
        (Counts(covered=9, unavailable=1), "coverage", 3),
        (Counts(covered=3, unavailable=1), "coverage", 2),
        (Counts(unavailable=1), "coverage", 1),
        (Counts(attempted=1, finished=1, usage=Usage(calls=10, retries=4)), "reliability", 2),
        (Counts(attempted=1, finished=1, usage=Usage(calls=2, retries=1)), "reliability", 4),
        (Counts(summaries_due=1, summaries_placed=1, duplicates=1), "publication", 1),
        (Counts(size=2, seconds=700), "speed", 2),
        (Counts(size=1, usage=Usage(calls=2, input_tokens=14_000)), "tokens", 4),
        (Counts(size=1, wasted=2000, usage=Usage(calls=2, input_tokens=14_000)), "tokens", 3),
        (Counts(size=1, wasted=900, usage=Usage(calls=1, input_tokens=900)), "tokens", 1),
    ],
)
def test_an_area_scores_by_its_worst_measure(counts, area, score):
    found = next(each for each in scored(counts, Votes(), {}) if each.name == area)
    assert (found.score, found.status) == (score, "pass" if score >= 3 else "fail")


def test_what_was_not_measured_neither_passes_nor_fails():
    assert {(area.score, area.status) for area in scored(Counts(), Votes(0, 4), {})} == {(None, "not measured")}


def test_a_slow_decline_is_flagged_against_a_baseline_that_stays_put(store, monkeypatch):
    monkeypatch.setattr(quality, "_MOST_KEPT", 4)

    def campaign(seconds, engine="a"):
        return keep_matrix(
            store, "campaign", Counts(size=1, seconds=seconds), subject="", ending="complete", engine=engine
        )

    matrices = [campaign(seconds) for seconds in (50, 50, 50, 60, 70, 80, 90, 100, 110)]

    assert [bool(matrix.falls) for matrix in matrices] == [False] * 8 + [True]
    assert concerns(matrices[-1]) == ["Quality fell (seconds per 100 lines: 110, against a baseline of 50)."]
    assert stored_matrices(store) == matrices[-4:]
    assert not campaign(110, engine="b").falls


@on_every_forge
def test_a_campaign_ends_each_pull_request_and_is_quiet_once_it_has_published(rule, forge, store, model, check):
    forge.add_pull(files={"a.py": added("print(1)")})
    forge.add_pull(files={"b.py": added("x = 1")})
    forge.add_pull(files={"c.py": added("x = 1")}, draft=True)
    expected = ["changes_requested", "approved", "skipped"]

    shadow = check(*ALL, code=1)
    assert (finals(shadow), shadow["ending"]) == (expected, "complete")
    assert shadow["attention"] == ["Pull request 1: 1 finding."]
    assert scores(shadow) == dict.fromkeys(scores(shadow), 4) | {"publication": None, "precision": None}

    published = check(*ALL, "--publish", code=1)
    assert (finals(published), published["needs_person"]) == (expected, False)
    assert (values(published)["comments placed"], values(published)["duplicates"]) == (1, 0)
    assert scores(published)["tokens"] is None  # All came from the cache.

    assert "Ended complete. Nothing needs a person." in check(*ALL, "--publish", as_json=False)
    assert finals(json.loads(report_path(store).read_bytes())) == expected
    assert len(stored_matrices(store, "campaign")) == 3


def test_a_comment_that_the_forge_dropped_fails_publication(rule, github, model, check):
    github.add_pull(files={"a.py": added("print(1)")})
    github.fail(Reply(200, {"id": 1}), r"POST .*/reviews$")

    result = check("--pr", 1, "--publish", *MODEL, code=1)

    assert (result["final"], scores(result)["publication"], result["needs_person"]) == ("changes_requested", 1, True)


def test_a_failure_needs_a_person_and_a_spent_budget_does_not(rule, github, model, check):
    for name in "abc":
        github.add_pull(files={f"{name}.py": added("x = 1")})

    short = check(*ALL, "--max-calls", 1, code=3)
    assert (finals(short), short["ending"]) == (["approved", "blocked", "blocked"], "partial")
    assert (short["needs_person"], scores(short)["coverage"]) == (False, 1)

    model.script = lambda _: ModelReply("bad key", status=401)
    broken = check(*ALL, "--engine", "openai:other", code=3)
    assert (broken["ending"], broken["needs_person"], scores(broken)["reliability"]) == ("blocked", True, 1)


def test_a_token_cap_needs_a_person_only_if_nothing_gets_further(rule, github, model, check):
    for name in "abcdef":
        github.add_pull(files={f"{name}.py": added("x = 1")})

    assert check(*ALL, "--max-tokens", 10, code=3)["needs_person"]
    short = check(*ALL, "--max-tokens", 3000, code=3)
    assert (short["ending"], short["needs_person"]) == ("partial", False)


def test_a_scheduler_that_cancels_leaves_a_report_and_matrices(rule, github, store, model, check):
    for name in "abc":
        github.add_pull(files={f"{name}.py": added("x = 1")})
    model.queue(reviewer, lambda request: os.kill(os.getpid(), signal.SIGTERM) or reviewer(request))

    with pytest.raises(click.Abort):
        check(*ALL)

    report = json.loads(report_path(store).read_bytes())
    assert (report["ending"], finals(report)) == ("cancelled", ["approved", "cancelled", "cancelled"])
    assert (stored_matrices(store)[-1].ending, report["needs_person"]) == ("cancelled", False)


def test_a_single_run_that_is_blocked_leaves_a_matrix(rule, github, store, model, check):
    with pytest.raises(ReviewMemoryError):
        check("--pr", 7, *MODEL)

    [matrix] = stored_matrices(store)
    assert (matrix.ending, matrix.pulls[0].final, matrix.failing[0].name) == ("blocked", "blocked", "reliability")


def test_people_who_reject_findings_fail_the_run_on_precision(rule, github, store, model, check):
    github.add_pull(files={"a.py": added("x = 1")})
    check("--pr", 1, *MODEL)
    [run] = runs(store).all()
    assert why_quality_fails(store, run) is None
    assert "No quality matrix" in why_quality_fails(store, run.model_copy(update={"id": "other"}))

    for number, fate in enumerate(["fixed", "accepted", "unresolved", *["rejected"] * 3]):
        store.feedback.put(Feedback(id=f"f{number}", rule_id=rule, outcome=fate, at=now(), occasion="a/b#9"))
    check("--pr", 1, *MODEL)

    assert why_quality_fails(store, run) == "Quality fails in precision (findings fixed or accepted: 40%)."


def test_a_stored_run_replays_offline_and_an_altered_one_does_not(rule, github, store, model, check):
    github.add_pull(files={"a.py": added("print(1)")})
    report = check(*ALL, code=1)
    asked = len(github.sent("")), len(model.requests)

    assert check("--replay", report_path(store))["matches"]
    assert check("--replay", next((store.cache_dir / "quality").glob("*-run-*")))["matches"]
    report["quality"]["pulls"][0]["final"] = "approved"
    assert "lead to changes_requested" in check("--replay", "-", stdin=json.dumps(report), code=1, as_json=False)
    for junk in ("", "[]", '{"quality": null}'):
        with pytest.raises(UsageError, match="no run to replay"):
            check("--replay", "-", stdin=junk)
    assert (len(github.sent("")), len(model.requests)) == asked


def test_a_rerun_from_the_cache_does_not_hide_a_slow_review(github, store, rule, model, check, monkeypatch):
    github.add_pull(files={"cart.py": added("x = 1")})
    real = quality.counts_of
    monkeypatch.setattr(quality, "counts_of", lambda *args: real(*args[:3], 900, args[4]))
    first, again = (check("--pr", 1, *MODEL) for _ in range(2))
    assert (first["usage"]["calls"], again["usage"]["calls"], scores(again)["speed"]) == (1, 0, 1)
    assert "speed" in why_quality_fails(store, next(iter(runs(store).all())))


def test_a_failed_publication_stands_until_a_run_measures_it_again(github, store, rule, model, check, monkeypatch):
    monkeypatch.setattr(quality, "_MOST_KEPT", 1)
    github.add_pull(files={"a.py": added("print(1)")})
    github.fail(Reply(200, {"id": 1}), r"POST .*/reviews$")
    check("--pr", 1, "--publish", *MODEL, code=1)

    for flags in (MODEL, (*MODEL, "--fail-on", "medium"), ("--engine", "openai:other"), MODEL):
        assert scores(check("--pr", 1, *flags, code=1))["publication"] == 1
    [run] = runs(store).all()
    assert "publication (comments placed: 0% in an earlier run)" in why_quality_fails(store, run)
    with monkeypatch.context() as patch:
        patch.setattr(
            "review_memory.check.unattended.placement.placement", lambda *_: Counts()
        )  # It was not read back.
        assert scores(check("--pr", 1, "--publish", *MODEL, code=1))["publication"] == 1

    assert scores(check("--pr", 1, "--publish", *MODEL, code=1))["publication"] == 4
    assert scores(check("--pr", 1, *MODEL, code=1))["publication"] is None


@pytest.mark.parametrize(
    ("area", "counts"),
    [
        ("speed", Counts(size=1, seconds=900)),
        ("tokens", Counts(size=1, usage=Usage(calls=1, input_tokens=900_000))),
        ("reliability", Counts(usage=Usage(calls=10, retries=9))),
    ],
)
def test_a_failed_cost_stands_for_its_engine_and_head(github, store, rule, model, check, monkeypatch, area, counts):
    github.add_pull(files={"cart.py": added("x = 1")})
    with monkeypatch.context() as patch:
        patch.setattr(quality, "counts_of", lambda *_: counts)
        check("--pr", 1, *MODEL)

    assert scores(check("--pr", 1, "--engine", "openai:other"))[area] == 4
    again = check("--pr", 1, *MODEL)
    assert (again["usage"]["calls"], scores(again)[area]) == (0, 1)

    [run] = runs(store).all()
    pushed = run.model_copy(update={"inputs": run.inputs.model_copy(update={"head": "next"})})
    unmeasured = scored(Counts(), Votes(), {})
    assert with_standing_failures(store, pushed, unmeasured, ()) == unmeasured


def test_a_review_that_got_no_usable_answer_passes_once_it_has_one(github, store, rule, model, check):
    github.add_pull(files={"cart.py": added("x = 1")})
    model.script = lambda _: "No idea."
    assert values(check("--pr", 1, *MODEL, code=3))["tokens wasted"] == 1

    model.script = reviewer
    check("--pr", 1, *MODEL, "--retry-parked")

    assert why_quality_fails(store, next(iter(runs(store).all()))) is None
