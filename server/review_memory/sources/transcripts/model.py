"""A conversation, whichever client held it. Readers drop tool output and reasoning as they go."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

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
    def calls(self) -> list[ToolCall]:
        return [part for message in self.messages for part in message.parts if isinstance(part, ToolCall)]

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record inside this. If it is torn or has another shape, it costs only itself."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            self.skipped[UNREADABLE] += 1


@dataclass(frozen=True, slots=True)
class Listed:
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
