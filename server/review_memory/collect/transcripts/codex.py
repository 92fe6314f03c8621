"""Codex's logs: what the model was sent (`response_item`) beside what the screen showed (`event_msg`)."""

import json
import os
import re
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from review_memory.collect.transcripts.conversation import (
    KEPT_CHARACTERS,
    UNKNOWN_PART,
    UNREADABLE,
    Compaction,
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

_SILENT_ITEMS = {
    *("reasoning", "agent_message", "compaction", "ghost_snapshot", "additional_tools"),
    *("web_search_call", "tool_search_call", "tool_search_output", "image_generation_call"),
}
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})$", re.MULTILINE)
_REQUEST_HEADING = "## My request for Codex:"  # The editor extension puts the open files above it.


def home() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def log_folders() -> list[Path]:
    return [home() / "sessions", home() / "archived_sessions"]


def read_log(path: Path) -> Conversation:
    log = _Log()
    for entry in records(path):
        if entry is None:
            log.lose_record()
            continue
        with log.conversation.record():
            log.add(entry["type"], entry["payload"], require_time(entry["timestamp"]))
    return log.finished(log_name(path))


class _Log:
    def __init__(self) -> None:
        self.conversation = Conversation("codex", "")
        self._calls: dict[str, ToolCall] = {}
        self._last_call = ""
        self._users: dict[str, list[Message]] = {"user_message": [], "UserMessage": [], "sent": []}
        self._before_damage: list[Message] = []
        self._direct_calls: set[str] = set()
        self._script: ToolCall | None = None  # The latest `exec`, whose JavaScript calls the real tools.

    def lose_record(self) -> None:
        """If it was the screen's copy of what the person had just typed, the copy that was sent stands in."""
        self.conversation.skipped[UNREADABLE] += 1
        sent = self._users["sent"]
        if sent and sent[-1] is self.conversation.messages[-1]:
            self._before_damage.append(sent[-1])

    def finished(self, name: str) -> Conversation:
        """A person's message is logged up to three ways. Only what was sent also holds Codex's own additions."""
        conversation = self.conversation
        conversation.id = conversation.id or name
        shown = list(self._users["user_message"])
        shown += _not_among(self._users["UserMessage"], shown)
        recovered = _not_among(self._before_damage, shown)
        kept = shown or self._users["sent"]
        typed = {id(message) for message in (*kept, *recovered)}
        conversation.messages = [each for each in conversation.messages if each.role == "agent" or id(each) in typed]
        return conversation

    def add(self, kind: str, payload: dict[str, Any], at: datetime) -> None:
        if kind == "session_meta":
            self._describe(payload)
        elif kind == "turn_context":  # It repeats the folder, in case the header is torn.
            self.conversation.directory = self.conversation.directory or text_of(payload.get("cwd"))
        elif kind == "compacted":
            self._agent(at, Compaction(text_of(payload.get("message"))))
        elif kind == "response_item":
            self._item(payload["type"], payload, at)
        elif kind == "event_msg":
            self._event(payload["type"], payload, at)

    def _describe(self, meta: dict[str, Any]) -> None:
        conversation = self.conversation
        if conversation.id:  # A fork carries its ancestors' headers after its own.
            if meta["id"] != conversation.id:
                conversation.forked_from = text_of(meta["id"])
            return
        conversation.id, conversation.directory = text_of(meta["id"]), text_of(meta.get("cwd"))
        conversation.forked_from = text_of(meta.get("forked_from_id")) or None
        source = meta.get("source")
        if isinstance(source, dict) and "subagent" in source:
            spawn = source["subagent"].get("thread_spawn", {}) if isinstance(source["subagent"], dict) else {}
            conversation.parent = text_of(spawn.get("parent_thread_id")) or "unknown"

    def _item(self, kind: str, item: dict[str, Any], at: datetime) -> None:
        if kind == "message":
            text = text_of(item["content"])
            if item["role"] == "assistant":
                self._agent(at, Text(text))
            elif item["role"] == "user" and not text.startswith("# AGENTS.md instructions"):
                self._user("sent", at, text)
        elif kind in ("function_call", "custom_tool_call", "local_shell_call"):
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            call = tool_call(item.get("name", "shell"), _decoded(arguments))
            self._last_call = text_of(item["call_id"])
            self._calls[self._last_call] = call
            if kind == "custom_tool_call" and call.name == "exec":
                self._script = call
            else:
                self._direct_calls.add(self._last_call)
            self._agent(at, call)
        elif kind in ("function_call_output", "custom_tool_call_output"):
            if ended := self._calls.pop(item["call_id"], None):
                _end(ended, text_of(item["output"]))
        elif kind not in _SILENT_ITEMS:
            self.conversation.skipped[UNKNOWN_PART] += 1

    def _event(self, kind: str, event: dict[str, Any], at: datetime) -> None:
        if kind == "user_message" and event.get("kind") in (None, "plain"):
            self._user(kind, at, text_of(event["message"]))
        elif kind == "item_completed" and event["item"]["type"] == "UserMessage":
            self._user("UserMessage", at, text_of(event["item"]["content"]))
        elif kind == "item_completed" and event["item"]["type"] in ("CommandExecution", "FileChange"):
            self._step(event["item"], at)
        elif kind == "thread_name_updated":
            self.conversation.title = text_of(event.get("thread_name"))
        elif kind == "collab_agent_spawn_end":
            child = text_of(event.get("new_thread_id"))
            if child:
                self.conversation.children.append(child)

    def _step(self, item: dict[str, Any], at: datetime) -> None:
        """What a script did is logged only as the screen showed it."""
        if not self._script or item.get("id") in self._direct_calls or item.get("source") == "user_shell":
            return
        if item["type"] == "FileChange":
            call = _file_change(item["changes"])
            self._script.paths, self._script.change = (), None  # Its source may have spelled out the same patch.
        else:
            call = tool_call("exec_command", {"command": item["command"]})
        if item.get("status") == "declined":
            call.refuse()
        elif item.get("status") != "in_progress":
            call.finish(failed=item.get("status") == "failed", exit_code=item.get("exit_code"))
        self._agent(at, call)

    def _user(self, way: str, at: datetime, text: str) -> None:
        message = Message("user", at, [Text(text.rpartition(_REQUEST_HEADING)[2])], self._last_call)
        self._users[way].append(message)
        self.conversation.messages.append(message)

    def _agent(self, at: datetime, part: Part) -> None:
        # A fork stamps its copied lines with the time of the fork, but keeps their call ids.
        self.conversation.messages.append(Message("agent", at, [part], self._last_call))


def _not_among(messages: list[Message], others: list[Message]) -> list[Message]:
    known = {(message.mark, str(message.parts)) for message in others}
    return [message for message in messages if (message.mark, str(message.parts)) not in known]


def _file_change(changes: dict[str, Any]) -> ToolCall:
    written = []
    for change in changes.values():
        if change.get("type") == "add":
            written.append(text_of(change.get("content")))
        diff = text_of(change.get("unified_diff")).split("\n")
        written += [line[1:] for line in diff if line.startswith("+") and not line.startswith("+++ ")]
    return ToolCall("apply_patch", paths=tuple(map(text_of, changes)), change="\n".join(written)[:KEPT_CHARACTERS])


def _decoded(text: Any) -> Any:
    with suppress(ValueError, TypeError):
        return json.loads(text)
    return text


def _end(call: ToolCall, output: str) -> None:
    header = output[:300].partition("\nOutput:")[0]
    result = _decoded(output) if output.startswith("{") else None
    if isinstance(result, dict):
        call.finish(exit_code=(result.get("metadata") or {}).get("exit_code"))
    elif code := _EXIT_CODE.search(header):
        call.finish(exit_code=int(code[1]))
    elif "rejected by user" in header:
        call.refuse()
    elif "Process running" not in header and "aborted" not in header:
        call.finish(failed="verification failed" in header)
