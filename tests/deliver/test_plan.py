from pathlib import Path

import pytest

from review_memory.approve.card import card_for
from review_memory.core.records.proposal import FileEdit
from review_memory.deliver.integrate import integrate
from review_memory.deliver.plan import plan
from tests.support.delivery import approve, deliver
from tests.support.records import decided, proposal

RULE = proposal("Use tabs.")


def warnings(store, **fields):
    return " ".join(plan(store, proposal(**fields)).warnings)


def test_the_card_gets_the_exact_change_and_its_cost(store, clone):
    card = plan(store, RULE)
    assert card.diff.splitlines()[3:] == [
        " # Notes for agents",
        "+",
        "+## Approved rules",
        "+",
        f"+- Use tabs. <!-- rule:{RULE.candidate_id} -->",
    ]
    assert (card.target, card.delivery, card.base, card.creates, card.warnings) == (
        "AGENTS.md",
        "branch",
        "main",
        False,
        (),
    )
    assert (card.tokens_before, card.tokens_after) == (5, 19)
    assert clone.git("diff", "-U1", "main", deliver(store).commit, "AGENTS.md").endswith(card.diff)


def test_planning_writes_nothing_even_when_a_rebuild_is_due(store, clone):
    deliver(store, "Be brief.")
    clone.commit({"AGENTS.md": "# Notes for agents\nMore.\n"})
    objects = clone.git("count-objects"), clone.git("for-each-ref")
    assert plan(store, RULE).diff.splitlines()[3].startswith(" - Be brief.")
    assert (clone.git("count-objects"), clone.git("for-each-ref")) == objects
    assert clone.git("status", "--porcelain") == ""


def test_the_fingerprint_follows_the_target_and_nothing_else(store, clone):
    clone.commit({"AGENTS.md": "one\n\ntwo\n\nthree\n"})
    first = plan(store, RULE)
    clone.commit({"other.txt": "x"})
    assert plan(store, RULE).fingerprint == first.fingerprint
    clone.commit({"AGENTS.md": "ONE\n\ntwo\n\nthree\n"})
    assert plan(store, RULE).diff == first.diff
    assert plan(store, RULE).fingerprint != first.fingerprint


@pytest.mark.parametrize("target", ["AGENTS.md", "src/AGENTS.md"])
def test_a_chain_that_codex_would_cut_is_warned_of(store, clone, target):
    clone.commit({"AGENTS.md": "x" * 30 * 1024, "src/AGENTS.md": "y" * 1024})
    assert "Codex" not in warnings(store, suggested_target=target)
    clone.commit({"src/AGENTS.md": "y" * 3 * 1024})
    assert "chain to src/AGENTS.md is 33.1 KiB" in warnings(store, suggested_target=target)


@pytest.mark.parametrize(
    ("files", "target", "warning"),
    [
        ({"opencode.json": "{}", "CLAUDE.md": ""}, "CLAUDE.md", "OpenCode would not load CLAUDE.md."),
        ({"AGENTS.override.md": "x"}, "AGENTS.md", "AGENTS.override.md hides AGENTS.md from Codex."),
        ({"src/AGENTS.override.md": "x"}, "src/AGENTS.md", "src/AGENTS.override.md hides src/AGENTS.md from Codex."),
        ({".codex/config.toml": "project_doc_max_bytes = 20"}, "AGENTS.md", "Codex reads 0 KiB"),
        ({"GEMINI.md": "`@AGENTS.md`"}, "AGENTS.md", "Gemini CLI would not load AGENTS.md."),
        ({"src/CLAUDE.md": ""}, "src/AGENTS.md", "Creating src/AGENTS.md hides src/CLAUDE.md from OpenCode."),
        ({}, "src/AGENTS.md", "only for src/**, which is narrower than the rule"),
        ({".cursor/rules/a.mdc": "---\nalwaysApply: false\n---\n"}, ".cursor/rules/a.mdc", "only on request"),
        ({".github/copilot-instructions.md": "x" * 4000}, ".github/copilot-instructions.md", "first 4,000 characters"),
    ],
)
def test_a_rule_that_a_tool_would_miss_is_warned_of(store, clone, files, target, warning):
    clone.commit(files)
    assert warning in warnings(store, suggested_target=target)


def test_an_import_through_another_file_counts_as_loading(store, clone):
    clone.commit({"CLAUDE.md": "See @docs/more.md.\n", "docs/more.md": "@../AGENTS.md\n"})
    assert warnings(store) == ""


def test_past_the_budget_a_rule_that_matches_no_file_is_the_first_to_retire(store, clone):
    clone.commit({".agent-memory/config.toml": "[rules]\nfile_tokens = 60\n"})
    useful = deliver(store, "Keep every function short enough to read at a glance.").proposal
    idle = deliver(store, "Be brief.", scope=("gone/**",)).proposal
    assert (
        f"over its budget of 60 tokens, which fails `verify`. Consider `review-memory retire` for {idle}, {useful}."
        in warnings(store)
    )


def test_an_edit_shows_what_cannot_be_seen(store):
    edit = FileEdit(before="# Notes for agents\n", after="# Notes\u202e for agents\r\n")
    card = plan(store, proposal(kind="edit", edit=edit, delivery="branch"))
    assert (card.delivery, card.diff.splitlines()[-1]) == ("working-tree", "+# Notes<U+202E> for agents")
    assert len(card.warnings) == 2


def test_a_delivery_carries_what_its_card_listed_and_nothing_that_came_up_since(store, clone):
    gone, edited, later = (deliver(store, f"Rule {name}.", delivery="working-tree").proposal for name in "abc")
    text = clone.read("AGENTS.md").replace(f"- Rule a. <!-- rule:{gone} -->\n", "").replace("Rule b.", "Rule B.")
    clone.commit({"AGENTS.md": text})
    rejected = decided(proposal("Use Hungarian notation."), "reject")
    store.proposals.put(rejected)

    card = " ".join(card_for(RULE, plan(store, RULE)).text().split())
    name = approve(store)
    clone.commit({"AGENTS.md": text.replace(f"- Rule c. <!-- rule:{later} -->\n", "")})
    (shipped,) = integrate(store).delivered

    assert f'retires 1 rule whose line is gone: {gone}, "Rule a."' in card
    changed = clone.git("diff", "--name-only", "--no-renames", "main", shipped.commit, ".agent-memory").split()
    assert {Path(path).stem for path in changed} == {name, gone, edited, rejected.key}
    assert all(Path(path).stem in card for path in changed)
