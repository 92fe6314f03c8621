"""OpenCode's messages, which have the same shape in its database and in its exports."""

import re
from collections.abc import Iterable
from typing import Any

from review_memory.sources.transcripts.model import (
    UNKNOWN_PART,
    Compaction,
    Conversation,
    Message,
    Part,
    Text,
    ToolCall,
    require_time,
    text_of,
)
from review_memory.sources.transcripts.tools import tool_call

_SILENT_PARTS = {
    *("reasoning", "file", "agent", "subtask", "compaction", "patch", "snapshot", "retry", "step-start", "step-finish")
}
_SILENT_MESSAGES = {"idle", "synthetic", "shell", "system", "skill"}
_REFUSED_1 = re.compile(r"(?:Error: )?The user rejected permission(?:[^:]*feedback: (.*))?", re.DOTALL)
# OpenCode 2 stores its own refusals in the same field as a person's feedback.
_NOBODY_REFUSED = ("Permission denied: ", "This non-interactive run ")
_REPORT = re.compile(r'<(task_result|subagent)(?: [^>]*state="completed")?>(.*)</\1>', re.DOTALL)


def read_export(export: dict[str, Any]) -> Conversation:
    info = export["info"]
    conversation = Conversation(
        "opencode",
        text_of(info["id"]),
        text_of(info.get("directory") or info.get("location", {}).get("directory")),
        text_of(info.get("title")),
        parent=text_of(info.get("parentID")) or None,
        forked_from=text_of((info.get("fork") or {}).get("sessionID")) or None,
    )
    for message in export["messages"]:
        with conversation.record():
            if "info" in message:
                add_message_1(conversation, message["info"], message["parts"])
            else:
                add_message_2(conversation, message["type"], message)
    return conversation


def add_message_1(
    conversation: Conversation, info: dict[str, Any], parts: Iterable[Any], created: int | None = None
) -> None:
    at, read = require_time(info.get("time", {}).get("created", created)), _parts(conversation, parts)
    if info["role"] == "user":
        # A `!command` and a skill leave only synthetic text, which `_parts` has dropped.
        conversation.messages.append(Message("user", at, [_unquoted(part) for part in read]))
    elif info.get("summary") is True:
        summary = "\n".join(part.text for part in read if isinstance(part, Text))
        conversation.messages.append(Message("agent", at, [Compaction(summary)]))
    else:
        conversation.messages.append(Message("agent", at, read))


def add_message_2(conversation: Conversation, kind: str, data: dict[str, Any], created: int | None = None) -> None:
    at = require_time(data.get("time", {}).get("created", created))
    if kind == "user":
        conversation.messages.append(Message("user", at, [_unquoted(Text(text_of(data["text"])))]))
    elif kind == "assistant":
        conversation.messages.append(Message("agent", at, _parts(conversation, data["content"])))
    elif kind == "compaction":
        conversation.messages.append(Message("agent", at, [Compaction(text_of(data.get("summary")))]))
    elif kind not in _SILENT_MESSAGES and not kind.endswith("-switched"):
        conversation.skipped[UNKNOWN_PART] += 1


def _parts(conversation: Conversation, parts: Iterable[Any]) -> list[Part]:
    read: list[Part] = []
    for part in parts:
        with conversation.record():
            if part["type"] == "tool":
                read.append(_tool(part.get("tool") or part["name"], part["state"]))
            elif part["type"] == "text":
                if not part.get("synthetic") and not part.get("ignored"):
                    read.append(Text(text_of(part["text"])))
            elif part["type"] not in _SILENT_PARTS:
                conversation.skipped[UNKNOWN_PART] += 1
    return read


def _tool(name: str, state: dict[str, Any]) -> ToolCall:
    call, metadata = tool_call(name, state.get("input")), state.get("metadata") or {}
    if state["status"] == "completed":
        call.finish(failed=metadata.get("error") is True, exit_code=metadata.get("exit"))
    elif state["status"] == "error":
        _end_in_error(call, state.get("error"))
    if name in ("task", "subagent"):
        call.child = text_of(metadata.get("sessionId") or metadata.get("sessionID")) or None
        output = text_of(state.get("output") or state.get("content"))
        call.report = (found[2] if (found := _REPORT.search(output)) else output).strip()
    return call


def _end_in_error(call: ToolCall, error: Any) -> None:
    if isinstance(error, dict) and error.get("type") == "permission.rejected":
        message = text_of(error.get("message"))
        call.refuse("" if message.startswith(_NOBODY_REFUSED) else message)
    elif refused := _REFUSED_1.match(text_of(error)):
        call.refuse(refused[1] or "")
    else:
        call.finish(failed=True)


def _unquoted(part: Part) -> Part:
    """`opencode run` puts quotes around an argument that has spaces."""
    if isinstance(part, Text) and " " in part.text and re.fullmatch(r'"(?:[^"\\]|\\.)*+"', part.text, re.DOTALL):
        return Text(part.text[1:-1].replace('\\"', '"'))
    return part
