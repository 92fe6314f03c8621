import json

import pytest

from review_memory.approve.decide import ask
from review_memory.core.store.store import Store
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.engines.leases import open_packet, open_packets
from review_memory.learn import vetting
from review_memory.learn.distill import DistillStage
from review_memory.learn.seen_once import pick_for_vetting, promote, seen_once
from review_memory.memory.intake import collect
from review_memory.memory.team_export import export
from review_memory.rules.today import Today
from tests.support import records
from tests.support.clone import Clone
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


def test_a_warning_is_on_the_card_until_the_words_change(drafted, store, clone):
    distill(store, warning="`plot/chart.py` uses float.")
    (proposal,) = pending(store)
    assert "The model notes: `plot/chart.py` uses float." in ask(store, proposal.key, "terminal").card
    assert "`plot/chart.py` uses float." in clone.run("show", proposal.key).stdout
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
    assert "still wanted to search" in pending(store)[0].warnings[0]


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


@pytest.mark.slow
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


@pytest.mark.parametrize(
    ("answer", "warnings"),
    [
        ({}, ()),
        ({"warning": "One chart differs."}, ("The model notes: One chart differs.",)),
        ({"rule_text": NARROW, "scope": ["shop/**"]}, (f"The model's words for shop/** are now: {NARROW}",)),
        (None, ("The model withdrew it after reading today's code.",)),
    ],
)
def test_a_late_answer_stands_beside_a_proposal_that_was_put_off(drafted, store, answer, warnings):
    (proposal,) = pending(store)
    store.proposals.put(records.decided(proposal, "defer"))
    (group,) = drafted.groups
    answers = {"none": [group["id"]]} if answer is None else {"rules": [whole_group(group, **answer)]}
    submit_answers(DistillStage(store), {"packet": drafted.packet, **answers})
    after = store.proposals.get(proposal.key)
    assert (after.status, after.rule_text, after.warnings) == ("deferred", MONEY, warnings)


@pytest.mark.parametrize("verdict", [{"rule_text": NARROW}, {"rules_for": lambda group: []}])
def test_new_words_with_no_search_do_not_silently_undo_a_look(drafted, store, verdict):
    distill(store, **verdict)
    taught(store, 3, MONEY)
    assert distill(store).groups[0]["draft"]["rule_text"] == MONEY
    assert "has not read the code" in pending(store)[0].warnings[0]


@pytest.mark.parametrize("search", [{"pattern": "(unclosed"}, {"pattern": "price", "files": "nowhere/**"}])
def test_a_rule_whose_searches_read_no_code_says_so(store, search):
    taught(store, 1, MONEY)
    taught(store, 2, MONEY)
    distill(store, search=[search])
    distill(store)
    assert "could not check this" in pending(store)[0].warnings[0]


def test_a_look_keeps_the_linter_that_it_was_not_shown(store):
    taught(store, 1, MONEY)
    taught(store, 2, MONEY)
    distill(store, search=SEARCH, enforce_with="ruff RUF032")
    distill(store)
    assert pending(store)[0].enforce_with == "ruff RUF032"


def test_a_draft_that_joins_another_brings_its_warning(store):
    for number, lesson in enumerate([MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
        taught(store, number, lesson)
    distill(store, search=SEARCH)
    warnings = iter(["", "One chart differs."])
    distill(store, lambda group: [whole_group(group, rule_text=NARROW, warning=next(warnings))])
    assert [each.warnings for each in pending(store)] == [("The model notes: One chart differs.",)]


@pytest.mark.parametrize(("folder", "filler"), [("deep/" * 40, "x"), ("価格/" * 20, "価")], ids=["long", "wide"])
def test_every_look_fits_an_agents_packet(store, clone, folder, filler):
    clone.commit(
        {f"{folder}{number}.py": f"{'cost' if number % 2 else 'fee'} {filler * 160}\n" * 9 for number in range(24)}
    )
    for number in range(6):
        taught(store, number + 1, f"{MONEY} {filler * 300}")
    for look in range(3):
        searches = [{"pattern": f"cost|{look}x{each}", "files": f"{folder}*", "after": 5} for each in range(4)]
        packet = distill(store, rule_text=MONEY, search=searches)
        assert len(json.dumps(packet.model_dump(mode="json"), indent=2)) < 30_000
        assert all(each["lines"] == 108 for each in packet.groups[0]["found"])
        assert any(each["samples"] for each in packet.groups[0]["found"][-4:])


def test_drafts_wait_while_a_model_still_has_groups(drafted, store):
    taught(store, 3, TIMEOUT)
    taught(store, 4, TIMEOUT)
    stage = DistillStage(store)
    group, draft = stage.due("openai:scripted", ())
    call = open_packet(store, stage.form, "openai:scripted", [group])
    assert list(stage.due("openai:scripted", {group.id})) == []
    open_packets(store).delete(call.id)
    assert list(stage.due("openai:scripted", {group.id})) == [draft]


def test_slow_searches_end_the_packet_and_a_parked_draft_holds_up_no_other(store, monkeypatch):
    monkeypatch.setattr("review_memory.learn.distill._SEARCH_SECONDS", 0)
    for number, lesson in enumerate([MONEY, MONEY, MONEY, TIMEOUT, TIMEOUT], 1):
        taught(store, number, lesson)
    assert [group["draft"]["rule_text"] for group in distill(store, search=SEARCH).groups] == [MONEY]
    for _ in range(3):
        packet = next_packet(DistillStage(store))
        unsound = whole_group(packet.groups[0], rationale=" ")
        result = submit_answers(DistillStage(store), {"packet": packet.packet, "rules": [unsound]})
    assert result.parked == 1
    assert [group["draft"]["rule_text"] for group in waiting_groups(store)] == [TIMEOUT]


def test_a_teammate_gets_the_warnings_and_more_evidence_keeps_the_vetted_words(drafted, store, tmp_path):
    with Store.open(Clone.create(tmp_path / "teammate").root) as teammate:
        collect(teammate, [export(store, tmp_path / "team.jsonl").file])
        assert "has not read the code" in pending(teammate)[0].warnings[0]
        distill(store, rule_text=NARROW, scope=["shop/**"], warning="One chart differs.")
        collect(teammate, [export(store, tmp_path / "team.jsonl").file])
        assert "One chart differs." in pending(teammate)[0].warnings[-1]
        taught(teammate, 3, MONEY)
        distill(teammate, same_as=pending(teammate)[0].key)
        (proposal,) = pending(teammate)
    assert (proposal.rule_text, proposal.scope, len(proposal.evidence)) == (NARROW, ("shop/**",), 3)
    assert "One chart differs." in proposal.warnings[-1]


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

    def test_the_model_is_told_why_a_rule_like_it_was_rejected(self, store):
        like_it = records.proposal("Use `Decimal` for money in the cart and in invoices.")
        store.proposals.put(records.decided(like_it, "reject", reason="Prices are cents."))
        taught(store, 7, MONEY)
        pick_for_vetting(store)
        assert waiting_groups(store)[0]["nearby_rules"][0]["rejected_because"] == "Prices are cents."

    def test_an_outsiders_remark_is_never_picked(self, store):
        taught(store, 1, MONEY, speaker={"authority": "outsider"})
        assert pick_for_vetting(store) == 0

    def test_one_that_is_already_written_is_counted_against_that_rule(self, store, clone):
        clone.commit({"AGENTS.md": "# Rules\n\n- Never round a price.\n"})
        taught(store, 1, MONEY)
        packet = clone.json("distill", "--once", "--engine", "agent")
        assert distill(store, same_as=packet["written_rules"][0]["id"]).packet is None
        assert (pending(store), clone.json("rules")["written"][0]["complaints"]) == ([], 1)

    def test_one_that_repeats_a_written_rule_ends_there_though_it_asks_for_searches(self, store, clone):
        clone.commit({"AGENTS.md": "# Rules\n\n- Never round a price.\n"})
        taught(store, 1, MONEY)
        pick_for_vetting(store)
        distill(store, same_as=next_packet(DistillStage(store)).written_rules[0]["id"], search=SEARCH)
        assert pick_for_vetting(store) == 0

    def test_one_that_repeats_a_proposal_only_adds_its_evidence(self, store):
        taught(store, 1, TIMEOUT)
        taught(store, 2, TIMEOUT)
        distill(store)
        taught(store, 3, MONEY)
        pick_for_vetting(store)
        distill(store, rule_text=TIMEOUT, scope=["shop/**"], confidence=0.1, search=SEARCH)
        assert [(each.scope, each.confidence, len(each.evidence)) for each in pending(store)] == [
            ("repository", 0.8, 3)
        ]

    def test_naming_a_rule_that_it_cannot_join_is_no_way_round_the_two_files(self, store, clone):
        clone.commit({"AGENTS.md": "# Rules\n\n- Never round a price.\n"})
        taught(store, 1, MONEY)
        pick_for_vetting(store)
        written = next_packet(DistillStage(store)).written_rules[0]["id"]
        distill(store, rule_text="Always round a price.", same_as=written, followed_in=["made/up.py"])
        assert pending(store) == []

    def test_one_that_a_person_promotes_is_not_paid_for(self, searched, store):
        promote(store, searched.groups[0]["items"][0]["id"])
        assert waiting_groups(store) == []

    def test_a_new_lesson_from_the_same_thread_takes_the_place_of_the_old(self, searched, store):
        taught(store, 1, TIMEOUT)
        assert pick_for_vetting(store) == 1
        assert [group["draft"]["rule_text"] for group in waiting_groups(store)] == [TIMEOUT]

    def test_the_flag_needs_a_model_and_picks_nothing_more_with_answers(self, store, clone):
        taught(store, 1, MONEY)
        assert "needs a model" in clone.run("distill", "--once", "--engine", "offline", code=2).stderr
        packet = clone.json("distill", "--once", "--engine", "agent")
        taught(store, 2, TIMEOUT)
        answers = json.dumps({"packet": packet["packet"], "none": [packet["groups"][0]["id"]]})
        assert clone.json("distill", "--once", "--answers", "-", stdin=answers)["packet"] is None
