import pytest

from tests.support.rules import admit
from tests.support.terminal import on_terminal


def accept_and_merge(clone, proposal):
    before = clone.json("rules")["rules"]
    on_terminal(clone, "review", proposal["candidate_id"], typed="a\n")
    assert clone.json("rules")["rules"] == before
    clone.git("merge", "-q", f"memory-rule/{proposal['candidate_id']}")


@pytest.mark.slow
def test_rewording_and_retiring_take_the_same_card_and_branch(clone, store):
    name = admit(store, "Keep it small.")
    clone.commit({})

    accept_and_merge(clone, clone.json("reword", name, "Keep a file under 400 lines."))
    assert [(rule["id"], rule["rule_text"]) for rule in clone.json("rules")["rules"]] == [
        (name, "Keep a file under 400 lines.")
    ]

    accept_and_merge(clone, clone.json("retire", name, "--reason", "A linter does it now."))
    assert clone.json("recall")["rules"] == []
    assert "A linter does it now." in clone.git("log", "-1")
    assert clone.json("show", name)["declined"]["reason"] == "retired"
    assert clone.json("verify", "--strict", "--base", "HEAD~3")["problems"] == []


def test_only_an_active_rule_can_be_retired(clone):
    assert "No rule '../x' is active" in clone.run("retire", "../x", code=1).stderr
