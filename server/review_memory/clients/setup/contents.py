"""What each client gets. Nothing here holds a path of this machine, so all of it can be committed."""

import json
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import yaml

from review_memory.core import jsonc
from review_memory.core.harness import SHIPPED, grep_pattern, settings_paths
from review_memory.forges.payload import dig

SERVER = "review-memory"
HOOK_PATH = ".claude/hooks/review-memory.sh"

_CALL_SECONDS = 900  # Longer than a person has to answer a card.
_STDIO = {"command": "review-memory", "args": ["serve"]}
_SHELLS = "Bash|PowerShell"
_HOOKS = {
    "SessionStart": "startup",
    "UserPromptSubmit": None,
    "PreToolUse": f"Write|Edit|MultiEdit|NotebookEdit|{_SHELLS}",
    "PostToolUse": _SHELLS,
    "PostToolUseFailure": _SHELLS,
    "Stop": None,
}
# A shell exits 2, which blocks the prompt, when its script is missing, has CRLF line ends or holds conflict markers.
_HOOK_COMMAND = (
    f"""script=$(sed 's/[[:space:]]*$//' "$CLAUDE_PROJECT_DIR/{HOOK_PATH}") && sh -nc "$script" """
    """&& exec sh -c "$script"; review-memory bridge --claude-hook || true"""
)
_FIRST_HOOK_COMMAND = f'sh "$CLAUDE_PROJECT_DIR/{HOOK_PATH}"'
_UNGUARDED = (
    "{0} gets no guard: its agent can edit harness files unasked, and nothing puts them back. "
    "Protect the branch, and run `review-memory verify --base` in CI."
)


class Setting(Protocol):
    """Each method raises ValueError when the text does not parse, or has no place for the entry."""

    @property
    def value(self) -> dict[str, Any]: ...

    def find(self, text: str) -> Any:
        """The entry as the file has it, or None."""

    def add(self, text: str) -> str: ...

    def remove(self, text: str) -> str: ...


@dataclass(frozen=True)
class JsonMember:
    keys: tuple[str, ...]
    value: dict[str, Any]

    def find(self, text: str) -> Any:
        return dig(jsonc.loads(text), *self.keys)

    def add(self, text: str) -> str:
        return jsonc.insert(text, self.keys, self.value)

    def remove(self, text: str) -> str:
        return jsonc.remove(text, self.keys)


@dataclass(frozen=True)
class JsonElement:
    """One element of a list that the person's own entries share. Ours is the one that mentions `mark`."""

    keys: tuple[str, ...]
    value: dict[str, Any]
    mark: str

    def find(self, text: str) -> Any:
        return next((element for _, element in self._ours(text)), None)

    def add(self, text: str) -> str:
        return jsonc.insert(text, self.keys, self.value, append=True)

    def remove(self, text: str) -> str:
        return jsonc.remove(text, (*self.keys, self._ours(text)[0][0]))

    def _ours(self, text: str) -> list[tuple[int, Any]]:
        elements = dig(jsonc.loads(text), *self.keys)
        numbered = enumerate(elements if isinstance(elements, list) else [])
        return [(index, element) for index, element in numbered if self.mark in json.dumps(element)]


@dataclass(frozen=True)
class TomlTable:
    keys: tuple[str, ...]
    value: dict[str, Any]

    def find(self, text: str) -> Any:
        return dig(tomllib.loads(text.removeprefix("\ufeff")), *self.keys)

    def add(self, text: str) -> str:
        added = text + self._newline(text) * bool(text) + self._table(text)
        self.find(added)  # An inline table of servers cannot be extended from outside.
        return added

    def remove(self, text: str) -> str:
        table = self._table(text)
        removed = text.replace(self._newline(text) + table, "") if not text.startswith(table) else text[len(table) :]
        if self.find(removed) is not None:
            raise ValueError(f"[{'.'.join(self.keys)}] is laid out differently, so delete it by hand")
        return removed

    def _table(self, text: str) -> str:
        lines = [f"[{'.'.join(self.keys)}]", *(f"{key} = {json.dumps(value)}" for key, value in self.value.items()), ""]
        return self._newline(text).join(lines)

    def _newline(self, text: str) -> str:
        return "\r\n" if "\r\n" in text else "\n"


@dataclass(frozen=True)
class Settings:
    """A file that belongs to the person. The first of `paths` is made, from `blank`, when none exists."""

    paths: tuple[str, ...]
    entries: tuple[Setting, ...]
    blank: str = "{}\n"
    outdated: tuple[object, ...] = ()  # Entries as an earlier release wrote them.


@dataclass(frozen=True)
class Client:
    title: str
    files: Callable[[], dict[str, bytes]]
    settings: tuple[Settings, ...]
    next_step: str
    caveat: str | None = None

    def paths(self) -> list[str]:
        return [*self.files(), *(path for settings in self.settings for path in settings.paths)]


def _shipped(folder: str, to: str) -> dict[str, bytes]:
    source = SHIPPED / folder
    files = sorted(file for file in source.rglob("*") if file.is_file() and not file.name.startswith("."))
    return {f"{to}/{file.relative_to(source).as_posix()}": _with_unix_lines(file) for file in files}


def _with_unix_lines(file: Path) -> bytes:
    return file.read_bytes().replace(b"\r\n", b"\n")


def _opencode_files() -> dict[str, bytes]:
    folders = (f".opencode/{name}" for name in ("plugins", "commands", "agents"))
    files = {path: content for folder in folders for path, content in _shipped(folder, folder).items()}
    return files | _shipped("skills", ".opencode/skills")


def _claude_files() -> dict[str, bytes]:
    agents = _shipped(".opencode/agents", ".claude/agents")
    return {
        HOOK_PATH: _claude_hook(),
        **_shipped(".opencode/commands", ".claude/commands"),
        **{path: _claude_agent(Path(path).stem, content.decode()) for path, content in agents.items()},
        **_shipped("skills", ".claude/skills"),
    }


def _claude_agent(name: str, text: str) -> bytes:
    """The same subagent, with OpenCode's permissions as Claude Code's list of tools."""
    _, header, body = text.split("---\n", 2)
    fields = yaml.safe_load(header)
    allowed = [tool for tool, effect in fields["permission"].items() if effect == "allow"]
    tools = ", ".join(tool.replace(f"{SERVER}_", f"mcp__{SERVER}__") for tool in allowed)
    derived = {"name": name, "description": fields["description"], "tools": tools}
    return f"---\n{yaml.safe_dump(derived, sort_keys=False, width=1000)}---\n{body}".encode()


def _claude_hook() -> bytes:
    script = _with_unix_lines(Path(__file__).with_name("claude-hook.sh")).decode()
    script = script.replace("@GUARDED@", grep_pattern("files", "folders", "sealed"))
    return script.replace("@EXEMPT@", grep_pattern("exempt")).replace("@SETTINGS@", " ".join(settings_paths())).encode()


def _hook_entry(event: str, matcher: str | None, command: str) -> Setting:
    hooks = [{"type": "command", "command": command}]
    return JsonElement(("hooks", event), ({"matcher": matcher} if matcher else {}) | {"hooks": hooks}, HOOK_PATH)


# Code mode would put our tools behind one `execute` tool, which the subagent must not have.
OPENCODE_SERVER = JsonMember(
    ("mcp", SERVER),
    {"type": "local", "command": ["review-memory", "serve"], "codemode": False, "timeout": _CALL_SECONDS * 1000},
)
_MCP_JSON = JsonMember(("mcpServers", SERVER), _STDIO)
_CODEX_SERVER = TomlTable(
    ("mcp_servers", SERVER), {**_STDIO, "startup_timeout_sec": 30, "tool_timeout_sec": _CALL_SECONDS}
)

CLIENTS = {
    "opencode": Client(
        "OpenCode",
        _opencode_files,
        (
            Settings(
                ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
                (OPENCODE_SERVER,),
                '{\n  "$schema": "https://opencode.ai/config.json"\n}\n',
            ),
        ),
        "Restart OpenCode and type /review-memory.",
    ),
    "claude": Client(
        "Claude Code",
        _claude_files,
        (
            Settings((".mcp.json",), (_MCP_JSON,)),
            Settings(
                (".claude/settings.json",),
                tuple(_hook_entry(*hook, _HOOK_COMMAND) for hook in _HOOKS.items()),
                outdated=tuple(_hook_entry(*hook, _FIRST_HOOK_COMMAND).value for hook in _HOOKS.items()),
            ),
        ),
        "Restart Claude Code, allow the review-memory server, and type /review-memory.",
    ),
    "cursor": Client(
        "Cursor",
        lambda: _shipped("skills", ".cursor/skills"),
        (Settings((".cursor/mcp.json",), (_MCP_JSON,)),),
        "Switch the review-memory server on in Cursor's settings, and ask it to learn from your reviews.",
        _UNGUARDED.format("Cursor"),
    ),
    "codex": Client(
        "Codex",
        lambda: _shipped("skills", ".agents/skills"),
        (Settings((".codex/config.toml",), (_CODEX_SERVER,), ""),),
        "Restart Codex, trust this project, and ask it to learn from your reviews.",
        _UNGUARDED.format("Codex"),
    ),
}
