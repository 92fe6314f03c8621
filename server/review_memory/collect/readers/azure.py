"""Azure DevOps pull request threads, and the service hook for a comment."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from review_memory.core.records.item import Comment, Found, Pull, Skip, Thread
from review_memory.core.remotes import project_as_written
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, thread_at

_THREAD_URL = re.compile(r"/pullRequests/(\d+)/threads/(\d+)", re.I)
_RESOLVED = {"active": False, "pending": False, "fixed": True, "wontFix": True, "closed": True, "byDesign": True}


def recognises(record: Payload) -> bool:
    return ("publishedDate" in record and "comments" in record) or bool(dig(record, "resource", "comment"))


def read(record: Payload, place: Place) -> Iterator[Found]:
    if "resource" not in record:
        yield _thread(record, place)
        return
    comment, request = record["resource"]["comment"], record["resource"]["pullRequest"]
    remote = dig(request, "repository", "webUrl") or dig(request, "repository", "remoteUrl") or ""
    repository, number = project_as_written(remote) or place.repository, request["pullRequestId"]
    yield Pull(
        repository=repository,
        number=number,
        author=dig(request, "createdBy", "displayName"),
        merged=request.get("status") == "completed",
        created_at=moment(request.get("creationDate")),
        head_branch=(request.get("sourceRefName") or "").removeprefix("refs/heads/"),
    )
    thread_id = _THREAD_URL.findall(comment["_links"]["self"]["href"])[0][1]
    url = remote and f"{quote(remote, safe=':/%')}/pullrequest/{number}"
    yield _thread({"id": thread_id, "comments": [comment]}, Place(repository, number, url))


def _thread(payload: Payload, place: Place) -> Thread | Skip:
    kept = [each for each in payload["comments"] if not each.get("isDeleted")]
    if payload.get("isDeleted") or not kept:
        return Skip(reason="deleted")
    posted = [each for each in kept if each.get("commentType") not in ("system", "codeChange")]
    if not posted:
        return Skip(reason="system")
    if found := _THREAD_URL.search(dig(payload, "_links", "self", "href") or ""):
        place = place._replace(number=int(found[1]))
    context = payload.get("threadContext") or {}
    line = dig(context, "rightFileStart", "line") or dig(context, "leftFileStart", "line")
    return thread_at(
        place,
        [_comment(each, payload["id"]) for each in posted],
        root=f"thread-{payload['id']}-1",  # Comments are numbered within their thread.
        link=place.url and f"{place.url}?discussionId={payload['id']}",
        anchor=Anchor((context.get("filePath") or "").removeprefix("/") or None, line),
        resolved=_RESOLVED.get(payload.get("status", "")),
    )


def _comment(payload: Payload, thread_id: object) -> Comment:
    name = dig(payload, "author", "displayName")
    return Comment(
        id=f"thread-{thread_id}-{payload['id']}",
        text=payload.get("content") or "",
        author=name,
        bot=bool(dig(payload, "author", "isContainer")) or "Build Service" in (name or "") or is_bot(name),
        created_at=moment(payload.get("publishedDate")),
        updated_at=moment(payload.get("lastContentUpdatedDate") or payload.get("lastUpdatedDate")),
    )
