"""Finding a password that nothing names, on a line about an account.

No list of commands and functions is ever whole. Whichever it is, a password is an argument or a string of its own, and
the line nearly always speaks of a user, of signing in or of a connection.
"""

import re
from collections.abc import Iterator

from review_memory.core.redaction.secret_values import is_unmistakable

_HINTS = (
    *("user", "admin", "_root_", "_sa_", "account", "login", "logon", "_log_in_", "_sign_", "signing_in", "ftp_"),
    *("passw", "_pass_", "_pw", "cred", "secret", "auth_", "authenticat", "connect", "unlock", "crypt", "hmac", "wifi"),
)
LINE_HINTS = frozenset(_HINTS)
_ABOUT_AN_ACCOUNT = re.compile("|".join(hint.replace("_", "(?:[^a-z]|^|$)") for hint in _HINTS), re.I)
_ON_ITS_OWN = re.compile(
    r"(?<=[ \t\"',:])(?=[A-Za-z!#$%&*@^-]{0,40}\d)[A-Za-z\d][A-Za-z\d!#$%&*@^-]{7,40}(?=[\"']|[.,]?(?:\s|$))"
)
_LONG_WITH_A_DIGIT = re.compile(r"\d[A-Za-z\d!#$%&*@^-]*+(?<=[A-Za-z\d!#$%&*@^-]{8})")  # In each of those, and quicker.
_CODE_OR_REFERENCE = re.compile(r"\*$|\d\d-\d\dT|^[A-Za-z]+[#-]\d+$|%[\dA-F]{2}")
_DECLARES = re.compile(
    r"(?i)\b(?:class|struct|enum|type|interface|impl|new|import|extends|def|fn|func|function|id|name)"
    r"[\"']?[ :=]+[\"']?$"
)
_REACH = 80


def unnamed_secrets(text: str, hints: set[str]) -> Iterator[tuple[int, int]]:
    if LINE_HINTS.isdisjoint(hints) or not _LONG_WITH_A_DIGIT.search(text):
        return
    for found in _ON_ITS_OWN.finditer(text):
        start, end = found.span()
        if not is_unmistakable(found[0], quoted=text[start - 1] in "\"'") or _CODE_OR_REFERENCE.search(found[0]):
            continue
        before = text[max(0, start - _REACH) : start].rpartition("\n")[2]
        after = text[end : end + _REACH].partition("\n")[0]
        if _ABOUT_AN_ACCOUNT.search(f"{before} {after}") and not _DECLARES.search(before):
            yield start, end
