"""Adding, rewording and removing one list item, leaving every other byte alone."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import Label
from review_memory.rules.files.generated import managed_blocks
from review_memory.rules.files.markdown import Document, is_blank
from review_memory.rules.files.rule_lines import BULLET, RuleLine, marker, rule_lines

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
    managed = managed_blocks(document)
    for position, lead_in in _places(document, labels):
        if any(position - 1 in block for block in managed):
            continue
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
    """Undo `insert_rule`. What is indented under the item goes with it, or it would qualify the rule above."""
    for _ in _occurrences(text, rule_id):
        document = Document(text)
        rules = rule_lines(text)
        own = [line for line in rules if line.id == rule_id][-1]
        start, end = own.line - 1, _item_end(document, own)
        kept = _nested_rules(document, own, [line for line in rules if own.line < line.line <= end])
        if not kept:
            start = _with_lead_in(document.lines, start, end)
        has_text_above = start > 0 and not is_blank(document.lines[start - 1])
        if _would_run_on(document, own, end) and (kept or has_text_above):
            kept.append("")
        text = document.spliced(start, end, kept)
    return text


def without_rules(text: str) -> str:
    """Everything that no rule's record vouches for, which includes what is indented under a rule."""
    document = Document(text)
    lines = list(document.lines)
    for line in reversed(rule_lines(text)):
        del lines[_with_lead_in(lines, line.line - 1, line.last_line) : line.last_line]
    if lines and not text.endswith(("\r", "\n")):
        lines[-1] = lines[-1].rstrip("\r\n")
    return document.bom + "".join(lines)


def _occurrences(text: str, rule_id: str) -> list[RuleLine]:
    """Last first, so that an edit moves none of the others. A merge can leave a line twice."""
    return [line for line in reversed(rule_lines(text)) if line.id == rule_id]


def _item_span(document: Document, rule: RuleLine) -> range:
    """The lines that Markdown counts to the rule's list item."""
    spans = (token.map for token in document.blocks if token.type == "list_item_open" and token.map)
    return next((range(*span) for span in spans if span[0] == rule.line - 1), range(0))


def _item_end(document: Document, rule: RuleLine) -> int:
    """After the last line that is indented under the rule. Prose that merely follows it is not the rule's."""
    end, depth = rule.last_line, _indent(document.lines[rule.line - 1])
    for index in range(end, _item_span(document, rule).stop):
        line = document.lines[index]
        if is_blank(line):
            continue
        if _indent(line) > depth:
            end = index + 1
        elif end == rule.last_line:
            break
    return end


def _would_run_on(document: Document, rule: RuleLine, end: int) -> bool:
    """Whether prose follows with no blank line, so that it would join the item above."""
    return end in _item_span(document, rule) and not is_blank(document.lines[end])


def _nested_rules(document: Document, parent: RuleLine, nested: list[RuleLine]) -> list[str]:
    """Other rules stay when their parent goes, and move out to its depth."""
    margin = " " * _indent(document.lines[parent.line - 1])
    kept, end = [], 0
    for rule in nested:
        if rule.line > end:
            end, depth = _item_end(document, rule), _indent(document.lines[rule.line - 1])
            for line in document.lines[rule.line - 1 : end]:
                words = line.lstrip(" \t").rstrip("\r\n")
                indent = margin + " " * (_indent(line) - depth)
                kept.append(indent + words if words else "")
    return kept


def _indent(line: str) -> int:
    spaced = line.expandtabs(4)
    return len(spaced) - len(spaced.lstrip(" "))


def _with_lead_in(lines: list[str], start: int, end: int) -> int:
    """Where a removal starts, if it takes the blank line and the heading that only this item needed."""
    followed = end < len(lines) and not is_blank(lines[end]) and not _OTHER_BLOCK.match(lines[end])
    if start and is_blank(lines[start - 1]) and not followed:
        start -= 1
        rest = next((lines[index] for index in range(end, len(lines)) if not is_blank(lines[index])), "#")
        if start and lines[start - 1].rstrip() == HEADING and _OTHER_BLOCK.match(rest):
            start -= 2 if start > 1 and is_blank(lines[start - 2]) else 1
    return start


def _places(document: Document, labels: Sequence[Label]) -> Iterator[tuple[int, list[str]]]:
    """Each place worth trying, best first: a line index, and the lines that lead up to the item's text."""
    blocks = _top_blocks(document)
    sections = list(_sections(blocks))
    topics = [topic for label, topic in _TOPICS.items() if label in labels]
    for topic in topics:
        for heading, body in sections:
            if body and _is_about(heading.title, topic):
                yield from _in_section(document, heading, body)
    for heading, body in sections:
        if heading.title == HEADING.lstrip("# ").lower():
            lists = [block for block in body if block.type == "bullet_list_open"]
            yield from _in_section(document, heading, lists[-1:] or body)
    # The end of the file comes first. An unclosed fence or comment there pushes the heading before it.
    for position in [*(block.end for block in reversed(blocks[-4:])), document.body_start]:
        gap = [""] if position else []
        for bullet in ("- ", "-   "):  # The wide one does not swallow an indented block that follows.
            yield position, [*gap, HEADING, "", bullet]


def _in_section(document: Document, heading: _Block, body: list[_Block]) -> Iterator[tuple[int, list[str]]]:
    """Only a list that the heading itself introduces is joined: one under "Never:" would reverse the rule."""
    if body and body[0].type == "bullet_list_open":
        yield body[0].end, [_bullet(document.lines[body[0].start])]
        return
    last = body[-1] if body else heading
    introduces_something = document.lines[last.end - 1].rstrip("*_ \r\n").endswith(":")
    if last.type not in ("bullet_list_open", "hr") and not introduces_something:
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
    names_it = any(re.fullmatch(topic, word) for word in words)
    return names_it and all(re.fullmatch(f"{topic}|{_FILLER}", word) for word in words)


def _bullet(line: str) -> str:
    found = BULLET.match(line)
    return found[0] if found else "- "


def _stands_alone(before: Document, changed: str, rule_id: str, item: str) -> bool:
    """The item renders as written, and all else renders as it did."""

    def leaves(document: Document) -> list[tuple[str, int, str]]:
        ours = (f"{item} {marker(rule_id)}", HEADING.lstrip("# "))
        found = [token for token in document.blocks if token.nesting == 0 and token.content not in ours]
        return [(token.type, token.level, token.content.rstrip()) for token in found]

    found = [line.item for line in _occurrences(changed, rule_id)]
    return found == [item] and leaves(Document(changed)) == leaves(before)
