"""The words of a sentence that say what it is about."""

import re
import unicodedata
from functools import lru_cache

import Stemmer

# Grammar, hedges, and the verbs with which any rule may open: none tells one topic from another.
_FILLER = """
    a about again against all also although always am among an and another any anything are around as at be
    because been being between both but by can cannot could did do does done during each eg
    either else enough etc even ever every everything few for from further had has have he her here him his how however
    i ie if in into is it its itself just many may me might much must my neither never no
    none nor not nothing now of on once one only onto or other others otherwise our own per same shall
    she should since so some something still such than that the their them themselves then there these they
    this those though through throughout to too unless until upon us very via was we well were what
    when whenever where wherever whether which while who whose why will with within without would yet you your
    maybe nit perhaps seem seems
    avoid ensure instead keep make please prefer rather use using
"""
_IGNORED = frozenset(_FILLER.split())

# Thai, Japanese and Chinese put no spaces between words, and Korean none before a particle.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"  # `\w` lacks Indic vowel signs.
_TOKEN = re.compile(rf"[{_UNSPACED}]+|[A-Za-z](?:\+\+|#)|{_LETTER}+(?:'[a-z]{{1,2}}\b)?")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_NAME_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_LINK = re.compile(r"https?://\S+")
_ABBREVIATION = re.compile(r"\b(?:e\.g|i\.e)\b")


def words(text: str) -> list[str]:
    """Lower-case words as they were written."""
    return [token.lower() for token in _telling(text)]


def stems(text: str) -> list[str]:
    """Words without their endings. A compound name gives itself and each of its parts."""
    return [stem for token in _telling(text) for stem in _stems_of(token)]


def whole_stems(text: str) -> list[str]:
    """One stem a word, so that two names with a common prefix stay apart."""
    return [_stems_of(token)[0] for token in _telling(text)]


class Query:
    """Words to look for. Any word or symbol that a text holds finds it."""

    def __init__(self, text: str) -> None:
        self._all = _all_stems(text)
        self._telling = set(stems(text))
        # No token is an operator, or one character of a script without spaces.
        self._literal = {part for part in text.split() if _is_literal(part)}

    def matches(self, text: str) -> int:
        """How many of the words `text` holds. Grammar counts only beside another match, or if it is all there is."""
        held = _all_stems(text)
        literal = sum(part in text for part in self._literal)
        if (self._telling or self._literal) and not (self._telling & held or literal):
            return 0
        return 2 * (len(self._telling & held) + literal) + bool((self._all - self._telling) & held)


def _is_literal(part: str) -> bool:
    return not _TOKEN.search(part) or (len(part) == 1 and bool(_IS_UNSPACED(part)))


def _all_stems(text: str) -> set[str]:
    found: set[str] = set()
    for token in _tokens(text):
        found.update(_stems_of(token), _stems_of(token.lower()))  # A compound name may be typed in lower case.
    return found


def _telling(text: str) -> list[str]:
    found = []
    for token in _tokens(_ABBREVIATION.sub(" ", _LINK.sub(" ", text))):
        word = token.partition("'")[0]
        if word.lower() not in _IGNORED and not token.endswith("n't"):
            found.append(word)
    return found


def _tokens(text: str) -> list[str]:
    found: list[str] = []
    for token in _TOKEN.findall(unicodedata.normalize("NFKC", text).replace("\u2019", "'")):
        if not token.isascii() and _IS_UNSPACED(token):
            found += [token[start : start + 2] for start in range(max(len(token) - 1, 1))]
        else:
            found.append(token)
    return found


@lru_cache(maxsize=1 << 16)
def _stems_of(token: str) -> tuple[str, ...]:
    if not token.endswith("n't"):
        token = token.partition("'")[0]
    parts = []
    if token.isascii() and "'" not in token:
        parts = [part.lower() for part in _NAME_PART.findall(token)]
    if len(parts) < 2:
        return (_stem(token.lower()),)
    return (token.lower(), *(_stem(part) for part in parts if len(part) > 1 and part not in _IGNORED))


def _stem(word: str) -> str:
    return str(Stemmer.Stemmer("english", 0).stemWord(word))  # One stemmer must not be shared between threads.
