"""Notes in Markdown or plain text: each paragraph, list item or table row is one, with the code that goes with it."""

import re
from collections.abc import Iterator
from textwrap import dedent
from typing import NamedTuple

from review_memory.collect.readers.columns import named_columns
from review_memory.collect.readers.decoding import Foreign, Unreadable, Warn
from review_memory.collect.readers.table import TableRow, read_rows
from review_memory.core.markdown import markdown, split_frontmatter
from review_memory.core.records.item import Authority, Comment, Found, Role, Skip, Thread, item_id
from review_memory.core.text import digest
from review_memory.forges.payload import place_of
from review_memory.forges.threads import wording

_FIELDS = re.compile(r"(?:[\w-]+:.*\n(?:[ -] .*\n)*)+")
_MARKUP = re.compile(r"\s*<(?:!doctype|\?xml|html|svg)", re.I)
_FENCE = re.compile(r"^ *```.*?^ *```", re.S | re.M)
_CODE_LINE = re.compile(
    r"[;{}(\[,]\s*$|^\s*(?:[\w.\[\]]+ ?= ?\S|(?:import|from \S+ import|def|class|#include) |[\w-]+:$)"
)
_BULLET = re.compile(r"^\s*(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\] )?")
_PASTED_BULLET = re.compile(r"(?m)^( *)(?:[•◦▪][ \t\xa0]*|[-*+]\xa0)")  # From a web page or a word processor.
_SENTENCE_A_LINE = re.compile(r"(?:[^\W\d][^\n]*[.!。] *\n){3,}+")  # A list without bullets, not a wrapped paragraph.
_URL = re.compile(r"https?://[^\s<>)\]]+")
_RULE_MARKER = "<!-- rule:"
_ONE_FENCE = re.compile(r"\s*```(?:markdown|md)?\n(\|[^`]*)```\s*")  # A table, as a chat assistant hands it over.
_CLAUSE = re.compile(r"\s*[^\W\d]+(?:,? [^\s=(){}\[\]]+){2,}[;,]\s*")  # Ends as code does, but is only words.
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_FULL_STOPS = (".", "!", "。")


class _Block(NamedTuple):
    kind: str
    line: int  # Counted from 1.
    text: str
    depth: int = 0  # Of a heading.


def note(
    text: str, project: str, *, role: Role = "reviewer", authority: Authority = "unknown", under: str = ""
) -> Thread:
    """A note is its own occasion, unless it or the heading it is `under` links to a pull request."""
    key = f"note-{digest(wording(text))[:12]}"
    place = place_of(*_URL.findall(f"{text} {under}"))
    return Thread(
        id=item_id(project, key),
        source_type="note",
        source_reference=place.url if place else key,
        repository=project,
        occasion=place.occasion if place else key,
        comments=(Comment(id=key, text=text, role=role, authority=authority),),
    )


def read_notes(text: str, project: str, warn: Warn | None = None) -> Iterator[Found]:
    text = _blank_frontmatter(text)
    text = dedent(_PASTED_BULLET.sub(r"\1- ", text))
    if fenced := _ONE_FENCE.fullmatch(text):
        text = f"\n{fenced[1]}"
    if _MARKUP.match(text):
        raise Foreign("HTML or XML, perhaps a sign-in or error page")
    if not _is_prose(text):
        raise Foreign("code or data, not notes")
    if _SENTENCE_A_LINE.fullmatch(f"{text.strip()}\n"):
        text = text.replace("\n", "\n\n")
    blocks, problems = _blocks(text), list[str]()
    for heading, passage in _passages(blocks):
        if _RULE_MARKER in passage:
            yield Skip(reason="own_output")
        else:
            yield note(passage, project, under=heading)
    for block in blocks:
        if block.kind == "table_open":
            yield from _table(block, project, problems, warn)
    if problems:
        raise Unreadable(problems[0])


def _blank_frontmatter(text: str) -> str:
    """Notes may also stand between two lines of dashes, so only fields count as a header."""
    parts = split_frontmatter(text)
    if parts is None or not _FIELDS.fullmatch(parts.header):
        return text
    return "\n" * (parts.header.count("\n") + 2) + parts.body  # Messages keep their line numbers.


def _is_prose(text: str) -> bool:
    lines = [line for line in _FENCE.sub("", text[:100_000]).splitlines() if line.strip()][:500]
    if text.startswith(("#!", "diff --git", "[{'", "{'")) or _is_table(lines):
        return False
    return sum(map(_is_code, lines)) <= 0.6 * len(lines)


def _is_code(line: str) -> bool:
    if not any(map(str.isalpha, line)):
        return True
    return bool(_CODE_LINE.search(line[:300])) and not _BULLET.match(line) and not _CLAUSE.fullmatch(line[:300])


def _is_table(lines: list[str]) -> bool:
    """CSV whose header names no column of comments. Prose has a space after its commas."""
    return len(lines) > 1 and all(re.search(r"\S[,;\t]\S", _BULLET.sub("", line)) for line in lines[:20])


def _passages(blocks: list[_Block]) -> Iterator[tuple[str, str]]:
    heading, parts, leads_in = "", list[str](), False
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        kind = block.kind
        joins = kind in ("fence", "code_block") or (leads_in and kind in ("paragraph_open", "blockquote_open"))
        if parts and not joins:
            yield heading, "\n\n".join(parts)
            parts = []
        if kind == "heading_open":
            if remark := _remark_in_heading(block, following):
                parts.append(remark)
            else:
                heading = block.text
        elif kind not in ("hr", "table_open"):
            parts.append(_BULLET.sub("", block.text) if kind == "list_item_open" else block.text)
        leads_in = kind == "blockquote_open" or block.text.endswith(":")
    if parts:
        yield heading, "\n\n".join(parts)


def _remark_in_heading(heading: _Block, following: _Block | None) -> str | None:
    """A sentence above a line of dashes is a heading to Markdown. So is a remark with nothing under it."""
    underlined = not heading.text.startswith("#")
    words = heading.text.rpartition("\n")[0] if underlined else heading.text.strip("#").strip()
    heads_nothing = following is None or 0 < following.depth <= heading.depth
    is_sentence = words.endswith(_FULL_STOPS) or "\n" in words
    return words if is_sentence or (heads_nothing and len(words.split()) > 2) else None


def _table(block: _Block, project: str, problems: list[str], warn: Warn | None) -> Iterator[Found]:
    """Without a column of comments, each row is a note. So is a remark that follows without a gap."""
    (_, top), _, *below = enumerate(block.text.split("\n"), block.line)
    header, rows = _cells(top), []
    for number, line in below:
        cells = _cells(line)
        if _RULE_MARKER in line:
            yield Skip(reason="own_output")
        elif "text" in named_columns(header) and _CELL_BORDER.search(line):
            rows.append(TableRow(number, cells))
        elif any(cells):
            yield note(" | ".join(filter(None, cells)), project)
    try:
        if rows:
            yield from read_rows(header, rows, project, problems, warn)
    except Unreadable as error:
        problems.append(str(error))


def _cells(line: str) -> list[str]:
    cells = _CELL_BORDER.split(line.strip().removeprefix("|"))
    if not cells[-1]:
        cells.pop()
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _blocks(text: str) -> list[_Block]:
    lines, blocks = text.split("\n"), []
    for token in markdown(inline=False, definitions=False).parse(text):
        outermost = token.level == (1 if token.type == "list_item_open" else 0)
        if token.map and outermost and not token.type.endswith("_list_open"):
            depth = int(token.tag[1]) if token.type == "heading_open" else 0
            blocks.append(_Block(token.type, token.map[0] + 1, "\n".join(lines[slice(*token.map)]).strip(), depth))
    return blocks
