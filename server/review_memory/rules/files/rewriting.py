"""Taking a hand-written passage out of its file, or giving it new words. Every other byte stays."""

import re
from collections.abc import Iterable, Sequence

from review_memory.core.errors import ReviewMemoryError
from review_memory.rules.files.markdown import Document, is_blank
from review_memory.rules.files.rule_lines import RuleLine

_OPENING = re.compile(r"(?:[ \t\xa0>]*(?:(?:[-+*]|\d{1,9}[.)])[ \t\xa0]+)?)*(?:(?:\[[ xX]\]|\[![A-Z]+\])[ \t]+)?")
_ALERT = re.compile(r"[ \t>]*\[![A-Z]+\]\s*")
_COMMENT = re.compile(r"[ \t]*<!--.*?-->", re.DOTALL)
_CODE_SPAN = re.compile(r"(`+).+?\1")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


def without_passage(text: str, passage: RuleLine, rule_starts: Iterable[int] = ()) -> str:
    """A list item goes with what is nested in it, unless another rule starts there. Then all that moves up instead."""
    document = Document(text)
    start, end = passage.line - 1, passage.last_line
    for token in document.blocks:
        if token.type == "list_item_open" and token.map and token.map[0] == start:
            end = token.map[1]
    lines = document.lines
    while end > start + 1 and is_blank(lines[end - 1]):
        end -= 1
    if any(passage.last_line < line <= end for line in rule_starts):
        return document.spliced(start, end, _moved_up(lines[start], lines[passage.last_line : end]))
    if comments := _comments(lines[start:end]):
        return document.spliced(start, end, (_margin(lines[start]) + comments.lstrip()).split("\n"))
    follows_a_gap = start == 0 or is_blank(lines[start - 1])
    if follows_a_gap and end < len(lines) and is_blank(lines[end]):
        end += 1
    elif follows_a_gap and start and end == len(lines):
        start -= 1
    return document.spliced(start, end, [])


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t\xa0>"))]


def _moved_up(parent: str, nested: Sequence[str]) -> list[str]:
    inner = _margin(next(line for line in nested if line.strip(" \t>\r\n")))
    moved = []
    for line in nested:
        text = line.rstrip("\r\n")
        if text.startswith(inner):
            text = _margin(parent) + text.removeprefix(inner)
        moved.append(text)
    return moved


def _comments(lines: Sequence[str]) -> str:
    """They are no part of a rule's words, so a person who retires or rewords it has not seen them."""
    prose = _CODE_SPAN.sub("", "\n".join(line.rstrip("\r\n") for line in lines))
    return "" if "```" in prose or "~~~" in prose else "".join(_COMMENT.findall(prose))


def with_new_words(text: str, passage: RuleLine, words: str) -> str:
    document = Document(text)
    start, end = passage.line - 1, passage.last_line
    if end > start + 1 and _ALERT.fullmatch(document.lines[start]):
        start += 1
    opening = _OPENING.match(document.lines[start])
    indent = opening[0] if opening else ""
    if any(token.type == "tr_open" and token.map and token.map[0] == start for token in document.blocks):
        row = _as_row(document.lines[start].removeprefix(indent), passage.item, words)
        return document.spliced(start, end, [indent + row])
    return document.spliced(start, end, (indent + words + _comments(document.lines[start:end])).split("\n"))


def _as_row(row: str, old: str, words: str) -> str:
    """Each cell stays in its column, also where others are empty."""
    cells = _CELL_BORDER.split(row.rstrip())
    filled = [place for place, cell in enumerate(cells) if _COMMENT.sub("", cell).strip()]
    given = re.split(r"\s+\|\s+", words.strip("| "))
    if len(given) != len(filled):
        given = _CELL_BORDER.split(words.strip("| "))
    if len(given) != len(filled):
        raise ReviewMemoryError(f'That rule is a table row. Give each of its cells, as in "{old}".')
    for place, new in zip(filled, given, strict=True):
        escaped = _CELL_BORDER.sub(r"\\|", new.strip())
        cells[place] = f" {escaped}{_comments([cells[place]])} "
    return "|".join(cells).strip()
