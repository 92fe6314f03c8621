"""One script of a conversation, written the way each client stores it."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime

START_MS = 1_780_000_000_000
CLIENT_OF = {"opencode1": "opencode", "opencode2": "opencode", "claude": "claude", "codex": "codex"}

_TABLES = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS {sessions} (
        id text PRIMARY KEY, parent_id text, directory text, title text, time_created integer, time_updated integer);
"""
_TABLES_1 = """
    CREATE TABLE IF NOT EXISTS message (
        id text PRIMARY KEY, session_id text, time_created integer, time_updated integer, data text);
    CREATE TABLE IF NOT EXISTS part (id text PRIMARY KEY, message_id text, session_id text, data text);
"""
_TABLES_2 = """
    CREATE TABLE IF NOT EXISTS session_message (id text PRIMARY KEY, session_id text, type text, seq integer,
        time_created integer, time_updated integer, data text);
"""


@dataclass
class Person:
    text: str


@dataclass
class Agent:
    text: str


@dataclass
class Summary:
    text: str


@dataclass
class Tool:
    name: str
    input: dict
    exit: int = 0
    output: str = "TOOL-OUTPUT"
    feedback: str | None = None


def ran(command, exit=0, **fields):
    return Tool("bash", {"command": command}, exit, **fields)


def wrote(path, content):
    return Tool("write", {"filePath": path, "content": content})


def corrected(*corrections):
    """An edit, and then what the person thinks of it."""
    work = [Person("Add a config helper."), wrote("app.py", "os.path.join(a, b)"), Agent("Added it.")]
    return [*work, *map(Person, corrections), Agent("Understood.")]


@dataclass
class Script:
    id: str
    directory: object
    steps: list = field(default_factory=list)
    start: int = START_MS
    parent: str | None = None

    def timed(self):
        return [(number, self.start + 1000 * number, step) for number, step in enumerate(self.steps)]


def save(home, form, *scripts):
    """Store conversations where the client keeps them, replacing earlier versions. Returns the last file."""
    if form.startswith("opencode"):
        return _save_database(home / ".local/share/opencode/opencode.db", form == "opencode1", scripts)
    for script in scripts:
        folder = home / (".claude/projects/project" if form == "claude" else ".codex/sessions/2026/05/28")
        folder.mkdir(parents=True, exist_ok=True)
        entries = _claude(script) if form == "claude" else _codex(script)
        path = folder / f"{script.id}.jsonl"
        path.write_text("".join(json.dumps(entry) + "\n" for entry in entries), encoding="utf-8")
    return path


def export(script):
    info = {"id": script.id, "location": {"directory": str(script.directory)}}
    return {"info": info, "messages": [_message_2(at, step) for _, at, step in script.timed()]}


def _save_database(path, first_generation, scripts):
    path.parent.mkdir(parents=True, exist_ok=True)
    sessions = "session" if first_generation else "session_v2"
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(_TABLES.format(sessions=sessions) + (_TABLES_1 if first_generation else _TABLES_2))

        def put(table, *row):
            database.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)

        for script in scripts:
            put(sessions, script.id, script.parent, str(script.directory), "", script.start, script.start)
            for number, at, step in script.timed():
                key = f"{script.id}-{number:05}"
                if first_generation:
                    role = "user" if isinstance(step, Person) else "assistant"
                    info = {"role": role, "time": {"created": at}, "summary": isinstance(step, Summary)}
                    put("message", key, script.id, at, at, json.dumps(info))
                    put("part", key, key, script.id, json.dumps(_part_1(step)))
                else:
                    data = _message_2(at, step)
                    put("session_message", key, script.id, data.pop("type"), number, at, at, json.dumps(data))
    return path


def _part_1(step):
    if not isinstance(step, Tool):
        return {"type": "text", "text": step.text}
    state = {"status": "completed", "output": step.output, "metadata": {"exit": step.exit}}
    if step.feedback:
        refusal = "The user rejected permission to use this specific tool call with the following feedback: "
        state = {"status": "error", "error": refusal + step.feedback}
    return {"type": "tool", "tool": step.name, "state": {"input": step.input, **state}}


def _message_2(at, step):
    time = {"time": {"created": at}}
    if isinstance(step, Person):
        return {"type": "user", "text": step.text, **time}
    if isinstance(step, Summary):
        return {"type": "compaction", "status": "completed", "summary": step.text, **time}
    if isinstance(step, Agent):
        return {"type": "assistant", "content": [{"type": "text", "text": step.text}], **time}
    state = {"status": "completed", "content": [{"type": "text", "text": step.output}], "metadata": {"exit": step.exit}}
    if step.feedback:
        state = {"status": "error", "error": {"type": "permission.rejected", "message": step.feedback}}
    tool = {"type": "tool", "name": step.name, "state": {"input": step.input, **state}}
    return {"type": "assistant", "content": [tool], **time}


def _iso(at):
    return datetime.fromtimestamp(at / 1000, UTC).isoformat()


def _claude(script):
    for number, at, step in script.timed():
        entry = {"parentUuid": None, "cwd": str(script.directory), "sessionId": script.id, "timestamp": _iso(at)}
        if script.parent:
            entry |= {"isSidechain": True, "sessionId": script.parent, "agentId": script.id}
        if isinstance(step, Tool):
            use = {"type": "tool_use", "id": f"call{number}", "name": step.name.title(), "input": step.input}
            output = f"Exit code {step.exit}\n{step.output}" if step.exit else step.output
            if step.feedback:
                output = "The user doesn't want to proceed with this tool use. To tell you how to proceed, "
                output += f"the user said:\n{step.feedback}"
            result = {"type": "tool_result", "tool_use_id": use["id"], "content": output}
            yield entry | {"type": "assistant", "message": {"content": [use]}}
            yield entry | {"type": "user", "message": {"content": [result | {"is_error": output != step.output}]}}
        else:
            kind = "assistant" if isinstance(step, Agent) else "user"
            yield entry | {
                "type": kind,
                "message": {"content": step.text},
                "isCompactSummary": isinstance(step, Summary),
            }


def _codex(script):
    def line(at, kind, **payload):
        return {"timestamp": _iso(at), "type": kind, "payload": payload}

    source = {"subagent": {"thread_spawn": {"parent_thread_id": script.parent}}} if script.parent else "cli"
    yield line(script.start, "session_meta", id=script.id, cwd=str(script.directory), source=source)
    for number, at, step in script.timed():
        if isinstance(step, Tool):
            call = {"call_id": f"call-{script.start}-{number}"}
            yield line(
                at, "response_item", type="function_call", name=step.name, arguments=json.dumps(step.input), **call
            )
            output = f"Exit code: {step.exit}\nOutput:\n{step.output}"
            yield line(at, "response_item", type="function_call_output", output=output, **call)
        elif isinstance(step, Summary):
            yield line(at, "compacted", message=step.text)
        else:
            role = "user" if isinstance(step, Person) else "assistant"
            yield line(at, "response_item", type="message", role=role, content=[{"text": step.text}])
            if role == "user":
                yield line(at, "event_msg", type="user_message", message=step.text)
