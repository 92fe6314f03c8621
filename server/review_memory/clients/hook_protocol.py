"""The hook protocol that Claude Code began, and that Codex and Gemini CLI speak under names of their own.

Every hook imports this file, so it imports nothing that only `init` and `doctor` need.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import digest
from review_memory.guard.hooks import HookEvent, Moment, Response, respond

HookReply = dict[str, object]


class Dialect(NamedTuple):
    client: str
    title: str
    flags: str  # Of `review-memory bridge`.
    shells: tuple[str, ...]
    editors: tuple[str, ...]
    our_tools: str = "mcp__review[-_]memory__.*"
    turn_start: str = "UserPromptSubmit"
    before_tool: str = "PreToolUse"
    after_tool: tuple[str, ...] = ("PostToolUse",)
    turn_end: str = "Stop"

    @property
    def script_path(self) -> str:
        return f".{self.client}/hooks/review-memory.sh"

    @property
    def matchers(self) -> dict[str, str | None]:
        """The events to listen to, each with the tools or the cause that it is narrowed to."""
        return {
            "SessionStart": "startup",
            self.turn_start: None,
            self.before_tool: f"^({'|'.join([*self.editors, *self.shells, self.our_tools])})$",
            **dict.fromkeys(self.after_tool, "|".join(self.shells)),
            self.turn_end: None,
        }


CLAUDE = Dialect(
    "claude",
    "Claude Code",
    "--claude-hook",
    shells=("Bash", "PowerShell"),
    editors=("Write", "Edit", "MultiEdit", "NotebookEdit"),
    after_tool=("PostToolUse", "PostToolUseFailure"),
)
CODEX = Dialect("codex", "Codex", "--hook codex", shells=("Bash",), editors=("apply_patch",))
GEMINI = Dialect(
    "gemini",
    "Gemini CLI",
    "--hook gemini",
    shells=("run_shell_command",),
    editors=("write_file", "replace"),
    our_tools="mcp_review-memory_.*",
    turn_start="BeforeAgent",
    before_tool="BeforeTool",
    after_tool=("AfterTool",),
    turn_end="AfterAgent",
)
DIALECTS = {dialect.client: dialect for dialect in (CLAUDE, CODEX, GEMINI)}


def answer(dialect: Dialect, payload: bytes, project: Path | None) -> HookReply:
    try:
        sent = json.loads(payload)
        if dialect is CLAUDE and _is_from_a_borrower(sent):
            return {}
        name = sent["hook_event_name"]
        event = _event(dialect, name, sent)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise ReviewMemoryError(f"Standard input is not a {dialect.title} hook payload.") from None
    return _reply(dialect, name, respond(event, project))


def _is_from_a_borrower(sent: dict[str, Any]) -> bool:
    """Cursor and Copilot CLI load Claude Code's hooks, but their tools take other arguments and overlap untracked."""
    if "cursor_version" in sent or "sessionId" in sent:
        return True
    return "timestamp" in sent and "tool_name" in sent and "tool_use_id" not in sent


def _event(dialect: Dialect, name: str, sent: dict[str, Any]) -> HookEvent:
    tool = sent.get("tool_name", "")
    session = str(sent.get("session_id", ""))
    arguments = dict(sent.get("tool_input", {}))
    call = sent.get("tool_use_id") or digest(session, ascii(arguments.get("command")))  # Gemini CLI numbers no call.
    if tool == "apply_patch":
        arguments = {"patch": arguments.get("command")}
    moment = _moment(dialect, name, tool)
    return HookEvent(dialect.client, moment, session, Path(sent.get("cwd", "")), tool, arguments, str(call))


def _moment(dialect: Dialect, name: str, tool: str) -> Moment | None:
    if name in dialect.after_tool:
        return "after_command" if tool in dialect.shells else None
    if name != dialect.before_tool:
        turns: dict[str, Moment] = {dialect.turn_start: "turn_start", dialect.turn_end: "turn_end"}
        return "session_start" if name == "SessionStart" else turns.get(name)
    if tool in dialect.shells:
        return "before_command"
    if tool in dialect.editors:
        return "before_edit"
    return "before_our_tool" if tool.startswith("mcp_") else None


def _reply(dialect: Dialect, name: str, response: Response) -> HookReply:
    """An empty reply leaves the call to the client's own permissions; "allow" would skip them."""
    reply: HookReply = {}
    if response.notice:
        reply["systemMessage"] = response.notice
    if response.denial and dialect is GEMINI:
        reply |= {"decision": "deny", "reason": response.denial}
    elif response.denial:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": response.denial}
        reply["hookSpecificOutput"] = {"hookEventName": name, **denial}
    elif response.message:
        reply["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": response.message}
    return reply
