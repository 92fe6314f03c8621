"""Gemini CLI's logs: one file a conversation, in which a message is written again each time that it changes."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from review_memory.collect.transcripts.conversation import (
    UNREADABLE,
    Conversation,
    Message,
    Part,
    Text,
    ToolCall,
    log_name,
    records,
    require_time,
    text_of,
    tool_call,
)

_EDITORS = {"write_file": "write", "replace": "edit"}
_EXIT_CODE = re.compile(r"^Exit Code: (\d{1,9})$", re.MULTILINE)
# The client's own turns, and what it adds after the person's words.
_NOT_TYPED = ("<session_context>", "<hook_context>", "<state_snapshot>", "System: ")
_ATTACHED_FILES = "--- Content from referenced files ---"


def log_folder() -> Path:
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "tmp"


def directory_of(log: Path) -> str:
    """No log names its folder. A file beside `chats/` does, and a subagent's log lies one level deeper."""
    for folder in log.parents[1:3]:
        with suppress(OSError):
            return (folder / ".project_root").read_text("utf-8", "replace").strip()
    return ""


def read_log(path: Path) -> Conversation:
    """A turn that was rewound or compressed away stays in: the person did type it."""
    conversation = Conversation("gemini", log_name(path), directory=directory_of(path))
    latest: dict[str, dict[str, Any]] = {}
    for entry in records(path):
        if entry is None:
            conversation.skipped[UNREADABLE] += 1
            continue
        with conversation.record():
            _note(conversation, latest, entry.get("$set", entry), path)
    for entry in latest.values():
        with conversation.record():
            _add(conversation, entry)
    return conversation


def _note(conversation: Conversation, latest: dict[str, dict[str, Any]], entry: dict[str, Any], path: Path) -> None:
    conversation.id = text_of(entry.get("sessionId")) or conversation.id
    conversation.title = text_of(entry.get("summary")) or conversation.title
    if entry.get("kind") == "subagent":
        conversation.parent = path.parent.name
    if "id" in entry:
        latest[entry["id"]] = entry
    for message in entry.get("messages", ()):
        latest.setdefault(message["id"], message)


def _add(conversation: Conversation, entry: dict[str, Any]) -> None:
    at = require_time(entry["timestamp"])
    if entry["type"] == "user":
        typed = _typed(entry.get("displayContent") or entry["content"])
        if typed:
            conversation.messages.append(Message("user", at, [Text(typed)]))
    elif entry["type"] == "gemini":
        said = text_of(entry.get("content"))
        parts: list[Part] = [Text(said)] if said else []
        parts += map(_call, entry.get("toolCalls") or ())
        if parts:
            conversation.messages.append(Message("agent", at, parts))


def _typed(content: Any) -> str:
    texts = map(text_of, content if isinstance(content, list) else [content])
    own = [text for text in texts if not text.lstrip().startswith(_NOT_TYPED)]
    return "\n".join(own).partition(_ATTACHED_FILES)[0].strip()


def _call(logged: dict[str, Any]) -> ToolCall:
    call = tool_call(_EDITORS.get(logged["name"], logged["name"]), logged.get("args"))
    status = logged.get("status")
    if status == "cancelled":
        call.refuse()
    elif status in ("success", "error"):
        call.finish(failed=status == "error", exit_code=_exit_code(logged.get("result")))
    return call


def _exit_code(result: Any) -> int | None:
    """The client states it after the output, and only when it is not zero."""
    codes = []
    for part in result if isinstance(result, list) else ():
        codes += _EXIT_CODE.findall(text_of(part.get("functionResponse", {}).get("response", {}).get("output")))
    return int(codes[-1]) if codes else None
