import json

import pytest

from review_memory.bridge.claude import answer_hook
from review_memory.domain.errors import ReviewMemoryError
from review_memory.gate.guard.snapshot import begin_quietly, end_quietly

BASH = {"tool_name": "Bash", "tool_input": {"command": "make", "description": "Build", "timeout": 120000}}


@pytest.fixture
def hook(clone):
    def send(event, cwd=clone.root, **fields):
        common = {"session_id": "abc123", "transcript_path": "/a.jsonl", "permission_mode": "default"}
        payload = {**common, "cwd": str(cwd), "hook_event_name": event, "tool_use_id": "toolu_01", **fields}
        return answer_hook(json.dumps(payload).encode(), clone.root)

    return send


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Write", {"content": "# Rules for agents\n"}),
        ("Edit", {"old_string": "Notes", "new_string": "Rules", "replace_all": False}),
        ("MultiEdit", {"edits": [{"old_string": "Notes", "new_string": "Rules"}]}),
    ],
)
def test_an_edit_is_denied_with_its_proposal(hook, clone, store, tool, arguments):
    answer = hook("PreToolUse", tool_name=tool, tool_input={"file_path": str(clone.root / "AGENTS.md"), **arguments})
    [proposal] = store.proposals.ranked("pending")
    assert proposal.edit.after == "# Rules for agents\n"
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert proposal.candidate_id in answer["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize(("tool", "name"), [("Write", "a.py"), ("Read", "AGENTS.md")])
def test_other_calls_are_left_to_claude_codes_own_permissions(hook, clone, tool, name):
    assert hook("PreToolUse", tool_name=tool, tool_input={"file_path": str(clone.root / name), "content": ""}) == {}


@pytest.mark.parametrize("event", ["PostToolUse", "PostToolUseFailure"])
def test_a_shell_write_is_put_back_even_after_a_cd_out_of_the_project(hook, clone, tmp_path, event):
    assert hook("PreToolUse", **BASH) == {}
    clone.write({"AGENTS.md": "changed\n"})
    answer = hook(event, cwd=tmp_path, **BASH)
    assert clone.git("status", "--porcelain") == ""
    assert answer["hookSpecificOutput"]["hookEventName"] == event
    assert "put back" in answer["hookSpecificOutput"]["additionalContext"]
    assert "review-memory review" in answer["systemMessage"]


def test_a_refused_command_ends_with_the_turn(hook, clone):
    hook("PreToolUse", **BASH)
    assert hook("Stop") == {}
    clone.write({"AGENTS.md": "mine\n"})
    hook("PreToolUse", **BASH, tool_use_id="toolu_02")
    assert hook("PostToolUse", **BASH, tool_use_id="toolu_02") == {}
    assert clone.read("AGENTS.md") == "mine\n"


def test_a_session_in_a_linked_worktree_is_guarded_there(hook, clone, store):
    linked = clone.root / ".claude/worktrees/a"
    clone.git("worktree", "add", linked)
    hook(
        "PreToolUse", cwd=linked, tool_name="Write", tool_input={"file_path": str(linked / "AGENTS.md"), "content": ""}
    )
    assert [proposal.suggested_target for proposal in store.proposals.ranked("pending")] == ["AGENTS.md"]


def test_something_else_on_standard_input_is_named(clone):
    with pytest.raises(ReviewMemoryError, match="not a Claude Code hook payload"):
        answer_hook(b"{}", clone.root)


def test_a_command_that_changes_nothing_needs_none_of_the_records(hook, clone):
    hook("PreToolUse", **BASH)
    for event in ("PostToolUse", "PreToolUse", "PostToolUse", "Stop"):
        payload = {"hook_event_name": event, "tool_use_id": "toolu_01", **(BASH if event != "Stop" else {})}
        done = clone.run("bridge", "--claude-hook", stdin=json.dumps(payload), env={"PYTHONPROFILEIMPORTTIME": "1"})
        assert (done.stdout, "filelock" in done.stderr, "pydantic" in done.stderr) == ("", True, False)


def test_the_quiet_path_begins_a_comparison_and_yields_to_the_stores_lock(hook, clone, store):
    hook("PreToolUse", **BASH)
    with store.lock():
        assert not end_quietly(store.repo, "toolu_01")
    assert end_quietly(store.repo, "toolu_01")
    assert begin_quietly(store.repo, "toolu_01", "abc123")
    clone.write({"AGENTS.md": "changed\n"})
    assert "put back" in hook("PostToolUse", **BASH)["hookSpecificOutput"]["additionalContext"]
