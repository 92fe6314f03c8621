"""Bitbucket Cloud's comments and activity, and Bitbucket Data Center's activities."""

from collections.abc import Iterator

from review_memory.core.records.item import Comment, Found, Pull, Skip, Thread, item_id
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, place_of, thread_at
from review_memory.forges.threads import is_root, root_of

_CLOUD_EVENTS = ("update", "approval", "changes_requested")


def recognises(record: Payload) -> bool:
    if "createdDate" in record:
        return "action" in record or "text" in record
    return (
        _is_cloud_comment(record)
        or (record.get("type") == "pullrequest" and "author" in record)
        or ("pull_request" in record and any(event in record for event in _CLOUD_EVENTS))
    )


def read(record: Payload, place: Place) -> Iterator[Found]:
    if _is_cloud_comment(record):
        yield _cloud_comment(record, place)
    elif record.get("type") == "pullrequest":
        yield _cloud_header(record, place)
    elif "text" in record:
        yield _server_thread(record, None, place)
    elif record.get("action") != "COMMENTED":
        yield Skip(reason="system")
    elif record.get("commentAction") == "DELETED":
        yield Skip(reason="deleted")
    else:
        yield _server_thread(record["comment"], record.get("commentAnchor"), place)


def join(threads: list[Thread]) -> Iterator[Thread]:
    """A reply names only its parent, which may be a reply itself."""
    parents = {}
    for thread in threads:
        for comment in thread.comments:
            own = item_id(thread.repository, comment.id)
            if own != thread.id:
                parents[own] = thread.id
    roots = {thread.id: thread for thread in threads if is_root(thread, thread.comments[0])}
    for thread in threads:
        key = root_of(thread.id, parents)
        yield roots.get(key, thread).model_copy(update={"id": key, "comments": thread.comments})


def _is_cloud_comment(record: Payload) -> bool:
    return "created_on" in record and dig(record, "content", "raw") is not None


def _cloud_header(payload: Payload, place: Place) -> Pull:
    return Pull(
        repository=(place_of(dig(payload, "links", "html", "href")) or place).repository,
        number=payload["id"],
        author=_name(payload["author"]),
        merged=payload["state"] == "MERGED" if "state" in payload else None,
        created_at=moment(payload.get("created_on")),
        head_branch=dig(payload, "source", "branch", "name"),
    )


def _cloud_comment(payload: Payload, place: Place) -> Thread | Skip:
    if payload.get("deleted") or payload.get("pending"):
        return Skip(reason="deleted" if payload.get("deleted") else "draft")
    place = place_of(dig(payload, "links", "html", "href")) or place
    root = f"comment-{dig(payload, 'parent', 'id') or payload['id']}"
    inline = payload.get("inline") or {}
    return thread_at(
        place,
        [_comment(payload, payload["content"]["raw"], payload.get("user"))],
        root=root,
        link=place.url and f"{place.url}/_/diff#{root}",
        anchor=Anchor(inline.get("path"), inline.get("to") or inline.get("from")),
        resolved=True if payload.get("resolution") is not None else None,
    )


def _server_thread(first: Payload, anchor: Payload | None, place: Place) -> Thread:
    anchor = anchor or first.get("anchor") or {}
    comments = list(_with_replies(first))
    where = Anchor(anchor.get("path"), anchor.get("line"))
    return thread_at(place, comments, anchor=where, resolved=first.get("threadResolved"))


def _with_replies(payload: Payload) -> Iterator[Comment]:
    yield _comment(payload, payload["text"], payload.get("author"))
    for reply in payload.get("comments") or ():
        yield from _with_replies(reply)


def _comment(payload: Payload, text: str, user: Payload | None) -> Comment:
    return Comment(
        id=f"comment-{payload['id']}",
        text=text,
        author=_name(user),
        bot=dig(user, "type") in ("app_user", "SERVICE") or is_bot(_name(user)),
        created_at=moment(payload.get("created_on") or payload.get("createdDate")),
        updated_at=moment(payload.get("updated_on") or payload.get("updatedDate")),
    )


def _name(user: Payload | None) -> str | None:
    return next(filter(None, (dig(user, field) for field in ("nickname", "name", "display_name"))), None)
