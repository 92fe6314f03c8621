"""Finding our list items in any Markdown text."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from review_memory.core.markdown import markdown
from review_memory.core.records.proposal import Scope
from review_memory.core.text import digest, one_line
from review_memory.rules.files.markdown import Document, is_blank

if TYPE_CHECKING:
    from markdown_it.token import Token

BULLET = re.compile(r"[ \t]*(?:[-+*]|\d{1,9}[.)])[ \t]+")
_ANY_MARKER = re.compile(r"<!--\s*rule:([A-Za-z0-9](?a:[\w.-]*?))\s*-->")  # An editor may wrap inside it.
_LAST_MARKER = re.compile(rf"{_ANY_MARKER.pattern}[ \t]*$", re.MULTILINE)
_MARKER = re.compile(r"<!--[ \t]*rule:([A-Za-z0-9][\w.-]*?)[ \t]*-->[ \t]*(?![^\r\n])", re.ASCII)  # As we write it.
_CODE_SPAN = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)", re.DOTALL)
_SCOPED = re.compile(r"For files matching ((?:`[^`]+`(?:, ?|,? and |,? or ))*`[^`]+`): (.+)")
_PLAIN_ITEM = re.compile(r"[-+*] (?:[^\W\d_]|[\"'(]|`(?!``)|(?:\*\*?|__?)[^\W_]|\d++(?![.)]))")
_FENCE = re.compile(r" {0,3}(`{3,}+(?!.*`)|~{3,})")
_TAG = re.compile(r" {0,3}<(?!!--)")
_RAW_HTML = [  # CommonMark's kinds of HTML block that a blank line does not end.
    (re.compile(f" {{0,3}}<{opening}"), re.compile(closing, re.IGNORECASE))
    for opening, closing in (
        (r"(?i:script|pre|style|textarea)(?=\s|>|$)", "</(script|pre|style|textarea)>"),
        ("!--", "-->"),
        (r"\?", r"\?>"),
        ("![A-Za-z]", ">"),
        (r"!\[CDATA\[", r"\]\]>"),
    )
]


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
    markers = len(_ANY_MARKER.findall(text))
    if not markers:
        return []
    document = Document(text)
    scanned = _scan(document) if markers == len(_MARKER.findall(text)) else None
    return list(parsed_rule_lines(document)) if scanned is None else scanned


def parsed_rule_lines(document: Document) -> Iterator[RuleLine]:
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


def _scan(document: Document) -> list[RuleLine] | None:
    """Spare `recall` the parser where the answer is certain without it. None means that it is not."""
    rules: list[RuleLine] = []
    lines = enumerate((line.rstrip("\r\n") for line in document.lines[document.body_start :]), document.body_start + 1)
    after_tag = False  # A tag may start a block that lasts to the next blank line.
    for number, line in lines:
        if rules and rules[-1].line == number - 1 and re.match(r"\s+[-=|:]", line):
            return None
        if found := _MARKER.search(line):
            if after_tag or not _PLAIN_ITEM.match(line):
                return None
            rules.append(RuleLine(found[1], one_line(line[2 : found.start()]), number, number))
        elif closing := _closing(line):
            if after_tag or not _skip_block(line, closing, lines):
                return None
        else:
            after_tag = not is_blank(line) and (after_tag or bool(_TAG.match(line)))
    return rules


def _closing(line: str) -> re.Pattern[str] | None:
    """What ends the fence or the raw HTML that this line leaves open."""
    if fence := _FENCE.match(line):
        return re.compile(rf"^ {{0,3}}{fence[1]}+[ \t]*$")
    opened = (closing for opening, closing in _RAW_HTML if opening.match(line) and not closing.search(line))
    return next(opened, None) if line.lstrip(" ").startswith("<") else None


def _skip_block(opening: str, closing: re.Pattern[str], lines: Iterator[tuple[int, str]]) -> bool:
    """An indented block may lie in a list item. False means that it would then end somewhere else."""
    indent = opening[: len(opening) - len(opening.lstrip(" "))]
    for _, line in lines:
        if indent and not is_blank(line) and (not line.startswith(indent) or _MARKER.search(line)):
            return False
        if closing.search(line):
            return True
        if indent and closing.search(line.lstrip()):
            return False
    return True
