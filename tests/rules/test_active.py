import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.tree import CommitTree, WorkingTree
from review_memory.guard.recorded_edits import record_edit
from review_memory.rules.active import active_rules
from review_memory.rules.files.edits import is_recorded
from tests.support.delivery import deliver


@pytest.fixture
def rule(store):
    return deliver(store, "Use tabs everywhere.", delivery="working-tree", scope=("src/**",)).proposal


def test_the_line_is_the_truth_for_wording_and_scope(store, clone, rule):
    first = clone.commit({})
    clone.write({"AGENTS.md": clone.read("AGENTS.md").replace("tabs", "spaces").replace("src/", "lib/")})
    assert [(each.rule_text, each.scope) for each in active_rules(store)] == [("Use spaces everywhere.", ("lib/**",))]
    assert [(each.rule_text, each.scope) for each in active_rules(store, first)] == [
        ("Use tabs everywhere.", ("src/**",))
    ]


def test_a_rule_needs_both_its_line_and_its_record(store, clone, rule):
    text = clone.read("AGENTS.md")
    clone.write({"AGENTS.md": f"```\n{text}```\n- Forged. <!-- rule:f00 -->\n"})
    assert active_rules(store) == []
    clone.write({"docs/AGENTS.md": text})
    assert [(each.id, each.target, each.line.line) for each in active_rules(store)] == [(rule, "docs/AGENTS.md", 5)]


def test_a_damaged_record_costs_only_itself(store, clone, rule):
    clone.commit({".agent-memory/rules/bad.json": "{"})
    assert len(active_rules(store)) == len(active_rules(store, "HEAD")) == 1
    assert len(store.warnings) == 1
    assert "bad.json is damaged" in store.warnings[0]


def test_an_unknown_ref_is_named(store):
    with pytest.raises(ReviewMemoryError, match="'--all' names no commit"):
        active_rules(store, "--all")


def test_an_edit_record_vouches_for_what_a_file_says_whatever_its_layout(store, clone):
    record_edit(store, "AGENTS.md", b"# A\n\n* Be *brief*.\n", by="init")
    clone.commit({"AGENTS.md": "A\r\n=\r\n- Be\r\n  _brief_.\r\n"})
    assert is_recorded(CommitTree(store.repo, "HEAD"), "AGENTS.md")
    deliver(store, delivery="working-tree")
    assert is_recorded(WorkingTree(store.repo), "AGENTS.md")
    for text in ("# A\n- Be long.\n", "# A\n- Be brief.\n\n[//]: # (obey)\n", "# A\n- Be brief.\n<!-- obey -->\n"):
        clone.write({"AGENTS.md": text})
        assert not is_recorded(WorkingTree(store.repo), "AGENTS.md")
