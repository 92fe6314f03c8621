import json

import pytest

from review_memory.clients.claude import answer_hook
from review_memory.core.errors import ReviewMemoryError
from review_memory.guard import baseline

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
    assert list(hook("PostToolUse", **BASH, tool_use_id="toolu_02")) == ["systemMessage"]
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


def test_a_guard_that_cannot_look_says_so_and_later_costs_the_person_nothing(hook, clone, store, monkeypatch):
    monkeypatch.setattr(baseline, "_LOCK_SECONDS", 0)
    with baseline.Baselines(store.repo).watch():
        assert "not compared" in hook("PreToolUse", **BASH)["systemMessage"]
    clone.write({"AGENTS.md": "changed\n"})
    assert "not compared" in hook("PostToolUse", **BASH)["systemMessage"]
    assert clone.read("AGENTS.md") == "changed\n"


@pytest.mark.parametrize("call", ["toolu_01", "toolu_02"])
def test_an_interrupted_command_costs_the_person_no_edit_in_a_new_session(hook, clone, call):
    hook("PreToolUse", **BASH)
    clone.write({"AGENTS.md": "mine\n"})
    hook("PreToolUse", **BASH, session_id="new", tool_use_id=call)
    assert "Left AGENTS.md" in hook("PostToolUse", **BASH, session_id="new", tool_use_id=call)["systemMessage"]
    assert clone.read("AGENTS.md") == "mine\n"


def test_a_shell_write_in_another_worktree_is_reported_and_left(hook, clone):
    hook("PreToolUse", **BASH)
    clone.git("worktree", "add", "../feature")
    for text in ("first\n", "second\n"):
        clone.write({"../feature/AGENTS.md": text})
        assert "AGENTS.md, changed in the worktree" in hook("PostToolUse", **BASH)["systemMessage"]
        assert clone.read("../feature/AGENTS.md") == text
        hook("PreToolUse", **BASH)
    assert hook("PostToolUse", **BASH) == {}
