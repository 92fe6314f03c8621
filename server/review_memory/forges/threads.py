"""Joining two sightings of one thread, so that the order of arrival does not matter and nothing known is lost."""

import unicodedata
from collections.abc import Iterable, Mapping

from review_memory.core.records.item import Comment, Thread, item_id
from review_memory.core.redaction.redactor import visible
from review_memory.core.text import one_line

UNIDENTIFIED = "text-"  # Starts the id that a comment gets from its words when the export gives none.
UNNUMBERED = "unnumbered"  # Stands for the number of a pull request that an export does not name.


def merge_threads(known: Thread, *sightings: Thread) -> Thread:
    if not sightings:
        return known
    threads = (known, *sightings)
    comments: dict[str, Comment] = {}
    for thread in threads:
        for comment in thread.comments:
            earlier = comments.get(comment.id)
            comments[comment.id] = _merge_comments(earlier, comment) if earlier else comment
    return Thread(
        id=known.id,
        source_type=known.source_type,
        source_reference=min((thread.source_reference for thread in threads), key=lambda link: "://" not in link),
        repository=known.repository,
        occasion=min((thread.occasion for thread in threads), key=lambda occasion: f"#{UNNUMBERED}" in occasion),
        comments=_in_order(known, _without_twins(list(comments.values()))),
        path=next((thread.path for thread in threads if thread.path), None),
        line=next((thread.line for thread in threads if thread.line), None),
        hunk=next((thread.hunk for thread in threads if thread.hunk), ""),
        resolved=next((thread.resolved for thread in reversed(threads) if thread.resolved is not None), None),
        merged=max((thread.merged for thread in threads if thread.merged is not None), default=None),
        quotable=all(thread.quotable for thread in threads),
        discussion=next((thread.discussion for thread in threads if thread.discussion), None),
    )


def wording(text: str) -> str:
    """What stays the same when a text is saved another way. It identifies a comment that has no id."""
    return one_line(unicodedata.normalize("NFC", visible(text)))


def root_of(comment_id: str, parents: Mapping[str, str]) -> str:
    """Follow replies to replies back to the first comment. A damaged export may lead in a circle."""
    seen = set()
    while comment_id in parents and comment_id not in seen:
        seen.add(comment_id)
        comment_id = parents[comment_id]
    return comment_id


def is_root(thread: Thread, comment: Comment) -> bool:
    return item_id(thread.repository, comment.id) == thread.id


def _without_twins(comments: list[Comment]) -> list[Comment]:
    if not any(comment.id.startswith(UNIDENTIFIED) for comment in comments):
        return comments
    identified = {wording(comment.text) for comment in comments if not comment.id.startswith(UNIDENTIFIED)}
    return [each for each in comments if not (each.id.startswith(UNIDENTIFIED) and wording(each.text) in identified)]


def _in_order(thread: Thread, comments: Iterable[Comment]) -> tuple[Comment, ...]:
    ordered = list(comments)
    if all(comment.created_at for comment in ordered):
        ordered.sort(key=lambda comment: comment.created_at or 0)
    if ordered and not is_root(thread, ordered[0]):
        ordered.sort(key=lambda comment: not is_root(thread, comment))
    return tuple(ordered)


def _certainty(comment: Comment) -> tuple[bool, bool]:
    """A lookup outranks an association. Of two lookups, push access wins: leaving a team unsays nothing."""
    return comment.looked_up or comment.authority == "outsider", comment.authority == "maintainer"


def _merge_comments(known: Comment, seen: Comment) -> Comment:
    if known == seen:
        return known
    stale = bool(known.updated_at and seen.updated_at and seen.updated_at < known.updated_at)
    older, newer = (seen, known) if stale else (known, seen)
    surest = max(known, seen, key=_certainty)
    return Comment(
        id=known.id,
        text=newer.text,
        author=seen.author or known.author,
        role=known.role if seen.role == "reviewer" else seen.role,
        authority=surest.authority,
        looked_up=surest.looked_up,
        bot=known.bot or seen.bot,
        created_at=known.created_at or seen.created_at,
        updated_at=newer.updated_at or older.updated_at,
    )
