from datetime import timedelta

import pytest
from mcp import Client

from review_memory.core.store.store import Store
from review_memory.engines.choice import Engine
from review_memory.engines.run import judge
from review_memory.learn.distill import DistillStage
from review_memory.mcp_server.server import build_server
from review_memory.memory.show import story
from review_memory.rules.impact import impact, rate
from review_memory.rules.revision import propose_rewordings
from tests.support import records
from tests.support.rules import admit

RULE = "Use `pathlib` instead of `os.path`."
MERGED = records.START + timedelta(days=40, hours=1)  # Pull request N is reviewed on day N.


def review(store, pulls, complaining, lesson=RULE):
    items = [records.item(number) for number in pulls]
    store.items.put_many(items)
    store.labels.put_many(
        records.labeling(item, lesson if number in complaining else "")
        for number, item in zip(pulls, items, strict=True)
    )
    judge(DistillStage(store), Engine(name="offline"))


@pytest.fixture
def rule(clone, store, monkeypatch):
    """Approved on day 0 from 20 complaints in 40 pull requests, and merged on day 40."""
    clone.git("switch", "-qc", "rule")
    name = admit(store, RULE, items=[records.item(number) for number in range(1, 21)])
    monkeypatch.setenv("GIT_COMMITTER_DATE", records.START.isoformat())
    clone.commit({})
    clone.git("switch", "-q", "main")
    monkeypatch.setenv("GIT_COMMITTER_DATE", MERGED.isoformat())
    clone.git("merge", "-q", "--no-ff", "--no-edit", "rule")
    review(store, range(1, 41), range(1, 21))
    return name


def test_the_interval_is_wilsons():
    assert rate(10, 100).interval == (5.5, 17.4)
    assert rate(0, 20).interval == (0.0, 16.1)


def test_a_few_quiet_pull_requests_are_too_early(clone, store, rule):
    review(store, range(41, 46), ())
    [measured] = impact(store)
    assert (measured.merged_at, measured.verdict) == (MERGED, "too early")
    assert "50.0 per 100 PRs (20 of 40; 95% interval 35.2 to 64.8)" in clone.run("impact").stdout


def test_a_repeated_complaint_counts_against_the_rule_and_is_not_proposed(store, rule):
    review(store, range(41, 81), (50, 60))
    [measured] = impact(store)
    assert (measured.after.complaints, measured.after.pull_requests, measured.verdict) == (2, 40, "fewer")
    assert sum(month.complaints for month in measured.months) == 22
    assert propose_rewordings(store) == store.proposals.ranked("pending") == []


def test_unlabelled_pull_requests_do_not_flatter_a_rule(store, rule):
    store.items.put_many(records.item(number) for number in range(41, 81))
    assert impact(store)[0].after.pull_requests == 0


def test_a_rule_that_keeps_being_broken_gets_one_offer_of_new_words(store, rule):
    fuller = "Always use `pathlib` instead of `os.path` for paths."
    review(store, range(41, 44), range(41, 44), fuller)
    [offer] = propose_rewordings(store)
    assert (offer.kind, offer.rule_id, offer.rule_text, len(offer.evidence)) == ("reword", rule, fuller, 3)
    store.proposals.put(records.decided(offer, "reject"))
    assert propose_rewordings(store) == []


@pytest.mark.anyio
@pytest.mark.parametrize("door", ["command", "tool"])
async def test_distill_alone_makes_that_offer(clone, store, rule, door):
    review(store, range(41, 44), range(41, 44), "Always use `pathlib` instead of `os.path` for paths.")
    if door == "command":
        assert f"Rule {rule} keeps being broken" in clone.run("distill", "--engine", "offline").stderr
    else:
        async with Client(build_server(clone.root)) as client:
            await client.call_tool("distill", {})
    assert ("reword", rule) in [(each.kind, each.rule_id) for each in store.proposals.ranked("pending")]


def test_a_rules_story_counts_only_complaints_since_its_merge(store, rule):
    review(store, range(21, 44), (25, 30, 42))
    assert len(story(store, rule).rule.complaints) == 1


def test_a_shallow_clone_dates_a_rule_by_its_approval_and_names_no_commit(clone, rule, tmp_path):
    clone.git("clone", "-q", "--depth=1", clone.root.as_uri(), tmp_path / "shallow")
    with Store.open(tmp_path / "shallow") as shallow:
        assert (impact(shallow)[0].merged_at, story(shallow, rule).rule.commit) == (records.START, None)


def test_partly_labelled_pull_requests_show_no_fall(store, rule):
    review(store, range(41, 81), ())
    assert impact(store)[0].verdict == "fewer"
    store.items.put_many(records.item(1000 + number, pr=number) for number in range(41, 81))
    assert impact(store)[0].verdict == "too early"
