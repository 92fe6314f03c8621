"""OpenCode's messages, from its exports or its database. That also holds credentials, so it is never copied."""

import json
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from review_memory.collect.transcripts.conversation import (
    OPEN_TODO,
    UNKNOWN_PART,
    Compaction,
    Conversation,
    FoundConversation,
    Message,
    Part,
    Text,
    ToolCall,
    require_time,
    text_of,
    tool_call,
)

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
        wrapped = _REPORT.search(output)
        call.report = (wrapped[2] if wrapped else output).strip()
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


BUSY_SECONDS = 2.0

_MESSAGES_OF = {"session": "message", "session_v2": "session_message"}
_AMONG = "IN (SELECT value FROM json_each(?))"


class SessionRow(NamedTuple):
    id: str
    directory: str
    title: str | None
    parent: str | None
    forked_from: str | None
    updated: int


def database_files() -> list[Path]:
    data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "opencode"
    if named := os.environ.get("OPENCODE_DB"):
        return [data / named]
    return [data / "opencode.db", *sorted(data.glob("opencode-*.db"))]


@contextmanager
def list_database(path: Path, wanted: Callable[[str, str | None, str], bool]) -> Iterator[list[FoundConversation]]:
    """Both generations' conversations for which `wanted(id, parent, directory)` holds, as of one moment."""
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=BUSY_SECONDS)) as database:
        database.text_factory = partial(bytes.decode, errors="replace")
        database.execute("BEGIN")
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        generations = [table for table, messages in _MESSAGES_OF.items() if {table, messages} <= tables]
        if not generations:
            raise sqlite3.DatabaseError("it has no OpenCode conversation tables")
        listed: list[FoundConversation] = []
        for table in generations:
            listed += _Generation(database, table, wanted).listed(path)
        yield listed


class _Generation:
    def __init__(self, database: sqlite3.Connection, table: str, wanted: Callable[[str, str | None, str], bool]):
        self._database, self._table, self._messages = database, table, _MESSAGES_OF[table]
        columns = {row[1] for row in database.execute(f"PRAGMA table_info({table})")}
        fork = "fork_session_id" if "fork_session_id" in columns else "NULL"
        rows = database.execute(
            f"SELECT id, directory, title, parent_id, {fork}, time_updated FROM {table} ORDER BY time_created"
        )
        self._sessions = [each for each in map(SessionRow._make, rows) if wanted(each.id, each.parent, each.directory)]
        self._ids = json.dumps([session.id for session in self._sessions])

    def listed(self, path: Path) -> Iterator[FoundConversation]:
        stamps = dict(
            self._database.execute(
                f"SELECT session_id, count(*) || ':' || max(time_updated) FROM {self._messages} "
                f"WHERE session_id {_AMONG} GROUP BY session_id",
                (self._ids,),
            )
        )
        for session in self._sessions:
            key, signature = f"{path.name}/{self._table}/{session.id}", f"{session.updated}:{stamps.get(session.id)}"
            yield FoundConversation(key, signature, session.updated / 1000, partial(self._read, session))

    def _read(self, session: SessionRow) -> Conversation:
        conversation = Conversation(
            "opencode", session.id, session.directory, session.title or "", session.parent, session.forked_from
        )
        conversation.children = [other.id for other in self._sessions if other.parent == session.id]
        if self._table == "session":
            self._read_1(conversation)
        else:
            self._read_2(conversation)
        return conversation

    def _read_1(self, conversation: Conversation) -> None:
        parts = defaultdict(list)
        for message, row in self._rows(conversation, "part", "message_id, rowid", "id"):
            parts[message].append(row)
        for key, created, data in self._rows(conversation, "message", "id, time_created, data", "time_created, id"):
            with conversation.record():
                add_message_1(conversation, json.loads(data), self._parts(conversation, parts[key]), created)
        with suppress(sqlite3.OperationalError):  # Without the table, the to-do tool's calls tell.
            query = "SELECT content, status FROM todo WHERE session_id = ? ORDER BY position"
            if todos := self._database.execute(query, (conversation.id,)).fetchall():
                conversation.todos = tuple(content for content, status in todos if status in OPEN_TODO)

    def _parts(self, conversation: Conversation, rows: list[int]) -> Iterator[Any]:
        for row in rows:
            with conversation.record():
                yield json.loads(self._database.execute("SELECT data FROM part WHERE rowid = ?", (row,)).fetchone()[0])

    def _read_2(self, conversation: Conversation) -> None:
        for kind, created, data in self._rows(conversation, "session_message", "type, time_created, data", "seq"):
            with conversation.record():
                add_message_2(conversation, kind, json.loads(data), created)

    def _rows(self, conversation: Conversation, table: str, columns: str, order: str) -> sqlite3.Cursor:
        rows = json.dumps(self._row_numbers[table][conversation.id])
        return self._database.execute(f"SELECT {columns} FROM {table} WHERE rowid {_AMONG} ORDER BY {order}", (rows,))

    @cached_property
    def _row_numbers(self) -> dict[str, dict[str, list[int]]]:
        """One pass a table, so that reading stays linear whichever indexes this release of OpenCode keeps."""
        numbers: dict[str, dict[str, list[int]]] = {}
        tables = ("message", "part") if self._table == "session" else ("session_message",)
        for table in tables:
            numbers[table] = defaultdict(list)
            query = f"SELECT session_id, rowid FROM {table} WHERE session_id {_AMONG}"
            for session, row in self._database.execute(query, (self._ids,)):
                numbers[table][session].append(row)
        return numbers
