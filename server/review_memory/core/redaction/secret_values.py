"""Whether a value looks like a secret, or like the code, words and placeholders that stand where one could."""

import re

_PLACEHOLDER = re.compile(
    r"[<{\[=~\\]|\((?![^)]*\d[^)]*$)|\$[{(]|\$(?:[A-Z_][A-Z_\d]*|[a-z_]+\d?|[a-z]+(?:[A-Z][a-z]+)+|\d)(?![\w$!@#])|#\{|[*&!]+[A-Za-z_.]*$"
    r"|%(?:[sdvq(]|\w+%)|@\w+@$|:[a-z_]+$|--?[a-z-]+$|\.{1,2}/|[A-Z]:\\|[a-z][a-z+]{1,12}://|arn:|/[a-z_.-]+(?:/|$)"
    r"|.*(?:\.\.\.|…|\*\*\*|\$\{|\{\{|\{\w*\}|\[redacted:)|.*\.(?:pem|key|json|txt|ya?ml|env|p12|crt|toml)$"
    r"|(?i:[\w-]{0,12}x{4,}$|x+$|your|.*[_-]here$|(?:redacted|placeholder|example|dummy|fake|todo|tbd)(?![a-z\d]))"
)
_CODE = re.compile(r"[&*!@]*[A-Za-z_][\w.]*(?:[(\[{<]|->|::|\?\.|!\()|[&*!@]*[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)+\W*$")
_IDENTIFIER = re.compile(r"_*[A-Za-z]+\d{0,3}(?:_+(?:[A-Za-z]+\d{0,3}|\d))+$|[a-z]+(?:[A-Z][a-z]+(?:32|64|256)?)+\d?$")
_VARIABLE = re.compile(r"[A-Z][A-Z\d]*(?:_[A-Z\d]+)+$")
# The name of a field or a label, such as `access_token` or `newPassword`.
_ABOUT_SECRETS = re.compile(
    r"(?!(?i:my|super|top|very|change))(?=[A-Za-z_./ -]{1,60}[:?]?$|[a-z_]{1,30}\d$)"
    r".*?(?:(?<![a-z])|(?=[A-Z]))(?i:pass(?:word|wd|phrase)?|pwd|secret|token|(?:api)?key|credential)s?(?![a-z])"
)
_TERM = re.compile(
    r"(?i)(?:(?:base|sha|sha3|md|utf|aes|rsa|hs|rs|es|ed|x|argon|pbkdf|oauth|ipv|u?int|float|bip|rfc|iso|pkcs|tls|http"
    r"|blake|chacha|secp|crc|latin|win|python|cve|v|[uif])[#_-]?\d+[a-z]{0,2}\d?(?-i:[A-Z][a-z]+)*(?:[_./-]\w+)*"
    r"|\d+[+-]?(?:[a-z]{1,3}|(?:bit|byte|char|day|min|sec)s?|-[a-z-]+)|[a-z]+-\d|2fa\S*)$"
)
_WORDS = frozenset(
    """true false none null nil undefined string str bytes text char varchar boolean bool number integer object any
    required optional hidden empty unset missing invalid valid include omit always never write read default enabled
    disabled yes off hashed encrypted plaintext unknown same-origin inherit expired incorrect wrong""".split()  # noqa: SIM905
)
_SENTENCE = re.compile(r"(?i)\b(?:the|an?|is|are|be|to|of|for|not|must|enter|your|please|pass\w*|new|in)\b|[:?.]$")
_LAST_LATIN = "\u024f"
_RUN = re.compile(r"[A-Za-z\d]{12,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UUID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{24}")
_NUMBER_IN_A_NAME = re.compile(
    r"(?<!\d)(?:8|16|32|64|128|256|384|512|25519)(?!\d)|(?<![a-z])(?i:v\d+|s3|ec2|k8s|e2e|i18n|p2p|x509|[23]d)"
    r"|(?<=[a-z])V\d+|(?<=[a-z])\d(?=[A-Z][a-z]{2}|$)|(?<=[A-Z])\d(?=[A-Z]{2})|(?i:chacha|salsa|poly|sha|rfc|iso|pkcs)\d+"
)
_GROUPS = re.compile(r"[A-Z\d]{4,6}(?:-[A-Z\d]{4,6}){3,}$")


def is_placeholder(value: str) -> bool:
    return value.lower() in _WORDS or bool(_PLACEHOLDER.match(value))


def is_code(value: str) -> bool:
    return bool(_CODE.match(value) or _IDENTIFIER.match(value))


def is_mixed(value: str) -> bool:
    return any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def is_generated(value: str) -> bool:
    """A name is made of words. What a machine drew switches between digits and cases far more often."""
    if len(value) < 12 or is_placeholder(value) or _TERM.match(value):
        return False
    if is_mixed(value) and (_UUID.search(value) or _GROUPS.match(value)):
        return True
    runs = _RUN.findall(value)
    if len(value) >= 20 and is_mixed(value) and not (value.islower() or value.isupper() or is_code(value)):
        runs.append(value)  # Base64 may have a sign every few characters.
    return any(map(_switches_often, runs))


def _switches_often(run: str) -> bool:
    longest_mean_piece = 3.2 if is_mixed(run) else 2.4
    return len(run) < len(_PIECE.findall(run)) * longest_mean_piece


def is_chosen(value: str) -> bool:
    """The kind of password that a person makes up and no sentence holds, such as a word with a year."""
    if len(value) < 6 or " " in value or max(value) > _LAST_LATIN or is_placeholder(value) or _TERM.match(value):
        return False
    if _CODE.match(value) or _VARIABLE.match(value) or _ABOUT_SECRETS.match(value):
        return False
    return is_mixed(value) or bool(re.search(r"[A-Za-z][!@#$%^&]+[A-Za-z]", value))


def is_unmistakable(value: str, *, quoted: bool) -> bool:
    """A password that needs no name beside it: both cases, with digits or signs where a program's names have none."""
    if value.islower() or value.isupper() or not is_mixed(value) or not is_chosen(value):
        return False
    if re.search(r"[A-Za-z\d][!#$%&*]", value):
        return True
    numbers = re.findall(r"\d+", _NUMBER_IN_A_NAME.sub("", value))
    ends_in_number = quoted and value[0].isupper() and value[-2:].isdigit()  # In prose, that is a product's version.
    return len(numbers) > 1 or (bool(numbers) and ends_in_number)


def is_literal(value: str) -> bool:
    """For a place that can only hold a password: anything but a placeholder or the name of one."""
    if len(value) < 4 or is_placeholder(value) or _VARIABLE.match(value) or _ABOUT_SECRETS.match(value):
        return False
    if " " in value:
        return value.isascii() and not _SENTENCE.search(value)
    return is_mixed(value) or value.isascii()


def is_distinctive(secret: str) -> bool:
    """Whether the same characters elsewhere must be the same secret, which is untrue of `postgres`."""
    return is_generated(secret) or is_chosen(secret) or (len(secret) >= 16 and is_literal(secret))
