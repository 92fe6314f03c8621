"""Claude Code's logs: one file a conversation, and one for each subagent."""

import os
import re
from pathlib import Path
from typing import Any

from review_memory.collect.transcripts.conversation import (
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

_SILENT_BLOCKS = {"thinking", "redacted_thinking", "image", "document", "fallback", "server_tool_use"}
_PERSON = (None, "human", "user", "cli")
_NOT_TYPED = ("[Request interrupted by user", "This session is being continued from a previous conversation")
_REFUSED = ("The user doesn't want to proceed", "The user doesn't want to take this action", "Permission for this tool")
_FEEDBACK = re.compile(r"(?:the user said|reason for the rejection):\s*(.*?)(?:\n\nNote: The user's .*)?\Z", re.DOTALL)
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code (\d{1,9})\b")


def log_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"


def read_log(path: Path) -> Conversation:
    main, side = _Log(), _Log()
    for entry in records(path):
        if entry is None:
            main.conversation.skipped[UNREADABLE] += 1
            continue
        with main.conversation.record():
            (side if entry.get("isSidechain") else main).add(entry)
    if main.conversation.messages or not side.conversation.messages:
        return main.finished(log_name(path))
    child = side.finished(log_name(path))
    child.id, child.parent, child.forked_from = side.agent or f"{child.id}-{log_name(path)}", child.id, None
    child.skipped += main.conversation.skipped
    return child


class _Log:
    def __init__(self) -> None:
        self.conversation = Conversation("claude", "")
        self.agent = ""
        self._calls: dict[str | None, ToolCall] = {}

    def finished(self, name: str) -> Conversation:
        self.conversation.id = self.conversation.id or name
        return self.conversation

    def add(self, entry: dict[str, Any]) -> None:
        conversation, kind = self.conversation, entry["type"]
        if kind in ("custom-title", "ai-title"):
            conversation.title = text_of(entry.get("customTitle")) or conversation.title or text_of(entry["aiTitle"])
        elif kind == "attachment" and entry["attachment"].get("type") == "queued_command":
            self._queued(entry, entry["attachment"])
        elif kind in ("user", "assistant"):
            at = require_time(entry["timestamp"])
            self._place(entry)
            content = entry["message"]["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if entry.get("isCompactSummary"):
                conversation.messages.append(Message("agent", at, [Compaction(text_of(blocks))]))
                return
            found = [self._part(entry, block) for block in blocks]
            parts = [part for part in found if part]
            if parts:
                conversation.messages.append(Message("user" if kind == "user" else "agent", at, parts))

    def _place(self, entry: dict[str, Any]) -> None:
        conversation, session = self.conversation, text_of(entry.get("sessionId"))
        if conversation.id and session != conversation.id:  # A resumed log opens with a copy of the earlier one.
            conversation.forked_from = conversation.forked_from or conversation.id
        conversation.id = session or conversation.id
        conversation.directory = conversation.directory or text_of(entry.get("cwd"))
        self.agent = self.agent or text_of(entry.get("agentId"))

    def _queued(self, entry: dict[str, Any], queued: dict[str, Any]) -> None:
        """What the person types while the agent is working is attached to a later step."""
        if queued.get("commandMode", "prompt") == "prompt" and _from_person(queued):
            message = Message("user", require_time(entry["timestamp"]), [Text(text_of(queued["prompt"]))])
            self.conversation.messages.append(message)

    def _part(self, entry: dict[str, Any], block: dict[str, Any]) -> Part | None:
        kind = block["type"]
        if kind == "text":
            text = text_of(block["text"])
            said = _from_person(entry) if entry["type"] == "user" else not entry.get("isApiErrorMessage")
            return Text(text) if said and not text.startswith(_NOT_TYPED) else None
        if kind == "tool_use":
            self._calls[block.get("id")] = call = tool_call(block["name"], block.get("input"))
            return call
        if kind == "tool_result":
            if ended := self._calls.pop(block.get("tool_use_id"), None):
                _end(ended, block, entry.get("toolUseResult"))
        elif kind not in _SILENT_BLOCKS:
            self.conversation.skipped[UNKNOWN_PART] += 1
        return None


def _from_person(entry: dict[str, Any]) -> bool:
    return not entry.get("isMeta") and (entry.get("origin") or {}).get("kind") in _PERSON


def _end(call: ToolCall, result: dict[str, Any], details: Any) -> None:
    if result.get("is_error"):
        output = text_of(result.get("content"))
        if output.startswith(_REFUSED):
            call.refuse(feedback[1] if (feedback := _FEEDBACK.search(output)) else "")
        else:
            call.finish(failed=True, exit_code=int(code[1]) if (code := _EXIT_CODE.match(output)) else None)
        return
    call.finish()
    if call.name in ("Task", "Agent"):
        details = details if isinstance(details, dict) else {}
        call.child = text_of(details.get("agentId") or result.get("tool_use_id"))
        call.report = "" if details.get("isAsync") else text_of(details.get("content") or result.get("content"))
