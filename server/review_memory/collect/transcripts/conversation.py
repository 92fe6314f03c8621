"""A conversation, whichever client held it, and what its tool calls were for. Tool output is dropped."""

import codecs
import gzip
import io
import json
import re
import shlex
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Literal, TextIO, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LOG_SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.gz")
CUT_SHORT = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)

_DECODER = json.JSONDecoder(strict=False)
_PADDING = re.compile(r"[\s\0\ufeff]*")  # A crash leaves zeros where the disk had not been written.
_OBJECT = re.compile(r'\{\s*"')
_MOST_FAILURES = 200  # In one line. A tear spoils only the few objects that enclose it.
_LONGEST_LINE = 128 * 1024**2


def open_text(path: Path) -> TextIO:
    """Codex compresses its older logs, and PowerShell's `>` saves an export as UTF-16."""
    with _unpacked(path) as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(_unpacked(path), encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def _unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\x28\xb5\x2f\xfd":
        return cast(IO[bytes], zstd.ZstdFile(path))
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(path))
    return path.open("rb")


def log_name(path: Path) -> str:
    """The same before and after the log is compressed."""
    return Path(path.name.removesuffix(".zst").removesuffix(".gz")).stem


def lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        while line := file.readline(_LONGEST_LINE):
            if not line.isspace():
                yield line


def records(path: Path) -> Iterator[dict[str, Any] | None]:
    """Every whole record, and None for each stretch that is not one."""
    try:
        for line in lines(path):
            yield from _records_in(line)
    except CUT_SHORT:
        yield None


def _records_in(line: str) -> Iterator[dict[str, Any] | None]:
    """A client that was killed in mid-line appends its next record to the stump."""
    read_to = search_from = failures = 0
    while failures < _MOST_FAILURES:
        opening = _OBJECT.search(line, search_from)
        if not opening:
            break
        try:
            found, search_from = _DECODER.raw_decode(line, opening.start())
        except (ValueError, RecursionError):
            search_from, failures = opening.end() - 1, failures + 1
            continue
        after_damage = not _PADDING.fullmatch(line, read_to, opening.start())
        if after_damage and not _stands_alone(found, line, opening.start(), search_from):
            continue
        if after_damage:
            yield None
        yield found
        read_to = search_from
    if not _PADDING.fullmatch(line, read_to):
        yield None


def _stands_alone(found: dict[str, Any], line: str, start: int, end: int) -> bool:
    """Whether this is a record, and not a part of the torn one, such as a subagent's message."""
    may_be_nested = line[max(0, start - 2) : start].rstrip().endswith((":", ",", "["))
    return "type" in found and "timestamp" in found and (not may_be_nested or line.startswith("\n", end))


UNREADABLE = "unreadable transcript record"
UNKNOWN_PART = "unknown transcript part"


@dataclass(slots=True)
class Text:
    text: str


@dataclass(slots=True)
class Compaction:
    summary: str


@dataclass(slots=True)
class ToolCall:
    name: str
    command: str = ""
    paths: tuple[str, ...] = ()
    change: str | None = None  # The start of what it wrote. None when the tool is not an editor.
    todos: tuple[str, ...] | None = None  # The open ones, when the tool keeps the list.
    outcome: Literal["ok", "failed", "refused", "unfinished"] = "unfinished"
    exit_code: int | None = None
    feedback: str = ""  # What the person typed when refusing it.
    child: str | None = None  # The subagent that it started, whose last words are `report`.
    report: str = ""
    title: str = ""

    def finish(self, *, failed: bool = False, exit_code: object = None) -> None:
        self.exit_code = exit_code if isinstance(exit_code, int) else None
        self.outcome = "failed" if failed or self.exit_code else "ok"

    def refuse(self, feedback: str = "") -> None:
        self.outcome, self.feedback = "refused", feedback


Part = Text | Compaction | ToolCall


@dataclass(slots=True)
class Message:
    role: Literal["user", "agent"]
    at: datetime
    parts: list[Part]
    mark: str | None = None  # Its place in the conversation, for a client whose forks give their copies a new time.

    def key(self, origin: str) -> str:
        """The same for this message and for its copy in any fork of the conversation `origin`."""
        return self.at.isoformat() if self.mark is None else f"{origin}:{self.mark}"


@dataclass(slots=True)
class Conversation:
    client: str
    id: str
    directory: str = ""
    title: str = ""
    parent: str | None = None  # Set for a subagent, whose "user" is a model.
    forked_from: str | None = None
    children: list[str] = field(default_factory=list)
    messages: list[Message] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)
    todos: tuple[str, ...] | None = None  # The open ones, when the client keeps the list apart from the messages.

    @property
    def parts(self) -> Iterator[Part]:
        for message in self.messages:
            yield from message.parts

    @property
    def calls(self) -> list[ToolCall]:
        return [part for part in self.parts if isinstance(part, ToolCall)]

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record inside this. If it is torn or has another shape, it costs only itself."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            self.skipped[UNREADABLE] += 1


@dataclass(frozen=True, slots=True)
class FoundConversation:
    """A conversation that has been found but not read."""

    key: str
    signature: str  # Changes when the conversation does.
    updated: float
    read: Callable[[], Conversation]


def text_of(value: Any) -> str:
    """A string, or the text blocks of a list, without the half characters that clients leave when they cut text."""
    if isinstance(value, dict):
        return text_of(value.get("text"))
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else value.encode("utf-8", "ignore").decode()


def require_time(value: Any) -> datetime:
    """Read epoch milliseconds or ISO 8601. Anything else raises, which makes its record unreadable."""
    if isinstance(value, str):
        parsed = datetime.fromisoformat(value)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    try:
        return datetime.fromtimestamp(value / 1000, UTC)
    except OSError as error:
        raise ValueError(value) from error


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
