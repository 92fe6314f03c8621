import pytest

from review_memory.clients.bridge.context import compacting, idle, scoped_rules
from review_memory.core.store.store import Store
from review_memory.rules.recall import uses
from tests.support.delivery import deliver


@pytest.fixture
def session(request):
    return request.node.name


def active(store, text, **fields):
    return deliver(store, text, delivery="working-tree", **fields).proposal


def test_a_touch_brings_only_unseen_rules_for_that_path_and_says_where_others_wait(store, session):
    active(store, "Write plainly.")
    cents = active(store, "Use cents.", scope=("shop/**",))
    active(store, "Use sentence case.", scope=("docs/**", "site/pages/*.md"))
    touched = scoped_rules(store, session=session, paths=["shop/cart.py"])
    assert touched.text == "[review-memory] Approved rules for this path:\n- For files matching `shop/**`: Use cents."
    assert touched.folders == ["docs/", "site/pages/"]
    assert scoped_rules(store, session=session, paths=["shop/till.py"]).text is None
    assert uses(store) == {cents: 1}


def test_a_rule_past_the_budget_waits_for_the_next_touch(store, clone, session):
    active(store, "Use cents.", scope=("shop/**",))
    active(store, "Round.", scope=("shop/tax/**",))
    clone.write({".agent-memory/config.toml": "[rules]\nrecall_tokens = 14\n"})
    with Store.open(clone.root) as tight:
        first, second = (scoped_rules(tight, session=session, paths=[f"shop/tax/{name}"]) for name in "ab")
    assert (first.text.split(": ")[1:], first.folders) == (["Round."], ["shop/"])
    assert second.text.split(": ")[1:] == ["Use cents."]


def test_compaction_carries_the_rules_for_the_work_but_not_those_that_opencode_keeps(store, session):
    active(store, "Write plainly.")
    active(store, "Use cents.", scope=("shop/**",))
    assert compacting(store, session=session, paths=[]) is None
    assert "Use cents." in compacting(store, session=session, paths=["shop/cart.py"])
    active(store, "Ask first.", suggested_target="CLAUDE.md")
    lines = idle(store, session=session)["carried"].splitlines()
    assert lines[1:] == ["- For files matching `shop/**`: Use cents.", "- Ask first."]
    assert idle(store, session="never compacted")["carried"] is None


def test_a_conversation_that_collects_is_not_reminded_to(store, session):
    assert idle(store, session=session, collected=True)["hint"] is None
    assert idle(store, session=session)["hint"] is None
    assert "to learn from" in idle(store, session="another")["hint"]
