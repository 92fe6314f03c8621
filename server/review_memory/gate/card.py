"""The card that a person decides on, laid out as plain lines for any channel."""

import textwrap
from dataclasses import dataclass, replace
from typing import Literal

from review_memory.domain.text import HIDDEN, one_line, shorten

WIDTH = 72  # An 80-column terminal, less an editor's frame.
MOST_LINES = 24
_COMFORTABLE_LINES = 15  # Leaves room for the choices on a 24-line screen.
_INDENT = 10

Tone = Literal["plain", "rule", "quote", "faint", "warning", "added", "removed", "context"]


@dataclass(frozen=True)
class Row:
    heading: str
    text: str
    tone: Tone = "plain"

    @property
    def margin(self) -> str:
        return "" if self.tone in ("added", "removed", "context") else self.heading.ljust(_INDENT)


@dataclass(frozen=True)
class Quote:
    item: str
    text: str
    source: str  # A link, or where it was said.


@dataclass(frozen=True)
class Card:
    title: str
    rule: str
    facts: tuple[Row, ...]
    rationale: str
    evidence: str
    quotes: tuple[Quote, ...]
    warnings: tuple[Row, ...]
    delivery: str
    diff: str

    def lines(self, width: int = WIDTH) -> list[Row]:
        rows = [Row("Rule", self.rule, "rule"), *self.facts, Row("Why", self.rationale), Row("Evidence", self.evidence)]
        for quote in self.quotes:
            rows += [Row("", f'"{quote.text}"', "quote"), Row("", quote.source, "faint")]
        rows += [*self.warnings, Row("Delivery", self.delivery)]
        return [line for row in rows if row.text for line in _wrap(row, width)] + _diff_lines(self.diff, width)

    def text(self) -> str:
        return "\n".join([_visible(self.title), *(row.margin + row.text for row in self.lines())])

    def compact(self) -> "Card | None":
        """Shorten the argument until the card fits an editor's prompt. The change and its warnings stay whole."""
        room = WIDTH - _INDENT - 2
        card = replace(
            self,
            rule="" if one_line(self.rule) in one_line(self.diff) else self.rule,
            rationale=shorten(self.rationale, 2 * room - 10),
            quotes=tuple(replace(quote, text=shorten(quote.text, room)) for quote in self.quotes),
        )
        while len(card.quotes) > 1 and card.height > _COMFORTABLE_LINES:
            card = replace(card, quotes=card.quotes[:-1])
        return card if card.height <= MOST_LINES else None

    @property
    def height(self) -> int:
        return sum(1 + (len(line) - 1) // (WIDTH + 4) for line in self.text().split("\n") if line)


def _visible(text: str) -> str:
    """Spell out what cannot be seen: a person must never accept a character unawares."""
    return HIDDEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text).replace("\r", "<CR>").replace("\n", "<LF>")


def _wrap(row: Row, width: int) -> list[Row]:
    is_link = row.text.startswith(("https://", "http://"))
    text = _visible(one_line(row.text))
    lines = textwrap.wrap(text, width - _INDENT, break_long_words=not is_link, break_on_hyphens=False)
    return [Row("" if number else row.heading, line, row.tone) for number, line in enumerate(lines)]


def _diff_lines(diff: str, width: int) -> list[Row]:
    tones: dict[str, Tone] = {"+": "added", "-": "removed"}
    rows = []
    for line in diff.removesuffix("\n").split("\n") if diff else []:
        mark, text = line[:1], _visible(line[1:].removesuffix("\r"))
        parts = textwrap.wrap(text, width - 2, subsequent_indent="    ", break_on_hyphens=False) or [""]
        rows += [Row("", f"{mark} {part}".rstrip(), tones.get(mark, "context")) for part in parts]
    return rows
