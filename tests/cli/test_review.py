import pytest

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
