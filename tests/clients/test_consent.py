import json
from datetime import timedelta

import pytest

from review_memory.approve import consent
from review_memory.clients.bridge.loop import reply_to
from review_memory.core.records.proposal import FileEdit
from tests.support import records


@pytest.fixture
def bridge(clone):
    def call(op, **args):
        reply = reply_to(json.dumps({"op": op, "args": args}).encode(), clone.root)
        return reply.get("result") or {"error": reply["error"]}

    return call


@pytest.fixture
def key(store):
    proposal = records.proposal()
    with store.lock():
        store.proposals.put(proposal)
    return proposal.key


def reply(bridge, step, answer):
    return bridge("consent_answer", ticket=step["prompt"]["ticket"], answer=answer)


def shown(step):
    return step["prompt"]["question"]["question"]


def test_the_card_offers_five_decisions_and_keeps_its_secret_from_the_model(bridge, key):
    step = bridge("consent_ask", proposal_id=key)
    labels = [option["label"] for option in step["prompt"]["question"]["options"]]
    assert labels == ["Defer", "Accept", "Edit", "Retarget", "Reject"]
    assert shown(step).startswith("Choices: 1 defer  2 accept  3 edit  4 retarget  5 reject\n")
    assert "Use `pathlib` instead of `os.path`." in shown(step)
    assert step["prompt"]["ticket"]["request"] not in step["message"] + json.dumps(step["prompt"]["question"])


@pytest.mark.parametrize(
    ("answer", "status"),
    [("Accept", "integrated"), ("Reject", "rejected"), ("Defer", "deferred"), ("accept?", "pending"), ("", "pending")],
)
def test_only_a_chosen_decision_moves_the_proposal(bridge, store, key, answer, status):
    assert reply(bridge, bridge("consent_ask", proposal_id=key), answer)["prompt"] is None
    assert store.proposals.require(key).status == status


def test_a_replayed_answer_changes_nothing(bridge, store, key):
    card = bridge("consent_ask", proposal_id=key)
    reply(bridge, card, "Defer")
    assert "already answered" in reply(bridge, card, "Accept")["message"]
    assert store.proposals.require(key).status == "deferred"


def test_a_late_answer_changes_nothing(bridge, store, key, monkeypatch):
    monkeypatch.setattr(consent, "LIFETIME", timedelta(seconds=-1))
    assert "expired" in reply(bridge, bridge("consent_ask", proposal_id=key), "Accept")["message"]
    assert store.proposals.require(key).status == "pending"


def test_new_words_need_a_second_card_and_void_the_first(bridge, store, clone, key):
    older, card = bridge("consent_ask", proposal_id=key), bridge("consent_ask", proposal_id=key)
    second = reply(bridge, reply(bridge, card, "Edit"), "Build paths with `pathlib`.")
    assert "Build paths with `pathlib`." in shown(second)
    assert "changed after that card was shown" in shown(reply(bridge, older, "Accept"))
    assert store.proposals.require(key).status == "pending"
    reply(bridge, second, "Accept")
    assert "Build paths with `pathlib`." in clone.git("show", f"memory-rule/{key}:AGENTS.md")


def test_the_word_accept_typed_as_new_wording_accepts_nothing(bridge, store, key):
    reply(bridge, reply(bridge, bridge("consent_ask", proposal_id=key), "Edit"), "Accept")
    assert store.proposals.require(key).status == "pending"


def test_a_mistyped_target_is_explained_and_asked_for_again(bridge, store, key):
    asking = reply(bridge, bridge("consent_ask", proposal_id=key), "Retarget")
    assert "Now: AGENTS.md scope=repository delivery=branch" in shown(asking)
    again = reply(bridge, asking, "delivery=pigeon")
    assert "delivery" in shown(again).splitlines()[0]
    assert "docs/AGENTS.md" in shown(reply(bridge, again, "docs/AGENTS.md scope=docs/**"))
    assert store.proposals.require(key).scope == ("docs/**",)


def test_going_back_shows_the_same_card(bridge, key):
    card = bridge("consent_ask", proposal_id=key)
    assert shown(reply(bridge, reply(bridge, card, "Edit"), "Back")) == shown(card)


@pytest.mark.parametrize("lines", range(8, 26, 3))
def test_a_change_is_shown_whole_on_24_lines_or_sent_to_the_terminal(bridge, store, lines):
    edit = FileEdit(before=None, after="".join(f"Line {number}.\n" for number in range(1, lines + 1)))
    proposal = records.proposal("Edit GEMINI.md", items=[], kind="edit", edit=edit, suggested_target="GEMINI.md")
    with store.lock():
        store.proposals.put(proposal)
    step = bridge("consent_ask", proposal_id=proposal.key)
    if step.get("prompt"):
        assert f"Line {lines}." in "\n".join(shown(step).splitlines()[:23])
    else:
        assert lines > 8
        assert f"review-memory review {proposal.key}" in step["error"]


@pytest.mark.parametrize("marker", ["REVIEW_MEMORY_AGENT_SHELL", "AGENT", "CLAUDECODE"])
def test_a_bridge_started_by_an_agent_neither_asks_nor_answers(bridge, store, key, marker, monkeypatch):
    card = bridge("consent_ask", proposal_id=key)
    monkeypatch.setenv(marker, "1")
    assert "agent's shell" in bridge("consent_ask", proposal_id=key)["error"]
    assert "agent's shell" in reply(bridge, card, "Accept")["error"]
    assert store.proposals.require(key).status == "pending"


def test_a_list_brings_its_cards_in_turn_whatever_detour_one_takes(bridge, store, key):
    other = records.proposal("Use tabs.")
    store.proposals.put(other)
    card = bridge("consent_ask", proposal_id=[key, other.key])
    card = reply(bridge, reply(bridge, card, "Retarget"), "Make a patch file")
    second = reply(bridge, card, "Reject: too vague")
    assert store.proposals.require(key).rejected_because == "too vague"
    assert "Use tabs." in shown(second)
    assert reply(bridge, second, "Defer")["prompt"] is None
