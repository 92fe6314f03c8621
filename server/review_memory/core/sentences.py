"""Cutting prose into sentences."""

import re

_ABBREVIATION = r"(?<!e\.g\.)(?<!i\.e\.)"
_WIDE_STOP = r"(?<=[。\uff01\uff1f])"  # No space follows these.


def split_sentences(text: str, *, openers: str = "") -> list[str]:
    """A line break ends a sentence. So does a stop before a capital, a backtick or one of `openers`."""
    stop = rf"{_ABBREVIATION}(?<=[.!?])\s+(?=[A-Z`{re.escape(openers)}])"
    return re.split(rf"{stop}|{_WIDE_STOP}|\n", text)
