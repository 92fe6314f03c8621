"""Whether two rules are the same words, or their plain negation. This is all that code may act on by itself.

Every word and symbol counts, in order. Only formatting, articles and the English ways to open a request or to say
"not" are set aside. Anything less certain is a guess, and belongs in `similarity`.
"""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

Relation = Literal["same", "opposite", "unrelated"]
Words = tuple[str, ...]

_TOKEN = re.compile(r"\w+(?:['./-]\w+)*|\S")  # A word with the punctuation inside it, or one symbol.
_CODE = re.compile(r"`[^`]+`")
_BOLD = re.compile(r"(?<![\w/*`])\*\*(\w[^*]*)\*\*(?![\w/*])")
_PAUSE = re.compile(r"(?<=\S)[,.;:!](?=\s|$)|[。、]")
_OPENING = re.compile(r"^(?:please )?(?:you (?:must|should) )?(?:always )?", re.I)
_OPENING_BAN = re.compile(r"^(?:never|not|do not|don't|dont) ", re.I)
_MODAL_BAN = re.compile(r"\b(must|should)(?: not| never|n't)\b")
_CONDITION = re.compile(r"\b(?:when|whenever|where|if|unless|that|which|who)\b", re.I)
_PREFERENCE = re.compile(r"^prefer (.+?) over ", re.I)
_CONTRAST = re.compile(r" (?:instead of|rather than|and not|never) ")
_ARTICLE = re.compile(r"(?<= )(?:a|an|the) (?=[\w`])")


@dataclass(frozen=True)
class Wording:
    words: Words
    forbids: bool

    @property
    def key(self) -> Words:
        """Equal for any two wordings that are the same or opposite, so that those can be looked up."""
        return tuple(sorted(self.words))


def compare(text: str, other: str) -> Relation:
    first, second = wording(text), wording(other)
    if first == second:
        return "same"
    if first.words == second.words:
        return "opposite"
    if not first.forbids and not second.forbids and _swapped(first.words, second.words):
        return "opposite"
    return "unrelated"


@lru_cache(maxsize=1 << 16)
def wording(text: str) -> Wording:
    text = unicodedata.normalize("NFC", text).replace("\u2019", "'")
    text = _CODE.sub(lambda span: span[0].replace(" ", "\u2423"), text)  # In code, even a space counts.
    text = _PAUSE.sub(" ", _BOLD.sub(r"\1", text))
    text = _OPENING.sub("", " ".join(text.split()))
    text, forbids = _without_ban(text)
    text = _PREFERENCE.sub(r"use \1 not ", text)
    text = _ARTICLE.sub("", _CONTRAST.sub(" not ", text))
    first, space, rest = text.partition(" ")
    if first.istitle() and first.isalpha():  # Elsewhere, case may be the very point of a rule.
        text = first.lower() + space + rest
    return Wording(tuple(_TOKEN.findall(text.replace("`", ""))), forbids)


def _without_ban(text: str) -> tuple[str, bool]:
    """Only a "not" on the main verb turns a rule round. One inside a condition speaks of other cases."""
    if opening := _OPENING_BAN.match(text):
        return text[opening.end() :], True
    modal = _MODAL_BAN.search(text)
    if modal and not _CONDITION.search(text[: modal.start()]):
        return _MODAL_BAN.sub(r"\1", text, count=1), True
    return text, False


def _swapped(first: Words, second: Words) -> bool:
    """Whether they are "A, not B" and "B, not A"."""
    if first.count("not") != 1 or second.count("not") != 1:
        return False
    here, there = first.index("not"), second.index("not")
    wanted = _difference(first[:here], second[:there])
    unwanted = _difference(second[there + 1 :], first[here + 1 :])
    return all(wanted) and wanted == unwanted and not _CONDITION.search(" ".join(first[:here]))


def _difference(first: Words, second: Words) -> tuple[Words, Words]:
    """What is left of each without their common start and end."""
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    while first and second and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return first, second
