"""What a tool call was for, from its arguments. The clients name the same few things differently."""

import re
import shlex
from typing import Any

from review_memory.sources.transcripts.model import ToolCall, text_of

KEPT_CHARACTERS = 6000  # Far more than is shown, so that a secret is still whole when it is looked for.
OPEN_TODO = ("pending", "in_progress")

_EDITORS = {"edit", "write", "multiedit", "notebookedit"}
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+?)\r?$", re.MULTILINE)
_SHELL_FLAGS = {"-c", "-lc", "-command", "/c"}


def tool_call(name: Any, arguments: Any) -> ToolCall:
    given = arguments if isinstance(arguments, dict) else {"input": arguments}
    call = ToolCall(text_of(name), title=_first(given, "description"), todos=_open_todos(given))
    command = _command(given.get("command") or given.get("cmd")) if "prompt" not in given else ""
    patch = _first(given, "patchText", "patch", "input") or command
    if "*** Begin Patch" in patch:
        call.paths = tuple(_PATCHED_FILE.findall(patch))
        call.change = "\n".join(line[1:] for line in patch.split("\n") if line.startswith("+"))[:KEPT_CHARACTERS]
        return call
    call.command = command[:KEPT_CHARACTERS]
    if path := _first(given, "filePath", "file_path", "notebook_path", "path"):
        call.paths = (path,)
    if call.name.lower() in _EDITORS:
        call.change = "\n".join(map(_written, given.get("edits") or [given]))[:KEPT_CHARACTERS]
    return call


def _written(edit: dict[str, Any]) -> str:
    return _first(edit, "newString", "new_string", "new_source", "content")


def _first(given: dict[str, Any], *names: str) -> str:
    return next(filter(None, (text_of(given.get(name)) for name in names)), "")


def _command(command: Any) -> str:
    if not isinstance(command, list):
        return text_of(command)
    words = [text_of(word) for word in command]
    return words[-1] if len(words) > 2 and words[-2].lower() in _SHELL_FLAGS else shlex.join(words)


def _open_todos(given: dict[str, Any]) -> tuple[str, ...] | None:
    todos = given.get("todos", given.get("plan"))
    if not isinstance(todos, list):
        return None
    open_ones = (todo for todo in todos if isinstance(todo, dict) and todo.get("status") in OPEN_TODO)
    return tuple(_first(todo, "content", "step") for todo in open_ones)
