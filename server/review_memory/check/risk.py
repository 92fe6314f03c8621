"""How much a wrong verdict on a hunk would cost. Code decides, so that a hunk cannot talk its way down."""

import re
from typing import Literal

Risk = Literal["high", "normal", "low"]
RISKS: tuple[Risk, ...] = ("high", "normal", "low")

_CREDENTIAL = "[redacted:credential]"
_PROSE = re.compile(r"(?i)\.(?:md|mdx|rst|adoc)$|(?:^|/)docs?/.*\.txt$")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
_SENSITIVE_PATH = re.compile(
    r"(?<![a-z])(?:o?auth[nz]?|authenticat[a-z]+|authori[sz][a-z]+|login|permissions?|acl|rbac|iam|security|crypto"
    r"|secrets?|credentials?|migrations?|migrate|openapi|swagger)(?![a-z])"
    r"|\.(?:proto|graphql|thrift|avsc|pem)$|(?:^|/)\.env\b|^\.github/workflows/"
)
_SENSITIVE_CODE = re.compile(
    r"(?<![a-z])(?:passw(?:or)?ds?|credentials?|(?:api|secret|private)_?key|(?:access|auth|refresh)_token|jwt|csrf"
    r"|authenticat[a-z]+|authori[sz][a-z]+|permissions?|is_admin|(?:alter|drop|truncate)[ _](?:table|column))(?![a-z])"
)


def risk_of(path: str, changed: str) -> Risk:
    """Credentials, authorisation, migrations and public contracts are high; prose is low."""
    if _CREDENTIAL in changed:
        return "high"
    if _PROSE.search(path):
        return "low"
    return "high" if _SENSITIVE_PATH.search(_snake(path)) or _SENSITIVE_CODE.search(_snake(changed)) else "normal"


def _snake(text: str) -> str:
    return _WORD_START.sub("_", text).lower()
