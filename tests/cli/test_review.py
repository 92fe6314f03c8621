from dataclasses import replace

import pytest
from rich.text import Text

from review_memory.approve.card import Row
from review_memory.approve.dialogue import begin
from review_memory.cli.approve.screens import Screen
from tests.support import records
from tests.support.terminal import on_terminal


@pytest.fixture
def pending(store):
    proposal = records.proposal()
    store.proposals.put(proposal)
    return proposal.key


def rule_branches(clone):
    return clone.git("branch", "--list", "--format=%(refname:short)", "memory-rule/*").split()


def test_the_sample_goes_from_reviews_to_a_rule_on_a_branch(clone, pytestconfig):
    best = clone.json("learn", pytestconfig.rootpath / "examples/reviews.jsonl")["proposals"]
    assert len(best) == 6
    assert "`Decimal` for money" in best[0]["rule_text"]
    assert (best[0]["draft"], best[0]["support"]["pull_requests"]) == (True, 5)

    screen = on_terminal(clone, "review", typed="a\nq\n")

    name = best[0]["candidate_id"]
    assert best[0]["links"][0] in screen
    assert "5 PRs, 3 reviewers" in screen
    assert f"- {best[0]['rule_text']} <!-- rule:{name} -->" in clone.git("show", f"memory-rule/{name}:AGENTS.md")
    assert clone.git("status", "--porcelain") == ""
    assert "Tester chose accept (terminal" in clone.run("show", name).stdout
    assert clone.json("status")["proposals"] == {"integrated": 1, "pending": 5}


def test_an_edit_and_a_retarget_each_bring_a_new_card(clone, pending):
    typed = "e\nPrefer `pathlib`.\nt\ndocs/AGENTS.md scope=docs/**/*.{py,pyi} delivery=working-tree\na\n"
    screen = on_terminal(clone, "review", pending, typed=typed)
    assert screen.count("Add a rule to") == 3
    assert "docs/AGENTS.md, which does not exist yet" in screen
    assert "Prefer `pathlib`." in clone.read("docs/AGENTS.md")
    assert clone.json("show", pending)["rule"]["record"]["scope"] == ["docs/**/*.{py,pyi}"]


@pytest.mark.parametrize(
    ("typed", "status"),
    [("r\n", "rejected"), ("defer\n", "deferred"), ("\nyes\nq\n", "pending"), ("e\n\nq\n", "pending")],
)
def test_only_accept_delivers(clone, store, pending, typed, status):
    on_terminal(clone, "review", typed=typed)
    assert store.proposals.require(pending).status == status
    assert rule_branches(clone) == []


def test_a_pipe_cannot_answer(clone, pending):
    assert "needs a person at a terminal" in clone.run("review", stdin="a\n", code=1).stderr
    assert rule_branches(clone) == []


@pytest.mark.parametrize("marker", ["OPENCODE", "OPENCODE_SESSION_ID", "CLAUDECODE"])
def test_an_agents_shell_cannot_answer_even_with_a_terminal(clone, pending, marker):
    assert f"({marker} is set)" in on_terminal(clone, "review", typed="a\n", env={marker: "1"}, code=1)
    assert rule_branches(clone) == []


def test_quoted_text_is_never_markup_or_an_escape_code(clone, store):
    hostile = records.item(1, "[bold red]look[/] :smile: \x1b]0;title\x07")
    store.proposals.put(records.proposal(items=[hostile, records.item(2)]))
    assert "[bold red]look[/] :smile: <U+001B>]0;title<U+0007>" in on_terminal(clone, "review", typed="q\n")


@pytest.fixture
def ten(store):
    made = [records.proposal(f"Keep convention {name}.", rank=-rank) for rank, name in enumerate("ABCDEFGHIJ")]
    store.proposals.put_many(made)
    return [each.key for each in made]


def statuses(store, names):
    return "".join(store.proposals.require(name).status[0] for name in names)


def test_the_overview_turns_down_several_and_accepts_only_through_a_card(clone, store, ten):
    typed = "r 1 3-4: too vague\nd 2,9\nr 5 because\nr 5 1\nr\na 6\ns\n7\na\na\nq\n"
    screen = on_terminal(clone, "review", typed=typed)
    assert statuses(store, ten) == "rdrrppipdp"
    assert store.proposals.require(ten[2]).rejected_because == "too vague"
    assert screen.count("Add a rule to") == 3, "A bare `a` opens the first card, and decides nothing."
    assert "1 is not on this list" in screen
    assert f"`git merge memory-rule/{ten[6]}`" in screen.partition("Stopped")[2]


def test_a_key_that_the_card_does_not_offer_is_told_so(clone, store, pending):
    assert "none of this card's choices" in on_terminal(clone, "review", pending, typed="yes\nq\n")
    assert store.proposals.require(pending).status == "pending"


def test_naming_a_rejected_proposal_reopens_it(clone, store, pending):
    on_terminal(clone, "review", pending, typed="r we moved on\n")
    assert "rejected (we moved on)" in on_terminal(clone, "review", pending, typed="q\n")
    assert store.proposals.require(pending).status == "pending"


def test_one_key_retargets_to_the_working_tree_and_the_import_follows(clone, pending):
    clone.commit({"CLAUDE.md": "# Claude\n"})
    screen = on_terminal(clone, "review", pending, typed="w\na\na\n")
    assert screen.count("Add a rule to") == 2
    assert f"rule:{pending}" in clone.read("AGENTS.md")
    assert clone.read("CLAUDE.md").startswith("@AGENTS.md\n")


@pytest.mark.parametrize("words", ["A long remark about paths. " * 12, "路径要用标准库。" * 40])
@pytest.mark.parametrize("warnings", [0, 3, 8])
def test_a_card_keeps_its_rule_and_warnings_on_24_lines(store, capsys, monkeypatch, words, warnings):
    for name, value in {"COLUMNS": "80", "LINES": "24", "FORCE_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("NO_COLOR", raising=False)
    made = records.proposal("Use tabs.", items=[records.item(1479 + each, words) for each in range(3)], rationale=words)
    store.proposals.put(made)
    card = begin(store, made.key, "terminal").question.layout
    doubts = tuple(Row("Warning", f"Doubt {number}.", "warning") for number in range(warnings))

    Screen().brief_card(replace(card, warnings=doubts), "1 of 1")

    printed = capsys.readouterr().out
    shown = Text.from_ansi(printed)
    assert len(shown.split()) <= 20
    assert max(line.cell_len for line in shown.split()) < 80
    assert (shown.plain.count("Use tabs."), shown.plain.count("Doubt")) == (1, warnings)
    assert "#1479" in shown.plain
    assert "https" not in shown.plain
    assert made.evidence[0].url in printed
