"""Notes in Markdown or plain text: each paragraph or list item is one, with the code that goes with it."""

import re
from collections.abc import Iterator

from review_memory.domain.item import Authority, Comment, Found, Role, Skip, Thread, item_id
from review_memory.domain.text import digest
from review_memory.sources.decoding import Foreign
from review_memory.sources.merging import wording
from review_memory.sources.payload import place_of

_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ -] .*\n)*)+---\n")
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


def read_notes(text: str, project: str) -> Iterator[Found]:
    text = _PASTED_BULLET.sub(r"\1- ", _FRONT_MATTER.sub("", text))
    if _MARKUP.match(text):
        raise Foreign("HTML or XML, perhaps a sign-in or error page")
    if not _is_prose(text):
        raise Foreign("code or data, not notes")
    if _SENTENCE_A_LINE.fullmatch(f"{text.strip()}\n"):
        text = text.replace("\n", "\n\n")
    for heading, passage in _passages(text):
        yield Skip(reason="own_output") if _RULE_MARKER in passage else note(passage, project, under=heading)


def _is_prose(text: str) -> bool:
    lines = [line for line in _FENCE.sub("", text[:100_000]).splitlines() if line.strip()][:500]
    rows = [line for line in lines if _CODE_LINE.search(line[:300]) or not any(map(str.isalpha, line))]
    return (
        not text.startswith(("#!", "diff --git", "[{'", "{'"))
        and len(rows) <= 0.6 * len(lines)
        and not _is_table(lines)
    )


def _is_table(lines: list[str]) -> bool:
    """CSV whose header names no column of comments. Prose has a space after its commas."""
    return len(lines) > 1 and all(re.search(r"\S[,;\t]\S", line) for line in lines[:20])


def _passages(text: str) -> Iterator[tuple[str, str]]:
    heading, parts, leads_in = "", list[str](), False
    for kind, block in _blocks(text):
        joins = kind in ("fence", "code_block") or (leads_in and kind in ("paragraph_open", "blockquote_open"))
        if parts and not joins:
            yield heading, "\n\n".join(parts)
            parts = []
        if kind == "heading_open":
            heading = block
        elif kind != "hr":
            parts.append(_BULLET.sub("", block) if kind == "list_item_open" else block)
        leads_in = kind == "blockquote_open" or block.endswith(":")
    if parts:
        yield heading, "\n\n".join(parts)


def _blocks(text: str) -> Iterator[tuple[str, str]]:
    from markdown_it import MarkdownIt

    lines = text.split("\n")
    for token in MarkdownIt("commonmark").disable("inline").parse(text):
        outermost = token.level == (1 if token.type == "list_item_open" else 0)
        if token.map and outermost and not token.type.endswith("_list_open"):
            yield token.type, "\n".join(lines[slice(*token.map)]).strip()
