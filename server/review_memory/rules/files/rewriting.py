"""Taking a hand-written passage out of its file, or giving it new words. Every other byte stays."""

import re

from review_memory.core.errors import ReviewMemoryError
from review_memory.rules.files.markdown import Document, is_blank
from review_memory.rules.files.rule_lines import RuleLine

_OPENING = re.compile(r"(?:[ \t>]*(?:(?:[-+*]|\d{1,9}[.)])[ \t]+)?)*(?:\[[ xX]\][ \t]+)?")
_COMMENT = re.compile(r"[ \t]*<!--.*?-->")


def without_passage(text: str, passage: RuleLine) -> str:
    """A list item goes with all that is nested in it."""
    document = Document(text)
    start, end = passage.line - 1, passage.last_line
    for token in document.blocks:
        if token.type == "list_item_open" and token.map and token.map[0] == start:
            end = token.map[1]
    lines = document.lines
    while end > start + 1 and is_blank(lines[end - 1]):
        end -= 1
    follows_a_gap = start == 0 or is_blank(lines[start - 1])
    if follows_a_gap and end < len(lines) and is_blank(lines[end]):
        end += 1
    elif follows_a_gap and start and end == len(lines):
        start -= 1
    return document.spliced(start, end, [])


def with_new_words(text: str, passage: RuleLine, words: str) -> str:
    document = Document(text)
    start, end = passage.line - 1, passage.last_line
    old = "".join(document.lines[start:end])
    opening = _OPENING.match(document.lines[start])
    indent = opening[0] if opening else ""
    if any(token.type == "tr_open" and token.map and token.map[0] == start for token in document.blocks):
        words = _as_row(passage.item, words)
    return document.spliced(start, end, [indent + words + "".join(_COMMENT.findall(old))])


def _as_row(old: str, words: str) -> str:
    cells = words.strip("| ")
    if cells.count("|") != old.count("|"):
        raise ReviewMemoryError(f'That rule is a table row. Give each of its cells, as in "{old}".')
    return f"| {cells} |"
