"""Finding our list items in any Markdown text."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from review_memory.domain.proposal import Scope
from review_memory.domain.text import digest, one_line
from review_memory.targets.document import Document, markdown

if TYPE_CHECKING:
    from markdown_it.token import Token

BULLET = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")
_MARKER = re.compile(r"<!--[ \t]*rule:([A-Za-z0-9][\w.-]*?)[ \t]*-->[ \t]*$", re.ASCII | re.MULTILINE)
_SCOPED = re.compile(r"For files matching ((?:`[^`]+`, )*`[^`]+`): (.+)")
_PLAIN_ITEM = re.compile(r"[-+*] (?:[^\W\d_]|`(?!``))")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_NEEDS_PARSER = re.compile(r" {0,3}<| {1,3}(?:```|~~~)")


class RuleLine(NamedTuple):
    id: str
    item: str  # The whole list item on one line, without bullet and marker.
    line: int  # Counted from 1.
    last_line: int  # A formatter may have wrapped the item.

    @property
    def rule_text(self) -> str:
        return found[2] if (found := _SCOPED.fullmatch(self.item)) else self.item

    @property
    def scope(self) -> Scope | None:
        """The scope that the line itself states."""
        return tuple(re.findall("`([^`]+)`", found[1])) if (found := _SCOPED.fullmatch(self.item)) else None

    @property
    def digest(self) -> str:
        return item_digest(self.item)


def marker(rule_id: str) -> str:
    return f"<!-- rule:{rule_id} -->"


def scoped_item(rule_text: str, scope: Scope) -> str:
    if scope == "repository":
        return rule_text
    return f"For files matching {', '.join(f'`{glob}`' for glob in scope)}: {rule_text}"


def item_digest(item: str) -> str:
    """Unchanged by what formatters do: wrapping, padding, escapes and the choice of emphasis marks."""
    return digest(spoken(markdown(inline=True).parseInline(item)))[:16]


def spoken(tokens: "list[Token]") -> str:
    """What parsed Markdown says, without markup or whitespace."""
    parts = []
    for token in tokens:
        parts += [str(token.attrs.get(name, "")) for name in ("href", "src", "title")]
        parts += map(str, token.meta.values())  # A link definition renders as nothing, yet an agent reads it.
        parts.append(token.info if token.type == "fence" else "")
        parts.append(spoken(token.children) if token.children else token.content)
    return "".join("".join(parts).split())


def rule_lines(text: str) -> list[RuleLine]:
    """The list items that end in a marker. One quoted in prose, a quotation or a fence is not a rule."""
    if "rule:" not in text:
        return []
    document = Document(text)
    scanned = _scan(document)
    return list(parsed_rule_lines(document)) if scanned is None else scanned


def parsed_rule_lines(document: Document) -> Iterator[RuleLine]:
    tokens = document.blocks
    for index, token in enumerate(tokens):
        if token.type != "list_item_open" or not token.map or tokens[index + 1].type != "paragraph_open":
            continue
        first, content, following = token.map[0], tokens[index + 2].content, tokens[index + 4]
        if not BULLET.match(document.lines[first]):
            continue
        if found := _MARKER.search(content):
            last = first + content.count("\n", 0, found.start())
            yield RuleLine(found[1], one_line(content[: found.start()]), first + 1, last + 1)
        elif following.type == "html_block" and following.map and (found := _MARKER.match(following.content.strip())):
            yield RuleLine(found[1], one_line(content), first + 1, following.map[0] + 1)  # Wrapped before the marker.


def _scan(document: Document) -> list[RuleLine] | None:
    """Spare `recall` the parser's start-up where the answer is certain without it. None means that it is not."""
    rules: list[RuleLine] = []
    closing = None
    for number, ended in enumerate(document.lines[document.body_start :], document.body_start + 1):
        line = ended.rstrip("\r\n")
        if closing:
            closing = None if closing.fullmatch(line) else closing
        elif fence := _FENCE.match(line):
            closing = re.compile(rf" {{0,3}}{fence[0]}+[ \t]*")
        elif _NEEDS_PARSER.match(line) or (rules and rules[-1].line == number - 1 and re.match(r"\s+[-=|:]", line)):
            return None
        elif found := _MARKER.search(line):
            if not _PLAIN_ITEM.match(line):
                return None
            rules.append(RuleLine(found[1], one_line(line[2 : found.start()]), number, number))
    return rules
