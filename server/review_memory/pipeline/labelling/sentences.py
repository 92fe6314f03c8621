"""A comment's prose, sentence by sentence, without the courtesies that open a request."""

import re
from collections.abc import Iterator

from review_memory.domain.text import one_line

_MOST_READ = 3000
_NOT_PROSE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_LINK = re.compile(r"!?\[([^\]\[\n]{0,200})\]\([^)\s]*\)")
_BREAK = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?])\s+(?=[A-Z`(@])|(?<=[。\uff01\uff1f])|\n")
_TAG = r"(?:\w{1,20}[ -]){0,3}(?:nit(?:pick)?s?|minor|style|optional|suggestion|note|again)(?: \([^)]*\))?\s*[:,-]"
_COMMIT = r"(?:in )?(?:commit )?[0-9a-f]{7,40}(?: ?[\"(][^\")]*[\")])?\s*[:,]?"
_COURTESY = (
    r"(?:please|pls|just|maybe|perhaps|imh?o|I (?:think|believe|guess)(?: that)?|(?:can|could) (?:you|we)(?: please)?"
    r"|well|anyway|btw|also|actually|but|and"
    r"|(?:(?:you|we) )?(?:can|could|should)(?! (?:be|this|these|it|we|not)\b)(?= )"
    r"|let['\u2019]s|I(?:['\u2019]d| would)(?= prefer| use| avoid))\b,?"
)
_OPENING = re.compile(rf"^(?:[\s*_-]*+(?:{_TAG}|{_COMMIT}|{_COURTESY}|no,|@[\w-]+[:,]?))*[\s*_-]*", re.IGNORECASE)
_CLOSING = re.compile(
    r"[\s,;(]+(?:please|(?:but )?feel free to ignore|imh?o|I think|as well|too|[:;]-?[)DP])\)?(?=\W*$)", re.IGNORECASE
)
_POLITE_QUESTION = re.compile(r"\b(?:can|could) (?:you|we)\b|\b(?:maybe|perhaps)\b", re.IGNORECASE)


def sentences(comment: str) -> Iterator[tuple[str, str]]:
    """Each sentence as it was said, and as it would stand alone."""
    prose = _LINK.sub(r"\1", _NOT_PROSE.sub("\n", comment[:_MOST_READ]))
    for said in map(one_line, _BREAK.split(prose)):
        opening = _OPENING.match(said)
        rest = said[opening.end() :] if opening else said
        # What ends in a colon, or holds a link, leans on something that a rule would not have.
        if re.search(r"\w", rest) and not rest.endswith(":") and "://" not in rest and rest.count("`") % 2 == 0:
            asked = opening and _POLITE_QUESTION.search(opening[0])
            yield said, _as_sentence(rest.rstrip("?") if asked else rest)


def _as_sentence(text: str) -> str:
    text = _CLOSING.sub("", text).rstrip(" ,;") or text
    first = text.split()[0]
    text = text[0].upper() + text[1:] if first.replace("'", "").isalpha() and first.islower() else text
    return text if text[-1] in ".?!。" else f"{text}."
