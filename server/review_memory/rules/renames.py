"""Guessing what a name that is gone is called now, from its spelling alone."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

_TELLING = 8  # Letters.
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z][a-z\d]*|\d+")


def nearest_names(names: Iterable[str], spellings: Iterable[str]) -> dict[str, str]:
    """Among the living `spellings` that share a name's start or end, the one that is most like it."""
    living = {_folded(text): text for text in sorted(spellings)}
    nearest = {}
    for name in names:
        its_ends = [_folded(piece) for piece in ends(name)]
        candidates = []
        for folded, spelling in living.items():
            if any(end in folded for end in its_ends) and _may_be_renamed(name, spelling):
                candidates.append(folded)
        for close in get_close_matches(_folded(name), candidates, n=1, cutoff=0.6):
            nearest[name] = living[close]
    return nearest


def _parts(name: str) -> list[str]:
    return [part.lower() for part in _PART.findall(name)]


def _may_be_renamed(old: str, new: str) -> bool:
    """Another case, one part more in the same style, or another prefix before a telling rest."""
    before, after = _parts(old), _parts(new)
    if _folded(old) == _folded(new):
        return True
    has_one_more = any(before == after[:place] + after[place + 1 :] for place in range(len(after)))
    if len(before) > 1 and has_one_more and ("_" in old) == ("_" in new):
        return True
    rest, is_plain_word = before[1:], len(after) == 1 and new.isalpha()
    return len("".join(rest)) >= _TELLING and not is_plain_word and rest in (after, after[1:])


def ends(name: str) -> list[str]:
    """The pieces to search for: all its parts, and all but the first or the last."""
    parts = _parts(name)
    pieces = ("_".join(some) for some in (parts, parts[1:], parts[:-1]))
    return [piece for piece in pieces if len(piece) >= 5]


def _folded(name: str) -> str:
    return name.lower().replace("_", "")
