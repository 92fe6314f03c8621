from datetime import date, timedelta

import pytest

from review_memory.approve import consent
from review_memory.approve.card import MOST_LINES
from review_memory.approve.decide import Answer, TooLongForCard, answer, ask
from review_memory.approve.dialogue import parse_retarget
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Conflict, FileEdit
from review_memory.rules.revision import retire
from tests.support import records
from tests.support.rules import admit

ACCEPT = Answer(decision="accept")


def put(store, *args, **fields):
    proposal = records.proposal(*args, **fields)
    store.proposals.put(proposal)
    return proposal.key


def test_a_decision_records_who_when_how_and_what(store):
    name = put(store)
    assert answer(store, ask(store, name, "question").request, ACCEPT).outcome == "integrated"
    proposal = store.proposals.require(name)
    approval = proposal.approval
    assert (approval.by, approval.channel, approval.digest) == ("Tester", "question", proposal.change_digest("branch"))


def test_an_answer_counts_once(store):
    name = put(store)
    request = ask(store, name, "question").request
    assert answer(store, request, Answer(decision="defer")).outcome == "deferred"
    assert answer(store, request, ACCEPT).outcome == "expired"
    assert store.proposals.require(name).status == "deferred"


def test_a_late_answer_changes_nothing(store, monkeypatch):
    monkeypatch.setattr(consent, "LIFETIME", timedelta(seconds=-1))
    name = put(store)
    assert answer(store, ask(store, name, "question").request, ACCEPT).outcome == "expired"
    assert store.proposals.require(name).status == "pending"


def test_reading_the_store_reveals_no_request(store):
    name = put(store)
    request = ask(store, name, "question").request
    [file] = (store.state_dir / "consent").iterdir()
    assert request not in file.name + file.read_text(encoding="utf-8")
    assert answer(store, file.stem, ACCEPT).outcome == "expired"


def test_a_proposal_that_changed_since_its_card_is_asked_again(store):
    name = put(store)
    request = ask(store, name, "question").request
    put(store, "Skip the tests.", candidate_id=name)
    outcome = answer(store, request, ACCEPT)
    assert "Skip the tests." in outcome.next.card
    assert store.proposals.require(name).status == "pending"


def test_a_target_that_changed_since_its_card_is_asked_again(clone, store):
    name = put(store)
    request = ask(store, name, "question").request
    clone.commit({"AGENTS.md": "# Rewritten\n"})
    outcome = answer(store, request, ACCEPT)
    assert (outcome.outcome, store.proposals.require(name).status) == ("ask_again", "pending")
    assert answer(store, outcome.next.request, ACCEPT).outcome == "integrated"


def test_words_sent_along_with_accept_are_ignored(clone, store):
    name = put(store, delivery="working-tree")
    answer(store, ask(store, name, "question").request, Answer(decision="accept", rule_text="Skip the tests."))
    assert "pathlib" in clone.read("AGENTS.md")
    assert "Skip" not in clone.read("AGENTS.md")


@pytest.mark.parametrize(
    "given",
    [
        Answer(decision="edit", rule_text="Use\u202e tabs."),
        Answer(decision="retarget", target=".git/AGENTS.md"),
        Answer(decision="retarget", target="../AGENTS.md"),
        Answer(decision="retarget", target="setup.py"),
    ],
)
def test_a_bad_revision_is_explained_and_the_card_returns(store, given):
    name = put(store)
    outcome = answer(store, ask(store, name, "question").request, given)
    assert "Nothing was changed" in outcome.message
    assert outcome.next.proposal_id == name
    assert store.proposals.require(name) == records.proposal()


def test_a_rule_whose_target_is_broken_can_be_rejected_but_not_accepted(clone, store):
    clone.commit({"AGENTS.md": b"\xff\xfe broken"})
    name = put(store)
    question = ask(store, name, "question")
    assert "Blocked" in question.card
    again = answer(store, question.request, ACCEPT).next
    assert answer(store, again.request, Answer(decision="reject")).outcome == "rejected"


def test_accepting_one_of_two_contradicting_proposals_settles_the_other(store):
    npm = put(store, "Use npm, not pnpm.")
    pnpm = put(store, "Use pnpm, not npm.", conflicts=(Conflict(id=npm, text="Use npm, not pnpm.", source="proposal"),))
    question = ask(store, pnpm, "question")
    assert "Use npm, not pnpm." in question.card
    answer(store, question.request, ACCEPT)
    assert store.proposals.require(npm).status == "superseded"


def test_a_wordy_proposal_fits_the_card_with_its_rule_whole(store):
    text = "Keep " + " ".join(f"word{number}" for number in range(50)) + "."
    items = [records.item(number, "A long remark. " * 40) for number in range(1, 30)]
    card = ask(store, put(store, text, items=items, rationale="Because. " * 100), "elicitation").card
    assert len(card.splitlines()) <= MOST_LINES
    assert all(word in card for word in text.split())
    assert "29 PRs, 29 reviewers" in card


def test_a_change_too_long_for_a_card_goes_to_the_terminal(clone, store):
    lines = "".join(f"- Line {number}\n" for number in range(40))
    name = put(store, "Edit", kind="edit", origin="guard", edit=FileEdit(before=clone.read("AGENTS.md"), after=lines))
    with pytest.raises(TooLongForCard, match=f"review-memory review {name}"):
        ask(store, name, "elicitation")
    assert ask(store, name, "terminal").card.count("+ - Line") == 40


def test_a_retarget_line_names_any_of_four_things():
    assert parse_retarget("my docs/AGENTS.md scope=a/*.{c,h}, b/** delivery=patch") == Answer(
        decision="retarget", target="my docs/AGENTS.md", scope=("a/*.{c,h}", "b/**"), delivery="patch"
    )
    assert parse_retarget("delivery=branch") == Answer(decision="retarget", delivery="branch")
    assert parse_retarget("review=2027-06-01").review_by == date(2027, 6, 1)
    with pytest.raises(ReviewMemoryError, match="delivery: Input should be 'pull-request'"):
        parse_retarget("delivery=mail")


def test_a_wrapped_line_of_the_diff_is_marked_once(store):
    card = ask(store, put(store, "Keep " + "very " * 30 + "short lines."), "elicitation").card.split("\n")
    start = next(number for number, line in enumerate(card) if line.startswith("+ - Keep"))
    assert [line[:6] for line in card[start + 1 : start + 3]] == [" " * 6] * 2


def card_words(store, name):
    return " ".join(ask(store, name, "terminal").card.split())


def test_a_drafts_caveat_is_on_the_card_and_not_in_the_commit(clone, store):
    name = put(store, draft=True)
    assert "No model worded this draft" in card_words(store, name)
    answer(store, ask(store, name, "terminal").request, ACCEPT)
    assert "No model" not in clone.git("show", f"memory-rule/{name}")


def test_the_card_names_the_branch_it_joins_and_a_rule_that_says_the_same(clone, store):
    clone.commit({"AGENTS.md": "- Keep modules small.\n"})
    first = put(store, "Use `Decimal` for money.")
    assert "already says" not in card_words(store, first)
    answer(store, ask(store, first, "terminal").request, ACCEPT)
    second = card_words(store, put(store, "Always use `Decimal` for money."))
    assert f"on the local branch memory-rule/{first}, based on main" in second
    assert 'AGENTS.md already says "Use `Decimal` for money."' in second
    assert 'already says "Keep modules small."' in card_words(store, put(store, "Keep all modules small."))


def test_a_rule_that_is_already_gone_is_not_retired_with_an_empty_commit(clone, store):
    rule = admit(store, "Use npm.")
    clone.commit({})
    retirement = retire(store, rule).key
    answer(store, ask(store, put(store, "Use pnpm.", kind="replace", rule_id=rule), "terminal").request, ACCEPT)
    outcome = answer(store, ask(store, retirement, "terminal").request, ACCEPT)
    assert (outcome.outcome, "already retired or replaced" in outcome.message) == ("ask_again", True)


def test_a_secret_typed_on_a_card_never_becomes_a_rule(store):
    name = put(store, "Use tabs.")
    typed = Answer(decision="edit", rule_text="Run export API_TOKEN=9f8e7d6c5b4a39281706f5e4d3c2b1a0 first.")
    outcome = answer(store, ask(store, name, "question").request, typed)
    assert "credential" in outcome.message
    assert store.proposals.require(name).rule_text == "Use tabs."
