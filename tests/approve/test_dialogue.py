import pytest

from review_memory.approve.dialogue import CardPrompt, DetailsPrompt, Turn, begin, reply
from tests.support.distilling import distill, taught, waiting_groups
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


@pytest.mark.parametrize("said", ["1", "Write it to the working tree", "delivery=working-tree"])
def test_a_retarget_takes_a_choices_number_its_words_or_the_typed_line(store, card, said):
    asking = reply(store, card.turn, "retarget")
    assert reply(store, asking.turn, "9").problem == "There is no choice 9."
    assert reply(store, asking.turn, said).question.delivery == "working-tree"


def test_a_rejections_reason_reaches_the_distiller_without_its_secrets(store):
    lesson, token = "Use `pathlib` instead of `os.path`.", "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    for number in (1, 2):
        taught(store, number, lesson)
    distill(store)
    (name,) = store.proposals.ranked_ids("pending")
    reply(store, begin(store, name, "terminal").turn, f"reject: Ruff does this. {token}")
    taught(store, 3, "Prefer `pathlib` to `os.path` when joining paths.")

    (group,) = waiting_groups(store)

    reason = group["nearby_rules"][0]["rejected_because"]
    assert reason.startswith("Ruff does this.")
    assert token not in reason
