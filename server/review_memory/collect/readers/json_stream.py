"""JSON objects from a stream, whether they come in an array, in pages, one a line or simply in a row."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple, cast

from review_memory.collect.readers.decoding import Foreign, Unreadable
from review_memory.forges.payload import Payload

MAX_DEPTH = 64
MAX_RECORD = 128 * 1024**2

_LOOKAHEAD = 64 * 1024
_OPENING = (
    r"(?:\[\s*)*\{\s*[\"}]|(?:\[\s*)+(?:\]\s*(?:$|[\[\],])|null\b|\"[^\"\n]*\"\s*,|\Z)"
    r"|\{\s*\Z|\)\]\}'|HTTP/[\d.]+ \d{3}"
)
_START = re.compile(
    rf"(?:[\s\ufeff\x1e]|null\n)*+(?:[^\n`{{\[][^\n`]{{0,200}}\n\s*){{0,3}}?(?:```\w*\n)?(?={_OPENING})"
)
_BETWEEN = re.compile(r"(?:[\s,\ufeff\x1e\x1a]+|null|\)\]\}'|```\w*)*")
_HTTP_HEAD = re.compile(r"HTTP/[\d.]+ (\d{3})[^\n]*(?:\n[\w-]+:[^\n]*)*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# Data frames write a column of ids with gaps as 42.0 and NaN.
_DECODER = json.JSONDecoder(
    parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else float(text), parse_constant=lambda _: None
)


class HttpHead(NamedTuple):
    """What `curl -i` and `gh api -i` print above each page."""

    status: int
    text: str


def json_start(head: str) -> int | None:
    """Where the JSON begins, below at most a few lines of title. None if the text is something else."""
    found = _START.match(head[:_LOOKAHEAD])
    return found.end() if found else None


def too_deep() -> Unreadable:
    return Unreadable(f"is nested more than {MAX_DEPTH} levels deep, which no export is.")


def _may_continue(error: json.JSONDecodeError) -> bool:
    """Whether the text merely ends, in a string or in a word such as `false`."""
    rest = error.doc[error.pos : error.pos + 9]
    return error.msg.startswith("Unterminated") or (len(rest) < 9 and "}" not in rest)


class JsonStream:
    """One record is in memory at a time. A damaged one costs only itself, and is raised after the last good one."""

    def __init__(self, head: str, start: int, rest: Iterator[str]) -> None:
        self._text, self._at, self._rest = head, start, rest
        self._lines_dropped = 0
        self._depth = 0
        self._ended = False
        self._damage: list[Unreadable] = []

    def __iter__(self) -> Iterator[Payload | HttpHead]:
        while mark := self._next_mark():
            if mark == "{":
                record = self._record()
                if record is not None:
                    yield record
            elif mark in "[]":
                self._depth = self._depth + 1 if mark == "[" else max(0, self._depth - 1)
                self._at += 1
                if self._depth > MAX_DEPTH:
                    raise too_deep()
            elif head := _HTTP_HEAD.match(self._text, self._at):
                self._at = head.end()
                yield HttpHead(int(head[1]), head[0])
            elif self._depth and mark in '"-0123456789' and not self._damage:
                raise Foreign("a JSON list of plain values")
            else:
                self._skip_damage("this is not JSON", self._at)
        if self._depth and not self._damage:
            self._damage.append(self._cut_short())
        if self._damage:
            raise self._damage[0]

    def _next_mark(self) -> str:
        while True:
            self._at += len(gap[0]) if (gap := _BETWEEN.match(self._text, self._at)) else 0
            if len(self._text) - self._at >= _LOOKAHEAD or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _record(self) -> Payload | None:
        while True:
            try:
                record, end = _DECODER.raw_decode(self._text, self._at)
                if _SURROGATE.search(self._text, self._at, end):  # Half of a pair, in any field, could not be stored.
                    record = json.loads(json.dumps(record, ensure_ascii=False).encode(errors="ignore"))
                self._at = end
            except RecursionError:
                raise too_deep() from None
            except json.JSONDecodeError as error:
                if not _may_continue(error):
                    self._skip_damage(error.msg.removesuffix(" at").lower(), error.pos)
                elif self._read_more():
                    continue
                else:
                    self._damage.append(self._cut_short())
                    self._at = len(self._text)
            except ValueError:
                self._skip_damage("a number is too long", self._at)
            else:
                return cast(Payload, record)
            return None

    def _read_more(self) -> bool:
        """At least double what is unread, so that a long record is parsed a few times and not hundreds."""
        unread = len(self._text) - self._at
        if unread > MAX_RECORD:
            raise Unreadable(f"has one JSON object of over {MAX_RECORD // 1024**2} MiB. Export it in pages.")
        pieces, size = [], 0
        while not self._ended and size <= unread:
            try:
                pieces.append(next(self._rest))
                size += len(pieces[-1])
            except StopIteration:
                self._ended = True
            except Unreadable as error:
                self._damage.insert(0, error)
                self._ended = True
        if size:
            self._lines_dropped += self._text.count("\n", 0, self._at)
            self._text, self._at = "".join([self._text[self._at :], *pieces]), 0
        return size > 0

    def _skip_damage(self, cause: str, position: int) -> None:
        """Carry on at the next record that starts a line as deeply indented as this one."""
        if not self._damage:
            self._damage.append(Unreadable(f"is damaged at line {self._line(position):,} ({cause}). Export it again."))
        before = self._text[self._text.rfind("\n", 0, self._at) + 1 : self._at]
        next_record = re.compile(f"\n{before if before.isspace() else ''}(?=[{{\\[])")
        while not (found := next_record.search(self._text, self._at)):
            self._at = max(self._at, len(self._text) - len(before[:200]) - 1)
            if not self._read_more():
                self._at = len(self._text)
                return
        self._at = found.end()

    def _cut_short(self) -> Unreadable:
        return Unreadable(f"is cut short at line {self._line(len(self._text) - 1):,}. Export it again.")

    def _line(self, position: int) -> int:
        return self._lines_dropped + self._text.count("\n", 0, position) + 1
