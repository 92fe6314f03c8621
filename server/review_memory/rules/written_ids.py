"""Ids for rules that carry no marker.

An id comes from a rule's words alone, so it is the same in every clone and wherever the rule moves. A clone also
remembers the wordings that it has seen, so that a lightly edited rule keeps its id there, and with it its complaints.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import Store
from review_memory.core.text import digest

_FILE = "written-ids.json"  # The id of each wording, oldest first.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W_]+|[<>=!+&|?]+(?=.)")
_NEGATIONS = frozenset("not no never don avoid without 不 禁 勿".split())  # noqa: SIM905
_LIGHT_EDIT = 0.75  # The share of words that stay, in order.
_REMEMBERED = 5000


def bare_words(text: str) -> str:
    """Without case, emphasis, punctuation and wrapping."""
    return " ".join(_TOKEN.findall(text.casefold()))


def first_id(wording: str) -> str:
    return digest("written", wording)[:8]


def ids_of(store: Store, wordings: Sequence[str]) -> list[str]:
    """One for each of these distinct results of `bare_words`, which are all the rules of one tree."""
    known = _remembered(store)
    ids: dict[str, str] = {}
    taken: set[str] = set()
    present = set(wordings)
    for wording, name in known.items():
        if wording in present and name not in taken:
            ids[wording] = name
            taken.add(name)
    new = [wording for wording in wordings if wording not in ids]
    gone = {wording: set(wording.split()) for wording, name in known.items() if name not in taken}
    for wording in new:
        earlier = _edited_from(wording, gone)
        name = known[earlier] if earlier else first_id(wording)
        while name in taken:
            name = first_id(name + wording)
        gone.pop(earlier, None)
        ids[wording] = name
        taken.add(name)
    if new:
        _remember(store, {wording: name for wording, name in known.items() if wording not in ids} | ids)
    return [ids[wording] for wording in wordings]


def reserve(store: Store, wording: str, name: str) -> None:
    """Let a rule keep its id when it takes these words, however far they are from its old ones."""
    known = _remembered(store)
    if wording not in known:
        _remember(store, known | {wording: name})


def _edited_from(wording: str, gone: dict[str, set[str]]) -> str:
    """The closest wording that is no longer there, or nothing. Turning a rule round is no light edit."""
    from difflib import SequenceMatcher

    words = set(wording.split())
    best, closest = _LIGHT_EDIT, ""
    for earlier, its_words in gone.items():
        if len(words & its_words) * 2 < len(words) or bool(words & _NEGATIONS) != bool(its_words & _NEGATIONS):
            continue
        likeness = SequenceMatcher(None, earlier.split(), wording.split(), autojunk=False).ratio()
        is_swap = words == its_words and not words.isdisjoint(("not", "over", "instead", "than", "before", "after"))
        if likeness >= best and not is_swap:
            best, closest = likeness, earlier
    return closest


def _remembered(store: Store) -> dict[str, str]:
    try:
        known = json.loads((store.ledger_dir / _FILE).read_bytes())
    except (OSError, ValueError):
        return {}
    is_sound = isinstance(known, dict) and all(isinstance(name, str) for name in known.values())
    return known if is_sound else {}


def _remember(store: Store, known: dict[str, str]) -> None:
    """It takes no lock and ignores a read-only clone, because reading rules must never wait or fail."""
    with suppress(OSError):
        write_atomically(
            store.ledger_dir / _FILE, json.dumps(dict(list(known.items())[-_REMEMBERED:])).encode(), sync=False
        )
