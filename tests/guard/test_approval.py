"""From a stopped change to the person's yes."""

import os

import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.core.store.store import Store
from review_memory.deliver.integrate import integrate
from review_memory.guard.edit import judge_edit
from review_memory.guard.restore import Report
from review_memory.guard.shell import after_command, before_command
from tests.support.records import decided, proposal


def accept(store, proposal_id):
    outcome = answer(store, ask(store, proposal_id, "terminal").request, Answer(decision="accept"))
    assert outcome.outcome == "integrated", outcome.message


@pytest.mark.parametrize("path", ["AGENTS.md", "docs/guide.md", ".claude/skills/a/run.sh", "opencode.json"])
def test_an_edit_accepted_during_a_command_is_applied_and_stays(clone, store, path):
    clone.write({"docs/guide.md": "old\n"})
    (clone.root / "CLAUDE.md").symlink_to("docs/guide.md")
    [stopped] = judge_edit(store, "write", {"path": path, "content": "{}\r\n"}, clone.root).proposals
    before_command(store, "call")
    accept(store, stopped)
    assert after_command(store, "call") == Report()
    assert clone.read(path) == "{}\r\n"


def test_accepting_what_was_put_back_makes_the_commands_change_again(clone, store):
    before_command(store, "call")
    (clone.root / "AGENTS.md").unlink()
    clone.write({".claude/skills/a/logo.png": b"\x89PNG\0"})
    for kept in after_command(store, "call").proposals:
        accept(store, kept)
    assert not (clone.root / "AGENTS.md").exists()
    assert (clone.root / ".claude/skills/a/logo.png").read_bytes() == b"\x89PNG\0"


@pytest.mark.parametrize(("old", "new"), [(None, 0o755), (0o644, 0o755), (0o755, 0o644)])
def test_a_change_of_mode_is_put_back_shown_and_applied(clone, store, old, new):
    script = clone.root / ".claude/hooks/a.sh"
    if old:
        clone.write({".claude/hooks/a.sh": "echo\n"})
        script.chmod(old)
    before_command(store, "call")
    clone.write({".claude/hooks/a.sh": "echo\n"})
    script.chmod(new)
    [kept] = after_command(store, "call").proposals
    assert os.access(script, os.X_OK) == (old == 0o755)
    assert "executable" in ask(store, kept, "terminal").card
    accept(store, kept)
    assert os.access(script, os.X_OK) == (new == 0o755)


@pytest.mark.parametrize("folder", ["../feature", ".claude/worktrees/a"])
@pytest.mark.parametrize("path", [".mcp.json", "docs/a.md"])
def test_an_edit_in_another_worktree_is_stopped_and_accepted_only_there(clone, store, folder, path):
    clone.commit({".gitignore": ".claude/\n"})
    clone.git("worktree", "add", folder)
    clone.write({f"{folder}/CLAUDE.md": "@docs/a.md\n"})
    assert not judge_edit(store, "write", {"path": f"{folder}/a.py", "content": "{}"}, clone.root).blocked
    [stopped] = judge_edit(store, "write", {"path": f"{folder}/{path}", "content": "{}"}, clone.root).proposals
    assert "is for the worktree" in ask(store, stopped, "terminal").card
    with Store.open(clone.root / folder) as there:
        accept(there, stopped)
    assert (clone.read(f"{folder}/{path}"), (clone.root / path).exists()) == ("{}", False)


def test_two_edits_to_one_file_can_both_be_accepted(clone, store):
    clone.commit({"AGENTS.md": "a\n\nb\n\nc\n"})
    edits = [{"path": "AGENTS.md", "oldString": old, "newString": old.upper()} for old in "ac"]
    for [stopped] in [judge_edit(store, "edit", edit, clone.root).proposals for edit in edits]:
        accept(store, stopped)
    assert clone.read("AGENTS.md") == "A\n\nb\n\nC\n"


@pytest.mark.parametrize("delivery", ["working-tree", "branch"])
def test_an_agent_may_deliver_an_approved_rule(clone, store, delivery):
    rule = decided(proposal(delivery=delivery), delivery=delivery)
    store.proposals.put(rule)
    before_command(store, "call")
    with Store.open(clone.root) as its_own:
        integrate(its_own)
    assert after_command(store, "call") == Report()
    assert store.proposals.require(rule.candidate_id).status == "integrated"
    assert (rule.rule_text in clone.read("AGENTS.md")) == (delivery == "working-tree")
