"""Adding, rewording and removing one list item, leaving every other byte alone."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.labeling import Label
from review_memory.targets.document import Document, is_blank
from review_memory.targets.lines import BULLET, RuleLine, marker, rule_lines

HEADING = "## Approved rules"

_OTHER_BLOCK = re.compile(r" {0,3}(#|```|~~~|<)")
_GENERAL = "rules?|conventions?|guidelines?|standards?|style|practices"
_TOPICS: dict[Label, str] = {
    "security": "security",
    "testing": "tests?|testing",
    "architecture": "architecture|architectural|design",
    "documentation": "documentation|docs|comments",
    "workflow": "workflows?|process",
    "rule": _GENERAL,
}
_FILLER = f"{_GENERAL}|and|best|code|coding|considerations|development|general|guide|instructions|principles|project"


class _Block(NamedTuple):
    type: str
    start: int
    end: int  # After its last line that is not blank.
    title: str  # Of a heading that opens a main section.


def insert_rule(text: str, rule_id: str, item: str, labels: Sequence[Label] = ()) -> str:
    """Add the item under the heading that fits its labels, else under our own."""
    document = Document(text)
    for position, lead_in in _places(document, labels):
        changed = document.spliced(position, position, [*lead_in[:-1], f"{lead_in[-1]}{item} {marker(rule_id)}"])
        if _stands_alone(document, changed, rule_id, item):
            return changed
    raise ReviewMemoryError("it has no place where a list item would render. Close its open fence or comment.")


def reword_rule(text: str, rule_id: str, item: str) -> str:
    for line in _occurrences(text, rule_id):
        document = Document(text)
        bullet = _bullet(document.lines[line.line - 1])
        text = document.spliced(line.line - 1, line.last_line, [f"{bullet}{item} {marker(rule_id)}"])
    return text


def remove_rule(text: str, rule_id: str) -> str:
    """Undo `insert_rule`, with the blank line and the heading that only this item needed."""
    for line in _occurrences(text, rule_id):
        text = _without(Document(text), line)
    return text


def without_rules(text: str) -> str:
    for line in reversed(rule_lines(text)):
        text = _without(Document(text), line)
    return text


def _occurrences(text: str, rule_id: str) -> list[RuleLine]:
    """Last first, so that an edit moves none of the others. A merge can leave a line twice."""
    return [line for line in reversed(rule_lines(text)) if line.id == rule_id]


def _without(document: Document, line: RuleLine) -> str:
    lines, start, end = document.lines, line.line - 1, line.last_line
    followed = end < len(lines) and not is_blank(lines[end]) and not _OTHER_BLOCK.match(lines[end])
    if start and is_blank(lines[start - 1]) and not followed:
        start -= 1
        rest = next((each for each in lines[end:] if not is_blank(each)), "#")
        if start and lines[start - 1].rstrip() == HEADING and _OTHER_BLOCK.match(rest):
            start -= 2 if start > 1 and is_blank(lines[start - 2]) else 1
    return document.spliced(start, end, [])


def _places(document: Document, labels: Sequence[Label]) -> Iterator[tuple[int, list[str]]]:
    """Each place worth trying, best first: a line index, and the lines that lead up to the item's text."""
    blocks = _top_blocks(document)
    sections = list(_sections(blocks))
    for topic in (topic for label, topic in _TOPICS.items() if label in labels):
        for heading, body in sections:
            if body and _is_about(heading.title, topic):
                yield from _in_section(document, heading, body)
    for heading, body in sections:
        if heading.title == HEADING.lstrip("# ").lower():
            lists = [block for block in body if block.type == "bullet_list_open"]
            yield from _in_section(document, heading, lists[-1:] or body)
    # The end of the file comes first. An unclosed fence or comment there pushes the heading before it.
    for position in [*(block.end for block in reversed(blocks[-4:])), document.body_start]:
        for bullet in ("- ", "-   "):  # The wide one does not swallow an indented block that follows.
            yield position, [*([""] if position else []), HEADING, "", bullet]


def _in_section(document: Document, heading: _Block, body: list[_Block]) -> Iterator[tuple[int, list[str]]]:
    """Only a list that the heading itself introduces is joined: one under "Never:" would reverse the rule."""
    last = body[-1] if body else heading
    if body and body[0].type == "bullet_list_open":
        yield body[0].end, [_bullet(document.lines[body[0].start])]
    elif last.type not in ("bullet_list_open", "hr") and not document.lines[last.end - 1].rstrip("*_ \r\n").endswith(
        ":"
    ):
        yield last.end, ["", "- "]


def _top_blocks(document: Document) -> list[_Block]:
    blocks = []
    for index, token in enumerate(document.blocks):
        if token.level == 0 and token.map:
            start, end = token.map
            while end > start + 1 and is_blank(document.lines[end - 1]):
                end -= 1
            title = document.blocks[index + 1].content.lower() if token.tag in ("h1", "h2") else ""
            blocks.append(_Block(token.type, start, end, title))
    return blocks


def _sections(blocks: list[_Block]) -> Iterator[tuple[_Block, list[_Block]]]:
    starts = [index for index, block in enumerate(blocks) if block.type == "heading_open"]
    for start, end in zip(starts, [*starts[1:], len(blocks)], strict=False):
        yield blocks[start], blocks[start + 1 : end]


def _is_about(title: str, topic: str) -> bool:
    """Every word must fit, since "Commit message style" is no home for a rule about code style."""
    words = re.findall(r"[^\W\d_]+", title)
    return any(re.fullmatch(topic, word) for word in words) and all(
        re.fullmatch(f"{topic}|{_FILLER}", word) for word in words
    )


def _bullet(line: str) -> str:
    return found[0] if (found := BULLET.match(line)) else "- "


def _stands_alone(before: Document, changed: str, rule_id: str, item: str) -> bool:
    """The item renders as written, and all else renders as it did."""

    def leaves(document: Document) -> list[tuple[str, int, str]]:
        ours = (f"{item} {marker(rule_id)}", HEADING.lstrip("# "))
        found = [token for token in document.blocks if token.nesting == 0 and token.content not in ours]
        return [(token.type, token.level, token.content.rstrip()) for token in found]

    found = [line.item for line in _occurrences(changed, rule_id)]
    return found == [item] and leaves(Document(changed)) == leaves(before)
