"""Guessing from shared words which rules repeat or contradict each other.

A guess may be shown to a model or a person. It must never suppress, replace or drop anything: that takes `compare` or
`KnownRules.saying`, which go by `sameness`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Generic, TypeVar

from review_memory.core.sameness import Relation as Relation
from review_memory.core.sameness import Words, wording
from review_memory.core.sameness import compare as compare
from review_memory.core.words import whole_stems

T = TypeVar("T")

_SAME = 0.7
_MOST_CANDIDATES = 100
_MOST_NEAR = 8

_CLAUSE = re.compile(r"[;:.!?](?:\s|$)|,? (?:but|and instead) |, (?=(?:use|prefer|always)\b)| [-\u2013\u2014]+ ", re.I)
_REASON = re.compile(r"\b(?:because|since|so that|otherwise|unless|to avoid|to prevent)\b.*|, (?:so|as|which) .*", re.I)
_AGAINST = re.compile(
    r"\b(?:instead of|rather than|in place of|not|never|no|avoid|stop|without|cannot|dont|\w+n['\u2019]t)\b", re.I
)
# A "not" inside a condition forbids nothing: "mark locals const when they do not change".
_CONDITION = re.compile(r"\b(?:when|whenever|where|if|that|which)\b", re.I)
_SETTING = re.compile(r"(?:,| (?:for|in|to|when|whenever|where|if) ).*", re.I)
_PREFERENCE = re.compile(r"\b(?:prefer|favou?r|choose)\b(.+?)\b(?:over|to)\b", re.I)
_REPLACEMENT = re.compile(r"^\W*(?:replace|swap)\b(.+?)\b(?:with|by|for)\b(.+)", re.I)


@dataclass(frozen=True)
class _Stance:
    """What a sentence asks for, what it warns against, and all that it mentions."""

    wanted: frozenset[str]
    unwanted: frozenset[str]
    topic: frozenset[str]


@dataclass(frozen=True)
class Likeness(Generic[T]):
    rule: T
    relation: Relation  # A guess.
    closeness: float  # From 0 to 1, whichever way the two point.


def guess(text: str, other: str) -> Relation:
    """How two rules seem to be related. It is often wrong."""
    certain = compare(text, other)
    if certain != "unrelated":
        return certain
    first, second = _stance(text), _stance(other)
    if _opposed(first, second):
        return "opposite"
    return "same" if _agree(first, second) else "unrelated"


def warned_against(text: str) -> frozenset[str]:
    """The stems of what a rule says not to use."""
    return _stance(text).unwanted


class KnownRules(Generic[T]):
    """Rules to compare many texts with, each given as (its text, whatever the caller wants back).

    A look-up takes no longer among thousands of rules than among a hundred.
    """

    def __init__(self, rules: Iterable[tuple[str, T]] = ()) -> None:
        self._rules: list[tuple[str, T]] = []
        self._by_wording: defaultdict[Words, list[int]] = defaultdict(list)
        self._by_stem: defaultdict[str, list[int]] = defaultdict(list)
        self._topics: list[frozenset[str]] = []
        for text, rule in rules:
            self.add(text, rule)

    def add(self, text: str, rule: T) -> None:
        self._by_wording[wording(text).key].append(len(self._rules))
        self._rules.append((text, rule))

    def saying(self, relation: Relation, text: str) -> list[T]:
        """The rules that are `text` in the same words, or its plain negation."""
        candidates = [self._rules[number] for number in self._by_wording.get(wording(text).key, ())]
        return [rule for known, rule in candidates if compare(text, known) == relation]

    def near(self, text: str, least: float = 0.3) -> list[Likeness[T]]:
        """The few rules that share most of their words with `text`, and at least that part, closest first."""
        found = []
        for number, closeness in self._closest(text, least):
            known, rule = self._rules[number]
            found.append(Likeness(rule, guess(text, known), closeness))
        return found

    def _closest(self, text: str, least: float) -> list[tuple[int, float]]:
        self._index_stems()
        topic = _stance(text).topic
        candidates = set(self._by_wording.get(wording(text).key, [])[:_MOST_NEAR])
        for stem in sorted(topic, key=lambda stem: (len(self._by_stem[stem]), stem)):  # Rare words tell the most.
            candidates.update(self._by_stem[stem][:_MOST_CANDIDATES])
            if len(candidates) >= _MOST_CANDIDATES:
                break
        scored = [(number, _overlap(topic, self._topics[number])) for number in sorted(candidates)]
        scored.sort(key=lambda entry: -entry[1])
        return [(number, closeness) for number, closeness in scored[:_MOST_NEAR] if closeness >= least]

    def _index_stems(self) -> None:
        """Left until it is needed, since `saying` does without."""
        for number in range(len(self._topics), len(self._rules)):
            topic = _stance(self._rules[number][0]).topic
            self._topics.append(topic)
            for stem in topic:
                self._by_stem[stem].append(number)


def _overlap(first: frozenset[str], second: frozenset[str]) -> float:
    return len(first & second) / math.sqrt(len(first) * len(second)) if first and second else 0.0


def _opposed(first: _Stance, second: _Stance) -> bool:
    if _asks_for(first, second.unwanted - first.unwanted) and _asks_for(second, first.unwanted - second.unwanted):
        return True  # "A, not B" and "B, not A"
    return _forbids(first, second) or _forbids(second, first)


def _asks_for(stance: _Stance, things: frozenset[str]) -> bool:
    return bool(things) and 2 * len(things & stance.wanted) >= len(things)


def _forbids(ban: _Stance, demand: _Stance) -> bool:
    """Whether one warns against just what the other asks for."""
    if not ban.unwanted or not ban.unwanted <= demand.wanted:
        return False
    if ban.wanted:  # "A, not B" is contradicted by a plain "B", but not by every sentence that mentions B.
        return demand.topic <= ban.topic and not ban.wanted <= demand.topic
    return 2 * len(demand.wanted & ban.topic) >= len(demand.wanted)


def _agree(first: _Stance, second: _Stance) -> bool:
    common = first.topic & second.topic
    if 2 * len((first.wanted & second.unwanted) | (second.wanted & first.unwanted)) > len(common):
        return False
    if _overlap(first.unwanted, second.unwanted) >= _SAME and _overlap(first.wanted, second.wanted) >= _SAME:
        return True
    # One word put in another's place makes another rule: "indent with tabs", "indent with spaces".
    differences = len(first.topic - common), len(second.topic - common)
    if differences == (1, 1) or (all(differences) and len(common) < 5):
        return False
    return _overlap(first.topic, second.topic) >= _SAME


@lru_cache(maxsize=1 << 15)
def _stance(text: str) -> _Stance:
    wanted: set[str] = set()
    unwanted: set[str] = set()
    topic: set[str] = set()
    for clause in _CLAUSE.split(text):
        asked, banned, setting = map(whole_stems, _sides(_REASON.sub("", clause)))
        wanted.update(asked)
        unwanted.update(banned)
        topic.update(asked, banned, setting)
    everything = topic or whole_stems(text) or text.casefold().split()
    return _Stance(frozenset(wanted - unwanted), frozenset(unwanted - wanted), frozenset(everything))


def _sides(clause: str) -> tuple[str, str, str]:
    """What a clause asks for, what it warns against, and where that holds."""
    marker = _AGAINST.search(clause)
    if found := _REPLACEMENT.match(clause):
        asked, banned = found[2], found[1]
    elif marker and not _CONDITION.search(clause[: marker.start()].rpartition(",")[2]):
        asked, banned = clause[: marker.start()], clause[marker.end() :]
    elif found := _PREFERENCE.search(clause):
        asked, banned = clause[: found.start()] + found[1], clause[found.end() :]
    else:
        return clause, "", ""
    setting = _SETTING.search(banned.strip())
    if setting and whole_stems(asked):
        return asked, banned.strip()[: setting.start()], setting[0]
    return asked, banned, ""
