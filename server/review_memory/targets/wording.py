"""Making a sentence safe to stand in a file that agents load."""

import html
import re

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import HIDDEN, one_line

LONGEST_RULE = 1000

_TICKS_OR_SPAN = re.compile(r"\\\\|\\(?P<escaped>`)|(?P<ticks>`++)(?:(?P<code>.+?)(?<!`)(?P=ticks)(?!`))?")
# Claude Code and Gemini import the file that a bare @name names, and HTML can hide words from a reader.
_ACTIVE = re.compile(r"\\?<!--.*?-->|\w*\\?<[A-Za-z/!?](?:[^<>]*>+|\S*)|\\?(?<![^\W_])@[^\s,;<]*[^\s,;<.:!?)\"']")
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


def _neutralised(line: str) -> str:
    pieces, position = [], 0
    for found in _TICKS_OR_SPAN.finditer(line):
        if found["ticks"] or found["escaped"]:
            lone = found["escaped"] or found["ticks"]
            pieces += [*_prose(line[position : found.start()]), _code(found["code"] or lone)]
            position = found.end()
    joined = ""
    for piece in filter(None, [*pieces, *_prose(line[position:])]):
        # A skill runs whatever follows "!`" as a command, and touching spans would read as one.
        joined += f" {piece}" if piece[0] == "`" and joined.endswith(("!", "`", "\\")) else piece
    return joined


def _prose(text: str) -> list[str]:
    pieces, position = [], 0
    for found in _ACTIVE.finditer(text):
        pieces += [text[position : found.start()], _code(found[0].removeprefix("\\"))]
        position = found.end()
    return [*pieces, text[position:]]


def _code(content: str) -> str:
    """Markdown drops one space of padding on each side, so padding parts "!" from a backtick unseen."""
    content = content.replace("!`", "! `").replace("```!", "``` !")
    runs = {len(run) for run in re.findall("`+", content)}
    ticks = "`" * min(set(range(1, len(runs) + 2)) - runs)
    padded = content.endswith(("!", "`")) or content.startswith("`") or (len(ticks) > 2 and content[0] == "!")
    return f"{ticks} {content.strip()} {ticks}" if padded else f"{ticks}{content}{ticks}"
