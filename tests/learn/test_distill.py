import json

import pytest

from review_memory.core.records.item import LOCAL_PROJECT
from review_memory.engines.agent import next_packet
from review_memory.learn.distill import DistillStage
from tests.support.distilling import distill, taught, waiting_groups, whole_group
from tests.support.rules import admit

MONEY = "Use `Decimal` for money instead of `float`."
MONEY_AGAIN = "Store money as `Decimal`, never `float`."
TIMEOUT = "Pass a `timeout` to every outgoing HTTP call."


def pending(store):
    return store.proposals.ranked("pending")


def test_a_lesson_from_two_pull_requests_becomes_a_proposal_with_quotes_and_links(store, clone):
    ids = {taught(store, 1, MONEY), taught(store, 2, MONEY_AGAIN)}
    taught(store, 3, TIMEOUT)
    result = distill(store, rule_text=MONEY, scope=["shop/**"], enforce_with="a `ruff` banned-api entry")
    (proposal,) = pending(store)
    assert (result.counts, result.packet) == ({"proposed": 1}, None)
    assert (proposal.rule_text, proposal.scope, proposal.suggested_target) == (MONEY, ("shop/**",), "AGENTS.md")
    assert (set(proposal.evidence_refs), proposal.enforce_with) == (ids, "a `ruff` banned-api entry")
    assert {(each.quote, each.url[-2:]) for each in proposal.evidence} == {(MONEY, "r1"), (MONEY_AGAIN, "r2")}
    assert clone.git("status", "--porcelain") == ""


def test_a_few_quoted_words_are_cited_as_their_whole_sentence(store):
    for number in (1, 2):
        labels = ({"label": "rule", "evidence": "not a float"},)
        taught(
            store, number, MONEY, speaker={"text": "Nice. Money is not a float here. Bye."}, label={"labels": labels}
        )
    distill(store)
    assert pending(store)[0].evidence[0].quote == "Money is not a float here."


@pytest.mark.parametrize(
    "second",
    [
        {"pr": 1},
        {"label": {"confidence": 0.3}},
        {"set_aside": "addresses an AI"},
        {"repository": "forge.example/acme/other"},
        {"label": {"revision": "older"}},
    ],
)
def test_a_second_remark_that_is_not_independent_evidence_makes_no_group(store, second):
    taught(store, 1, MONEY)
    taught(store, 2, MONEY, **second)
    assert waiting_groups(store) == []


@pytest.mark.parametrize(
    ("other", "groups"),
    [
        ({"authority": "outsider"}, 0),
        ({"author": None}, 0),
        ({"authority": "unknown"}, 1),
        ({"authority": "maintainer"}, 1),
    ],
)
def test_an_outsider_counts_only_beside_a_named_voice_that_is_not_one(store, other, groups):
    taught(store, 1, MONEY, speaker={"authority": "outsider"})
    taught(store, 2, MONEY, speaker=other)
    assert len(waiting_groups(store)) == groups


@pytest.mark.parametrize(
    ("source_type", "role", "authority", "policy", "enough"),
    [
        ("review_thread", "reviewer", "maintainer", True, True),
        ("review_thread", "reviewer", "maintainer", False, False),
        ("review_thread", "reviewer", "unknown", True, False),
        ("review_thread", "author", "maintainer", True, False),
        ("note", "person", "maintainer", False, True),
        ("note", "person", "unknown", True, False),
        ("correction", "person", "maintainer", True, True),
        ("correction", "person", "maintainer", False, False),
    ],
)
def test_only_a_standing_decision_is_enough_alone(store, source_type, role, authority, policy, enough):
    speaker = {"role": role, "authority": authority}
    taught(store, 1, MONEY, source_type=source_type, speaker=speaker, label={"policy": policy})
    distill(store)
    assert ["One occasion is enough" in each.rationale for each in pending(store)] == [True] * enough


@pytest.mark.parametrize(("remote", "groups"), [(None, 1), ("acme/shop", 1), ("my-fork/shop", 1), ("acme/else", 0)])
@pytest.mark.parametrize("collected_as", [LOCAL_PROJECT, "forge.example/former/name"])
def test_corrections_pool_with_this_repositorys_reviews(store, clone, remote, groups, collected_as):
    if remote:
        clone.git("remote", "add", "origin", f"https://forge.example/{remote}")
    taught(store, 1, MONEY)
    taught(store, 2, MONEY_AGAIN, repository=collected_as, source_type="correction", occasion="conversation")
    assert len(waiting_groups(store)) == groups


def test_more_occasions_rank_higher_than_more_remarks_or_deleted_accounts(store):
    for number in range(1, 4):
        taught(store, number, MONEY)
        taught(store, number + 10, "Sort the imports.", speaker={"author": None})
    for number in range(20, 26):
        taught(store, number, TIMEOUT, pr=20 + number % 2)
    distill(store)
    assert [each.rule_text for each in pending(store)] == [MONEY, "Sort the imports.", TIMEOUT]


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        (lambda ids: {"evidence_refs": [*ids[:2], ids[2]]}, "not an item of this group"),
        (lambda ids: {"evidence_refs": ids[:1]}, "two occasions"),
        (lambda _: {"suggested_target": "shop/cart.py"}, "cannot hold a rule"),
        (lambda _: {"scope": ["../**"]}, "not a glob inside"),
        (lambda _: {"rule_text": " "}, "empty"),
        (lambda _: {"rationale": ""}, "empty"),
        (lambda _: {"same_as": "nothing"}, "nearby_rules"),
    ],
)
def test_a_wrong_answer_is_refused_with_its_reason_and_the_group_stays(store, wrong, reason):
    ids = [taught(store, 1, MONEY), taught(store, 2, MONEY), taught(store, 3, TIMEOUT)]
    result = distill(store, **wrong(ids))
    assert reason in result.refused[0].reason
    assert (pending(store), len(result.groups)) == ([], 1)


def test_rule_text_cannot_import_a_file(store):
    for number in (1, 2):
        taught(store, number, "Mark old APIs with @deprecated")
    distill(store)
    assert pending(store)[0].rule_text == "Mark old APIs with `@deprecated`"


def test_a_group_may_be_split_and_a_thin_part_is_not_proposed(store):
    ids = [taught(store, number, MONEY) for number in range(5)]
    parts = {"Round prices half up.": ids[:2], MONEY: ids[2:4], "Name the currency.": ids[4:]}
    distill(
        store, lambda group: [whole_group(group, rule_text=text, evidence_refs=refs) for text, refs in parts.items()]
    )
    assert {each.rule_text: set(each.evidence_refs) for each in pending(store)} == {
        "Round prices half up.": set(ids[:2]),
        MONEY: set(ids[2:4]),
    }


def test_two_groups_given_the_same_words_make_one_proposal(store):
    for number, lesson in enumerate([MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
        taught(store, number, lesson)
    distill(store, rule_text="Follow the payments checklist.")
    assert [len(each.evidence_refs) for each in pending(store)] == [4]


def test_a_declined_group_is_asked_again_only_when_it_changes(store):
    taught(store, 1, MONEY), taught(store, 2, MONEY)
    assert distill(store, lambda group: []).counts == {"declined": 1}
    taught(store, 3, TIMEOUT)
    assert waiting_groups(store) == []
    taught(store, 4, MONEY_AGAIN)
    assert [len(group["items"]) for group in waiting_groups(store)] == [3]


def test_a_huge_group_fits_a_packet_and_all_of_it_counts(store):
    for number in range(1, 61):
        taught(store, number, "金額には必ず十進数を使う。" * 25 + str(number))
    assert len(json.dumps(next_packet(DistillStage(store)).model_dump(), indent=2)) < 40_000
    distill(store)
    assert [len(each.evidence_refs) for each in pending(store)] == [60]


def test_paid_answers_survive_git_clean(store, clone):
    def collect_again():
        for number, lesson in enumerate([MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
            taught(store, number, lesson)

    collect_again()
    distill(store, lambda group: [whole_group(group)] * (group["items"][0]["lesson"] == MONEY))
    (before,) = pending(store)
    clone.git("clean", "-fdxq")
    assert waiting_groups(store) == pending(store) == []
    collect_again()
    assert waiting_groups(store) == []
    assert [each.model_copy(update={"created_at": before.created_at}) for each in pending(store)] == [before]


def test_the_command_hands_out_a_packet_and_takes_its_answers(store, clone):
    taught(store, 1, MONEY), taught(store, 2, MONEY)
    packet = clone.json("distill", "--engine", "agent")
    answers = {"packet": packet["packet"], "rules": [whole_group(packet["groups"][0])]}
    result = clone.json("distill", "--answers", "-", stdin=json.dumps(answers))
    assert (result["accepted"], result["packet"], len(pending(store))) == (1, None, 1)


def test_the_command_says_what_it_counted_against_active_rules(store, clone):
    admit(store, MONEY)
    taught(store, 11, MONEY), taught(store, 12, MONEY)
    assert "Counted 2 remarks against active rules" in clone.run("distill", "--engine", "offline").stderr
