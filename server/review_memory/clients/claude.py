"""Claude Code: what `init` gives it, and what `doctor` checks."""

from collections.abc import Iterator
from pathlib import Path

from review_memory.clients.hook_protocol import CLAUDE, HookReply, answer
from review_memory.clients.setup.contents import (
    MCP_SERVER,
    SERVER,
    Check,
    Client,
    ListedWord,
    Settings,
    hook_entries,
    setting_in,
    shipped,
)
from review_memory.clients.setup.hooking import guard_fires, hook_script, hook_settings, is_registered

HOOK_PATH = CLAUDE.script_path

_SHARED = ".claude/settings.json"
# Only this one is read from a subfolder, and no checkout takes it away. Claude Code runs a hook in both just once.
_LOCAL = ".claude/settings.local.json"
_FIRST_MATCHERS = CLAUDE.matchers | {"PreToolUse": "Write|Edit|MultiEdit|NotebookEdit|Bash|PowerShell"}
_FIRST_COMMAND = f'sh "$CLAUDE_PROJECT_DIR/{HOOK_PATH}"'


def answer_hook(payload: bytes, project: Path | None) -> HookReply:
    return answer(CLAUDE, payload, project)


def client() -> Client:
    hooks = hook_settings(CLAUDE)
    outdated = tuple(hook.value for hook in hook_entries(_FIRST_MATCHERS, _FIRST_COMMAND, mark=HOOK_PATH))
    allowed = ListedWord(("permissions", "allow"), f"mcp__{SERVER}")
    return Client(
        title=CLAUDE.title,
        files=_files,
        settings=(
            Settings((".mcp.json",), (MCP_SERVER,)),
            Settings((_SHARED,), hooks, outdated=outdated, extras=(allowed,)),
            Settings((_LOCAL,), hooks, extras=(allowed,), is_personal=True),
        ),
        next_step="Restart Claude Code, allow the review-memory server, and type /review-memory.",
        checks=_checks,
        added_later=(_LOCAL,),
        signs=(".claude", "CLAUDE.md", "CLAUDE.local.md"),
    )


def _files() -> dict[str, bytes]:
    files = hook_script(CLAUDE) | shipped(".opencode/commands", ".claude/commands")
    for path, content in shipped(".opencode/agents", ".claude/agents").items():
        files[path] = _subagent(Path(path).stem, content.decode())
    return files | shipped("skills", ".claude/skills")


def _subagent(name: str, text: str) -> bytes:
    """The same subagent, with OpenCode's permissions as Claude Code's list of tools."""
    import yaml

    _, header, body = text.split("---\n", 2)
    fields = yaml.safe_load(header)
    allowed = [tool for tool, effect in fields["permission"].items() if effect == "allow"]
    tools = ", ".join(tool.replace(f"{SERVER}_", f"mcp__{SERVER}__") for tool in allowed)
    derived = {"name": name, "description": fields["description"], "tools": tools}
    return f"---\n{yaml.safe_dump(derived, sort_keys=False, width=1000)}---\n{body}".encode()


def _checks(root: Path) -> Iterator[Check]:
    for file in (root / _LOCAL, root / _SHARED, Path.home() / _SHARED):  # The first that says anything decides.
        disabled = setting_in(file, "disableAllHooks")
        if disabled:
            fix = f"Remove disableAllHooks from {file}."
            yield Check(subject="Hook", status="problem", detail="hooks are off, so nothing is guarded", fix=fix)
            return
        if disabled is False:
            break
    yield guard_fires(CLAUDE, root)
    if not is_registered(CLAUDE, root / _LOCAL):
        detail = f"off when Claude Code starts in a subfolder, since {_LOCAL} lacks the hook"
        fix = "Run `review-memory init --client claude`."
        yield Check(subject="Claude Code guard", status="warning", detail=detail, fix=fix)
