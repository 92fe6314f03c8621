"""Gitea's pull requests and the comments on them."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Literal

import stamina

from review_memory.core.records.item import OWN_MARKER
from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, Unanswered, documented_shape
from review_memory.forges.forge import Discussion, FileChange, FilesCut, InlineComment, Note, PullRequest, Reaction
from review_memory.forges.github import pulls as github
from review_memory.forges.github.payloads import account
from review_memory.forges.payload import dig
from review_memory.forges.quoting import marker, read_marker

_CLOSED_SEARCHED = 500  # Gitea cannot filter by branch, and lists fifty at a time.
_SECTION = re.compile(r"(?m)^diff --git ")
_STATUS: dict[str, Literal["added", "renamed", "removed"]] = {
    "added": "added",
    "copied": "added",
    "renamed": "renamed",
    "deleted": "removed",
}


class _StillUpdating(Unanswered):
    pass


class GiteaPulls:
    body_limit = 60_000  # Gitea sets none, but an older MySQL column holds 64 kB.

    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}/pulls"

    def open(self) -> list[PullRequest]:
        return [pull_request(row) for row in self._api.rows(self._root, state="open")]

    def get(self, number: int) -> PullRequest:
        return pull_request(self._api.get(f"{self._root}/{number}"))

    @documented_shape()
    def changes(self, number: int) -> list[FileChange]:
        self._await_diff(number)
        rows = list(self._api.rows(f"{self._root}/{number}/files"))
        sections = _sections(self._api.text(f"{self._root}/{number}.diff"))
        changes = [_change(row, sections) for row in rows]
        if len(changes) < len(sections):
            raise FilesCut("Gitea", f"pull request {number}", changes)
        return changes

    @documented_shape()
    def for_branch(self, branch: str, fork: str | None = None) -> list[PullRequest]:
        rows = list(self._api.rows(self._root, state="open"))
        rows += islice(self._api.rows(self._root, state="closed", sort="recentupdate"), _CLOSED_SEARCHED)
        pulls = [pull_request(row) for row in rows if head_branch(row) == branch and _is_from(row, fork)]
        return sorted(pulls, key=lambda pull: -pull.number)

    def create(self, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest:
        head = f"{fork.partition('/')[0]}:{branch}" if fork else branch
        request = {"head": head, "base": base, "title": title, "body": body}
        return pull_request(self._api.write("POST", self._root, request))

    def update(self, number: int, title: str, body: str) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"title": title, "body": body})

    def close(self, number: int) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"state": "closed"})

    @stamina.retry(on=_StillUpdating, attempts=6, timeout=None, wait_initial=0.3, wait_jitter=0.1)
    def _await_diff(self, number: int) -> None:
        """Gitea names a new head at once, but makes the diff from a ref that it moves later."""
        pull = self.get(number)
        refs = self._api.get(f"/repos/{self._api.site.path}/git/refs/pull/{number}/head")
        if pull.state == "open" and refs[0]["object"]["sha"] != pull.head:
            raise _StillUpdating(f"Gitea is still preparing the diff of pull request {number}. Try again in a minute.")


@documented_shape()
def pull_request(row: Json) -> PullRequest:
    return github.pull_request(row).model_copy(update={"head_branch": head_branch(row)})


def head_branch(row: Json) -> str:
    """Once the branch is deleted, `ref` is the pull request's own."""
    return dig(row, "head", "label") or dig(row, "head", "ref") or ""


def _is_from(row: Json, fork: str | None) -> bool:
    source = dig(row, "head", "repo", "full_name") or ""
    return bool(source.lower() == (fork or row["base"]["repo"]["full_name"]).lower())


def _sections(diff: str) -> dict[str, str | None]:
    """Each file's hunks, by the names in its header. They are empty if only its name or mode changed."""
    sections: dict[str, str | None] = {}
    for section in _SECTION.split(diff)[1:]:
        names = section.partition("\n")[0]
        header, first_hunk, rest = section.partition("\n@@")
        if names in sections or "\nBinary files " in header:  # A file that became a link has two sections.
            sections[names] = None
        else:
            sections[names] = f"{first_hunk}{rest}".removeprefix("\n").removesuffix("\n")
    return sections


def _change(row: Json, sections: dict[str, str | None]) -> FileChange:
    """A name that git has to quote is not found, so its hunks count as withheld."""
    path = row["filename"]
    old_path = row.get("previous_filename") or path
    patch = sections.get(f"a/{old_path} b/{path}")
    return FileChange(path=path, old_path=old_path, status=_STATUS.get(row["status"], "modified"), patch=patch)


def submitted_reviews(api: Api, number: int) -> list[Json]:
    """The listing also holds the account's own draft, and for an administrator everybody's."""
    rows = api.rows(f"/repos/{api.site.path}/pulls/{number}/reviews")
    return [row for row in rows if row["state"] != "PENDING"]


def inline_comments(api: Api, number: int, reviews: Sequence[Json]) -> list[Json]:
    """Oldest first."""
    comments: list[Json] = []
    for review in reviews:
        if review.get("comments_count"):
            comments += api.get(f"/repos/{api.site.path}/pulls/{number}/reviews/{review['id']}/comments") or ()
    return sorted(comments, key=lambda row: row["id"])


class GiteaReviews:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"
        self._account: str | None = None

    @documented_shape()
    def account(self) -> str:
        self._account = self._account or str(self._api.get("/user")["login"])
        return self._account

    def conversation(self, number: int) -> list[Note]:
        return [github.note_of(row) for row in self._api.rows(f"{self._root}/issues/{number}/comments")]

    @documented_shape()
    def discussions(self, number: int) -> list[Discussion]:
        threads: list[list[Json]] = []
        for row in inline_comments(self._api, number, submitted_reviews(self._api, number)):
            answered = _thread_answered_by(row, threads)
            if answered:
                answered.append(row)
            else:
                threads.append([row])
        return list(map(_discussion, threads))

    @documented_shape()
    def reactions(self, number: int, note: str) -> list[Reaction]:
        rows = self._api.get(f"{self._root}/issues/comments/{note}/reactions") or ()
        return [Reaction(author=account(dig(row, "user", "login")), name=row["content"]) for row in rows]

    def comment(self, number: int, text: str) -> Note:
        return github.note_of(self._api.write("POST", f"{self._root}/issues/{number}/comments", {"body": text}))

    def edit(self, number: int, note: str, text: str) -> Note:
        return github.note_of(self._api.write("PATCH", f"{self._root}/issues/comments/{note}", {"body": text}))

    def review(self, number: int, head: str, comments: Sequence[InlineComment]) -> None:
        self._clear_draft(number)
        inline = [{"path": each.path, "new_position": each.line, "body": each.text} for each in comments]
        body = f"{marker('review', head=head)}\n\nChecked by review-memory."
        request = {"commit_id": head, "event": "COMMENT", "body": body, "comments": inline}
        self._api.write("POST", f"{self._root}/pulls/{number}/reviews", request)

    @documented_shape()
    def _clear_draft(self, number: int) -> None:
        """Gitea would publish the account's draft along with our review. Only one that a run left is ours to drop."""
        reviews = f"{self._root}/pulls/{number}/reviews"
        for review in list(self._api.rows(reviews)):
            if review["state"] != "PENDING" or dig(review, "user", "login") != self.account():
                continue
            drafted = inline_comments(self._api, number, [review])
            texts = [row["body"] for row in (review, *drafted) if row.get("body")]
            if not all(text.startswith(OWN_MARKER) for text in texts):
                raise Refused(
                    f"{self.account()} has an unfinished review of pull request {number}, "
                    "which Gitea would publish along with ours. Submit or delete it.",
                    409,
                )
            self._api.command("DELETE", f"{reviews}/{review['id']}")


def _is_finding(row: Json) -> bool:
    return read_marker(row.get("body") or "", "finding") is not None


def _thread_answered_by(row: Json, threads: list[list[Json]]) -> list[Json] | None:
    """Gitea has no threads, only lines. Each finding starts one, and a reply is filed under the review it answers."""
    if _is_finding(row):
        return None
    on_its_line = [thread for thread in reversed(threads) if _line(thread[0]) == _line(row)]
    for thread in on_its_line:
        if thread[0]["pull_request_review_id"] == row["pull_request_review_id"]:
            return thread
    return next(iter(on_its_line), None)


def _line(row: Json) -> tuple[str, int | None, int | None]:
    return row["path"], row.get("position"), row.get("original_position")


def _discussion(rows: list[Json]) -> Discussion:
    """Gitea's API does not say whether a comment is outdated."""
    first = rows[0]
    return Discussion(
        notes=tuple(map(github.note_of, rows)),
        path=first["path"],
        line=first.get("position") or first.get("original_position"),
        resolved=bool(first.get("resolver")),
    )
