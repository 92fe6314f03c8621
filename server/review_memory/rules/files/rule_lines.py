"""A rule as lines of a file, and finding our own list items in any Markdown text."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from review_memory.core.markdown import markdown
from review_memory.core.records.proposal import Scope
from review_memory.core.text import digest, one_line
from review_memory.rules.files.markdown import Document

if TYPE_CHECKING:
    from markdown_it.token import Token

BULLET = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")
_ANY_MARKER = re.compile(r"<!--\s*rule:([A-Za-z0-9](?a:[\w.-]*?))\s*-->")  # An editor may wrap inside it.
_LAST_MARKER = re.compile(rf"{_ANY_MARKER.pattern}[ \t]*$", re.MULTILINE)
_CODE_SPAN = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)", re.DOTALL)
_SCOPED = re.compile(r"For files matching ((?:`[^`]+`(?:, ?|,? and |,? or ))*`[^`]+`): (.+)")


class RuleLine(NamedTuple):
    id: str
    item: str  # The whole list item on one line, without bullet and marker.
    line: int  # Counted from 1.
    last_line: int  # A formatter may have wrapped the item.

    @property
    def rule_text(self) -> str:
        found = _SCOPED.fullmatch(self.item)
        return found[2] if found else self.item

    @property
    def scope(self) -> Scope | None:
        """The scope that the line itself states."""
        found = _SCOPED.fullmatch(self.item)
        return tuple(re.findall("`([^`]+)`", found[1])) if found else None

    @property
    def digest(self) -> str:
        return item_digest(self.item)


class Directive(NamedTuple):
    """A passage that asks for something, and carries no marker."""

    words: str  # Its own.
    lead_in: str  # What must be read before them, if anything.
    heading: str
    line: int
    last_line: int

    @property
    def text(self) -> str:
        return f"{self.lead_in} {self.words}".lstrip()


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


def marked_ids(text: str) -> dict[str, int]:
    """The line of each marker, whether or not it stands in a list item."""
    lines: dict[str, int] = {}
    line, position = 1, 0
    for found in _ANY_MARKER.finditer(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        lines.setdefault(found[1], line)
    return lines


def rule_lines(text: str) -> list[RuleLine]:
    """The list items that carry a marker. One quoted in prose, code, a quotation or a fence is not a rule."""
    if not _ANY_MARKER.search(text):
        return []
    return list(_marked_items(Document(text)))


def _marked_items(document: Document) -> Iterator[RuleLine]:
    tokens = document.blocks
    for index, token in enumerate(tokens):
        if token.type != "list_item_open" or not token.map or tokens[index + 1].type != "paragraph_open":
            continue
        first, content = token.map[0], tokens[index + 2].content
        if not BULLET.match(document.lines[first]):
            continue
        rule = _marked(content, first) or _marked(content + _wrapped_marker(tokens, index + 1), first)
        if rule:
            yield rule


def _marked(content: str, first: int) -> RuleLine | None:
    """A marker that ends a line ends the rule. Words that were typed straight after it belong to the rule."""
    if found := _LAST_MARKER.search(content):
        item, end = content[: found.start()], found.end()
    elif found := _ANY_MARKER.search(_CODE_SPAN.sub(lambda span: "`" * len(span[0]), content)):
        item, end = content[: found.start()].rstrip() + content[found.end() :], len(content)
    else:
        return None
    return RuleLine(found[1], one_line(item), first + 1, first + 1 + content.count("\n", 0, end))


def _wrapped_marker(tokens: "list[Token]", index: int) -> str:
    """A marker that was wrapped to the start of a line parses as a block after the paragraph at `index`."""
    paragraph = tokens[index]
    later = (tokens[position] for position in range(index + 3, len(tokens)))
    block = next((token for token in later if token.nesting != -1), None)
    if not (block and block.type == "html_block" and block.map and paragraph.map):
        return ""
    gap, content = block.map[0] - paragraph.map[1], block.content.strip()
    if (gap and block.level != paragraph.level) or not _ANY_MARKER.match(content):
        return ""
    return "\n" * (gap + 1) + content
