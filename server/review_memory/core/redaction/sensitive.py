"""Finding personal data, and the credentials that a secret scanner passes over.

Review text is full of hashes, constants and code, so each pattern asks for a shape that those do not have.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from review_memory.core.redaction.hints import Hints
from review_memory.core.redaction.secret_lines import LINE_HINTS, unnamed_secrets
from review_memory.core.redaction.secret_names import NAME_HINTS, named_secrets
from review_memory.core.redaction.secret_shapes import SHAPE_HINTS, shaped_secrets


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_PHONE_HINTS = ("phone_", "_tel_", "_mobile_", "_fax_", "_whatsapp_", "_call_")
_HINTS = Hints((*NAME_HINTS, *SHAPE_HINTS, *LINE_HINTS, *_PHONE_HINTS))
_EMAIL = re.compile(r"(?<![\w.%])\w[\w.+%-]{0,63}@(?:[^\W_][\w-]{0,62}\.){1,8}([A-Za-z]{2,24})(?![A-Za-z0-9_(])")
_RESERVED = re.compile(r"(?i)@example\.(?:com|org|net)$")  # Documentation's own domains, which are nobody's.
_LABELLED = ("git@", "this@", "super@", "return@", "break@", "continue@")
_DOMAIN = re.compile(r"@[\w-]+\.\w")
_FILE_ENDINGS = frozenset(
    {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "ts", "py", "json", "rb", "patch", "service", "socket", "timer"}
)
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_NUMBER_ENDS = r"(?![A-Za-z0-9_]|[.,-][0-9])"
_PHONE = re.compile(
    r"(?:(?<![A-Za-z0-9_.+/#)-])"
    r"(?:\+(?!\d{1,3}(?:\.\d{1,3}){3}\b|\d+\.\d+\b(?!\.\d))"  # Not an added line's address or decimal.
    r"[1-9]\d{0,2}[ .-]?(?:\(\d{1,4}\)[ .-]?|\d{1,5}[ .-])\d{2,8}(?:[ .-]\d{2,5}){0,3}"
    r"|(?<=[^\n])\+[1-9]\d{10,12}"
    r"|(?:1[ -])?(?:\([2-9]\d\d\) ?\d{3}[ .-]|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4})"
    r"|(?i:\b(?:(?:tele)?phone|tel|mobile|fax|whatsapp|call (?:me|us|him|her|them))\b)[^\d\n]{1,16}?"
    r"(?P<named>\+?\(?\d[\d ().-]{6,18}\d))" + _NUMBER_ENDS
)
_PHONE_SIGN = re.compile(rb"\+0|000[ .-]0000")  # With every digit as a zero.
_READ_AS_ASCII = re.compile(
    r"[^\D0-9]|[\u0130\u0131\u017f]"
)  # Other digits, and what matches an i or an s in any case.
_SHORTEST_CARD = b"0" * 14
_CARD = re.compile(
    r"(?<![A-Za-z0-9_./#-])(?:\d{4}([ -]?)\d{4}\1\d{4}\1\d{4}|3\d{3}([ -]?)\d{6}\2\d{4,5})(?![A-Za-z0-9_]|[.-]\d)"
)
_ISSUER = re.compile(r"(?:4|5[1-5]|2(?:22|2[3-9]|[3-6]|7[0-2])|35|6[0245])\d*|3[04678]\d{12,13}")
_ABOUT_CARDS = re.compile(r"(?i)card|visa|amex|credit|(?<![a-z])(?:cc|pan)(?![a-z])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def sensitive_spans(text: str) -> Iterator[Span]:
    """Each search runs only after a cheap test, because nearly all text holds nothing."""
    hints = _HINTS.among(text)
    places = list(shaped_secrets(text, hints))
    if hints or not text.isascii():  # Names in other scripts have no hint.
        places += [*named_secrets(text, hints), *unnamed_secrets(text, hints)]
    for start, end in places:
        yield Span(start, end, "credential")
    if _has_address(text):
        yield from (Span(*found.span(), "email") for found in _EMAIL.finditer(text) if _is_mailbox(found))
    digits = text.encode(errors="ignore").translate(_DIGITS_AS_ZERO, b" ().-")
    if b"000000000" not in digits:
        return
    is_unusual = not text.isascii() and bool(_READ_AS_ASCII.search(text))
    if is_unusual or _SHORTEST_CARD in digits:
        yield from (Span(*found.span(), "card") for found in _CARD.finditer(text) if _is_card(found))
    if is_unusual or _may_hold_phone(text, hints):
        yield from _phones(text)


def _may_hold_phone(text: str, hints: set[str]) -> bool:
    """The id in a link has as many digits, but no country code, last group or word before it."""
    zeros = text.encode("ascii", "replace").translate(_DIGITS_AS_ZERO)
    return not hints.isdisjoint(_PHONE_HINTS) or bool(_PHONE_SIGN.search(zeros))


def _has_address(text: str) -> bool:
    return "@" in text and bool(_DOMAIN.search(text))


def _is_mailbox(address: re.Match[str]) -> bool:
    if address[0].startswith(_LABELLED) or "@self." in address[0] or _RESERVED.search(address[0]):
        return False
    ending = address[1]
    is_member = not (ending.islower() or ending.isupper() or ending.istitle())
    return not is_member and ending.lower() not in _FILE_ENDINGS


def _is_card(found: re.Match[str]) -> bool:
    """One long number in ten passes the checksum, so an operand in code needs a word about cards before it."""
    digits = re.sub(r"\D", "", found[0])
    before = found.string[max(0, found.start() - 40) : found.start()]
    if digits == found[0] and before.rstrip().endswith(tuple("=({[<>*")) and not _ABOUT_CARDS.search(before):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    checksum = sum(value // 10 + value % 10 for value in doubled)  # Luhn's.
    return bool(_ISSUER.fullmatch(digits)) and checksum % 10 == 0


def _phones(text: str) -> Iterator[Span]:
    for found in _PHONE.finditer(text):
        group = found.lastgroup or 0
        if 9 <= sum(map(str.isdigit, found[group])) <= 15 and not _DATE.search(found[group]):
            yield Span(*found.span(group), "phone")
