"""Gerrit's comments on one change: an object that maps each path to a list."""

from collections.abc import Iterator

from review_memory.core.records.item import Comment, Found
from review_memory.forges.payload import Anchor, Payload, Place, dig, is_bot, moment, thread_at
from review_memory.forges.threads import root_of

_NOT_FILES = ("/PATCHSET_LEVEL", "/COMMIT_MSG", "/MERGE_LIST")


def recognises(record: Payload) -> bool:
    if not all(isinstance(listed, list) for listed in record.values()):
        return False
    return any(listed and dig(listed[0], "updated") and "message" in listed[0] for listed in record.values())


def read(record: Payload, place: Place) -> Iterator[Found]:
    for path, listed in record.items():
        parents = {each["id"]: each["in_reply_to"] for each in listed if each.get("in_reply_to")}
        threads: dict[str, list[Payload]] = {}
        for each in sorted(listed, key=lambda each: each["updated"]):
            threads.setdefault(root_of(each["id"], parents), []).append(each)
        for root, posted in threads.items():
            yield thread_at(
                place,
                [_comment(each) for each in posted],
                root=root,
                anchor=Anchor() if path in _NOT_FILES else Anchor(path, posted[0].get("line")),
                # The last comment decides.
                resolved=not posted[-1]["unresolved"] if "unresolved" in posted[-1] else None,
            )


def _comment(payload: Payload) -> Comment:
    account = payload.get("author") or {}
    number = account.get("_account_id")
    name = account.get("username") or account.get("name") or (number and f"account {number}")
    return Comment(
        id=payload["id"],
        text=payload.get("message") or "",
        author=name,
        bot="robot_id" in payload or "SERVICE_USER" in (account.get("tags") or ()) or is_bot(name),
        created_at=moment(payload["updated"]),
    )
