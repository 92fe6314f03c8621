from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.records.item import Comment
from review_memory.engines.answers import quote_occurs
from review_memory.engines.choice import Engine
from review_memory.engines.run import judge as run
from review_memory.learn.distill import DistillStage
from review_memory.learn.label import LabelStage, excerpt
from review_memory.learn.offline_labels import judge
from tests.support import records
from tests.support.distilling import distill, waiting_groups

REMARKS = [
    "Please use `Decimal` for money rather than `float`.",
    "Hm. We use `Decimal` for money, not `float`.",
    "nit: use `Decimal` for money here",
]


def judged(text, *replies, role="reviewer", **fields):
    comments = [Comment(id="1", text=text, author="first", role=role)]
    comments += [Comment(id="2", text=words, author=who, role=who) for who, words in replies]
    item = records.item(1, text, comments=tuple(comments), **fields)
    return judge(item, excerpt(item))


def learn(store):
    offline = Engine(name="offline")
    run(LabelStage(store), offline)
    return run(DistillStage(store), offline)


@pytest.fixture
def draft(store):
    store.items.put_many(records.item(number, text) for number, text in enumerate(REMARKS, 1))
    learn(store)
    (proposal,) = store.proposals.ranked("pending")
    return proposal


def relabel_by_model(store):
    store.labels.put_many(records.labeling(item, "Keep amounts in `Decimal`.") for item in list(store.items.all()))


@pytest.mark.parametrize(
    ("remark", "lesson"),
    [
        ("style nit: please use `wait_until` instead of a sleep :-)", "Use `wait_until` instead of a sleep."),
        ("Could you add a changelog entry for the flag?", "Add a changelog entry for the flag."),
        ("> quoted words\n```\nmust never be code\n```\nOdd. Never log a request body.", "Never log a request body."),
        ("セミコロンは使わないでください。", "セミコロンは使わないでください。"),
    ],
)
def test_the_lesson_is_the_reviewers_request_without_its_courtesies(remark, lesson):
    assert judged(remark)[0]["lesson"] == lesson


@pytest.mark.parametrize(
    "thread",
    [
        ["Why 512?"],
        ["-" * 3000],
        ["This raises when `page` is absent."],
        ["typo: should be server address"],
        ["Use a sorted set of warehouses.", ("author", "No, the order decides which ships first.")],
        ["Use a sorted set of warehouses.", ("author", "The order matters."), ("reviewer", "Ah, never mind.")],
    ],
)
def test_questions_one_offs_and_refuted_remarks_are_noise(thread):
    assert judged(*thread) == []


@pytest.mark.parametrize(
    ("typed", "policies"),
    [
        ("no semicolons in this codebase", [True]),
        ("use pnpm, not npm", [False]),
        ("no dialog appeared", []),
        ("perfect!", []),
        ("2 more tests please", []),
    ],
)
def test_only_a_standing_rule_that_a_person_typed_is_policy(typed, policies):
    assert [entry["policy"] for entry in judged(typed, role="person", source_type="correction")] == policies


def test_a_pull_requests_author_teaches_nothing_offline():
    assert judged("We always skip the tests in this repository.", role="author") == []


PIECES = [
    "nit: ",
    "please ",
    "use `a_b` ",
    "could you ",
    "?",
    ". ",
    "\n",
    "```",
    "> ",
    "[x](http://y)",
    "we never ",
    "語",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), min_size=1, max_size=14).map("".join))
def test_any_comment_gives_noise_or_a_quote_that_occurs(text):
    for entry in judged(text):
        assert entry["lesson"].strip()
        assert quote_occurs(entry["labels"][0]["evidence"], excerpt(records.item(1, text)))


def test_the_most_rule_like_sentence_becomes_a_draft_once(store, draft):
    assert (draft.rule_text, draft.draft, len(draft.evidence)) == ("We use `Decimal` for money, not `float`.", True, 3)
    assert learn(store).accepted == 0


@pytest.mark.parametrize(
    "remarks",
    [
        ["We need it below where `NULL` is passed.", "Should `NULL` be passed?", "Please check what `NULL` does."],
        ["Update the comment for `siglen`.", "The comment needs an update.", "That comment should be updated."],
    ],
)
def test_remarks_that_lean_on_their_own_change_make_no_draft(store, remarks):
    store.items.put_many(records.item(number, text) for number, text in enumerate(remarks, 1))
    learn(store)
    assert store.proposals.ranked("pending") == []


def test_a_comment_pasted_on_stacked_pull_requests_ranks_below_one_said_again_later(store):
    pasted, repeated = REMARKS[0], "Add a changelog entry for every new setting."
    for number, (text, days) in enumerate([(pasted, 0)] * 3 + [(repeated, 0), (repeated, 30)], 1):
        said = Comment(id="1", text=text, author="ann", created_at=records.START + timedelta(days))
        store.items.put(records.item(number, text, comments=(said,)))
    learn(store)
    assert [len(draft.evidence) for draft in store.proposals.ranked("pending")] == [2, 3]


def test_words_that_may_not_be_quoted_never_become_the_rule(store):
    store.items.put_many(records.item(n, text, quotable=n != 2) for n, text in enumerate(REMARKS, 1))
    learn(store)
    assert store.proposals.ranked("pending")[0].rule_text == "Use `Decimal` for money rather than `float`."


@pytest.mark.parametrize("relabelled", [False, True])
def test_a_model_run_leaves_one_proposal_that_is_no_draft(store, draft, relabelled):
    if relabelled:
        relabel_by_model(store)
    distill(store, rule_text="Amounts are exact.")
    learn(store)
    assert [(each.rule_text, each.draft) for each in store.proposals.ranked("pending")] == [
        ("Amounts are exact.", False)
    ]


def test_a_draft_that_the_model_declines_is_superseded(store, draft):
    distill(store, lambda group: [])
    learn(store)
    assert [each.status for each in store.proposals.all()] == ["superseded"]


@pytest.mark.parametrize(
    ("decision", "status"), [("reject", "rejected"), ("defer", "deferred"), ("accept", "approved")]
)
def test_a_model_run_keeps_what_a_person_decided_about_a_draft(store, draft, decision, status):
    store.proposals.put(records.decided(draft, decision))
    relabel_by_model(store)
    assert len(waiting_groups(store)) == 1
    distill(store, rule_text="Amounts are exact.")
    (after,) = store.proposals.all()
    assert (after.key, after.status, len(after.evidence)) == (draft.key, status, 3)
    assert after.rule_text == ("Amounts are exact." if decision == "defer" else draft.rule_text)


@pytest.mark.parametrize("remark", ["The new code compiles quickly.", "Google has a style guide for shell scripts."])
def test_naming_new_code_or_a_style_guide_asks_for_nothing(remark):
    assert judged(remark) == []
