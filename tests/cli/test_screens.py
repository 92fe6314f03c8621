"""What `status`, `show` and `impact` tell a person."""

from datetime import timedelta

import pytest

from review_memory.cli.rules.impact import _show
from review_memory.core.records.record import now
from review_memory.rules.impact import RuleImpact, rate
from review_memory.rules.revision import reword
from tests.support import records
from tests.support.rules import admit


def measured(name, verdict, **fields):
    rates = {"before": rate(3, 100), "after": rate(1, 30)}
    return RuleImpact(id=name, rule_text="A rule.", merged_at=now(), verdict=verdict, months=(), **rates, **fields)


def test_status_names_a_clone_with_no_forge_after_its_folder(clone):
    assert f"Repository  {clone.root.name}\n" in clone.run("status").stdout


def test_show_keeps_links_whole_and_names_a_proposed_change(clone, store):
    item = records.item(1479)
    name = admit(store, "Never retry.", items=[item])
    reword(store, name, "Retry at most once.")
    (change,) = store.proposals.ranked("pending")
    said = clone.run("show", name, env={"COLUMNS": "50"}).stdout
    assert item.source_reference in said
    assert f"review-memory review {change.key}" in " ".join(said.split())
    assert "Reads now   Never retry." in clone.run("show", change.key).stdout


def test_show_gives_a_rejections_reason_and_its_undo(clone, store):
    rejected = records.decided(records.proposal("Never retry."), "reject")
    decision = rejected.history[-1].model_copy(update={"reason": "too narrow"})
    store.proposals.put(rejected.model_copy(update={"history": (decision,)}))
    said = " ".join(clone.run("show", rejected.key).stdout.split())
    assert f": too narrow To undo review-memory review {rejected.key}" in said


def test_impact_leads_with_a_rise_and_lists_every_early_rule_under_one_notice(capsys):
    early = [measured("slow", "too early", pulls_needed=183), measured("soon", "too early", pulls_needed=9)]
    _show([*early, measured("fell", "fewer"), measured("rose", "more")], {}, named=False)
    said = capsys.readouterr().out
    order = ["rose ", "more complaints", "fell ", "for 2 rules", "at soon, the soonest, after 9", "\nslow ", "\nsoon "]
    assert sorted(order, key=said.index) == order
    assert said.count("too early") == 1


@pytest.mark.parametrize(("days", "words"), [(30, "around 20"), (4000, "years away")])
def test_impact_gives_no_date_years_ahead(capsys, days, words):
    day = (now() + timedelta(days=days)).date()
    _show([measured("a", "too early", pulls_needed=9, look_again=day)], {}, named=True)
    assert f"Look again after 9 more reviewed pull requests, {words}" in capsys.readouterr().out
