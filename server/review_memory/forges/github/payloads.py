"""GitHub's REST objects and webhook payloads. `place` is used when a payload does not name its pull request."""

from collections.abc import Iterator

from review_memory.core.records.item import OWN_MARKER, Authority, Comment, Found, Pull, Skip, Thread
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, place_of, thread_at

_EVENT_PARTS = ("comment", "review", "thread", "pull_request")


def recognises(record: Payload) -> bool:
    if "action" in record and any(isinstance(record.get(part), dict) for part in _EVENT_PARTS):
        return "repository" in record or "sender" in record or "pull_request" in record
    return _is_pull(record) or ("body" in record and "id" in record and _has_comment_fields(record))


def read(record: Payload, place: Place) -> Iterator[Found]:
    if "action" in record:
        yield from _event(record, place)
    elif _is_pull(record):
        yield pull_header(record, place)
    elif "diff_hunk" in record or "path" in record or "in_reply_to_id" in record:
        yield review_comment(record, place)
    elif "state" in record:
        yield review(record, place)
    else:
        yield issue_comment(record, place)


def pull_header(payload: Payload, place: Place) -> Pull | Skip:
    """Also reads an issue that stands for a pull request."""
    if "/issues/" in (payload.get("html_url") or "") and not payload.get("pull_request"):
        return Skip(reason="not_a_pull_request")
    state = payload.get("pull_request") or payload
    return Pull(
        repository=(place_of(payload.get("html_url"), payload.get("url")) or place).repository,
        number=payload["number"],
        author=_login(payload),
        merged=bool(state["merged_at"]) if "merged_at" in state else state.get("merged"),
        created_at=moment(payload.get("created_at")),
        head_branch=dig(payload, "head", "ref"),
        marked=OWN_MARKER in (payload.get("body") or ""),
    )


def review_comment(payload: Payload, place: Place, *, resolved: bool | None = None) -> Thread:
    """One inline comment, as a part of the thread that `ingest` puts together."""
    place = _place(payload, place)
    root = str(payload.get("in_reply_to_id") or payload["id"])
    # `line` moves with each push and becomes null once the comment is outdated.
    anchor = Anchor(payload.get("path"), payload.get("original_line") or payload.get("line"), payload.get("diff_hunk"))
    link = place.url and f"{place.url}#discussion_r{root}"
    comments = [comment_of(payload, str(payload["id"]))]
    return thread_at(place, comments, root=root, link=link, anchor=anchor, kind="review_thread", resolved=resolved)


def review(payload: Payload, place: Place) -> Thread | Skip:
    if str(payload.get("state")).upper() == "PENDING":
        return Skip(reason="draft")
    comments = [comment_of(payload, f"pullrequestreview-{payload['id']}")]
    return thread_at(_place(payload, place), comments, link=payload.get("html_url"), kind="review_summary")


def issue_comment(payload: Payload, place: Place) -> Thread | Skip:
    if "/issues/" in (payload.get("html_url") or "") and not place_of(payload["html_url"]):
        return Skip(reason="not_a_pull_request")
    comments = [comment_of(payload, f"issuecomment-{payload['id']}")]
    return thread_at(_place(payload, place), comments, link=payload.get("html_url"))


def comment_of(payload: Payload, comment_id: str) -> Comment:
    login = _login(payload)
    return Comment(
        id=comment_id,
        text=payload.get("body") or "",
        author=login,
        authority=authority_of(payload.get("author_association")),
        bot=dig(payload, "user", "type") == "Bot" or is_bot(login),
        created_at=moment(payload.get("created_at") or payload.get("submitted_at")),
        updated_at=moment(payload.get("updated_at")),
    )


def authority_of(association: object) -> Authority:
    """Any other association proves nothing: private members are shown as CONTRIBUTOR or NONE."""
    return "maintainer" if association in ("OWNER", "MEMBER", "COLLABORATOR") else "unknown"


def account(login: str | None) -> str | None:
    """Every deleted account is shown as `ghost`."""
    return None if not login or login.lower() == "ghost" else login


def _login(payload: Payload) -> str | None:
    user = payload.get("user")
    return account(user if isinstance(user, str) else dig(user, "login") or dig(user, "username"))


def _place(payload: Payload, fallback: Place) -> Place:
    return place_of(payload.get("html_url"), payload.get("pull_request_url")) or fallback


def _is_pull(record: Payload) -> bool:
    return "number" in record and "user" in record and "diff_hunk" not in record


def _has_comment_fields(record: Payload) -> bool:
    return "user" in record or "diff_hunk" in record or "pull_request_url" in record


def _event(event: Payload, place: Place) -> Iterator[Found]:
    if header := event.get("pull_request") or event.get("issue"):
        place = place_of(header.get("html_url"), dig(event, "comment", "html_url")) or place
        if "pull_request" in event or header.get("pull_request"):
            yield pull_header(header, place)
    if event["action"] == "deleted":
        yield Skip(reason="deleted")
    elif thread := event.get("thread"):
        yield from (review_comment(each, place, resolved=event["action"] == "resolved") for each in thread["comments"])
    elif "comment" in event:
        yield from read(event["comment"], place)
    elif dig(event, "review", "id"):
        yield review(event["review"], place)
