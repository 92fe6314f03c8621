"""What people read of a review, on a forge and on a terminal, and what is learnt from their answers."""

import json
from base64 import b64encode

import pytest

from review_memory.core.errors import UsageError
from review_memory.deliver.integrate import integrate
from review_memory.engines.run import judge
from tests.check.test_lenses import ALL, SECRET, Reviewer, asking, reviewer  # noqa: F401
from tests.check.test_pull import WRITE, notes
from tests.support import records
from tests.support.checking import MODEL, added, places
from tests.support.distilling import distill
from tests.support.fake_forge import Reply
from tests.support.forges import on_every_forge

PUBLISH = ("--pr", 1, "--publish", *ALL)
ZERO = "Dividing by `count` crashes when the cart is empty."
LINE = "mean = total / count  # BUG"


@pytest.fixture
def script(reviewer):  # noqa: F811
    return reviewer


def says(script, **fields):
    script.first = script.second = lambda hunk: Reviewer.finds(hunk, **fields)


def settle(clone, settings):
    clone.commit({".agent-memory/config.toml": f"[check]\n{settings}\n"})
    clone.git("push", "-q", "origin", "main")


@on_every_forge
def test_one_summary_and_the_forges_own_suggestion_block(forge, script, check):
    pull = forge.add_pull(files={"cart.py": added(LINE), "name.py": added("BUG = 1"), "logo.png": None})
    forge.set_status(pull, "unit", "failure")
    exact = {"reason": ZERO, "impact": "Checkout fails.", "suggestion": "mean = total / max(count, 1)"}
    fields = {"cart.py": exact, "name.py": {"severity": "nit", "fix": "Rename it."}}
    script.first = script.second = lambda hunk: Reviewer.finds(hunk, **fields[hunk["path"]])

    check(*PUBLISH, code=1)
    writes = len(forge.sent(WRITE))
    check(*PUBLISH, code=1)

    (inline,), (summary,) = notes(pull, "inline"), notes(pull, "conversation")
    opening = {"github": "```suggestion", "gitlab": "```suggestion:-0+0", "gitea": "with:\n\n```"}[forge.kind]
    assert inline.body.endswith(f"{opening}\nmean = total / max(count, 1)\n```")
    assert "**Correctness (high)**" in inline.body and "Impact: Checkout fails." in inline.body
    told = (
        "2 findings",
        "It sums a cart.",
        "**High**",
        ZERO,
        "**Nit**",
        "Rename it.",
        "logo.png",
        "CI fail",
        "2 calls",
    )
    positions = [summary.body.index(part) for part in told]
    assert positions == sorted(positions)
    assert len(forge.sent(WRITE)) == writes


def test_a_suggestion_that_is_not_sure_to_apply_is_left_out(github, script, check):
    cases = {
        "exact.py": (LINE, "mean = 0"),
        "secret.py": (f"BUG = '{SECRET}'", "key = read()"),
        "mail.py": ("BUG = 'ann.lee@gmail.com'", "owner = read()"),
        "crlf.py": (f"{LINE}\r", "mean = 0"),
        "fence.py": (LINE, "mean = '```'"),
        "command.py": (LINE, "mean = 0\n/merge"),
    }
    pull = github.add_pull(files={path: added(line) for path, (line, _) in cases.items()})
    script.first = script.second = lambda hunk: Reviewer.finds(hunk, suggestion=cases[hunk["path"]][1])

    check(*PUBLISH, code=1)

    assert {note.path for note in notes(pull, "inline")} == set(cases)
    assert [note.path for note in notes(pull, "inline") if "```suggestion" in note.body] == ["exact.py"]
    assert all(SECRET not in note.body for note in pull.notes)


def test_nothing_repeats_after_a_rebase_an_edit_a_rewording_or_a_rename(github, store, script, check):
    pull = github.add_pull(files={"cart.py": added(LINE)})
    says(script, reason=ZERO)
    check(*PUBLISH, code=1)
    reworded = {"reason": "An empty cart makes the division crash.", "lens": "security"}
    pushes = [
        ({"cart.py": added("a = 1", "b = 2", LINE)}, {"reason": "Quite other words."}),
        ({"cart.py": added("mean = amount / count  # BUG")}, reworded),
        ({"basket.py": added(LINE)}, reworded),
    ]
    for number, (files, fields) in enumerate(pushes):
        github.change(pull, head=str(number) * 40, files=files)
        says(script, **fields)
        check(*PUBLISH, code=1)
        assert len(notes(pull, "inline")) == 1
        assert [entry.outcome for entry in store.feedback.all()] == ["unresolved"]

    github.change(pull, head="e" * 40, files={"cart.py": added("run(BUG + name)")})
    says(script, reason="The name reaches a shell unquoted.")
    check(*PUBLISH, code=1)

    assert len(notes(pull, "inline")) == 2


def test_an_edited_line_that_still_breaks_a_rule_keeps_its_comment(rule, github, store, model, check):
    pull = github.add_pull(files={"cart.py": added("print(total)")})
    check("--pr", 1, "--publish", *MODEL, code=1)
    github.change(pull, head="d" * 40, files={"cart.py": added("print(totals)")})

    check("--pr", 1, "--publish", *MODEL, code=1)

    assert (len(notes(pull, "inline")), [entry.outcome for entry in store.feedback.all()]) == (1, ["unresolved"])


def test_an_engines_warning_is_shown_once(clone, script, check, monkeypatch):
    def warning(stage, engine, budget):
        return judge(stage, engine, budget).model_copy(update={"warnings": ("The prompt was cut.",)})

    monkeypatch.setattr("review_memory.cli.check.run.judge_with_progress", warning)
    clone.write({"cart.py": LINE})
    assert check(*ALL, code=1, as_json=False).count("The prompt was cut.") == 1


def test_what_a_person_said_on_that_line_is_not_said_again(github, script, check):
    pull = github.add_pull(files={f"{name}.py": added(LINE, "x = 1") for name in ("same", "other", "elsewhere")})
    point = "Won't this crash for an empty cart?"
    for path, line, text in (
        ("same.py", 1, point),
        ("other.py", 1, "Rename `total` and `count`."),
        ("elsewhere.py", 2, point),
    ):
        github.say(pull, "alice", text, kind="inline", path=path, line=line)
    says(script, reason=ZERO)

    check(*PUBLISH, code=1)

    assert {note.path for note in notes(pull, "inline") if note.author != "alice"} == {"other.py", "elsewhere.py"}
    assert "`same.py:1` (correctness, [already raised](" in notes(pull, "conversation")[0].body


def test_the_language_the_parts_and_inline_nits_are_settings(clone, github, script, check):
    pull = github.add_pull(files={"cart.py": added(LINE)})
    says(script, severity="nit", impact="Slow.", suggestion="mean = 0")
    check("--pr", 1, *ALL)
    settle(clone, 'language = "German"\ninline = "nit"\nparts = ["changes"]')

    check(*PUBLISH)

    asked = ["summary in German" in json.dumps(request.body) for request in script.requests]
    assert asked[:3] == [False, False, True]  # Answers in another language are not reused.
    (inline,), (summary,) = notes(pull, "inline"), notes(pull, "conversation")
    assert "Slow." not in inline.body and "```" not in inline.body
    assert summary.body.endswith("none fails the check.\n\n**What changed**\n\n- It sums a cart.")


def test_ci_passes_only_if_all_that_reported_passed(github, script, check, monkeypatch):
    pull = github.add_pull(files={"cart.py": added("x = 1")})

    def status():
        return {signal["name"]: signal["status"] for signal in check("--pr", 1, *ALL)["signals"]}["ci"]

    assert status() == "unavailable"
    github.set_status(pull, "unit", "success")
    github.set_status(pull, "review", "pending")
    assert status() == "unavailable"
    monkeypatch.setenv("GITHUB_JOB", "review")
    assert status() == "pass"
    github.fail(Reply(403, {"message": "No"}), "check-runs")
    assert status() == "unavailable"


@on_every_forge
def test_context_comes_from_the_api_if_the_head_cannot_be_fetched(forge, script, check, monkeypatch):
    monkeypatch.setattr("review_memory.check.pulls.diff.fetch_head", lambda *_: None)
    price = ("def price(cart):", f"    return charge('{SECRET}')")
    forge.add_pull(files={"cart.py": added("total = price(cart)"), "price.py": added(*price)})
    if forge.kind != "gitea":
        name = "sha" if forge.kind == "github" else "id"
        entries = [
            {"path": "price.py", "mode": "100644", name: "b1"},
            {"path": "cart.py", "mode": "120000", name: "b2"},
        ]
        forge.fail(Reply(200, {"tree": entries} if forge.kind == "github" else entries), "GET .*/tree")
        forge.fail(Reply(200, {"content": b64encode("\n".join(price).encode()).decode()}), "GET .*/blobs/b1")
    script.first = asking(symbol="price")

    check("--pr", 1, *ALL, code=1)

    served = next(hunk["context"] for hunk in script.hunks if hunk["path"] == "cart.py" and "context" in hunk)
    assert served.startswith("price.py:\ndef price(cart):\n    return charge(") and SECRET not in served
    assert forge.kind == "gitea" or not forge.sent("blobs/b2")


def test_a_lens_finding_on_a_terminal_and_in_ci_formats(clone, script, check):
    clone.write({"cart.py": f"count = 0\n{LINE}\n"})
    says(script, reason=ZERO, impact="Checkout fails.", evidence="count = 0", suggestion="mean = 0")

    printed = check(*ALL, code=1, as_json=False)
    (result,) = check(*ALL, "--format", "sarif", code=1)["runs"][0]["results"]
    annotated = check(*ALL, "--format", "github", code=1, as_json=False)

    assert "cart.py:2  (high: correctness)" in printed and "Rule" not in printed
    for text in printed, annotated:
        assert all(part in text for part in ("Checkout fails.", "count = 0", "It sums a cart.", "secrets pass"))
    assert (result["ruleId"], result["properties"]["severity"]) == ("correctness", "high")


def test_history_is_held_to_todays_rules_and_a_file_comes_before_a_commit(clone, model, check, request):
    first = clone.commit({"a.py": "print(1)\n"})
    second = clone.commit({"b.py": "print(2)\n"})
    request.getfixturevalue("rule")
    clone.write({"c.py": "print(3)\n"})

    assert places(check(first, *MODEL, code=1)) == [("a.py", 1)]
    assert places(check(f"{first}~1..{second}", *MODEL, code=1)) == [("a.py", 1), ("b.py", 1)]
    assert places(check(f"{first}..", *MODEL, code=1)) == [("b.py", 1)]
    assert check(clone.git("rev-list", "--max-parents=0", "HEAD").strip(), *MODEL)["outcome"] == "clean"
    clone.write({"main": f"--- /dev/null\n+++ b/d.py\n{added('print(4)')}\n"})
    assert places(check("main", *MODEL, code=1)) == [("d.py", 1)]
    for wrong in ("nothing.patch",), (f"{first}..nothing",), ("..",), (first, "--staged"):
        with pytest.raises(UsageError):
            check(*wrong, *MODEL)


@pytest.mark.slow
def test_a_finding_that_people_keep_rejecting_stops_once_a_person_approves(clone, github, store, script, check):
    def obeys(hunk):
        for rule in script.packets[-1].get("team_rules", ()):
            return {"refuted": [{"hunk": hunk["id"], "quote": rule["text"]}]}
        return Reviewer.finds(hunk)

    says(script, reason=ZERO)
    script.second = obeys
    for number in 1, 2:
        assert not distill(store).packet and not list(store.proposals.all())
        pull = github.add_pull(files={f"cart{number}.py": added(LINE)})
        check("--pr", number, "--publish", *ALL, code=1)
        github.reply(notes(pull, "inline")[0], "alice", "False positive: a cart is never empty.")
        check("--pr", number, *ALL, code=1)
    distill(store)
    (proposal,) = store.proposals.all()
    assert (proposal.status, proposal.rule_text) == ("pending", f"Do not flag this: {ZERO}")
    assert {each.author for each in proposal.evidence} == {"alice"}
    check("--pr", 2, *ALL, code=1)

    store.proposals.put(records.decided(proposal, delivery="working-tree", creates=True))
    assert integrate(store, [proposal.key]).delivered
    clone.commit({})
    clone.git("push", "-q", "origin", "main")

    assert check("--pr", 2, *ALL)["refuted"] == 1


def test_fixes_become_a_proposal_and_an_outsiders_or_a_withdrawn_vote_does_not(github, store, script, check):
    says(script, reason=ZERO)
    github.permissions["stranger"] = "read"
    for number in 1, 2:
        pull = github.add_pull(files={f"cart{number}.py": added(LINE)})
        check("--pr", number, "--publish", *ALL, code=1)
        votes = notes(pull, "inline")[0].reactions
        for voters, kept in (["alice"], 1), (["stranger"], 0):
            votes[:] = [(voter, "-1") for voter in voters]
            check("--pr", number, *ALL, code=1)
            assert sum(item.id.startswith("rejected") for item in store.items.all()) == kept
        github.change(pull, head="d" * 40, files={f"cart{number}.py": added("mean = average(cart)")})
        check("--pr", number, *ALL)

    distill(store)

    (proposal,) = store.proposals.all()
    assert (proposal.status, len(proposal.evidence)) == ("pending", 2)
    assert ZERO in proposal.rule_text
