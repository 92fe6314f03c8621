"""GitHub's GraphQL nodes, which `gh pr view --json` and `gh pr list --json` also print.

A query picks its own fields, so any of them may be missing.
"""

import base64
import re
from collections import Counter
from collections.abc import Iterator

from review_memory.core.records.item import OWN_MARKER, Comment, Found, Pull, Skip, SourceType, Thread
from review_memory.core.text import digest
from review_memory.forges.github.payloads import account, authority_of
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, place_of, thread_at
from review_memory.forges.threads import UNIDENTIFIED, wording

_CONNECTIONS = ("reviewThreads", "reviews", "latestReviews", "comments")
_LINKED_ID = re.compile(r"(?:#discussion_r|#r|#issuecomment-|#pullrequestreview-)(\d+)$")
_MESSAGEPACK_INTEGERS = {0xCC: 1, 0xCD: 2, 0xCE: 4, 0xCF: 8}


def recognises(record: Payload) -> bool:
    if _is_thread(record) or "reviewThreads" in record or ("author" in record and "number" in record):
        return True
    if "body" in record and ("authorAssociation" in record or dig(record, "author", "login")):
        return True
    listed = [nodes(record[name]) for name in _CONNECTIONS if isinstance(record.get(name), list | dict)]
    return any(each and "body" in each[0] and "user" not in each[0] for each in listed)


def read(record: Payload, place: Place) -> Iterator[Found]:
    if _is_thread(record):
        yield review_thread(record, place)
    elif "number" in record or any(name in record for name in _CONNECTIONS):
        yield from pull_request(record, place)
    else:
        yield review(record, place) if "submittedAt" in record or "state" in record else issue_comment(record, place)


def pull_request(node: Payload, place: Place) -> Iterator[Found]:
    """The header, and whichever of `reviewThreads`, `reviews` and `comments` the node holds."""
    reviews = nodes(node.get("reviews") or node.get("latestReviews"))
    comments = nodes(node.get("comments"))
    urls = [each.get("url") for each in (node, *comments, *reviews)]
    if "/issues/" in (node.get("url") or "") and not place_of(*urls):
        yield Skip(reason="not_a_pull_request")
        return
    place = place_of(*urls) or place._replace(number=node.get("number") or place.number)
    if place.number is not None:
        yield _header(node, place.repository, place.number)
    twins: Counter[str] = Counter()
    yield from (review_thread(each, place, twins) for each in nodes(node.get("reviewThreads")))
    for each in reviews:
        yield review(each, place)
        yield from (review_thread({"comments": [inline]}, place, twins) for inline in nodes(each.get("comments")))
    yield from (issue_comment(each, place) for each in comments)


def review_thread(node: Payload, place: Place, twins: Counter[str] | None = None) -> Thread | Skip:
    """`twins` tells apart threads that have no id and open with the same words."""
    posted = [each for each in nodes(node["comments"]) if each.get("state") != "PENDING"]
    if not posted:
        return Skip(reason="draft" if nodes(node["comments"]) else "empty")
    first = posted[0]
    place = place_of(first.get("url")) or place
    path = node.get("path") or first.get("path")
    line = next(filter(None, (part.get(name) for name in ("originalLine", "line") for part in (node, first))), None)
    comments = [_comment(each, "", path) for each in posted]
    root = _database_id(first.get("replyTo") or {}) or comments[0].id
    if root.startswith(UNIDENTIFIED) and twins is not None:
        twins[root] += 1
        root = f"{root}-{twins[root]}"
        comments[0] = comments[0].model_copy(update={"id": root})
    link = f"{place.url}#discussion_r{root}" if place.url and root.isdecimal() else None
    anchor = Anchor(path, line, first.get("diffHunk"))
    resolved = node.get("isResolved")
    return thread_at(place, comments, root=root, link=link, anchor=anchor, kind="review_thread", resolved=resolved)


def review(node: Payload, place: Place) -> Thread | Skip:
    if node.get("state") == "PENDING":
        return Skip(reason="draft")
    return _lone_comment(node, place, "pullrequestreview-", "review_summary")


def issue_comment(node: Payload, place: Place) -> Thread:
    return _lone_comment(node, place, "issuecomment-", "conversation")


def nodes(connection: object) -> list[Payload]:
    """The members of a connection, whether it has `nodes` or `edges` or was flattened to a list."""
    if isinstance(connection, dict):
        connection = connection.get("nodes") or [dig(edge, "node") for edge in connection.get("edges") or ()]
    return [node for node in connection if isinstance(node, dict)] if isinstance(connection, list) else []


def _is_thread(record: Payload) -> bool:
    return "comments" in record and any(name in record for name in ("isResolved", "isOutdated", "path"))


def _header(node: Payload, repository: str, number: int) -> Pull:
    if "mergedAt" in node or "state" in node:
        node = {"merged": bool(node.get("mergedAt")) or node.get("state") == "MERGED"} | node
    return Pull(
        repository=repository,
        number=number,
        author=_login(node),
        merged=node.get("merged"),
        created_at=moment(node.get("createdAt")),
        head_branch=node.get("headRefName"),
        marked=OWN_MARKER in (node.get("body") or ""),
    )


def _lone_comment(node: Payload, place: Place, prefix: str, kind: SourceType) -> Thread:
    place = place_of(node.get("url")) or place
    comment = _comment(node, prefix, None)
    link = f"{place.url}#{comment.id}" if place.url and comment.id.startswith(prefix) else None
    return thread_at(place, [comment], link=link, kind=kind)


def _comment(node: Payload, prefix: str, path: str | None) -> Comment:
    text = node.get("body") or node.get("bodyText") or ""
    number, login = _database_id(node), _login(node)
    return Comment(
        id=prefix + number if number else UNIDENTIFIED + digest(path or "", wording(text))[:16],
        text=text,
        author=login,
        authority=authority_of(node.get("authorAssociation")),
        bot=_is_app(node) or is_bot(login),
        created_at=moment(node.get("submittedAt") or node.get("createdAt")),
        updated_at=moment(node.get("updatedAt")),
    )


def _is_app(node: Payload) -> bool:
    return dig(node, "author", "__typename") == "Bot" or bool(dig(node, "author", "is_bot"))


def _login(node: Payload) -> str | None:
    """Spelled as REST spells it, which adds `[bot]` to an app's name."""
    author = node.get("author")
    login = account(author if isinstance(author, str) else dig(author, "login"))
    return f"{login.removeprefix('app/').removesuffix('[bot]')}[bot]" if login and _is_app(node) else login


def _database_id(node: Payload) -> str | None:
    """The id that REST gives the same comment."""
    if number := node.get("fullDatabaseId") or node.get("databaseId"):
        return str(number)
    if linked := _LINKED_ID.search(node.get("url") or ""):
        return linked[1]
    return (_inside_node_id(str(node["id"])) or digest(str(node["id"]))[:16]) if node.get("id") else None


def _inside_node_id(node_id: str) -> str | None:
    """A node id is base64: of `017:PullRequestReview42` or, after a prefix, of MessagePack `[0, repository, 42]`."""
    prefix, separator, rest = node_id.partition("_")
    try:
        packed = base64.urlsafe_b64decode((rest if separator else prefix) + "===")
    except ValueError:
        return None
    if legacy := re.fullmatch(rb"\d+:[A-Za-z]+(\d+)", packed):
        return legacy[1].decode()
    if packed[:2] != b"\x93\x00" or len(packed) < 4:
        return None
    last = packed[3 + _MESSAGEPACK_INTEGERS.get(packed[2], 0) :]
    return str(int.from_bytes(last[1:] or last, "big")) if last else None
