"""The card and the overview as lines that fit a terminal."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from rich.style import Style
from rich.text import Text

from review_memory.approve.card import Card, Quote, Row, Tone, diff_lines, visible
from review_memory.cli.output import console, plain, say
from review_memory.core.records.proposal import Proposal, support
from review_memory.core.text import counted, one_line

_STYLES: dict[Tone, str] = {
    "title": "bold cyan",
    "plain": "",
    "rule": "bold",
    "quote": "italic",
    "faint": "dim",
    "warning": "yellow",
    "added": "green",
    "removed": "red",
    "context": "dim",
}
_WIDEST = 120
_MARGIN = 10
_AROUND = 4  # Lines for the keys and the prompt below, and for the end of the last answer above.


@dataclass(frozen=True)
class NumberedCard:
    number: int
    proposal: Proposal
    card: Card


class Screen:
    def __init__(self) -> None:
        self._console = console()
        self._width = max(40, min(self._console.width, _WIDEST)) - 1
        self._room = self._console.height - _AROUND

    def whole_card(self, card: Card, position: str) -> None:
        self._print([*self._title(card.title, position), *map(_styled, card.lines(self._width))])

    def brief_card(self, card: Card, position: str) -> None:
        """The rule, its warnings and the delivery, with as much of the argument as there is room for."""
        title = self._title(card.title, position)
        beside = self._beside(card)
        rule = self._rows(Row("Rule", card.rule, "rule"), *card.facts)
        consequences = self._rows(*card.warnings, Row("Delivery", card.delivery))
        private = []
        for quote in card.quotes:
            if quote.private:
                private += self._quote(quote)
        room = self._room - len(title + beside + rule + consequences + private)
        if room < 0:  # The top scrolls away, so what matters most goes last.
            self._print([*private, *beside, *title, *rule, *consequences])
            return
        self._print([*title, *rule, *beside, *self._argument(card, room), *private, *consequences])

    def _beside(self, card: Card) -> list[Text]:
        if card.beside_rule == card.diff:  # An edit, where every line counts as it is.
            return list(map(_styled, diff_lines(card.diff, self._width)))
        lines = []
        for mark, heading, style in (("-", "Removes", "red"), ("+", "Also adds", "green")):
            changed = [line[1:] for line in card.beside_rule.split("\n") if line.startswith(mark)]
            for place, line in enumerate(changed):
                lines += self._wrapped("" if place else heading, _text(line, style))
        return lines

    def _argument(self, card: Card, room: int) -> list[Text]:
        evidence = self._rows(Row("Evidence", card.evidence))[:room]
        why = self._wrapped("Why", _text(card.rationale), most=(room - len(evidence) + 1) // 2)
        lines = why + evidence
        quotes = [quote for quote in card.quotes if not quote.private]
        for place, quote in enumerate(quotes):
            left = room - len(lines)
            share = max(left // (len(quotes) - place), min(left, 2))
            lines += self._quote(quote, most=share)
        return lines

    def _quote(self, quote: Quote, most: int | None = None) -> list[Text]:
        words = _text(f'"{quote.text}"', "italic")
        if quote.short_link and self._can_link(quote.source):
            link = Text(quote.short_link, Style(color="blue", underline=True, link=quote.source))
            return self._wrapped(Text("  ") + link, words, most)
        lines = self._wrapped("", words, None if most is None else most - 1)
        source = Text(" " * _MARGIN) + _text(quote.source, "dim")  # Unbroken, so that it can be copied.
        return [*lines, source] if lines else []

    def _can_link(self, url: str) -> bool:
        """The address goes into an escape code."""
        is_plain = url.isascii() and url.isprintable() and " " not in url
        return is_plain and self._console.color_system is not None and not self._console.legacy_windows

    def overview(self, entries: Sequence[NumberedCard], pending: int) -> Sequence[NumberedCard]:
        """Cut long lines, and then the list, until it fits. Returns the entries that it showed."""
        room = self._room - 1
        for rule_lines, warning_lines in ((None, None), (2, None), (2, 1), (1, None), (1, 1)):
            lines = self._list(entries, rule_lines, warning_lines)
            if len(lines) <= room:
                break
        while len(lines) > room and len(entries) > 1:
            entries = entries[:-1]
            lines = self._list(entries, 1, 1)
        self._print([*self._title(f"{len(entries)} of {counted(pending, 'pending proposal')}, best first"), *lines])
        return entries

    def _list(self, entries: Sequence[NumberedCard], rule_lines: int | None, warning_lines: int | None) -> list[Text]:
        supports = [_support(entry.proposal) for entry in entries]
        digits = len(str(entries[-1].number))
        margin = digits + max(map(len, supports)) + 3
        shared = _shared_warnings(entries)
        lines = []
        for entry, backing in zip(entries, supports, strict=True):
            heading = Text.assemble((f"{entry.number:>{digits}}", "bold cyan"), " ", (backing, "dim"))
            lines += self._wrapped(heading, _text(_summary(entry.proposal)), rule_lines, margin)
            for row in _warnings(entry):
                if row not in shared:
                    lines += self._wrapped(" " * digits + " !", _warning(row), warning_lines, digits + 3)
        for row, numbers in shared.items():
            which = "All" if len(numbers) == len(entries) else ", ".join(map(str, numbers))
            lines += self._wrapped("!", Text(f"{which}: ", "yellow") + _warning(row), warning_lines, 2)
        return lines

    def _title(self, title: str, position: str = "") -> list[Text]:
        lines = self._wrapped("", _text(title, _STYLES["title"]), margin=0)
        gap = self._width - lines[-1].cell_len - len(position) - 2
        lines[-1].append(f" {'─' * gap} {position}".rstrip(), "dim not bold")
        return lines

    def _rows(self, *rows: Row) -> list[Text]:
        lines = []
        for row in rows:
            lines += self._wrapped(row.heading, _text(row.text, _STYLES[row.tone]))
        return lines

    def _wrapped(self, heading: str | Text, text: Text, most: int | None = None, margin: int = _MARGIN) -> list[Text]:
        """`text` beside its heading, in `most` lines or fewer."""
        if not text or (most is not None and most < 1):
            return []
        head = Text(heading, "cyan") if isinstance(heading, str) else heading
        margin = max(margin, head.cell_len + 1) if head else margin
        width = self._width - margin
        parts = list(text.wrap(self._console, width))
        if most is not None and len(parts) > most:
            last = Text(" ".join(part.plain.rstrip() for part in parts[most - 1 :]), text.style)
            last.truncate(width, overflow="ellipsis")
            parts[most - 1 :] = [last]
        lines = []
        for part in parts:
            part.rstrip()
            lines.append(Text.assemble(head, " " * (margin - head.cell_len), part))
            head = Text()
        return lines

    def _print(self, lines: Sequence[Text]) -> None:
        self._console.print(Text("\n").join(lines), soft_wrap=True)


def tell(message: str, style: str) -> None:
    """Lines break between words, and never within a command, which the person may want to copy."""
    screen, line = console(), ""
    for word in re.findall(r"(?:`[^`]*`|\S)+", message):
        if line and len(line) + len(word) >= screen.width - 1:
            say(line, style)
            line = ""
        line = f"{line} {word}".lstrip()
    say(f"{line}\n", style)


def _text(words: str, style: str = "") -> Text:
    return plain(visible(one_line(words)), style)


def _styled(row: Row) -> Text:
    return Text.assemble(plain(row.margin, "cyan"), plain(row.text, _STYLES[row.tone]))


def _support(proposal: Proposal) -> str:
    found = support(proposal.evidence)
    counts = {"PR": found.pull_requests, "chat": found.conversations, "note": found.notes}
    return "+".join(counted(number, noun) for noun, number in counts.items() if number)


def _summary(proposal: Proposal) -> str:
    action = "" if proposal.kind in ("add", "edit") else f"{proposal.kind.title()} {proposal.rule_id}: "
    return f"{'(draft) ' if proposal.draft else ''}{action}{proposal.rule_text}"


def _warnings(entry: NumberedCard) -> list[Row]:
    """What else a delivery carries is no mark against this proposal."""
    return [row for row in entry.card.warnings if row.heading != "Also"]


def _shared_warnings(entries: Sequence[NumberedCard]) -> dict[Row, list[int]]:
    """Those worth saying once, below the list, with the numbers that they concern."""
    numbers: dict[Row, list[int]] = {}
    for entry in entries:
        for row in _warnings(entry):
            numbers.setdefault(row, []).append(entry.number)
    return {row: its for row, its in numbers.items() if len(its) > 2}


def _warning(row: Row) -> Text:
    return _text(row.text if row.heading == "Warning" else f"{row.heading}: {row.text}", "yellow")
