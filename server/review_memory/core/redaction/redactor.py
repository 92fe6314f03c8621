"""Removing credentials and personal data from text before it reaches a disk or a model."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING

from review_memory.core.redaction.secret_values import is_distinctive
from review_memory.core.redaction.sensitive import Span, sensitive_spans
from review_memory.core.text import strip_hidden

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

_ROW = re.compile(r"[^\n]+")
_MARKER = re.compile(r"\[redacted:[a-z]+\]")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_STAND_INS = {"", "password", "pass", "secret", "PASSWORD"}
_BLOCK = 200
_MOST_COMPARED = 100_000_000  # Characters. A huge text that is full of secrets must not take quadratic time.
_CONTROL_BYTES = bytes({*range(32), 127} - {9, 10})


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Scanner  # Loading its rules takes a second, and several the first time.

    return Scanner()


def visible(text: str) -> str:
    """The text with LF line ends and without hidden characters, which could otherwise split a secret in two."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii() and len(text.encode().translate(None, _CONTROL_BYTES)) == len(text):
        return text  # Most text is plain, and this test is many times faster than the search.
    return strip_hidden(_COLOUR.sub("", text))


class Redactor:
    """`counts` says how much of each kind was removed: credential, email, phone, card and custom."""

    def __init__(self, patterns: Iterable[re.Pattern[str]] = ()) -> None:
        self._patterns = tuple(patterns)
        self._scanned_clear: set[str] = set()
        self.counts: Counter[str] = Counter()

    def expect(self, texts: Iterable[str]) -> None:
        """Scan what is about to be cleaned in large blocks, which is several times faster than text by text."""
        coming = list(filter(None, map(visible, texts)))
        self._scanned_clear = set()
        for start in range(0, len(coming), _BLOCK):
            block = coming[start : start + _BLOCK]
            if not _scanner().scan("\n\n".join(block)):
                self._scanned_clear.update(block)

    def clean(self, text: str) -> str:
        if text not in self._scanned_clear:  # Those are visible already.
            text = visible(text)
        if not text:
            return text
        spans = [] if text in self._scanned_clear else list(_scanned(text))
        spans += sensitive_spans(text)
        if self._patterns:
            spans += self._custom(text)
        if not spans:
            return text
        return self._replace(text, [*spans, *occurrences(text, secrets_at(text, spans))])

    def missed(self, text: str) -> list[Span]:
        """What is left in a text that an earlier release cleaned. The scanner has seen it, and is not loaded again."""
        return [*sensitive_spans(text), *self._custom(text)]

    def without(self, text: str, spans: list[Span]) -> str:
        return self._replace(text, spans)

    def clean_again(self, text: str, before: str) -> str:
        """Clean a text that once gave `before`. If it is still that text, only the team's patterns can be news."""
        if could_give(visible(text), before):
            return self._replace(before, list(self._custom(before)))
        return self.clean(text)

    def _custom(self, text: str) -> Iterator[Span]:
        for pattern in self._patterns:
            yield from (Span(*found.span(), "custom") for found in pattern.finditer(text) if found[0])

    def _replace(self, text: str, spans: list[Span]) -> str:
        if not spans:
            return text
        markers = [found.span() for found in _MARKER.finditer(text)]
        pieces, done = [], 0
        for start, end, kind in sorted(spans, key=lambda span: (span.start, -span.end)):
            nearest = bisect(markers, (start, len(text)))  # A pattern may take a marker's colon for its own.
            for opens, closes in markers[max(nearest - 1, 0) : nearest + 1]:
                if opens < start < closes or (opens == start and end <= closes):
                    start = closes
            if start >= end:
                continue
            if start >= done:
                pieces += [text[done:start], f"[redacted:{kind}]"]
                self.counts[kind] += 1
            done = max(done, end)
        return "".join([*pieces, text[done:]])


class RowRedactor(Redactor):
    """A secret of several lines leaves a marker on each, so that the lines after it keep their numbers."""

    def _replace(self, text: str, spans: list[Span]) -> str:
        parts = []
        for span in spans:
            parts += [Span(*row.span(), span.kind) for row in _ROW.finditer(text, span.start, span.end)]
        return super()._replace(text, parts)


def secrets_at(text: str, spans: Iterable[Span]) -> set[str]:
    """The credentials at these places that can be recognised elsewhere, with no name beside them."""
    return set(filter(is_distinctive, {text[start:end] for start, end, kind in spans if kind == "credential"}))


def occurrences(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    most = max(_MOST_COMPARED // (len(text) + 1), 20)
    for secret in islice(secrets, most):
        if secret not in text:
            continue
        whole = rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
        yield from (Span(*found.span(), "credential") for found in re.finditer(whole, text))


def _scanned(text: str) -> Iterator[Span]:
    content = text.encode()
    # Findings that are not visible are companions of a secret, such as a host name.
    places = (finding.location for finding in _scanner().scan(content) if finding.visible)
    secrets = {content[place["start_offset"] : place["end_offset"]].decode(errors="ignore") for place in places}
    for secret in secrets - _STAND_INS:  # The scanner may report only one of a secret's occurrences.
        yield from (Span(*found.span(), "credential") for found in re.finditer(re.escape(secret), text))


def could_give(text: str, cleaned: str) -> bool:
    """Whether the two differ only where `cleaned` has a marker."""
    first, *kept = _MARKER.split(cleaned)
    if not kept:
        return text == cleaned
    position = len(first)
    for piece in kept[:-1]:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return text.startswith(first) and text.endswith(kept[-1], position)
