"""The words of a sentence that say what it is about."""

import re
from functools import lru_cache

# Grammar, and the verbs with which any rule may open: neither tells one topic from another.
_FILLER = """
    about again against all also although always am among an and another any anything are around as at be
    because been being between both but by can cannot could did do does doesn don done down during each eg
    either else enough etc even ever every everything few for from further had has have he her here him his how however
    ie if in into is isn it its itself just least less ll many may me might more most much must my neither never no
    none nor not nothing now of off on once one only onto or other others otherwise our out over own per re same shall
    she should shouldn since so some something still such than that the their them themselves then there these they
    this those though through throughout to too under unless until up upon us ve very via was we well were what
    when whenever where wherever whether which while who whose why will with within without would yet you your
    avoid ensure instead keep make please prefer rather use using
"""
_IGNORED = frozenset(_FILLER.split())

_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese put no spaces between words.
_TOKEN = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]{{2,}}|\d")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ENDING = re.compile(r"(?<=...)(?:ations?|ingly|ings?|edly|ie[ds]|e[ds]|ly|(?<!s)s|e|y)$")
# Links, and what reviewers append to a request of any kind.
_ASIDE = re.compile(r"https?://\S+|\b(?:[Nn]ew code|[Ss]tyle guide|[Nn]it|I think|[Mm]aybe|[Pp]erhaps|seems?)\b")
_STEM_LENGTH = 6


def words(text: str) -> list[str]:
    """Lower-case words as they were written."""
    return [token.lower() for token in _tokens(text)]


def stems(text: str) -> list[str]:
    """Words without their endings. A compound name gives itself and each of its parts."""
    return [stem for token in _tokens(text) for stem in _stems_of(token)]


def whole_stems(text: str) -> list[str]:
    """One stem a word, so that two names with a common prefix stay apart."""
    return [_stems_of(token)[0] for token in _tokens(text)]


def _tokens(text: str) -> list[str]:
    found: list[str] = []
    for token in _TOKEN.findall(_ASIDE.sub(" ", text)):
        if not token.isascii() and _IS_UNSPACED(token):
            found += [token[start : start + 2] for start in range(max(len(token) - 1, 1))]
        elif token.lower() not in _IGNORED:
            found.append(token)
    return found


@lru_cache(maxsize=1 << 16)
def _stems_of(token: str) -> tuple[str, ...]:
    parts = [part.lower() for part in _NAME_PART.findall(token)] if token.isascii() else []
    if len(parts) < 2:
        return (_stem(token.lower()),)
    return (token.lower(), *(_stem(part) for part in parts if len(part) > 1 and part not in _IGNORED))


def _stem(word: str) -> str:
    word = _ENDING.sub("", word)
    if len(word) > 3 and word[-1] == word[-2]:
        word = word[:-1]
    return word[:_STEM_LENGTH]
