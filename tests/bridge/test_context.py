from review_memory.bridge.context import carried_rules, scoped_rules
from review_memory.rules.uses import uses
from review_memory.store.store import Store
from tests.support.delivery import deliver


def active(store, text, **fields):
    return deliver(store, text, delivery="working-tree", **fields).proposal


def test_a_touch_brings_only_unseen_rules_for_that_path_and_says_where_others_wait(store):
    active(store, "Write plainly.")
    cents, seen = active(store, "Use cents.", scope=("shop/**",)), active(store, "Round down.", scope=("shop/*.py",))
    active(store, "Use sentence case.", scope=("docs/**", "site/pages/*.md"))
    touched = scoped_rules(store, paths=["shop/cart.py"], shown={seen})
    assert touched.rules == {cents: "- For files matching `shop/**`: Use cents."}
    assert touched.folders == ["docs/", "site/pages/"]
    assert uses(store) == {cents: 1}


def test_a_rule_past_the_budget_waits_for_the_next_touch(store, clone):
    wide, narrow = active(store, "Use cents.", scope=("shop/**",)), active(store, "Round.", scope=("shop/tax/**",))
    clone.write({".agent-memory/config.toml": "[rules]\nrecall_tokens = 14\n"})
    with Store.open(clone.root) as tight:
        first = scoped_rules(tight, paths=["shop/tax/a.py"], shown=set())
        assert (list(first.rules), first.folders) == ([narrow], ["shop/"])
        assert list(scoped_rules(tight, paths=["shop/tax/b.py"], shown={narrow}).rules) == [wide]


def test_compaction_carries_the_rules_for_the_work_but_not_those_that_opencode_keeps(store):
    active(store, "Write plainly.")
    active(store, "Use cents.", scope=("shop/**",))
    assert carried_rules(store, paths=[]) == {"text": None}
    active(store, "Ask first.", suggested_target="CLAUDE.md")
    lines = carried_rules(store, paths=["shop/cart.py"])["text"].splitlines()
    assert lines[1:] == ["- For files matching `shop/**`: Use cents.", "- Ask first."]
    assert lines[0].startswith("[review-memory]")
