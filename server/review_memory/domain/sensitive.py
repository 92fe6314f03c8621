"""Finding personal data, and the credentials that a secret scanner passes over.

Review text is full of hashes, constants and code, so each pattern asks for a shape that those do not have.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int
    kind: str


_PREFIXES = ("akia", "asia", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk-", "_live_", "xox")
_PREFIXED = re.compile(
    r"(?<![A-Za-z0-9])(?:A[KS]IA[A-Z0-9]{16}\b|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
    r"|sk-(?=[\w-]{0,200}\d)[\w-]{20,}|[sr]k_live_\w{12,}|xox[abprs]-[\w-]{10,})"
)
_JWT = re.compile(r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*")
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?:(?:(?!-----BEGIN).){40,12000}?-----END [A-Z ]{0,50}-----|(?:[\s+>-]{1,20}[A-Za-z0-9+/=]{16,}+)++)",
    re.S,
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]{0,100}:([^\s/@]{3,300})@")
_AUTHORIZATION = re.compile(r"(?i)\b(?:bearer|authorization[\"']?: *[\"']?(?:basic|token)) +([\w.~+/=-]{12,})")
_OPTION = re.compile(
    r"(?i)(?:--[a-z-]{0,20}(?:password|token|secret|api-key) +[\"']?|\bmysql\w* [^\n]{0,80}? -p|cookie: [\w.-]{1,40}=)"
    r"([^\s\"'`;]{6,})"
)
_SECRET_NAMES = ("token", "secret", "passw", "passphrase", "_pass", "pwd", "credential")
_KEY_KINDS = ("api", "access", "auth")
_ASSIGNED = re.compile(
    r"(?i)(?P<name>token|secret|passw(?:or)?d|passphrase|_pass|_pwd|credentials?|(?:api|access|secret|auth)[_ -]?key)"
    r"[\"']?(?P<sign>[ \t]{0,9}(?::=|=>|[:=])[ \t]{0,9}| is )"
    r"(?:(?P<quote>[\"'])(?P<quoted>[^\"'\n]{4,500})(?P=quote)|`?(?P<bare>[^\s\"'`,;]{4,}))"
)
_PLACEHOLDER = re.compile(r"[$<{%\[*&(=/~]|\.\.\.|…|(?i:x+$|your|true$|false$|none$|null|nil$)")
_CODE = re.compile(r"[(\[{<]|->|::|^[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+\W*$|^[A-Za-z]+\d*(?:_[A-Za-z]+\d*)+\W*$")
_EMAIL = re.compile(r"(?<![\w.+%-])[\w.+%-]{1,64}@(?:[^\W_][\w-]{0,62}\.){1,8}([A-Za-z]{2,24})(?![A-Za-z0-9_(])")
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
_CARD = re.compile(
    r"(?<![A-Za-z0-9_./#-])(?:\d{4}([ -]?)\d{4}\1\d{4}\1\d{4}|3\d{3}([ -]?)\d{6}\2\d{4,5})(?![A-Za-z0-9_]|[.-]\d)"
)
_ISSUER = re.compile(r"(?:4|5[1-5]|2(?:22|2[3-9]|[3-6]|7[0-2])|35|6[0245])\d*|3[04678]\d{12,13}")
_ABOUT_CARDS = re.compile(r"(?i)card|visa|amex|credit|(?<![a-z])(?:cc|pan)(?![a-z])")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")


def sensitive_spans(text: str) -> Iterator[Span]:
    """Each search runs only after a cheap test, because nearly all text holds nothing."""
    yield from (Span(start, end, "credential") for start, end in _credentials(text))
    if _has_address(text):
        yield from (Span(*found.span(), "email") for found in _EMAIL.finditer(text) if _is_mailbox(found))
    if b"0" * 9 in text.encode(errors="ignore").translate(_DIGITS_AS_ZERO, b" ().-"):
        yield from (Span(*found.span(), "card") for found in _CARD.finditer(text) if _is_card(found))
        yield from _phones(text)


def _credentials(text: str) -> Iterator[tuple[int, int]]:
    lower = text.lower()
    if any(map(lower.__contains__, _PREFIXES)):
        yield from (found.span() for found in _PREFIXED.finditer(text))
    if "eyJ" in text:
        yield from (found.span() for found in _JWT.finditer(text))
    if "PRIVATE KEY" in text:
        yield from (found.span() for found in _PRIVATE_KEY.finditer(text))
    if "://" in text and "@" in text:
        yield from (found.span(1) for found in _URL_PASSWORD.finditer(text) if not _PLACEHOLDER.match(found[1]))
    if "bearer" in lower or "authorization" in lower:
        yield from (
            found.span(1) for found in _AUTHORIZATION.finditer(text) if not found[1].islower() or _mixed(found[1])
        )
    if "--" in lower or "mysql" in lower or "cookie: " in lower:
        options = _OPTION.finditer(text)
        yield from (found.span(1) for found in options if _mixed(found[1]) and not _PLACEHOLDER.match(found[1]))
    if any(map(lower.__contains__, _SECRET_NAMES + _KEY_KINDS if "key" in lower else _SECRET_NAMES)):
        yield from (found.span(found.lastgroup or 0) for found in _ASSIGNED.finditer(text) if _is_secret(found))


def _is_secret(assigned: re.Match[str]) -> bool:
    """Tell `TOKEN=abc123` from `token = next(tokens)` and `TOKEN=$CI_TOKEN`."""
    value = assigned["quoted"] or assigned["bare"]
    if _PLACEHOLDER.match(value) or value.lower() in ("password", "passphrase"):
        return False
    if assigned["name"].isupper() and assigned["sign"] == "=":  # An environment variable.
        return "(" not in value
    is_password = "pass" in assigned["name"].lower()
    if assigned["bare"] and _CODE.search(value):
        return False
    if assigned["quoted"] and is_password and len(value) >= 8 and assigned["sign"] != " is ":
        return " " not in value
    return " " not in value and _mixed(value) and len(value) >= (6 if is_password else 12)


def _mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _has_address(text: str) -> bool:
    return "@" in text and bool(_DOMAIN.search(text))


def _is_mailbox(address: re.Match[str]) -> bool:
    return not address[0].startswith("git@") and address[1].lower() not in _FILE_ENDINGS


def _is_card(found: re.Match[str]) -> bool:
    """One long number in ten passes the checksum, so an operand in code needs a word about cards before it."""
    digits = re.sub(r"\D", "", found[0])
    before = found.string[max(0, found.start() - 40) : found.start()]
    if digits == found[0] and before.rstrip().endswith(tuple("=({[<>*")) and not _ABOUT_CARDS.search(before):
        return False
    doubled = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(digits)))
    return bool(_ISSUER.fullmatch(digits)) and sum(sum(divmod(value, 10)) for value in doubled) % 10 == 0


def _phones(text: str) -> Iterator[Span]:
    for found in _PHONE.finditer(text):
        group = found.lastgroup or 0
        if 9 <= sum(map(str.isdigit, found[group])) <= 15 and not _DATE.search(found[group]):
            yield Span(*found.span(group), "phone")
