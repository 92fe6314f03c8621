"""Looking for many short strings in one pass, so that a costly pattern runs only on the rare text that may match it."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ahocorasick_rs import AhoCorasick

_LETTERS = re.sub(rb"[^a-z]", b"_", bytes(range(256)).lower())  # A table for `translate`.


class Hints:
    """A hint is in small ASCII letters. `_` stands for any other character, or for the text's start or end."""

    def __init__(self, hints: Iterable[str]) -> None:
        self._hints = sorted(set(hints))

    @cached_property
    def _automaton(self) -> "AhoCorasick":
        from ahocorasick_rs import AhoCorasick, Implementation

        return AhoCorasick(self._hints, store_patterns=True, implementation=Implementation.DFA)

    def among(self, text: str) -> set[str]:
        words = text.encode("ascii", "replace").translate(_LETTERS).decode()
        return set(self._automaton.find_matches_as_strings(f"_{words}_", overlapping=True))
