"""GitHub's pull requests and the comments on them."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.forge import Discussion, FileChange, FilesCut, InlineComment, Note, PullRequest, Reaction
from review_memory.forges.github.details import Details
from review_memory.forges.github.payloads import account
from review_memory.forges.payload import dig, is_bot, moment
from review_memory.forges.quoting import marker

_ACTIONS = "github-actions[bot]"
_MOST_FILES = 3000  # GitHub lists no more, and does not say that it stopped.
_STATUS: dict[str, Literal["added", "renamed", "removed"]] = {
    "added": "added",
    "copied": "added",
    "renamed": "renamed",
    "removed": "removed",
}


class GitHubPulls:
    body_limit = 65_536

    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}/pulls"

    def open(self) -> list[PullRequest]:
        return [pull_request(row) for row in self._api.rows(self._root, state="open")]

    def get(self, number: int) -> PullRequest:
        return pull_request(self._api.get(f"{self._root}/{number}"))

    def changes(self, number: int) -> list[FileChange]:
        changes = [_change(row) for row in self._api.rows(f"{self._root}/{number}/files")]
        if len(changes) >= _MOST_FILES:
            raise FilesCut("GitHub", f"pull request {number}", changes)
        return changes

    def for_branch(self, branch: str, fork: str | None = None) -> list[PullRequest]:
        pulls = map(pull_request, self._api.rows(self._root, state="all", head=self._head(branch, fork)))
        return sorted((pull for pull in pulls if pull.head_branch == branch), key=lambda pull: -pull.number)

    def create(self, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest:
        request = {"head": self._head(branch, fork) if fork else branch, "base": base, "title": title, "body": body}
        return pull_request(self._api.write("POST", self._root, request))

    def update(self, number: int, title: str, body: str) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"title": title, "body": body})

    def close(self, number: int) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"state": "closed"})

    def _head(self, branch: str, fork: str | None) -> str:
        return f"{(fork or self._api.site.path).partition('/')[0]}:{branch}"


@documented_shape()
def pull_request(row: Json) -> PullRequest:
    author = account(dig(row, "user", "login"))
    return PullRequest(
        number=row["number"],
        url=row["html_url"],
        title=row.get("title") or "",
        body=row.get("body") or "",
        state="merged" if row.get("merged_at") or row.get("merged") else row.get("state", "open"),
        draft=bool(row.get("draft")),
        author=author,
        bot=dig(row, "user", "type") == "Bot" or is_bot(author),
        head=dig(row, "head", "sha") or "",
        head_branch=dig(row, "head", "ref") or "",
        base=dig(row, "base", "sha") or "",
        base_branch=dig(row, "base", "ref") or "",
        from_fork=dig(row, "head", "repo", "full_name") != dig(row, "base", "repo", "full_name"),
        updated_at=moment(row.get("updated_at")),
    )


@documented_shape()
def _change(row: Json) -> FileChange:
    only_moved = row["status"] == "renamed" and not row.get("changes")
    return FileChange(
        path=row["filename"],
        old_path=row.get("previous_filename") or row["filename"],
        status=_STATUS.get(row["status"], "modified"),
        patch=row.get("patch") or ("" if only_moved else None),
    )


class GitHubReviews:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"
        self._account: str | None = None
        self._without_reactions: set[str] = set()

    def account(self) -> str:
        self._account = self._account or self._find_account()
        return self._account

    def conversation(self, number: int) -> list[Note]:
        return [note_of(row) for row in self._api.rows(f"{self._root}/issues/{number}/comments")]

    @documented_shape()
    def discussions(self, number: int) -> list[Discussion]:
        threads = defaultdict(list)
        for row in sorted(self._api.rows(f"{self._root}/pulls/{number}/comments"), key=lambda row: row["id"]):
            threads[str(row.get("in_reply_to_id") or row["id"])].append(row)
        roots = {root: rows[0] for root, rows in threads.items()}
        self._without_reactions = {root for root, row in roots.items() if dig(row, "reactions", "total_count") == 0}
        detail = Details(self._api).of(number) if threads else None
        resolved = detail.resolved if detail else {}
        return [_discussion(rows, resolved.get(root)) for root, rows in threads.items()]

    @documented_shape()
    def reactions(self, number: int, note: str) -> list[Reaction]:
        if note in self._without_reactions:
            return []
        rows = self._api.rows(f"{self._root}/pulls/comments/{note}/reactions")
        return [Reaction(author=account(dig(row, "user", "login")), name=row["content"]) for row in rows]

    def comment(self, number: int, text: str) -> Note:
        return note_of(self._api.write("POST", f"{self._root}/issues/{number}/comments", {"body": text}))

    def edit(self, number: int, note: str, text: str) -> Note:
        return note_of(self._api.write("PATCH", f"{self._root}/issues/comments/{note}", {"body": text}))

    def review(self, number: int, head: str, comments: Sequence[InlineComment]) -> None:
        inline = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.text} for each in comments]
        body = f"{marker('review', head=head)}\n\nChecked by review-memory."
        request = {"commit_id": head, "event": "COMMENT", "body": body, "comments": inline}
        self._api.write("POST", f"{self._root}/pulls/{number}/reviews", request)

    @documented_shape()
    def _find_account(self) -> str:
        try:
            return str(self._api.get("/user")["login"])
        except Refused as refusal:
            if refusal.status != 403:
                raise
            # An app's token, such as the one in Actions, is not a user.
            with suppress(Refused):
                if login := dig(self._api.query("query { viewer { login } }", {}), "viewer", "login"):
                    return f"{login.removesuffix('[bot]')}[bot]"
            if os.environ.get("GITHUB_ACTIONS"):
                return _ACTIONS
            raise


def _discussion(rows: list[Json], resolved: bool | None) -> Discussion:
    first = rows[0]
    return Discussion(
        notes=tuple(map(note_of, rows)),
        path=first["path"],
        line=first.get("line") or first.get("original_line"),
        resolved=resolved,
        outdated=first.get("line") is None and first.get("subject_type") != "file",
    )


@documented_shape()
def note_of(row: Json) -> Note:
    author = account(dig(row, "user", "login"))
    return Note(id=str(row["id"]), author=author, text=row.get("body") or "", url=row.get("html_url") or "")
