"""The card that a person decides on, laid out as plain lines for any channel."""

import textwrap
from dataclasses import dataclass, replace
from typing import Literal

from review_memory.domain.text import is_web_link, one_line, shorten, spell_hidden

WIDTH = 70  # An 80-column terminal, less an editor's frame.
MOST_LINES = 24
_VISIBLE_LINES = 16  # What an editor's prompt shows of a message on a 24-line screen.
_INDENT = 10

Tone = Literal["title", "plain", "rule", "quote", "faint", "warning", "added", "removed", "context"]


@dataclass(frozen=True)
class Row:
    heading: str
    text: str
    tone: Tone = "plain"

    @property
    def margin(self) -> str:
        return "" if self.tone in ("title", "added", "removed", "context") else self.heading.ljust(_INDENT)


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

    def lines(self, width: int) -> list[Row]:
        """For a terminal, where the end of the card is nearest the prompt."""
        rows = [Row("Rule", self.rule, "rule"), *self._argument(), *self._consequences()]
        return _wrapped(rows, width) + _diff_lines(self.diff, width)

    def text(self) -> str:
        """For an editor's prompt, which cuts off the end: the change comes first and the argument last."""
        rows = self._change() + _wrapped(self._argument(), WIDTH)
        return "\n".join(row.margin + row.text for row in rows)

    def compact(self) -> "Card | None":
        """Shorten the argument until the card fits an editor's prompt. None if the change itself would not."""
        room = WIDTH - _INDENT - 2
        card = replace(
            self,
            rationale=shorten(self.rationale, 2 * room - 10),
            quotes=tuple(replace(quote, text=shorten(quote.text, room)) for quote in self.quotes),
        )
        while len(card.quotes) > 1 and card.height > _VISIBLE_LINES:
            card = replace(card, quotes=card.quotes[:-1])
        return card if len(card._change()) <= _VISIBLE_LINES and card.height <= MOST_LINES else None

    @property
    def height(self) -> int:
        return sum(1 + (len(line) - 1) // WIDTH for line in self.text().split("\n") if line)

    def _change(self) -> list[Row]:
        title = [Row("", line, "title") for line in textwrap.wrap(_visible(self.title), WIDTH, break_on_hyphens=False)]
        change = _diff_lines(self.diff, WIDTH) or _wrapped([Row("Rule", self.rule)], WIDTH)
        return title + change + _wrapped(self._consequences(), WIDTH)

    def _consequences(self) -> list[Row]:
        return [*self.warnings, Row("Delivery", self.delivery)]

    def _argument(self) -> list[Row]:
        rows = [*self.facts, Row("Why", self.rationale), Row("Evidence", self.evidence)]
        for quote in self.quotes:
            rows += [Row("", f'"{quote.text}"', "quote"), Row("", quote.source, "faint")]
        return rows


def _visible(text: str) -> str:
    return spell_hidden(text).replace("\r", "<CR>").replace("\n", "<LF>")


def _wrapped(rows: list[Row], width: int) -> list[Row]:
    return [line for row in rows for line in _wrap(row, width)]


def _wrap(row: Row, width: int) -> list[Row]:
    is_link = is_web_link(row.text)
    text = _visible(one_line(row.text))
    lines = textwrap.wrap(text, width - _INDENT, break_long_words=not is_link, break_on_hyphens=False)
    return [Row("" if number else row.heading, line, row.tone) for number, line in enumerate(lines)]


def _diff_lines(diff: str, width: int) -> list[Row]:
    tones: dict[str, Tone] = {"+": "added", "-": "removed"}
    rows = []
    for line in diff.removesuffix("\n").split("\n") if diff else []:
        mark, text = line[:1], _visible(line[1:].removesuffix("\r"))
        first, *rest = textwrap.wrap(text, width - 2, subsequent_indent="    ", break_on_hyphens=False) or [""]
        parts = [f"{mark} {first}".rstrip(), *(f"  {part}" for part in rest)]
        rows += [Row("", part, tones.get(mark, "context")) for part in parts]
    return rows
