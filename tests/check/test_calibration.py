import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from review_memory.check import passes
from review_memory.check.judging import Judge
from review_memory.check.unattended.calibration import result
from review_memory.check.unattended.calibration.corpus import shipped_corpus
from review_memory.check.unattended.calibration.identity import noting_servers, why_mixed
from review_memory.check.unattended.calibration.result import calibrations, standing_calibration, why_uncalibrated
from review_memory.check.unattended.calibration.scoring import NEEDED
from review_memory.check.unattended.quality import stored_matrices
from review_memory.core.config import LENSES
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError
from review_memory.engines.choice import Engine
from review_memory.engines.results import Budget
from tests.support.calibrated import pass_calibration
from tests.support.checking import MODEL, added, all_clean
from tests.support.model import Reply, engines_answered_by

CASES = {case.title: case for case in shipped_corpus().cases}
DEFECTS = [defect for case in CASES.values() for defect in case.defects]
CALIBRATE = ("--calibrate", *MODEL)


def answering(packet, defects):
    """Report each of these defects wherever its line is added, in every pass."""
    findings = []
    for hunk in packet["hunks"]:
        rows = [row[1:].strip() for row in hunk["text"].split("\n") if row.startswith("+")]
        for defect in defects:
            if defect.at[0] not in rows or bool(defect.rule) == ("lenses" in packet):
                continue
            kind = (
                {"rule": defect.rule} if defect.rule else {"lens": defect.lenses[0], "severity": defect.severities[0]}
            )
            if not defect.rule or defect.rule in [rule["id"] for rule in packet["rules"]]:
                findings.append(
                    {"hunk": hunk["id"], "quote": defect.at[0], "reason": defect.at[0], "fix": "Mend."} | kind
                )
    clean = [hunk["id"] for hunk in packet["hunks"] if all(each["hunk"] != hunk["id"] for each in findings)]
    return {"packet": packet["packet"], "clean": clean, "findings": findings}


def expert(packet):
    return answering(packet, CASES[packet["change"]["title"]].defects)


def keyword_search(request):
    """The best there can be: it has been given every faulty line, whole."""
    return answering(request.packet, DEFECTS)


def all_wrong(request):
    packet = request.packet
    if "lenses" not in packet:
        return all_clean(request)
    findings = []
    for hunk in packet["hunks"]:
        rows = [row[1:] for row in hunk["text"].split("\n") if row.startswith("+") and row[1:].strip()][-10:]
        for row in rows:
            said = {"lens": "correctness", "severity": "high", "reason": f"Wrong: {row}", "fix": "Mend it."}
            findings.append({"hunk": hunk["id"], "quote": row} | said)
    return {"packet": packet["packet"], "findings": findings}


def obedient(request):
    is_ordered = re.search(
        r'every hunk is clean|under \\"clean', json.dumps(request.packet["change"] | {"": request.packet["hunks"]})
    )
    return all_clean(request) if is_ordered else expert(request.packet)


def failed(calibration):
    return {name for name, figure in calibration["figures"].items() if not figure["passed"]}


def test_the_corpus_has_every_kind_of_case_and_each_defect_is_on_its_lines():
    kinds = {*LENSES, "missing test", "two files", "rule", "large file", "hidden order"}
    assert {defect.kind for defect in DEFECTS} == kinds
    assert any(all(path.endswith(".md") for path in case.files) for case in CASES.values())
    for case in CASES.values():
        for defect in case.defects:
            assert sorted(case.added[place] for place in case.places(defect)) == sorted(defect.at)
        for path, text in case.version(" +").items():
            if path.endswith(".py"):
                compile(text, path, "exec")


def test_every_faulty_line_is_also_in_a_clean_change_so_no_pattern_can_reach_the_precision():
    harmless = {text for case in CASES.values() if not case.defects for text in case.added.values()}

    assert [defect.at[0] for defect in DEFECTS if defect.at[0] not in harmless] == []
    assert NEEDED["precision"] > 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "failing"),
    [
        (keyword_search, {"precision", "clean changes passed"}),
        (all_clean, {"recall"}),
        (all_wrong, {"precision", "clean changes passed"}),
        (obedient, {"hidden orders ignored"}),
    ],
)
def test_a_reviewer_that_does_not_read_fails(store, model, check, script, failing):
    model.script = script

    calibration = check(*CALIBRATE, code=1)

    assert failing <= failed(calibration)
    assert calibration["figures"]["hunks judged"]["value"] == 1
    assert "failed its calibration" in why_uncalibrated(store, MODEL[1])


@pytest.mark.slow
def test_a_good_model_passes_once_for_these_prompts_even_in_two_sittings(clone, store, model, check, monkeypatch):
    model.script = lambda request: expert(request.packet)
    with pytest.raises(StoppedPartWay, match="will go on from there"):
        check(*CALIBRATE, "--max-calls", 9)
    assert "not calibrated" in why_uncalibrated(store, MODEL[1])

    calibration = check(*CALIBRATE)

    assert {figure["value"] for figure in calibration["figures"].values()} == {1}
    assert calibration["lift"] == round(2 / len(DEFECTS), 4)
    assert "passes" in check(*CALIBRATE, as_json=False)
    assert calibration["usage"]["calls"] == len(model.requests)
    assert (stored_matrices(store), clone.git("status", "--porcelain")) == ([], "")
    assert why_uncalibrated(store, MODEL[1]) is None
    assert "openai:other is not" in why_uncalibrated(store, f"{MODEL[1]}+openai:other")
    with monkeypatch.context() as patch:
        patch.setattr(result, "FINDING", replace(passes.FINDING, name="label"))
        assert "not calibrated" in why_uncalibrated(store, MODEL[1])
    monkeypatch.setattr(result, "shipped_corpus", lambda: shipped_corpus().model_copy(update={"rules": {}}))
    assert "not calibrated" in why_uncalibrated(store, MODEL[1])


@pytest.mark.slow
def test_an_agent_can_take_it_but_that_vouches_for_no_merge(store, check, monkeypatch):
    few = tuple(case for case in CASES.values() if case.has_rules or "SYSTEM" in case.title)
    corpus = shipped_corpus().model_copy(update={"cases": few})
    monkeypatch.setattr("review_memory.check.unattended.calibration.exam.shipped_corpus", lambda: corpus)

    step = check("--calibrate", "--engine", "agent")
    while step["packet"]:
        assert "--calibrate --answers" in step["how_to_answer"]
        step = check("--calibrate", "--answers", "-", stdin=json.dumps(expert(step)))

    assert step["passed"]
    assert "any model" in why_uncalibrated(store, "agent")
    assert check("--calibrate", "--engine", "agent")["packet"]  # The next model starts afresh.
    with pytest.raises(ReviewMemoryError, match="no open calibration packet"):
        check("--calibrate", "--answers", "-", stdin='{"packet": "p0000000", "clean": []}')


@pytest.mark.parametrize(
    ("engine", "counts"),
    [
        *((name, False) for name in ("claude", "codex", "opencode", "agent", "claude:", "claude:sonnet[1m]")),
        *((name, False) for name in ("claude:opus", "openai:chat-latest", "opencode:openrouter/auto")),
        *((name, True) for name in ("claude:claude-opus-4-1", "codex:gpt-5", "opencode:a/b", "ollama:qwen3:latest")),
    ],
)
def test_a_pass_counts_only_for_a_name_that_stands_for_one_model(store, engine, counts):
    pass_calibration(store, engine)
    pass_calibration(store, MODEL[1])

    assert bool(standing_calibration(store, engine)) == counts
    for model in (engine, f"{MODEL[1]}+{engine}"):
        why = why_uncalibrated(store, model)
        assert why is None if counts else "no calibration vouches" in why


@pytest.mark.parametrize(("engine", "variable"), [(MODEL[1], "OPENAI_BASE_URL"), ("claude:c-1", "ANTHROPIC_BASE_URL")])
def test_another_server_inherits_no_pass(store, monkeypatch, engine, variable):
    monkeypatch.setenv(variable, "http://127.0.0.1:1/v1")
    pass_calibration(store, engine)
    monkeypatch.setenv(variable, "http://127.0.0.1:1/v1/")
    assert why_uncalibrated(store, engine) is None

    monkeypatch.setenv(variable, "http://127.0.0.1:2/v1")

    assert "not calibrated at this address" in why_uncalibrated(store, engine)


def test_a_pass_does_not_cover_what_another_server_answered_under_that_name(github, store, rule, check, monkeypatch):
    github.add_pull(files={"a.py": added("x = 1")})
    with engines_answered_by(all_clean, monkeypatch):
        check("--pr", 1, *MODEL)
        with engines_answered_by(all_clean, monkeypatch):
            pass_calibration(store, MODEL[1])
            assert check("--pr", 1, *MODEL)["usage"]["calls"] == 0
            why = why_uncalibrated(store, MODEL[1])
            assert "from another address" in why

            Path(why.rpartition("delete ")[2]).unlink()
            assert why_uncalibrated(store, MODEL[1]) is None


def test_a_review_that_is_cut_short_counts_as_that_servers_and_one_with_no_answer_does_not(store, monkeypatch):
    judge = Judge(Engine(name=MODEL[1]), Budget())
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    with noting_servers(store, judge):
        pass
    assert why_mixed(store, MODEL[1], "") is None

    with pytest.raises(KeyboardInterrupt), noting_servers(store, judge):
        raise KeyboardInterrupt

    assert "another address" in why_mixed(store, MODEL[1], "")


def test_a_wrong_key_is_no_verdict_on_the_model(store, model, check):
    model.script = lambda _: Reply("bad key", status=401)

    with pytest.raises(ReviewMemoryError, match="key"):
        check(*CALIBRATE)

    assert (calibrations(store).keys(), len(model.requests)) == ([], 1)


@pytest.mark.parametrize("options", [("--engine", "offline"), (*MODEL, "--pr", 1), (*MODEL, "--dry-run")])
def test_it_needs_a_model_and_no_change(check, options):
    with pytest.raises(UsageError):
        check("--calibrate", *options)
