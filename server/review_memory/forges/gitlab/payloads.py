"""GitLab's merge requests, discussions, notes and note webhooks."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from review_memory.core.records.item import OWN_MARKER, Comment, Found, Pull, Skip, Thread
from review_memory.core.text import digest
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, place_of, thread_at

_API_URL = re.compile(r"(https?://[^/\s]+)/api/v4/projects/([\w.-]+%2F[\w.%-]+)/merge_requests/(\d+)", re.I)
_OWN_BOT = re.compile(r"service_account_\w+|GitLabDuo\d*|(?:support|alert|GitLab-\w+)-bot\d*", re.I)


def recognises(record: Payload) -> bool:
    return (
        (isinstance(record.get("notes"), list) and "id" in record)
        or "noteable_type" in record
        or "object_kind" in record
        or ("iid" in record and "source_branch" in record)
    )


def read(record: Payload, place: Place) -> Iterator[Found]:
    if "object_kind" in record:
        yield from _event(record, place)
    elif "source_branch" in record:
        yield merge_request(record, place)
    else:
        yield discussion(record if "notes" in record else {"notes": [record]}, place)


def merge_request(payload: Payload, place: Place) -> Pull:
    return Pull(
        repository=(place_of(payload.get("web_url"), payload.get("url")) or place).repository,
        number=payload["iid"],
        author=dig(payload, "author", "username"),
        merged=payload["state"] == "merged" if "state" in payload else None,
        created_at=moment(payload.get("created_at")),
        head_branch=payload.get("source_branch"),
        marked=OWN_MARKER in (payload.get("description") or ""),
    )


def discussion(payload: Payload, place: Place) -> Thread | Skip:
    """Notes name no project, so `place` must: `place_of(merge_request["web_url"])` gives it, with links."""
    notes = [note for note in payload["notes"] if not note.get("system")]
    if not notes:
        return Skip(reason="system")
    first = notes[0]
    if first.get("noteable_type", "MergeRequest").replace(" ", "").lower() != "mergerequest":
        return Skip(reason="not_a_pull_request")
    if first.get("noteable_iid") not in (None, place.number):
        place = Place(place.repository, first["noteable_iid"])
    position = first.get("position") or {}
    anchor = Anchor(
        position.get("new_path") or position.get("old_path"),
        position.get("new_line") or position.get("old_line"),
        dig(first, "st_diff", "diff"),
    )
    thread = thread_at(
        place,
        [_comment(note) for note in notes],
        link=place.url and f"{place.url}#note_{first['id']}",
        anchor=anchor,
        resolved=bool(first.get("resolved")) if first.get("resolvable") else None,
        quotable=not any(note.get("internal") or note.get("confidential") for note in notes),
    )
    name = payload.get("id") or first.get("discussion_id")
    return thread.model_copy(update={"discussion": digest(str(name))[:12]}) if name else thread


def place_in_api_url(text: str) -> Place | None:
    """A saved response's `Link` header is the only place where its project is named."""
    found = _API_URL.search(text)
    return place_of(f"{found[1]}/{unquote(found[2])}/-/merge_requests/{found[3]}") if found else None


def is_bot_account(author: object) -> bool:
    """GitLab sends no `bot` with an author. A live run looks it up and adds it; an export has only the name."""
    login = dig(author, "username")
    return bool(dig(author, "bot") or is_bot(login) or _OWN_BOT.fullmatch(login or ""))


def _comment(note: Payload) -> Comment:
    login = dig(note, "author", "username")
    return Comment(
        id=f"note_{note['id']}",
        text=note.get("body") or "",
        author=None if login in ("ghost", "ghost1") else login,  # Deleted accounts are merged into one of these.
        role="author" if note.get("by_author") else "reviewer",
        bot=is_bot_account(note.get("author")),
        created_at=moment(note.get("created_at")),
        updated_at=moment(note.get("updated_at")),
    )


def _event(event: Payload, place: Place) -> Iterator[Found]:
    subject, request = event["object_attributes"], event.get("merge_request")
    if event["object_kind"] == "merge_request":
        yield merge_request(subject, place)
    elif event["object_kind"] == "note" and request:
        yield merge_request(request, place)
        note = subject | {
            "body": subject["note"],
            "author": event.get("user"),
            "by_author": subject.get("author_id", 0) == request.get("author_id"),
            "internal": subject.get("internal") or event.get("event_type") == "confidential_note",
        }
        yield discussion({"notes": [note]}, place_of(request.get("url")) or place._replace(number=request["iid"]))
    else:
        yield Skip(reason="not_a_pull_request")
