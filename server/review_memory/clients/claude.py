"""Claude Code: its hook protocol, and what `init` gives it.

Every hook imports this file, so what only `init` and `doctor` need is imported where it is used.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.harness import grep_pattern, settings_paths
from review_memory.guard.hooks import HookEvent, Moment, Response, respond

if TYPE_CHECKING:
    from review_memory.clients.setup.contents import Check, Client

HOOK_PATH = ".claude/hooks/review-memory.sh"

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_TURNS: dict[str, Moment] = {"UserPromptSubmit": "turn_start", "Stop": "turn_end"}
_MATCHERS = {
    "SessionStart": "startup",
    "UserPromptSubmit": None,
    "PreToolUse": "|".join(_EDITORS + _SHELLS),
    "PostToolUse": "|".join(_SHELLS),
    "PostToolUseFailure": "|".join(_SHELLS),
    "Stop": None,
}
# A shell exits 2, which blocks the prompt, when its script is missing, has CRLF line ends or holds conflict markers.
_HOOK_COMMAND = (
    f"""script=$(sed 's/[[:space:]]*$//' "$CLAUDE_PROJECT_DIR/{HOOK_PATH}") && sh -nc "$script" """
    """&& exec sh -c "$script"; review-memory bridge --claude-hook || true"""
)
_FIRST_HOOK_COMMAND = f'sh "$CLAUDE_PROJECT_DIR/{HOOK_PATH}"'

HookReply = dict[str, object]


def answer_hook(payload: bytes, project: Path | None) -> HookReply:
    try:
        sent = json.loads(payload)
        name = sent["hook_event_name"]
        tool = sent.get("tool_name", "")
        session = str(sent.get("session_id", ""))
        event = HookEvent(
            client="claude",
            moment=_moment(name, tool),
            session=session,
            cwd=Path(sent.get("cwd", "")),
            tool=tool,
            arguments=dict(sent.get("tool_input", {})),
            call=str(sent.get("tool_use_id", session)),
        )
    except (ValueError, KeyError, TypeError):
        raise ReviewMemoryError("Standard input is not a Claude Code hook payload.") from None
    return _reply(name, respond(event, project))


def _moment(name: str, tool: str) -> Moment | None:
    if not tool:
        return _TURNS.get(name, "session_start")
    if tool in _SHELLS:
        return "before_command" if name == "PreToolUse" else "after_command"
    if tool in _EDITORS and name == "PreToolUse":
        return "before_edit"
    return None


def _reply(name: str, response: Response) -> HookReply:
    """An empty reply leaves the call to Claude Code's own permissions; "allow" would skip them."""
    reply: HookReply = {}
    if response.notice:
        reply["systemMessage"] = response.notice
    if response.denial:
        denial = {"permissionDecision": "deny", "permissionDecisionReason": response.denial}
        reply["hookSpecificOutput"] = {"hookEventName": name, **denial}
    elif response.message:
        reply["hookSpecificOutput"] = {"hookEventName": name, "additionalContext": response.message}
    return reply


def client() -> "Client":
    from review_memory.clients.setup.contents import MCP_SERVER, Client, Settings, hook_entries

    hooks = hook_entries(_MATCHERS, _HOOK_COMMAND, mark=HOOK_PATH)
    first_hooks = hook_entries(_MATCHERS, _FIRST_HOOK_COMMAND, mark=HOOK_PATH)
    return Client(
        title="Claude Code",
        files=_files,
        settings=(
            Settings((".mcp.json",), (MCP_SERVER,)),
            Settings((".claude/settings.json",), hooks, outdated=tuple(hook.value for hook in first_hooks)),
        ),
        next_step="Restart Claude Code, allow the review-memory server, and type /review-memory.",
        checks=_checks,
    )


def _files() -> dict[str, bytes]:
    from review_memory.clients.setup.contents import shipped

    files = {HOOK_PATH: _hook_script()}
    files |= shipped(".opencode/commands", ".claude/commands")
    for path, content in shipped(".opencode/agents", ".claude/agents").items():
        files[path] = _subagent(Path(path).stem, content.decode())
    return files | shipped("skills", ".claude/skills")


def _hook_script() -> bytes:
    script = Path(__file__).with_name("claude-hook.sh").read_text(encoding="utf-8")
    script = script.replace("@GUARDED@", grep_pattern("files", "folders", "sealed"))
    script = script.replace("@EXEMPT@", grep_pattern("exempt"))
    return script.replace("@SETTINGS@", " ".join(settings_paths())).encode()


def _subagent(name: str, text: str) -> bytes:
    """The same subagent, with OpenCode's permissions as Claude Code's list of tools."""
    import yaml

    from review_memory.clients.setup.contents import SERVER

    _, header, body = text.split("---\n", 2)
    fields = yaml.safe_load(header)
    allowed = [tool for tool, effect in fields["permission"].items() if effect == "allow"]
    tools = ", ".join(tool.replace(f"{SERVER}_", f"mcp__{SERVER}__") for tool in allowed)
    derived = {"name": name, "description": fields["description"], "tools": tools}
    return f"---\n{yaml.safe_dump(derived, sort_keys=False, width=1000)}---\n{body}".encode()


def _checks(root: Path) -> Iterator["Check"]:
    from review_memory.clients.setup.contents import Check
    from review_memory.core import jsonc

    for path in (".claude/settings.json", ".claude/settings.local.json"):
        with suppress(OSError, ValueError, AttributeError):
            if jsonc.loads((root / path).read_bytes().decode()).get("disableAllHooks"):
                fix = f"Remove disableAllHooks from {path}."
                yield Check(subject="Hook", status="problem", detail="hooks are off, so nothing is guarded", fix=fix)
