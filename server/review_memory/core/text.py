"""Small facts about text that every feature must agree on."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

_ALWAYS_HIDDEN = (
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e"
    r"\u2060-\u206f\u3164\ud800-\udfff\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e007f]"
)
_SELECTORS = r"\ufe00-\ufe0f\U000e0100-\U000e01ef"
# Emoji, Persian and CJK need joiners and variation selectors; beside ASCII or in runs they can only smuggle data.
_STRAY_JOINER = r"[\u200c\u200d](?:(?<![^\x00-\x7f\u200c\u200d].)|(?![^\x00-\x7f]))"
_STRAY_SELECTOR = rf"[{_SELECTORS}](?<![^\x00-\x7f{_SELECTORS}].)(?!\u20e3)"
HIDDEN = re.compile(f"{_ALWAYS_HIDDEN}|{_STRAY_JOINER}|{_STRAY_SELECTOR}")

_ABBREVIATION = r"(?<!e\.g\.)(?<!i\.e\.)"
_WIDE_STOP = r"(?<=[。\uff01\uff1f])"  # No space follows these.


def strip_hidden(text: str) -> str:
    """Drop what a reader cannot see but a model or a terminal would obey, escape codes included."""
    removed = 1
    while removed:  # Removing one character can leave its neighbour stray.
        text, removed = HIDDEN.subn("", text)
    return text


def spell_hidden(text: str) -> str:
    """Show each hidden character by its number, so that a person never accepts one unawares."""
    return HIDDEN.sub(lambda found: f"<U+{ord(found[0]):04X}>", text)


def without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", text)


def is_web_link(text: str | None) -> bool:
    return (text or "").startswith(("https://", "http://"))


def one_line(text: str) -> str:
    return " ".join(text.split())


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1].rstrip() + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def estimate_tokens(text: str) -> int:
    return (len(text) + 3) // 4


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode("utf-8", "surrogatepass")).hexdigest()


def json_objects(lines: Iterable[str | bytes]) -> Iterator[dict[str, Any]]:
    for line in lines:
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            continue
        if isinstance(found, dict):
            yield found


def split_sentences(text: str, *, openers: str = "") -> list[str]:
    """A line break ends a sentence. So does a stop before a capital, a backtick or one of `openers`."""
    stop = rf"{_ABBREVIATION}(?<=[.!?])\s+(?=[A-Z`{re.escape(openers)}])"
    return re.split(rf"{stop}|{_WIDE_STOP}|\n", text)
