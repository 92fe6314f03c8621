"""Finding a secret by the name beside it, in code, configuration and prose.

The name says what kind of secret to expect, and what joins the two says how sure that is. The less sure, the more the
value itself has to look like a secret. Only a bounded stretch around each name is read, so the time is linear.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from review_memory.core.redaction.secret_values import is_chosen, is_code, is_generated, is_literal, is_mixed

_Kind = Literal["password", "pass", "secret", "vague"]  # `pass` is also a verb, and a step of a compiler.
Place = tuple[int, int]

NAME_HINTS = (
    "pass",
    "pw",
    "_psk_",
    "secret",
    "token",
    "key",
    "cred",
    "auth",
    "salt",
    "_pat_",
    "senha",
    "kennwort",
    "contrase",
)
_FOREIGN = re.compile(r"(?i)парол[ья]|密码|密碼|密钥|口令|令牌|パスワード|トークン|비밀번호|토큰|токен")
_NAME_END = re.compile(r"[A-Za-z0-9_ñ]{0,60}(?:[.-](?i:base|value|data)\b)?")
_NAME_BACKWARDS = re.compile(r"[A-Za-z0-9_.-]{0,60}")
_WORD = re.compile(r"[A-Z]?[a-zñ]+|[A-Z]+(?![a-z])")
_SUFFIX = re.compile(
    r"base|value|val|data|str|string|hex|b|raw|plain|text|prod|production|staging|dev|test|live|old|new|default|v|hash"
)
_PASSWORD = re.compile(
    r"(?:passw(?:or)?[dt]|passphrase|passcode|passe|pwd?|\bpsk|senha|kennwort|contrase[nñ]a"
    r"|(?:db|user|admin|root|smtp|mail|ftp|sql|redis|ssh|store|key|require|auth|proxy|pg|mq|ldap|wifi) ?pass)$"
)
_SECRET = re.compile(
    r"(?:secret|token|credentials?|\bcreds|\bpat|(?:api|access|secret|priv|private|encryption|signing|master|licen[sc]e"
    r"|client|app|application|auth|account|subscription|service|session|hmac|aes|jwt|deploy|consumer|shared) ?key)$"
)
_VAGUE = re.compile(r"(?:key|\bauth|authorization|salt|(?:private|secret) key id|(?:secret|token|password)s)$")
_HARMLESS = re.compile(
    r"(?:pub|public|publishable|cache|primary|foreign|sort|partition|idempotency|object|query|row|gpg|host|start|end"
    r"|page|next|continuation|cancel\w*) ?(?:key|token)$|(?:compiler?|render|opt\w*|llvm|first|second) pass$"
)

_CLOSE = r"[\"'`*\\\])]{0,4}"
_GAP = r"[ \t]{0,40}"
_NEXT_LINE = r"[ \t]{0,9}\n[+ >-]?[ \t]{0,40}"
_TYPE = r"(?:(?:: ?| )[&A-Za-z][\w&'<>\[\]?|. ]{0,24}?|\[\d*\])"
_SIGN = r"(?:[:?!=]?==?(?![>~])|=>|:-(?=\S)|:(?!:)|：|<-|\|\||\?\?|\?:| or )"
_BARE = r"[!#-&(-+\--:<-_a-~\xc0-\u024f]"  # Latin script, but for spaces, quotes, commas and semicolons.
_JUDGED = 100  # A longer value is judged by its start.
_REST = re.compile(rf"{_BARE}{{0,8000}}")
_QUOTED = r"(?:[bru@LN]|[\w.:]{1,24}\()?(?P<quote>\\?[\"'`])(?P=quote){0,2}+(?P<quoted>(?!, )[^\n]{1,2000}?)(?P=quote)"
_SETTING = r"[A-Za-z_][\w.-]{0,40}(?: [A-Z][A-Za-z]{1,20}){0,2}(?:=(?!=|\s|$)|:)"
_INNER_SEPARATOR = rf"[,;](?=[,;]{{0,3}}{_BARE})(?!{_SETTING})"  # One that starts no further setting.
_IN_GROUPS = r"[a-z]{4}(?: [a-z]{4}){3}(?=\n|$)"  # As a mail provider shows an application's password.
_NEXT_IN_A_LIST = r"[A-Za-z_]{1,40}[=:][^=\s]|(?<=,)[a-z_]{1,40}\d\b"
_VALUE = rf"(?:{_QUOTED}|[\"'`]?(?P<bare>(?!{_NEXT_IN_A_LIST}){_BARE}{{3,{_JUDGED}}}))"
_WHOLE_VALUE = rf"(?:{_QUOTED}|[\"'`]?(?P<bare>{_IN_GROUPS}|(?:{_BARE}|{_INNER_SEPARATOR}){{3,{_JUDGED}}}))"
_ASSIGNED = re.compile(rf"{_CLOSE}{_GAP}(?P<sign>{_SIGN})(?:\*\*)?{_GAP}{_WHOLE_VALUE}")
_DECLARED = re.compile(rf"{_TYPE}{_GAP}(?P<sign>=){_GAP}{_VALUE}")
_LISTED = re.compile(
    rf"(?:{_CLOSE},?(?:{_NEXT_LINE}|{_GAP})[\"']?value[\"']? ?[:=]{_GAP}"
    rf"|\" ?\{{[^{{}}]{{0,200}}?default{_GAP}={_GAP}|[\"'], ?default ?= ?)(?P<sign>){_VALUE}"
)
_ELEMENT = re.compile(r"(?:\"?>|</\w+>\s{0,40}\+?\s{0,40}<(?:string|value)>)(?:<!\[CDATA\[)?([^<>\s\]]{4,2000})[<\]]")
_PASSED = re.compile(rf"(?:{_CLOSE},{_GAP}|[({{]|[ \t]{{1,40}}|{_CLOSE}\)\.\w{{1,16}}\()(?P<sign>){_VALUE}")
_BELOW = re.compile(rf"{_CLOSE} ?(?P<sign>[:=])(?: ?[|>(\\]-?)?{_NEXT_LINE}(?:```\w*\n)?{_VALUE}(?=[,;]?(?:\n|$))")
_TOLD = re.compile(
    rf"{_CLOSE}(?: [\w'-]{{1,20}}){{0,5}}?"
    r"(?: (?:is|was|to|be|ist|est|es|é|[=|—–→-]|[-=]>)(?: now| still| just)?:? |: |[은는:](?!//) ?|[是为は])"
    rf"(?P<sign>)\**{_WHOLE_VALUE}"
)
_TOLD_FIRST = re.compile(r"[`\"']?([^\s`\"']{6,})[`\"']? (?:as|is|for) (?:the|my|our|your|a) (?:\w+ ){0,2}$")
_LONG_WORD = re.compile(r"(?<![^\s\"'`(=:>])[\w+/-]{20,}={0,2}(?![\w(/+-]|\.\w)")
_ENCLOSED = re.compile(r"[^\n]{0,40}?(?:default ?[=:] ?[\"']|\">|\([\"'])([^\s\"'<>/]{6,100})[\"'<]")
_SAYS_SOMETHING_ELSE = re.compile(r"(?i)commit|hash|sha|\bid\b|://|\n.*\w ?=")
_IN_CONNECTION_STRING = re.compile(r"(?:[;?&]|\w=[\w.-]+ )$")
_NEXT_PARAMETER = re.compile(r"&\w+=|</|\\n")
_LONG_ENOUGH = re.compile(r"[0-9][\w+/-]{5}|[a-z][A-Z]{2}")
_REACH = 60


def named_secrets(text: str, hints: set[str]) -> Iterator[Place]:
    stems = [hint.strip("_") for hint in hints.intersection(NAME_HINTS)]
    lower = text.encode("ascii", "replace").lower().decode() if stems else ""  # `str.lower` may change the length.
    ends = set()
    for stem in stems:
        at = lower.find(stem)
        while at >= 0:
            end = _extent(_NAME_END, text, at)
            if end not in ends:
                ends.add(end)
                start = at - _extent(_NAME_BACKWARDS, text[max(0, at - _REACH) : at][::-1], 0)
                if kind := _kind(text[start:end]):
                    yield from _beside(text, start, end, kind)
            at = lower.find(stem, end)
    if not text.isascii():
        for name in _FOREIGN.finditer(text):
            yield from _beside(text, *name.span(), "password")


def _extent(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


@lru_cache(maxsize=8192)
def _kind(name: str) -> _Kind | None:
    """A name's last word says what it holds: `db_password` a password, and `password_file` a file."""
    words = [word.lower() for word in _WORD.findall(name)]
    while words and _SUFFIX.fullmatch(words[-1]):
        words.pop()
    phrase = " ".join(words)
    if _HARMLESS.search(phrase) or name in ("PWD", "OLDPWD", "PASS"):
        return None
    if _PASSWORD.search(phrase):
        return "password"
    if phrase.endswith("masterauth") or name.endswith("_AUTH"):
        return "password" if name.islower() else "pass"
    if words[-1:] == ["pass"]:
        return "password" if name.isupper() or name == "--pass" else "pass"
    if _SECRET.search(phrase):
        return "secret"
    return "vague" if _VAGUE.search(phrase) else None


def _beside(text: str, start: int, end: int, kind: _Kind) -> Iterator[Place]:
    name, before = text[start:end], text[max(0, start - _REACH) : start]
    if before.endswith("[redacted:"):
        return
    if kind == "pass":
        found = _ASSIGNED.match(text, end)
        if found and _speaks_for_itself(text[slice(*_value(found))], "password", quoted=bool(found["quoted"])):
            yield _value(found)
        return
    if kind == "vague" and not _LONG_ENOUGH.search(text, end, end + 2 * _REACH) and name.lower() != "key":
        return
    if kind == "vague" and name.lower() == "key":  # Prose writes `API key` in two words.
        qualified = " ".join([*before.split()[-1:], "key"])
        if _HARMLESS.search(qualified.lower()):
            return
        kind = _kind(qualified) or kind
    for pattern in (_DECLARED, _LISTED, _ASSIGNED, _BELOW, _PASSED, _TOLD):
        found = pattern.match(text, end)
        if not found or (kind == "vague" and pattern is _PASSED and found["quote"] in (None, "`")):
            continue
        place = _value(found)
        value = text[slice(*place)]
        certain = pattern in (_DECLARED, _LISTED, _ASSIGNED)
        if _speaks_for_itself(value, kind, quoted=bool(found["quoted"])) or (
            kind != "vague" and _is_set_to(found, value, name, before, kind, certain=certain)
        ):
            is_cut = found["bare"] and len(found["bare"]) == _JUDGED and place[1] > found.end() - 4
            yield (place[0], _extent(_REST, text, found.end())) if is_cut else place
            return
    element = _ELEMENT.match(text, end)
    if element and (is_generated(element[1]) or (kind == "password" and is_literal(element[1]))):
        yield element.span(1)
    elif kind != "vague" or name.lower() == "key":
        yield from _nearby(text, start, end, kind)


def _value(found: re.Match[str]) -> Place:
    if found["quoted"]:
        return found.span("quoted")
    value = _NEXT_PARAMETER.split(found["bare"])[0].rstrip(".:)]}>*\\?")
    return found.start("bare"), found.start("bare") + len(value)


def _speaks_for_itself(value: str, kind: _Kind, *, quoted: bool) -> bool:
    if " " in value or (not quoted and is_code(value) and not _is_dotted_token(value)):
        return False
    if is_generated(value):
        return kind != "vague" or len(value) >= 16
    return kind == "password" and is_chosen(value)


def _is_dotted_token(value: str) -> bool:
    return not re.search(r"[(\[{<:>]", value) and len(value) >= 20 and is_generated(value)


def _is_set_to(found: re.Match[str], value: str, name: str, before: str, kind: _Kind, *, certain: bool) -> bool:
    """Whether a value that could be ordinary words stands where only a secret can."""
    if not is_literal(value):
        return False
    quoted = found["quote"] not in (None, "`")
    if not certain:
        if found.re is _TOLD:
            return kind == "password" and quoted and value.count(" ") not in (1, 2) and len(value) >= 6
        sets = name.isupper() or re.search(r"(?i)^--|(?:set|with)_?pass", name)
        in_dockerfile = before.endswith("ENV ") and not is_code(value)
        return kind == "password" and bool(sets) and (quoted or in_dockerfile) and "," not in found[0]
    tight = found[0].startswith("=") and found[0][1] not in " ="
    is_variable = name.isupper() and tight  # Of the environment, where a value is not code.
    if not quoted and (found["quote"] or (is_code(value) and not (is_variable and is_mixed(value)))):
        return False
    if is_variable:
        return not value.isdigit() or len(value) >= (4 if kind == "password" else 10)
    if kind == "secret":
        if is_chosen(value):
            return len(value) >= 8
        return quoted and len(value) >= 12 and " " not in value and not name.lower().endswith("token")
    if quoted:
        return len(value) >= 6 or is_mixed(value) or value.isdigit()
    if value.isdigit():
        return not name.isupper() or found["sign"] == ":"  # A constant may number an error.
    if tight and (name.startswith("--") or _IN_CONNECTION_STRING.search(before)):
        return True
    indent = before.rpartition("\n")[2]
    opens_line = not indent.strip("+- \t")
    ends_line = found.string[found.end() : found.end() + 1] in ("", "\n") and found[0].endswith(value)
    in_settings = found["sign"] == ":" or (tight and len(indent) <= 1)  # An indented one is a call's argument.
    return opens_line and ends_line and in_settings and value.islower() and len(value) >= 6


def _nearby(text: str, start: int, end: int, kind: _Kind) -> Iterator[Place]:
    """Whatever joins them, a long random word just after such a name is its value. A hash is too common to count."""
    for found in _LONG_WORD.finditer(text, end, end + 5 * _REACH):
        between, word = text[end : found.start()], found[0]
        if len(between) > _REACH or between.count("\n") > 2 or _SAYS_SOMETHING_ELSE.search(between):
            break
        introduced = kind != "vague" and between.rstrip("`\"' \n").endswith((":", " is")) and "." not in between
        if is_generated(word) and not is_code(word) and (introduced or not (word.islower() or word.isupper())):
            yield found.span()
    enclosed = _ENCLOSED.match(text, end) if kind == "password" else None
    if enclosed and is_chosen(enclosed[1]) and not is_code(enclosed[1]):
        yield enclosed.span(1)
    if text.endswith(" ", 0, start):
        told = _TOLD_FIRST.search(text, max(0, start - 2 * _REACH), start) if _follows_article(text, start) else None
        if told and _speaks_for_itself(told[1], kind, quoted=False):
            yield told.span(1)


def _follows_article(text: str, start: int) -> bool:
    return bool(re.search(r" (?:as|is|for) (?:the|my|our|your|a) ", text[max(0, start - 40) : start]))
