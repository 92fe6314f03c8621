import pytest

from review_memory.approve.dialogue import CardPrompt, DetailsPrompt, Turn, begin, reply
from tests.support.records import proposal


@pytest.fixture
def card(store):
    made = proposal("Use tabs.")
    store.proposals.put(made)
    return begin(store, made.key, "terminal")


def test_what_is_no_answer_leaves_the_card_open(store, card):
    assert [reply(store, card.turn, said) for said in ("", "yes", "Accept")] == [None] * 3
    assert reply(store, reply(store, card.turn, "edit").turn, "  ") is None
    assert reply(store, card.turn, "defer").outcome == "deferred"


def test_a_decisions_name_typed_as_new_words_decides_nothing(store, card):
    step = reply(store, reply(store, card.turn, "edit").turn, "accept")
    assert isinstance(step, CardPrompt)
    assert store.proposals.require(card.turn.proposal_id).status == "pending"


def test_a_retarget_is_asked_again_until_understood_and_uses_up_its_card(store, card):
    again = reply(store, reply(store, card.turn, "retarget").turn, "delivery=pigeon")
    assert isinstance(again, DetailsPrompt)
    assert "not understood" in again.problem

    second = reply(store, Turn.model_validate_json(again.turn.model_dump_json()), "delivery=patch")

    assert second.turn.current == {"edit": "Use tabs.", "retarget": "AGENTS.md scope=repository delivery=patch"}
    assert reply(store, card.turn, "accept").outcome == "expired"
