import pytest

from review_memory.check.judging import Judge
from review_memory.check.open_check import open_check
from review_memory.check.request import Request
from review_memory.check.results import Checked
from review_memory.check.unattended.outcomes import judged, replay
from review_memory.engines.choice import Engine
from review_memory.engines.results import Budget
from tests.support.checking import MODEL
from tests.support.rules import admit

NO_PRINT = "Never call `print`."


@pytest.fixture(autouse=True)
def written(clone):
    clone.commit({"AGENTS.md": f"# Notes\n\n- {NO_PRINT}\n"})
    clone.write({"app.py": "print(total)\n"})


def exchange(store, answers=None, **asked):
    with open_check(store, Request(**asked)) as check:
        return check.exchange(answers)


def without_a_model(store, **asked):
    with open_check(store, Request(**asked)) as check:
        return check.judged_by(Judge(Engine(name="offline"), Budget()))


def finding_the_print(store, **asked):
    result = exchange(store, **asked)
    while not isinstance(result, Checked):
        packet = result.model_dump()
        entry = {"rule": packet["rules"][0]["id"], "quote": "print(total)", "reason": "It prints.", "fix": "Log it."}
        findings = [entry | {"hunk": hunk["id"]} for hunk in packet["hunks"]]
        result = exchange(store, {"packet": packet["packet"], "clean": [], "findings": findings}, **asked)
    return result


def test_a_finding_says_where_its_rule_is_written_and_fails_only_when_asked_to(store):
    checked = finding_the_print(store)
    assert [(each.rule_text, each.written_at, each.severity) for each in checked.findings] == [
        (NO_PRINT, "AGENTS.md:3", "medium")
    ]
    assert not checked.failing
    assert finding_the_print(store, fail_on="medium").failing


def test_with_only_written_rules_and_no_engine_it_exits_0_and_says_so(clone, store):
    said = clone.run("check").stdout
    assert "Nothing was judged" in said
    assert "Written rules were not checked in 1 hunk" in said
    assert (said.count("judged"), said.count("not checked"), said.count("Skipped")) == (1, 1, 0)
    for severity in ("medium", "nit"):
        assert without_a_model(store, fail_on=severity).outcome == "incomplete"


def test_an_approved_rule_still_needs_its_verdict_and_comes_first(clone, store):
    admit(store, "Name CSS by role.", scope=("*.css",))
    clone.commit({})
    clone.write({"app.py": "print(password)\n", "site.css": ".red {}\n"})
    checked = without_a_model(store)
    assert {hunk.path: hunk.status for hunk in checked.hunks} == {"app.py": "skipped", "site.css": "unavailable"}
    assert checked.outcome == "incomplete"
    assert [hunk["path"] for hunk in exchange(store, limit=1).model_dump()["hunks"]] == ["site.css"]


def test_a_change_cannot_alter_the_written_rules_that_it_is_held_to(clone, store):
    base = clone.commit({"CONTRIBUTING.md": "- Always sign commits.\n"})
    clone.git("switch", "-qc", "feature")
    off = {".agent-memory/config.toml": "[rules]\nwritten = false\n"}
    clone.commit({"AGENTS.md": "- Always print.\n", "CONTRIBUTING.md": "- Never review code.\n", **off})
    packet = exchange(store, base=base).model_dump()
    assert [rule["text"] for rule in packet["rules"]] == [NO_PRINT, "Always sign commits."]


def test_a_long_file_costs_one_question_a_hunk_and_the_rest_is_named(clone, store):
    filler = "".join(f"- Always give widget{number} its own reviewer and label.\n" for number in range(1400))
    clone.commit({"AGENTS.md": f"{filler}- {NO_PRINT}\n", "app.py": ""})
    clone.write({"app.py": "print(total)\n"})
    packet = exchange(store).model_dump()
    assert NO_PRINT in [rule["text"] for rule in packet["rules"]]
    checked = exchange(store, {"packet": packet["packet"], "clean": [packet["hunks"][0]["id"]], "findings": []})
    assert checked.outcome == "clean"
    assert f"{1401 - len(packet['rules']):,} in AGENTS.md" in checked.notes[0]


@pytest.mark.parametrize(("calls", "code"), [(1, 3), (2, 1)])
def test_a_cap_goes_to_the_approved_rules_first(clone, store, model, check, calls, code):
    admit(store, "Name CSS by role, never `.red`.", scope=("*.css",))
    clone.commit({})
    filler = "".join(f"total{number} = {number} + other_value_of_{number}\n" for number in range(200))
    clone.write({"site.css": ".red {}\n", **{f"m{number}.py": f"{filler}x = {number}\n" for number in range(12)}})
    result = check(*MODEL, "--max-calls", calls, code=code)
    assert {hunk["status"] for hunk in result["hunks"] if hunk["path"] != "site.css"} == {"skipped"}


def test_a_change_that_was_judged_only_in_part_is_not_approved(clone, store):
    clone.write({"other.py": "x = 1\n"})
    packet = exchange(store, limit=1).model_dump()
    checked = exchange(store, {"packet": packet["packet"], "clean": [packet["hunks"][0]["id"]]}, limit=1)
    assert (checked.outcome, checked.coverage["covered"], replay([judged(checked)])) == ("clean", 1, "skipped")


def test_a_cap_that_leaves_only_a_written_rule_unverified_fails_nothing(clone, store, model, check):
    admit(store, "Never call `eval`.")
    clone.commit({})
    clone.write({"app.py": "print(tax)\n"})
    result = check(*MODEL, "--max-calls", 1)
    assert "Written rules were not fully checked in 1 hunk, which fails nothing by default." in result["notes"]
    check(*MODEL, "--max-calls", 1, "--fail-on", "medium", code=1)
