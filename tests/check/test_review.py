"""A local check against the scripted model."""

import json
from urllib.parse import unquote

import pytest

from review_memory.check.change import Change, Standard
from review_memory.check.judging import Judge
from review_memory.check.patch import parse_hunks
from review_memory.check.review import Review
from review_memory.check.risk import risk_of
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.tree import WorkingTree
from review_memory.engines.choice import configured_engine
from review_memory.engines.results import Budget
from review_memory.rules.view import RuleView
from tests.support.checking import MODEL, NO_PRINT, added, all_clean, places, reviewer, states
from tests.support.model import Reply
from tests.support.rules import admit


def test_a_finding_names_its_rule_line_fix_and_source_and_every_hunk_has_a_state(clone, rule, model, check):
    clone.commit({"cart.py": "a = 1\nb = 2\n", "api_pb2.py": "x = 1\n", "gen.py": "# @generated\n"})
    clone.write({"cart.py": "a = 1\n  print(a)\nb = 2\n", "new.py": "c = 3\n", "notes.txt": "print(1)\n"})
    clone.write({"api_pb2.py": "print(1)\n", "gen.py": "# @generated\nprint(1)\n", "logo.py": bytes(range(256))})

    result = check(*MODEL, code=1)

    (finding,) = result["findings"]
    expected = {
        "rule": rule,
        "rule_text": NO_PRINT,
        "path": "cart.py",
        "line": 2,
        "quote": "print(a)",
        "fix": "Log it.",
    }
    assert finding.items() >= (expected | {"verified": True}).items()
    assert finding["taught_by"].endswith("/pull/1#discussion_r1")
    assert states(result) == {
        "cart.py": "covered",
        "new.py": "covered",
        "notes.txt": "no rule in scope",
        "api_pb2.py": "generated",
        "gen.py": "generated",
        "logo.py": "binary",
    }
    assert "cart.py:2\n  Line    print(a)\n" in check(*MODEL, code=1, as_json=False)
    assert len(model.requests) == 2  # The second run was answered from the cache.


@pytest.mark.parametrize("path", ["cart.py", "auth/session.py"])
def test_ten_lines_and_five_rules_cost_two_calls_and_under_5000_tokens(clone, store, rule, model, check, path):
    for name in ("eval(", "os.system(", "time.sleep(", "datetime.utcnow("):
        admit(store, f"In request handlers and background jobs, go through the shared helpers and never call `{name}`.")
    clone.commit({})
    clone.write({path: "total = sum(line.price * line.count for line in cart.lines)\n" * 9 + "print(total)\n"})

    usage = check(*MODEL, code=1)["usage"]

    assert len(model.requests[0].packet["rules"]) == 5
    assert usage["calls"] == len(model.requests) == 2
    assert usage["input_tokens"] + usage["output_tokens"] < 5000


def test_no_rule_in_scope_makes_no_call_and_no_model_is_never_clean(clone, rule, model, check):
    clone.write({"notes.txt": "print(1)\n"})
    assert (check(*MODEL)["outcome"], check()["outcome"], model.requests) == ("clean", "clean", [])

    clone.write({"cart.py": "x = 1\n"})
    result = check(code=3)

    assert (result["outcome"], states(result)["cart.py"]) == ("incomplete", "unavailable")
    assert "--engine" in result["hunks"][0]["reason"]


def test_a_rule_of_another_file_in_the_packet_gives_no_finding(clone, store, rule, model, check):
    admit(store, "Never write `TODO`.", scope=("*.md",))
    clone.commit({})
    clone.write({"cart.py": "x = 1  # TODO\n", "guide.md": "print(1)\n"})
    assert check(*MODEL)["findings"] == []


def test_a_20000_line_hunk_is_split_and_one_more_line_asks_one_packet(clone, rule, model, check):
    rows = [f"v{number} = {number}" for number in range(20_000)]
    rows[15_000] = "print(1)"
    clone.write({"table.py": "\n".join(rows)})
    assert places(check(*MODEL, code=1)) == [("table.py", 15_001)]
    sent = "\n".join(hunk["text"] for request in model.requests for hunk in request.packet["hunks"])
    assert {row[1:] for row in sent.split("\n") if row[0] == "+"} == set(rows)

    model.requests.clear()
    clone.write({"table.py": "\n".join([*rows[:700], "added = 1", *rows[700:]])})

    assert places(check(*MODEL, code=1)) == [("table.py", 15_002)]
    assert len(model.requests) == 1


def test_a_long_line_is_cut_between_words(clone, rule, model, check):
    clone.write({"cart.py": (row := "x = 1; " * 142 + "y; print(x); " + "z" * 2500)})

    assert places(check(*MODEL, code=1)) == [("cart.py", 1)]
    assert model.requests[0].packet["hunks"][0]["text"].replace("\n+", "") == f"+{row}"


def test_another_model_or_a_new_rule_is_asked_afresh(clone, store, rule, model, check):
    clone.write({"cart.py": "x = 1\n"})
    check(*MODEL)
    check("--engine", "openai:other")
    admit(store, "Never call `eval(`.", scope=("cart.py",))
    check(*MODEL)
    assert len(model.requests) == 3


def test_more_rules_than_one_packet_holds_are_all_asked(clone, store, model):
    rules = [RuleView(f"r{n}", f"{'In all code, ' * 20}never call `f{n}(`.", "repository") for n in range(200)]
    change = Change("", Standard(WorkingTree(store.repo), rules, store.config))
    change.add([parse_hunks("cart.py", added("f0()", "f199()"))])

    result = Judge(configured_engine(MODEL[1]), Budget()).review(Review(store, change))

    assert ([each.rule for each in result.findings], result.coverage["covered"]) == (["r0", "r199"], 1)
    assert max(len(request.prompt) for request in model.requests) < 40_000


def test_a_spent_budget_is_incomplete_and_the_next_run_carries_on(clone, rule, model, check):
    clone.write({"cart.py": "print(1)\nprint(1)\n"})

    stopped = check(*MODEL, "--max-calls", 1, code=3)
    resumed = check(*MODEL, "--max-calls", 1, code=1)

    assert "cap of 1 call" in stopped["hunks"][0]["reason"]
    assert [[each["verified"] for each in run["findings"]] for run in (stopped, resumed)] == [[False] * 2, [True] * 2]
    assert places(resumed) == [("cart.py", 1), ("cart.py", 2)]
    assert len({finding["id"] for finding in resumed["findings"]}) == 2


@pytest.mark.parametrize("failure", [Reply("down", status=500), Reply("no key", status=401), "I cannot say."])
def test_a_failed_verification_neither_confirms_nor_clears(clone, rule, model, check, failure):
    clone.write({"cart.py": "print(1)\n"})
    model.queue(reviewer)
    model.script = lambda _: failure

    result = check(*MODEL, code=3)

    assert ([each["verified"] for each in result["findings"]], states(result)) == ([False], {"cart.py": "unavailable"})


def test_the_second_pass_can_refute_but_not_add(clone, rule, model, check):
    def only(quote):
        return lambda request: (full := reviewer(request)) | {"findings": [full["findings"][0] | {"quote": quote}]}

    clone.write({"cart.py": "print(1)\nx = 2\n"})
    model.queue(only("print(1)"), only("x = 2"))

    result = check(*MODEL)

    assert (result["findings"], result["refuted"], len(model.requests)) == ([], 1, 2)


def split_vote(request):
    answers, (_, second) = reviewer(request), request.packet["hunks"]
    return answers | {"findings": answers["findings"][:1], "clean": [second["id"]]}


@pytest.mark.parametrize(
    ("replies", "code"), [([reviewer], 1), ([all_clean], 0), ([split_vote, reviewer], 1), ([split_vote, all_clean], 0)]
)
def test_high_risk_takes_two_votes_in_one_call_and_a_third_if_they_disagree(clone, rule, model, check, replies, code):
    clone.write({"auth/session.py": "print(1)\n"})
    model.queue(reviewer, *replies)

    check(*MODEL, code=code)

    assert len(model.requests) == 1 + len(replies)
    assert len({hunk["question"] for hunk in model.requests[1].packet["hunks"]}) == 2


def test_one_of_two_votes_decides_nothing(clone, rule, model, check):
    clone.write({"auth/session.py": "print(1)\n"})
    model.queue(reviewer, lambda request: split_vote(request) | {"findings": []})

    result = check(*MODEL, "--max-calls", 2, code=3)

    assert [each["verified"] for each in result["findings"]] == [False]


@pytest.mark.parametrize(
    ("path", "text", "risk"),
    [
        ("db/migrations/0002.py", "x", "high"),
        ("src/OAuthClient.java", "x", "high"),
        ("api/shop.proto", "x", "high"),
        ("cart.ts", "if (user.isAdmin)", "high"),
        ("README.md", "[redacted:credential]", "high"),
        ("blog/authors.py", "tokens = split(text)", "normal"),
        ("docs/auth.md", "Set a password.", "low"),
    ],
)
def test_risk_follows_path_and_content(path, text, risk):
    assert risk_of(path, text) == risk


def test_a_change_cannot_switch_off_or_hide_from_its_own_check(clone, rule, model, check, tmp_path):
    clone.commit({".gitattributes": "vendor.py linguist-generated\n", "old.py": "x = 1\n"})
    clone.git("checkout", "-q", "-b", "topic")
    clone.git("rm", "-q", "-r", ".agent-memory/rules")
    hiding = {
        "old.py": "# @generated\nprint(1)\n",
        "new_pb2.py": "print(2)\n",
        "nul.py": "# \0 " + "x" * 40 + "\nprint(3)\n",
    }
    hiding |= {".gitattributes": "*.py linguist-generated -diff\nold.py diff=own\n", "vendor.py": "print(4)\n"}
    clone.commit(hiding | {"AGENTS.md": "", ".agent-memory/config.toml": "[collect]\nredact = ['print']\nbroken"})
    for setting in ("diff.external", "diff.own.command", "diff.own.textconv"):
        clone.git("config", setting, f"git init -q {(tmp_path / 'ran').as_posix()} #")

    result = check("--base", "main", *MODEL, code=1)

    assert places(result) == [("new_pb2.py", 1), ("nul.py", 2), ("old.py", 2)]
    assert (states(result)["vendor.py"], (tmp_path / "ran").exists()) == ("generated", False)


def test_a_secret_of_many_lines_is_not_sent_and_moves_no_line(clone, rule, model, check):
    body = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7"
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", body, "", body[::-1], "-----END " + "PRIVATE KEY-----"])
    clone.write({"cart.py": f'KEY = """{key}"""\nx = "a\rb\u2028c"\nprint(KEY)\n'})

    assert places(check(*MODEL, code=1)) == [("cart.py", 7)]
    assert not any(body in request.prompt or body[::-1] in request.prompt for request in model.requests)


def test_a_linters_finding_is_not_repeated_but_another_on_its_line_is_kept(clone, rule, model, check):
    def result(line, message):
        place = {"artifactLocation": {"uri": "file:///ci/job/my%20cart.py"}, "region": {"startLine": line}}
        return {"ruleId": "X1", "message": {"text": message}, "locations": [{"physicalLocation": place}]}

    log = {"runs": [{"results": [result(1, "`print` found"), result(2, "Line too long")]}]}
    clone.write({"my cart.py": "print(1)\nprint(2)\n", "lint.sarif": json.dumps(log), "bad.sarif": "[]"})

    checked = check(*MODEL, "--sarif-in", "lint.sarif", code=1)

    assert (places(checked), checked["linted"]) == ([("my cart.py", 2)], 1)
    with pytest.raises(ReviewMemoryError, match="not a SARIF"):
        check(*MODEL, "--sarif-in", "bad.sarif")


def test_sarif_and_annotations_keep_outside_text_as_text(clone, rule, model, check):
    def hostile(request):
        answers = reviewer(request)
        answers["findings"][0]["reason"] = "100%0A\n::add-mask::x [click](https://evil.example) {0}"
        return answers

    clone.write({"a,b %.py": "print(1)\n"})
    model.script = hostile

    lines = check(*MODEL, "--format", "github", code=1, as_json=False).splitlines()
    (run,) = json.loads(check(*MODEL, "--format", "sarif", code=1, as_json=False))["runs"]
    (unjudged,) = check("--format", "sarif", code=3)["runs"]

    assert [line.partition("::")[2].partition(",")[0].split("::")[0] for line in lines] == [
        "error file=a%2Cb %25.py",
        "notice title=review-memory",
    ]
    assert "100%250A" in lines[0]
    assert r"\[click\](https://evil.example) {{0}}" in run["results"][0]["message"]["text"]
    assert unquote(run["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == "a,b %.py"
    assert [each["invocations"][0]["executionSuccessful"] for each in (run, unjudged)] == [True, False]


@pytest.mark.parametrize("args", [("--staged", "--pr", 1), ("--publish",), ("--all-open", "--staged"), ("--base", "")])
def test_options_that_do_not_go_together_are_wrong_usage(check, args):
    with pytest.raises(UsageError, match="--"):
        check(*args)
