"""How proposals and matches follow new evidence, decisions and the repository's rules."""

import pytest

from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import Revised
from review_memory.core.records.rule import Declined, Forgotten, Rule
from review_memory.learn.relabel import relabel
from tests.support import records
from tests.support.distilling import distill, taught, waiting_groups, whole_group
from tests.support.rules import admit

PNPM = "Use pnpm, not npm."
NPM = "Use npm, not pnpm."
MONEY = "Use `Decimal` for money instead of `float`."
REWORDED = "Amounts are exact fixed-point values."


def teach(store, lesson, *numbers):
    return [taught(store, number, lesson) for number in numbers]


def proposed(store, lesson=MONEY, numbers=(11, 12)):
    teach(store, lesson, *numbers)
    distill(store)
    return next(each for each in pending(store) if each.rule_text == lesson)


def pending(store):
    return store.proposals.ranked("pending")


def matches(store):
    return {each.id: (each.rule_id, each.contradicts) for each in store.matches.all()}


def test_new_evidence_joins_the_proposal_however_it_is_worded(store):
    first = proposed(store)
    teach(store, MONEY, 13)
    distill(store, rule_text=REWORDED)
    (joined,) = pending(store)
    assert (joined.key, len(joined.evidence_refs)) == (first.key, 3)
    assert joined.rank > first.rank


def test_citing_only_the_new_item_with_same_as_keeps_the_old_evidence(store):
    first = proposed(store)
    new = teach(store, MONEY, 13)
    assert waiting_groups(store)[0]["nearby_rules"] == [{"id": first.key, "text": MONEY, "status": "proposed"}]
    distill(store, rule_text=REWORDED, evidence_refs=new, same_as=first.key)
    assert [(each.rule_text, len(each.evidence_refs)) for each in pending(store)] == [(MONEY, 3)]


def test_new_evidence_leaves_a_persons_edit_and_decision_alone(store):
    edit = {"rule_text": "Mine.", "scope": ("shop/**",), "target": "CLAUDE.md", "delivery": "patch"}
    edited = advance(proposed(store), Revised(at=records.START, by="Tester", channel="terminal", **edit))
    store.proposals.put(deferred := records.decided(edited, "defer"))
    teach(store, MONEY, 13)
    distill(store)
    (after,) = store.proposals.all()
    assert len(after.evidence_refs) == 3
    changing = {"evidence", "evidence_refs", "rank"}
    assert after.model_dump(exclude=changing) == deferred.model_dump(exclude=changing)


@pytest.mark.parametrize("decision", ["accept", "reject"])
def test_a_decided_idea_is_not_proposed_again_in_other_words(store, decision):
    store.proposals.put(decided := records.decided(proposed(store), decision))
    teach(store, MONEY, 13, 14, 15)
    assert distill(store, rule_text=REWORDED).accepted == 1
    assert list(store.proposals.all()) == [decided]


def test_a_teammates_rejection_ends_the_local_proposal_on_the_same_evidence(store):
    refs = proposed(store).evidence_refs
    store.declined.put(
        Declined(id="theirs", rule_text=REWORDED, reason="rejected", by="Other", at=records.START, evidence_refs=refs)
    )
    assert waiting_groups(store) == pending(store) == []


def test_a_decision_alone_regroups_nothing(store, monkeypatch):
    store.proposals.put(records.decided(proposed(store), "reject"))
    monkeypatch.setattr("review_memory.learn.find_groups.GroupFinder", None)
    assert waiting_groups(store) == []


def test_a_rejection_does_not_silence_its_opposite(store):
    store.proposals.put(records.decided(proposed(store, PNPM), "reject"))
    assert proposed(store, NPM, (13, 14)).conflicts == ()


def test_an_idea_in_a_teammates_open_pull_request_is_not_proposed(store):
    fields = {"scope": "repository", "labels": ("rule",), "target": "AGENTS.md", "rationale": "", "evidence": ()}
    rule = Rule(id="theirs", rule_text=MONEY, approver="Other", approved_at=records.START, digest="", **fields)
    store.state("open-rules", Rule).put(rule)
    teach(store, "Use Decimal for money, not float", 11, 12)
    assert distill(store).accepted == 1
    assert pending(store) == []


@pytest.mark.parametrize("file", ["AGENTS.md", "CLAUDE.md"])
def test_a_hand_written_rule_is_not_proposed_until_it_is_gone(store, clone, file):
    clone.write({file: "# Notes\n\n- Use Decimal for money rather than float. Ask if unsure.\n"})
    teach(store, MONEY, 11, 12)
    distill(store)
    assert pending(store) == []
    clone.write({file: "# Notes\n"})
    assert (waiting_groups(store), len(pending(store))) == ([], 1)


def test_contradicting_a_hand_written_rule_is_a_conflict(store, clone):
    clone.write({"AGENTS.md": f"- {PNPM}\n"})
    proposal = proposed(store, NPM)
    assert (proposal.kind, [(each.text, each.source) for each in proposal.conflicts]) == ("add", [(PNPM, "AGENTS.md")])


def test_opposite_proposals_name_each_other_and_each_others_evidence(store):
    teach(store, PNPM, 11, 12), teach(store, NPM, 13, 14)
    distill(store)
    first, second = pending(store)
    assert [first.conflicts[0].id, second.conflicts[0].id] == [second.key, first.key]
    assert {each.item for each in first.dissent} == set(second.evidence_refs)


def test_one_opposite_remark_is_dissent_and_not_evidence(store):
    proposal = proposed(store, PNPM)
    against = teach(store, NPM, 13)
    assert waiting_groups(store) == []
    (after,) = pending(store)
    assert ([each.item for each in after.dissent], after.evidence_refs) == (against, proposal.evidence_refs)


def test_contradicting_our_rule_proposes_its_replacement(store):
    rule = admit(store, PNPM)
    proposal = proposed(store, NPM)
    assert (proposal.kind, proposal.rule_id, proposal.conflicts[0].id) == ("replace", rule, rule)
    assert matches(store) == dict.fromkeys(proposal.evidence_refs, (rule, True))


@pytest.mark.parametrize("standing", ["active", "written", "rejected", "pending"])
@pytest.mark.parametrize(
    ("known", "lesson"),
    [
        ("Keep functions under 50 lines.", "Keep functions over 50 lines."),
        ("Never import from tests.", "Use absolute imports in tests."),
        ("Validate the payload before the signature.", "Validate the signature before the payload."),
        ("Nunca registres el cuerpo de las peticiones.", "Registres el cuerpo de las peticiones."),
    ],
)
def test_shared_words_alone_suppress_and_replace_nothing(store, clone, known, lesson, standing):
    if standing == "active":
        admit(store, known)
    elif standing == "written":
        clone.write({"AGENTS.md": f"- {known}\n"})
    else:
        earlier = records.proposal(known)
        store.proposals.put(records.decided(earlier, "reject") if standing == "rejected" else earlier)
    ids = teach(store, lesson, 11, 12)
    assert [rule["text"] for rule in waiting_groups(store)[0]["nearby_rules"]] == [known]
    proposal = proposed(store, lesson)
    assert (proposal.kind, proposal.conflicts, set(proposal.evidence_refs)) == ("add", (), set(ids))


def test_a_plain_negation_for_other_files_replaces_nothing(store):
    admit(store, PNPM, scope=("web/**",))
    teach(store, NPM, 11, 12)
    distill(store, scope=["tools/**"])
    assert [(each.kind, each.conflicts) for each in pending(store)] == [("add", ())]


def test_evidence_filed_under_an_active_rule_stays_there_when_its_group_grows(store):
    rule = admit(store, MONEY)
    lesson = "Keep every price in the ledger as an exact `Decimal` of money."
    teach(store, lesson, 11, 12)
    distill(store, same_as=rule)
    teach(store, lesson, 13)
    distill(store)
    assert (pending(store), len(matches(store))) == ([], 3)


def test_the_distiller_can_name_a_contradiction_that_words_do_not_show(store):
    rule = admit(store, "Indent Python source with tabs.")
    ids = teach(store, "Indent Python source with spaces.", 11, 12)
    distill(store, conflicts_with=rule)
    assert [(each.kind, each.rule_id) for each in pending(store)] == [("replace", rule)]
    teach(store, "Sort the imports.", 13)
    waiting_groups(store)
    assert matches(store) == dict.fromkeys(ids, (rule, True))


def test_a_repeat_of_an_active_rule_is_counted_against_it_without_a_model(store):
    rule = admit(store, MONEY)
    teach(store, MONEY, 1, 2)  # The rule's own evidence.
    repeats = teach(store, MONEY, 11, 12, 13)
    teach(store, "Sort the imports.", 14)
    assert waiting_groups(store) == pending(store) == []
    assert matches(store) == dict.fromkeys(repeats, (rule, False))
    relabel(store, repeats[0], ["noise"])
    waiting_groups(store)
    assert matches(store).keys() == set(repeats[1:])


def test_a_paraphrase_that_the_distiller_recognises_is_a_match(store):
    rule = admit(store, MONEY)
    ids = teach(store, "Keep every price in the ledger as an exact `Decimal` of money.", 11, 12)
    distill(store, lambda group: [whole_group(group, same_as=rule)])
    assert (pending(store), matches(store)) == ([], dict.fromkeys(ids, (rule, False)))


@pytest.mark.parametrize("confirmed", [True, False])
@pytest.mark.parametrize(
    ("lesson", "counts_at_once"),
    [("Never let a `float` touch money on an invoice line or refund.", False), ("Round `Decimal` money.", True)],
)
def test_the_distiller_settles_a_lone_lesson_that_may_repeat_a_rule(store, lesson, counts_at_once, confirmed):
    rule = admit(store, MONEY)
    ids = teach(store, lesson, 11)
    assert [group["nearby_rules"][0]["id"] for group in waiting_groups(store)] == [rule]
    assert list(matches(store)) == ids * counts_at_once
    distill(store, lambda group: [whole_group(group, same_as=rule)] * confirmed)
    teach(store, "Sort the imports.", 12)
    assert (waiting_groups(store), list(matches(store))) == ([], ids * confirmed)


def changed(**fields):
    return lambda store, name: store.items.put(store.items.get(name).model_copy(update=fields))


@pytest.mark.parametrize("deferred", [False, True])
@pytest.mark.parametrize(
    "withdraw",
    [
        lambda store, name: relabel(store, name, ["noise"]),
        lambda store, name: relabel(store, name, ["rule"], f"Something about {name}."),
        lambda store, name: store.forgotten.put(Forgotten(id=name, at=records.START)),
        changed(raw_text="reviewer: Never mind."),
        changed(set_aside="addresses an AI"),
    ],
)
def test_withdrawn_evidence_stops_supporting_its_proposal(store, withdraw, deferred):
    proposal = proposed(store, numbers=(11, 12, 13))
    if deferred:
        store.proposals.put(records.decided(proposal, "defer"))
    states = []
    for name in proposal.evidence_refs:
        withdraw(store, name)
        waiting_groups(store)
        now = store.proposals.require(proposal.key)
        states.append(len(now.evidence_refs) if now.is_open else now.status)
    assert states == [2, 1 if deferred else "superseded", "superseded"]


def test_a_deferred_proposal_keeps_its_evidence_when_the_inbox_is_cleaned_away(store, clone):
    store.proposals.put(deferred := records.decided(proposed(store), "defer"))
    clone.git("clean", "-fdxq")
    waiting_groups(store)
    assert store.proposals.ranked("deferred") == [deferred]


def test_an_imported_proposal_stays_and_gains_evidence(store):
    theirs = store.items.many(teach(store, REWORDED, 1, 2))
    cited = tuple(records.citation(item).model_copy(update={"lesson": REWORDED}) for item in theirs)
    store.proposals.put(imported := records.proposal(MONEY, evidence=cited))
    teach(store, MONEY, 11, 12)
    distill(store, lambda group: [whole_group(group)] * (group["items"][0]["lesson"] == MONEY))
    assert [(each.key, len(each.evidence_refs)) for each in pending(store)] == [(imported.key, 4)]
