import json

import pytest

from review_memory.approve.decide import ask
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.leases import open_packets
from review_memory.learn import vetting
from review_memory.learn.distill import DistillStage
from review_memory.learn.seen_once import pick_for_vetting, seen_once
from review_memory.rules.today import Today
from tests.support import records
from tests.support.distilling import distill, taught, waiting_groups, whole_group
from tests.support.model import ScriptedModel

MONEY = "Use `Decimal` for money instead of `float`."
NARROW = "In the shop, hold prices as `Decimal`."
TIMEOUT = "Pass a `timeout` to every outgoing HTTP call."
SEARCH = [{"pattern": r"price = (Decimal|float)"}]
FOLLOWING = ["shop/cart.py", "shop/tax.py"]


@pytest.fixture(autouse=True)
def code(clone):
    files = dict.fromkeys(FOLLOWING, "price = Decimal(1)\n")
    clone.commit(files | {"plot/chart.py": "price = float(1)\nget(timeout=1)\n"})


@pytest.fixture
def drafted(store):
    taught(store, 1, MONEY)
    taught(store, 2, MONEY)
    return distill(store, search=SEARCH)


def pending(store):
    return store.proposals.ranked("pending")


def test_an_answer_that_asks_for_no_search_is_final(store):
    taught(store, 1, MONEY)
    taught(store, 2, MONEY)
    assert "draft_instructions" not in next_packet(DistillStage(store)).model_dump()
    assert distill(store).packet is None
    assert pending(store)[0].warnings == ()


def test_a_rule_comes_back_with_what_its_search_found(drafted, store):
    (group,) = drafted.groups
    assert (group["draft"]["rule_text"], group["looks_left"]) == (MONEY, 2)
    assert "plot/chart.py:1\nprice = float(1)" in group["found"][0]["samples"]
    assert "try to disprove it" in drafted.draft_instructions
    assert "has not read the code" in pending(store)[0].warnings[0]


def test_the_corrected_rule_keeps_its_id_and_evidence(drafted, store):
    (before,) = pending(store)
    result = distill(store, rule_text=NARROW, scope=["shop/**"], evidence_refs=before.evidence_refs[:1])
    (after,) = pending(store)
    assert (result.packet, result.remaining, result.counts["looks"]) == (None, 0, 1)
    assert (after.rule_text, after.scope, after.warnings) == (NARROW, ("shop/**",), ())
    assert (after.key, set(after.evidence_refs)) == (before.key, set(before.evidence_refs))


def test_a_warning_is_on_the_card_until_the_words_change(drafted, store):
    distill(store, warning="`plot/chart.py` uses float.")
    (proposal,) = pending(store)
    assert "The model read the code: `plot/chart.py` uses float." in ask(store, proposal.key, "terminal").card
    (edited,) = Today(store).held([proposal.model_copy(update={"scope": ("shop/**",)})])
    assert edited.warnings == ()


def test_a_withdrawn_rule_says_why_and_only_new_evidence_brings_it_back(drafted, store):
    assert distill(store, lambda group: []).counts == {"superseded": 1, "looks": 1}
    (lapsed,) = store.proposals.ranked("superseded")
    assert "withdrew it after reading today's code" in lapsed.history[-1].reason
    taught(store, 3, TIMEOUT)
    assert (waiting_groups(store), pending(store)) == ([], [])
    taught(store, 4, MONEY)
    distill(store, search=SEARCH)
    assert [len(each.evidence) for each in pending(store)] == [3]


def test_a_model_that_keeps_searching_gets_three_looks(drafted, store):
    second = distill(store, search=[{"pattern": "timeout"}])
    assert [each.get("shown_before") for each in second.groups[0]["found"]] == [True, None]
    assert distill(store, search=SEARCH).groups[0]["looks_left"] == 0
    assert distill(store, search=SEARCH).packet is None
    assert pending(store)[0].warnings == ()


def test_more_evidence_for_a_vetted_rule_keeps_its_wording_and_costs_no_look(drafted, store):
    distill(store, rule_text=NARROW, scope=["shop/**"], warning="One chart differs.")
    taught(store, 3, MONEY)
    assert distill(store, same_as=pending(store)[0].key, search=SEARCH).packet is None
    (proposal,) = pending(store)
    assert (proposal.rule_text, proposal.scope, len(proposal.evidence)) == (NARROW, ("shop/**",), 3)
    assert "One chart differs." in proposal.warnings[0]


def test_only_the_best_are_vetted_and_a_withdrawal_moves_the_next_up(store, monkeypatch):
    monkeypatch.setattr(vetting, "BEST", 1)
    for number, lesson in enumerate([MONEY, MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
        taught(store, number, lesson)
    assert [group["draft"]["rule_text"] for group in distill(store, search=SEARCH).groups] == [MONEY]
    assert [group["draft"]["rule_text"] for group in distill(store, lambda group: []).groups] == [TIMEOUT]


def test_two_drafts_that_end_in_the_same_words_become_one_proposal(store):
    for number, lesson in enumerate([MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
        taught(store, number, lesson)
    distill(store, search=SEARCH)
    distill(store, rule_text=NARROW)
    assert [(each.rule_text, len(each.evidence)) for each in pending(store)] == [(NARROW, 4)]


def test_a_late_answer_changes_nothing_that_a_person_has_decided(drafted, store):
    (proposal,) = pending(store)
    store.proposals.put(records.decided(proposal))
    answers = {"packet": drafted.packet, "rules": [whole_group(drafted.groups[0], rule_text=NARROW)]}
    submit_answers(DistillStage(store), answers)
    assert store.proposals.get(proposal.key).rule_text == MONEY


def test_another_repositorys_reviews_are_not_held_against_this_code(store, clone):
    clone.git("remote", "add", "origin", "https://forge.example/acme/home.git")
    for number in (1, 2):
        taught(store, number, MONEY, repository="forge.example/acme/other")
    assert distill(store, search=SEARCH).packet is None
    assert pending(store)[0].warnings == ()


def test_one_run_of_a_model_goes_through_the_looks_and_the_offline_engine_leaves_them(drafted, store, clone):
    def script(request):
        (group,) = request.packet["groups"]
        more = {"search": [{"pattern": "timeout"}]} if group["looks_left"] == 2 else {}
        return json.dumps({"packet": request.packet["packet"], "rules": [whole_group(group, rule_text=NARROW, **more)]})

    open_packets(store).delete(drafted.packet)
    assert clone.json("distill", "--engine", "offline")["remaining"] == 0
    with ScriptedModel(script) as model:
        result = clone.json("distill", "--engine", "openai:scripted", env=model.env)
    assert (result["usage"]["calls"], result["usage"]["retries"], result["remaining"]) == (2, 0, 0)
    assert [(each.rule_text, each.warnings) for each in pending(store)] == [(NARROW, ())]


class TestSeenOnce:
    @pytest.fixture
    def searched(self, store):
        taught(store, 1, MONEY)
        assert (waiting_groups(store), pick_for_vetting(store)) == ([], 1)
        return distill(store, search=SEARCH)

    def test_it_is_proposed_only_once_the_code_bears_it_out(self, searched, store):
        assert pending(store) == []
        distill(store, followed_in=FOLLOWING)
        (proposal,) = pending(store)
        assert "said once, and the model found it followed in shop/cart.py and shop/tax.py" in proposal.rationale
        assert (seen_once(store), pick_for_vetting(store)) == ([], 0)

    @pytest.mark.parametrize("files", [[], FOLLOWING[:1] * 2, ["shop/cart.py", "made/up.py"]])
    def test_a_claim_needs_two_files_that_were_shown(self, searched, store, files):
        assert "followed_in" in distill(store, followed_in=files).refused[0].reason
        assert pending(store) == []

    def test_one_that_is_withdrawn_stays_listed_and_is_not_paid_for_again(self, searched, store):
        distill(store, lambda group: [])
        assert (pending(store), len(seen_once(store)), pick_for_vetting(store)) == ([], 1, 0)

    def test_an_outsiders_remark_is_never_picked(self, store):
        taught(store, 1, MONEY, speaker={"authority": "outsider"})
        assert pick_for_vetting(store) == 0

    def test_one_that_is_already_written_is_counted_against_that_rule(self, store, clone):
        clone.commit({"AGENTS.md": "# Rules\n\n- Never round a price.\n"})
        taught(store, 1, MONEY)
        packet = clone.json("distill", "--once", "--engine", "agent")
        assert distill(store, same_as=packet["written_rules"][0]["id"]).packet is None
        assert (pending(store), clone.json("rules")["written"][0]["complaints"]) == ([], 1)
