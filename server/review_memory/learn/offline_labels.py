"""Labelling without a model: the lesson is the sentence in which a reviewer sounds most like stating a rule.

Its cues are English. Text in another script is passed on at the lowest confidence, for recurrence to judge.
"""

import re
from collections.abc import Iterator

from review_memory.core.records.item import Comment, Item
from review_memory.core.text import one_line, shorten, split_sentences
from review_memory.core.words import words
from review_memory.engines.answers import quote_occurs
from review_memory.engines.stage import Json

_MOST_READ = 3000
_NOT_PROSE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^[ \t]*>[^\n]*", re.DOTALL | re.MULTILINE)
_LINK = re.compile(r"!?\[([^\]\[\n]{0,200})\]\([^)\s]*\)")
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
    for said in map(one_line, split_sentences(prose, openers="(@")):
        opening = _OPENING.match(said)
        rest = said[opening.end() :] if opening else said
        if not _is_complete(rest):
            continue
        if opening and _POLITE_QUESTION.search(opening[0]):
            rest = rest.rstrip("?")
        yield said, _as_sentence(rest)


def _is_complete(text: str) -> bool:
    """What ends in a colon, or holds a link, leans on something that a rule would not have."""
    if text.endswith(":") or "://" in text:
        return False
    return bool(re.search(r"\w", text)) and text.count("`") % 2 == 0


def _as_sentence(text: str) -> str:
    text = _CLOSING.sub("", text).rstrip(" ,;") or text
    first = text.split()[0]
    if first.replace("'", "").isalpha() and first.islower():
        text = text[0].upper() + text[1:]
    return text if text[-1] in ".?!。" else f"{text}."


def _cue(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_STANDING = _cue(
    r"^(?:always|never) (?!mind|\w+(?:ed|er|ing)\b)|^we (?:always|never)\b|\bfrom now on\b|\bgoing forward\b"
    r"|\bin this (?:code ?base|repo|repository|project)\b|\bour (?:policy|convention|rule) is\b"
)
_IMPERATIVE = (
    r"^(?:add|always|avoid|call|check|declare|do not|document|don['\u2019]t|drop|follow|include|keep|make|mark|move"
    r"|name|never|no need|pass|prefer|put|remove|rename|replace|return|run|sort|split|squash|stop|update|use"
    r"|wrap|write)\b"
)
_PRACTICE = (
    _STANDING,
    _cue(r"\b(?:conventions?|guidelines?|coding style|by policy|best practice)\b"),
    _cue(r"\bwe (?:usually|generally|typically|normally|tend to|try to|prefer|avoid|use|don['\u2019]t use)\b"),
)
_REQUESTS = (
    *((0.2, cue) for cue in _PRACTICE),
    (0.15, _cue(_IMPERATIVE)),
    (0.1, _cue(r"\b(?:should(?:n['\u2019]t)?|must|needs?|preferr?(?:ed|able)?|better to|avoid|missing|required)\b")),
    (0.1, _cue(r"\b(?:instead of|rather than)\b|, (?:not|never) ")),
)
_HINTS = (
    (0.05, _cue(r"`[^`]+`")),
    (0.05, _cue(r"\b(?:every|all|any|each|in general|everywhere|whenever|consistent\w*)\b")),
    (-0.1, _cue(r"\b(?:this|these|those|here|above|below|that one)\b(?! (?:code ?base|repo|project))")),
    (-0.1, _cue(r"^(?:that|they|so|or|then|otherwise|same|if|since|because)\b|^\w+ that\b|\b(?:it|them|also)\b")),
    (-0.1, _cue(r"\b(?:I|me|my|you|maybe|perhaps|might|probably|not sure|wonder|seems?)\b")),
    (-0.1, _cue(r"\?\W*$")),
    (-0.1, _cue(r"^[^\w`]|\bs/|->|\b(?:anymore|then|now|extra|second|next|previous)\b|^in \d")),  # An edit to one spot.
)
_SUGGESTS = _cue(
    r"\b(?:nit\w*|please|c(?:an|ould)|consider|suggest\w*|why not|maybe|unnecessary|unrelated|redundant)\b"
)
_PASSING = _cue(r"\b(?:typo|lgtm|thanks?|sorry|free.to.ignore|follow-?up|rebased?|line \d+)\b|#\d+|\b[0-9a-f]{7,40}\b")
_TAKEN_BACK = _cue(
    r"\b(?:never ?mind|nvm|my (?:bad|mistake)|you(?:['\u2019]re| are) right|ignore (?:me|this|that|my))\b"
)
_REFUSED = _cue(r"^\W*(?:no[,.]|nope\b|I disagree|I(?:['\u2019]d| would) (?:rather|prefer to) (?:not|keep|leave))")
_TOPICS = {
    "security": _cue(r"\b(?:secrets?|passwords?|credentials?|injection|vulnerab\w+|sanitiz\w+|attack\w*|secur\w+)\b"),
    "testing": _cue(r"\b(?:tests?|testing|coverage|mocks?|fixtures?|CI)\b"),
    "documentation": _cue(r"\b(?:docs?|document\w*|comments?|docstrings?|readme|changelog|release notes?)\b"),
    "workflow": _cue(r"\b(?:commits?|squash|pull requests?|PRs?|before (?:pushing|merging))\b"),
    "architecture": _cue(r"\b(?:layers?|dependenc(?:y|ies)|coupling|architecture)\b"),
}
_GENERAL = _cue(
    rf"{_IMPERATIVE}(?! (?:see|know|think|understand|\S+ should)\b)"
    r"|^(?:every|each|all)\b|^(?!the )(?:\w+ ){0,2}\w+[^\Ws]s (?:should|must|need)\b"
)
_POINTS_AT_A_SPOT = _cue(
    r"\b(?:this(?! (?:code ?base|repo|project))|these|those|here|that one|it|them|above|below)\b"
    r"|\b(?:still|now|again|extra|I|me|my|you)\b|^\w+ that\b"
    r"|->|\.\.\.|\d\.\d|\b(?:like|on|to|with|as)\W*$|^[^(]*\)"
)
_BASE = 0.35
_LEAST = 0.4
_UNMISTAKABLE = 0.7
_MOST = 0.8
_SHORTEST, _LONGEST = 2, 22  # In words that carry meaning.


def judge(item: Item, text: str) -> list[Json]:
    """No entry means noise. `text` is what a labeller is shown, where the evidence must occur."""
    if _is_disputed(item):
        return []
    found: list[tuple[float, str, str]] = []
    for comment in _requests(item):
        found += _candidates(item, comment, text)
    if not found:
        return []
    confidence, lesson, evidence = max(found, key=lambda candidate: candidate[0])
    labels = [name for name, cue in _TOPICS.items() if cue.search(lesson)][:2] or ["rule"]
    return [
        {
            "labels": [{"label": name, "evidence": evidence} for name in labels],
            "confidence": confidence,
            "lesson": lesson,
            "policy": _is_standing(item, lesson, confidence),
        }
    ]


def stands_alone(sentence: str) -> bool:
    """Whether it reads as a general instruction to somebody who has not seen the change."""
    prose = re.sub("`[^`]*`", "code", sentence)
    general = _GENERAL.search(prose) or states_practice(prose)
    return _is_other_script(sentence) or bool(general and not _POINTS_AT_A_SPOT.search(prose))


def states_practice(sentence: str) -> bool:
    return any(cue.search(sentence) for cue in _PRACTICE)


def _is_other_script(sentence: str) -> bool:
    letters = [letter for letter in re.sub("`[^`]*`", "", sentence) if letter.isalpha()]
    return 2 * sum(not letter.isascii() for letter in letters) > len(letters)


def _is_standing(item: Item, lesson: str, confidence: float) -> bool:
    """One reviewer's remark becomes a proposal by itself only when it is worded unmistakably as a rule."""
    typed = any(comment.role == "person" for comment in item.comments)
    return bool(_STANDING.search(lesson)) and not lesson.endswith("?") and (typed or confidence >= _UNMISTAKABLE)


def _requests(item: Item) -> list[Comment]:
    """Replies are mostly argument, so of a review thread only the opening remark is read."""
    typed = [comment for comment in item.comments if comment.role == "person"]
    return typed or [comment for comment in item.comments[:1] if comment.role == "reviewer"]


def _is_disputed(item: Item) -> bool:
    for reply in item.comments[1:]:
        if reply.role == "reviewer" and _TAKEN_BACK.search(reply.text):
            return True
        if reply.role == "author" and _REFUSED.match(reply.text):
            return True
    return False


def _candidates(item: Item, comment: Comment, text: str) -> Iterator[tuple[float, str, str]]:
    """Each possible lesson, between its confidence and its evidence."""
    if item.source_type == "note" and comment.role == "person":  # Pasting it said that it matters.
        note = one_line(comment.text)
        opening = " ".join(note.split()[:12])
        if len(note) <= 400 and len(words(note)) > 1 and quote_occurs(opening, text):
            yield _MOST, note, opening
    for said, tidied in sentences(comment.text):
        confidence = _confidence(tidied, said, typed=comment.role == "person")
        if confidence and quote_occurs(said, text):
            yield confidence, shorten(tidied, 400), said


def _confidence(sentence: str, said: str, *, typed: bool) -> float:
    length = len(words(sentence))
    shortest = 1 if typed else _SHORTEST
    if not shortest <= length <= _LONGEST:
        return 0
    if _is_other_script(sentence):
        return _LEAST
    if _PASSING.search(sentence):
        return 0
    asks = sum(points for points, cue in _REQUESTS if cue.search(sentence))
    hints = sum(points for points, cue in _HINTS if cue.search(sentence))
    terse = length <= _SHORTEST
    if not asks and (typed or terse or not _SUGGESTS.search(said)):
        return 0
    return round(min(max(_BASE + asks + hints, _LEAST), _MOST), 2)
