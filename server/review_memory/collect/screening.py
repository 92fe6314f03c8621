"""Whose comments count as evidence, and redacting every field that holds outside text."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache

from review_memory.core.records.item import FROM_PULLS, OWN_MARKER, Comment, Skip, Thread, author_key
from review_memory.core.redaction.injection import instructs_an_ai
from review_memory.core.redaction.redactor import Redactor, visible
from review_memory.core.text import shorten

# The whole comment must be one of these. Any other word, in any language, sends it on to the labeller.
_AGREEMENT = (
    r"done|fixed|addressed|agreed?|(?:good|nice|great) (?:catch|point|find)|will (?:do|fix)|you(?:'re| are) right"
    r"|confirmed|indeed|yes|yep|\+1|:\+1:|👍|✅"
)
_COURTESY = (
    r"lgtm|sgtm|looks good(?: to me)?|(?:ut|t)?ack|ok(?:ay)?|thanks?(?: you)?|thx|ty|nice|great|approved|ship it"
)
_BARE = re.compile(
    rf"(?i)(?:[\s.,!]*+(?:{_AGREEMENT}|{_COURTESY}|[🎉🚀🙏👌❤\ufe0f🏻-🏿])(?: (?:in )?[0-9a-f]{{7,40}})?)+[\s.,!]*"
)
_AGREES = re.compile(rf"(?i)\s*(?:@\S+\s+)?(?:thanks?(?: you)?\W+)?(?:this is an? )?(?:{_AGREEMENT})(?!\w)")
_RESERVATION = re.compile(r"(?i)\b(?:but|however|not|no|though)\b|n't|\?")
_REVIEWS = (*FROM_PULLS, "note")


def bot_name(login: str) -> str:
    return login.casefold().removesuffix("[bot]")


def is_acknowledgement(text: str) -> bool:
    return len(text) < 100 and bool(_BARE.fullmatch(text))


def evidence_in(thread: Thread, allowed_bots: Collection[str]) -> tuple[Comment, ...] | Skip:
    """The comments to keep, or why the thread teaches nothing. `allowed_bots` are `bot_name`s."""
    if not any(comment.text.strip() for comment in thread.comments):
        return Skip(reason="empty")
    if OWN_MARKER in thread.comments[0].text:
        return Skip(reason="own_output")
    comments = [_admitted(comment, allowed_bots) for comment in thread.comments if OWN_MARKER not in comment.text]
    people = [comment for comment in comments if not comment.bot]
    if comments[0].bot:
        maintainers = [each for each in people if each.authority == "maintainer"]
        confirming = next((each for each in maintainers if _confirms(each.text)), None)
        if confirming:
            adopted = {"author": confirming.author, "authority": "maintainer", "role": "reviewer", "bot": False}
            return (comments[0].model_copy(update=adopted), *people)
        if not all(is_acknowledgement(each.text) for each in maintainers):
            return (comments[0], *people)  # The reply makes no sense without the finding, which stays the bot's.
    if not people or (thread.source_type in _REVIEWS and all(is_acknowledgement(each.text) for each in people)):
        return Skip(reason="bot" if comments[0].bot else "acknowledgement")
    return tuple(people)


def _admitted(comment: Comment, allowed_bots: Collection[str]) -> Comment:
    if comment.bot and bot_name(comment.author or "") in allowed_bots:
        return comment.model_copy(update={"bot": False})
    return comment


def _confirms(text: str) -> bool:
    return bool(_AGREES.match(text)) and not _RESERVATION.search(text)


_HUNK_LINES = 12  # A forge's hunk ends at the line under review, and may start a whole file earlier.
_HUNK_WIDTH = 300


class Scrubber:
    """What the store already holds is not scanned again, so a run with nothing new never loads the scanner."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._clean_name = cache(redactor.clean)  # Paths and logins come back thousands of times.

    def expect(self, threads: Iterable[Thread]) -> None:
        """Name the new threads that are about to be scrubbed, to save time."""
        self._redactor.expect(_texts_to_scan(threads))

    def scrub(self, thread: Thread, known: Thread | None) -> Thread:
        before = {comment.id: comment for comment in known.comments} if known else {}
        comments = (self._comment(comment, before.get(comment.id)) for comment in thread.comments)
        return _with(
            thread,
            {
                "comments": tuple(comment for comment in comments if comment.text),
                "source_reference": self._text(thread.source_reference, known.source_reference if known else None),
                "path": self._name(thread.path, known.path if known else None),
                "hunk": self._text(known.hunk, known.hunk) if known and known.hunk else self._hunk(thread.hunk),
            },
        )

    def _comment(self, comment: Comment, before: Comment | None) -> Comment:
        edited = before is None or before.updated_at != comment.updated_at
        text = self._text(comment.text.strip(), before.text if before and not edited else None).strip()
        author = self._author(comment.author, before.author if before else None)
        if (text, author) == (comment.text, comment.author):
            return comment
        return comment.model_copy(update={"text": text, "author": author})

    def _text(self, text: str, before: str | None) -> str:
        return self._redactor.clean(text) if before is None else self._redactor.clean_again(text, before)

    def _name(self, name: str | None, before: str | None) -> str | None:
        if not name:
            return None
        return self._redactor.clean_again(name, before) if before else self._clean_name(name)

    def _author(self, name: str | None, before: str | None) -> str | None:
        """A name that is an e-mail address becomes its key, so that two such people stay two voices."""
        if not name or (before and before == author_key(name)):
            return before
        return name if self._name(name, before) == name else author_key(name)

    def _hunk(self, hunk: str) -> str:
        if "PRIVATE KEY" in hunk:  # Cutting first would leave the key without the header that gives it away.
            hunk = self._redactor.clean(hunk)
        tail = visible(_tail(hunk))
        if instructs_an_ai(tail):  # The code's author wrote that, and must not be able to silence its reviewer.
            return ""
        cleaned = self._redactor.clean(tail)
        lines = cleaned.split("\n")
        if max(map(len, lines)) <= _HUNK_WIDTH:
            return cleaned
        return "\n".join(shorten(line, _HUNK_WIDTH) for line in lines)


def _texts_to_scan(threads: Iterable[Thread]) -> Iterator[str]:
    for thread in threads:
        yield thread.source_reference
        yield _tail(thread.hunk)
        for comment in thread.comments:
            yield comment.text.strip()


def _with(thread: Thread, fields: dict[str, object]) -> Thread:
    """Most threads need no change, and copying them all is slow."""
    return thread if fields.items() <= vars(thread).items() else thread.model_copy(update=fields)


def _tail(hunk: str) -> str:
    return "\n".join(hunk.rsplit("\n", _HUNK_LINES)[-_HUNK_LINES:])
