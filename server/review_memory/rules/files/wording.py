"""Making a sentence safe to stand in a file that agents load."""

import html
import re
from itertools import groupby
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import HIDDEN, one_line

LONGEST_RULE = 1000

_TICKS_OR_SPAN = re.compile(r"\\\\|\\(?P<escaped>`)|(?P<ticks>`++)(?:(?P<code>.+?)(?<!`)(?P=ticks)(?!`))?")
_ACTIVE = re.compile(
    r"""
    \\?<!--.*?-->                                        # HTML can hide words from a reader.
    | (?P<tag>(?:(?<!\w)\w++)?\\?<(?:[A-Za-z/!?]|[^\s<>](?=[^\s<>]*@)))
    | \\?(?<![^\W_])@[^\s,;<]*[^\s,;<.:!?)"']            # Claude Code and Gemini import the file that @name names.
    | (?<![\w\\])__[^\W_]\w*__(?:\.\w+)*(?![\w<])        # Formatters take these for emphasis, and rewrite them.
    | (?<![\w*\\])\*\*?(?:kw)?args\b(?!\*)
    | (?<![\w./*\\-])[\w./*-]*?(?:\*\.\w|/\*|\*/)(?:[\w./*-]*[\w*/])?
    """,
    re.VERBOSE,
)
_BRACKET = re.compile(r"<|(?<![-=])>")
_REST_OF_WORD = re.compile(r">*\w*")
_UNCLOSED = re.compile(r"\S*")
_BLOCK_START = re.compile(r"^(?=#{1,6}(?: |$)|>|~~~|[-+*]$|\[[^\]]*\]:|\[[ xX]\] )|^\d{1,9}(?=[.)](?: |$))")


def clean_rule_text(text: str) -> str:
    """One line that renders as written, runs no command and imports no file. Cleaning it again changes nothing."""
    if hidden := HIDDEN.search(text) or HIDDEN.search(html.unescape(text)):
        raise ReviewMemoryError(f"The rule holds the hidden character U+{ord(hidden[0]):04X}. Type it again without.")
    line = re.sub(r"^(?:[-+*] )+", "", one_line(text))
    if not line:
        raise ReviewMemoryError("The rule is empty. Say in a sentence what to do.")
    line = _BLOCK_START.sub(lambda start: start[0] + "\\", _neutralised(line), count=1)
    if len(line) > LONGEST_RULE:
        raise ReviewMemoryError(f"The rule has {len(line):,} characters. Shorten it to {LONGEST_RULE:,} or split it.")
    return line


class _Piece(NamedTuple):
    text: str
    is_code: bool = False


def _neutralised(line: str) -> str:
    pieces, position = [], 0
    for found in _TICKS_OR_SPAN.finditer(line):
        if found["ticks"] or found["escaped"]:
            lone = found["escaped"] or found["ticks"]
            pieces += [*_prose(line[position : found.start()]), _Piece(found["code"] or lone, is_code=True)]
            position = found.end()
    pieces += _prose(line[position:])
    joined = ""
    for is_code, touching in groupby((piece for piece in pieces if piece.text), lambda piece: piece.is_code):
        text = "".join(piece.text for piece in touching)
        if is_code and joined.endswith(("!", "\\")):
            joined += " "  # A skill runs whatever follows "!`" as a command.
        joined += _code(text) if is_code else text
    return joined


def _prose(text: str) -> list[_Piece]:
    pieces = []
    while found := _ACTIVE.search(text):
        end = _tag_end(text, found.end() - 2) if found["tag"] else found.end()
        before = text[: found.start()].rstrip("!\\")  # Inside the span, these need no space after them.
        quoted, text = text[len(before) : end], text[end:]
        is_escape = not before or before.endswith((" ", "("))
        pieces += [_Piece(before), _Piece(quoted.removeprefix("\\") if is_escape else quoted, is_code=True)]
    return [*pieces, _Piece(text)]


def _tag_end(text: str, start: int) -> int:
    """The end of the whole name that has a bracket at `start`, as in `Map<K, List<V>>` or `test_<a>_<b>`."""
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "<" else -1
        if depth == 0:
            end = _end_of(_REST_OF_WORD, text, bracket.end())
            if not text.startswith("<", end):
                return end
        elif depth < 0:
            return bracket.end()
    return _end_of(_UNCLOSED, text, start)


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _code(content: str) -> str:
    """Markdown drops one space of padding on each side, so padding parts "!" from a backtick unseen."""
    content = content.replace("!`", "! `").replace("```!", "``` !")
    runs = {len(run) for run in re.findall("`+", content)}
    ticks = "`" * min(set(range(1, len(runs) + 2)) - runs)
    padded = content.endswith(("!", "`")) or content.startswith("`") or (len(ticks) > 2 and content[0] == "!")
    return f"{ticks} {content.strip()} {ticks}" if padded else f"{ticks}{content}{ticks}"
