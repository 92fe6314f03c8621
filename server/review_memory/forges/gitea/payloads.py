"""Gitea and Forgejo. Their payloads imitate GitHub's, but link differently and do not say what a comment replies to."""

from collections.abc import Iterator

from review_memory.core.records.item import Found, Thread
from review_memory.forges.github import payloads as github
from review_memory.forges.payload import Anchor, Payload, Place, dig, place_of, thread_at


def recognises(record: Payload) -> bool:
    user = record.get("user") or dig(record, "comment", "user")
    return ("resolver" in record or dig(user, "username") is not None) and github.recognises(record)


def read(record: Payload, place: Place) -> Iterator[Found]:
    if record.get("path"):
        yield inline_comment(record, place)
    else:
        yield from github.read(record, place)


def inline_comment(record: Payload, place: Place) -> Thread:
    return thread_at(
        place_of(record.get("html_url"), record.get("pull_request_url")) or place,
        [github.comment_of(record, f"issuecomment-{record['id']}")],
        link=record.get("html_url"),
        anchor=Anchor(
            record["path"], record.get("position") or record.get("original_position"), record.get("diff_hunk")
        ),
        resolved=bool(record["resolver"]) if "resolver" in record else None,
    )


def join(threads: list[Thread]) -> Iterator[Thread]:
    """Comments on one line of one pull request are a conversation, whose first comment says if it is resolved."""
    roots: dict[object, Thread] = {}
    for thread in sorted(threads, key=lambda each: (len(each.comments[0].id), each.comments[0].id)):
        root = roots.setdefault((thread.occasion, thread.path, thread.line), thread) if thread.path else thread
        yield root.model_copy(update={"comments": thread.comments})
