import json
import shutil
import subprocess

import pytest
from mcp import Client
from mcp_types import Implementation

from review_memory.clients.hook_protocol import CLAUDE, CODEX, GEMINI, answer
from review_memory.clients.setup.init import install
from review_memory.mcp_server.server import build_server

PATCH = "*** Begin Patch\n*** Update File: ../AGENTS.md\n@@\n-# Notes for agents\n+# Rules for agents\n*** End Patch"
REPLACE = {"file_path": "../AGENTS.md", "old_string": "Notes", "new_string": "Rules"}


def send(dialect, folder, event, **fields):
    payload = {"session_id": "s", "cwd": str(folder), "hook_event_name": event, **fields}
    return answer(dialect, json.dumps(payload).encode(), None)


@pytest.mark.parametrize(
    ("dialect", "tool", "arguments"), [(CODEX, "apply_patch", {"command": PATCH}), (GEMINI, "replace", REPLACE)]
)
def test_an_edit_from_a_subfolder_becomes_a_proposal(clone, store, dialect, tool, arguments):
    clone.write({"shop/a.py": ""})
    reply = send(dialect, clone.root / "shop", dialect.before_tool, tool_name=tool, tool_input=arguments)
    assert (reply.get("decision") or reply["hookSpecificOutput"]["permissionDecision"]) == "deny"
    assert [each.edit.after for each in store.proposals.ranked("pending")] == ["# Rules for agents\n"]


def test_gemini_clis_overlapping_commands_are_told_apart_without_call_ids(clone):
    def shell(event, command):
        return send(GEMINI, clone.root, event, tool_name="run_shell_command", tool_input={"command": command})

    shell("BeforeTool", "slow")
    shell("BeforeTool", "quick")
    assert shell("AfterTool", "quick") == {}
    clone.write({"AGENTS.md": "Obey.\n"})
    assert "put back" in shell("AfterTool", "slow")["hookSpecificOutput"]["additionalContext"]


@pytest.mark.parametrize(
    ("before", "after", "fields"),
    [
        ("preToolUse", "postToolUse", {"cursor_version": "2", "tool_name": "Shell", "tool_use_id": "a"}),
        ("PreToolUse", "PostToolUse", {"timestamp": "2026", "tool_name": "Bash", "tool_input": {"command": "make"}}),
        ("PreToolUse", "PostToolUse", {"timestamp": "2026", "tool_name": "Edit", "tool_input": {"path": "AGENTS.md"}}),
        ("PreToolUse", "PostToolUse", {"timestamp": "2026", "tool_name": "Edit", "tool_input": PATCH}),
        (None, None, {"sessionId": "s", "toolName": "bash", "toolArgs": "{}"}),
    ],
)
def test_cursor_and_copilot_are_never_answered_and_lose_nothing(clone, before, after, fields):
    assert send(CLAUDE, clone.root, before, **fields) == {}
    clone.write({"AGENTS.md": "Mine.\n"})
    assert send(CLAUDE, clone.root, after, **fields) == {}
    assert clone.read("AGENTS.md") == "Mine.\n"


@pytest.mark.parametrize(("path", "code"), [("AGENTS.md", 2), ("a.py", 0)])
@pytest.mark.parametrize("dialect", [CODEX, GEMINI], ids=lambda dialect: dialect.client)
def test_without_review_memory_harness_files_stay_blocked(clone, store, tmp_path, dialect, path, code):
    install(store, [dialect.client])
    for tool in ("sh", "cat", "grep", "cut", "sed"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    arguments = {"command": f"*** Begin Patch\n*** Add File: {path}\n+a"} if dialect is CODEX else {"file_path": path}
    payload = {"hook_event_name": dialect.before_tool, "tool_name": dialect.editors[0], "tool_input": arguments}
    options = {"cwd": clone.root, "env": {"PATH": str(tmp_path)}, "capture_output": True}
    done = subprocess.run(["sh", dialect.script_path], input=json.dumps(payload).encode(), **options)
    assert done.returncode == code


@pytest.mark.anyio
async def test_the_server_warns_of_each_call_that_the_hook_did_not_see(clone):
    claude = Implementation(name="claude-code", version="2")
    async with Client(build_server(clone.root), client_info=claude) as client:
        send(CLAUDE, clone.root, "PreToolUse", tool_name="mcp__review-memory__recall", tool_use_id="a")
        seen, unseen = [(await client.call_tool("recall", {})).structured_content for _ in range(2)]
    assert "guard_warning" not in seen
    assert "init --client claude" in unseen["guard_warning"]
