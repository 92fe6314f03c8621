"""GitHub's pull requests."""

from typing import Literal

from review_memory.domain.errors import ReviewMemoryError
from review_memory.forges.api import Api, Json
from review_memory.forges.failures import documented_shape
from review_memory.forges.forge import FileChange, PullRequest
from review_memory.sources.github import account
from review_memory.sources.payload import dig, is_bot, moment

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
        return [_pull(row) for row in self._api.rows(self._root, state="open")]

    def get(self, number: int) -> PullRequest:
        return _pull(self._api.get(f"{self._root}/{number}"))

    def changes(self, number: int) -> list[FileChange]:
        changes = [_change(row) for row in self._api.rows(f"{self._root}/{number}/files")]
        if len(changes) >= _MOST_FILES:
            raise ReviewMemoryError(
                f"GitHub lists only {_MOST_FILES:,} files of pull request {number}. Fetch its branch and work locally."
            )
        return changes

    def for_branch(self, branch: str, fork: str | None = None) -> list[PullRequest]:
        pulls = map(_pull, self._api.rows(self._root, state="all", head=self._head(branch, fork)))
        return sorted((pull for pull in pulls if pull.head_branch == branch), key=lambda pull: -pull.number)

    def create(self, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest:
        request = {"head": self._head(branch, fork) if fork else branch, "base": base, "title": title, "body": body}
        return _pull(self._api.write("POST", self._root, request))

    def update(self, number: int, title: str, body: str) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"title": title, "body": body})

    def close(self, number: int) -> None:
        self._api.write("PATCH", f"{self._root}/{number}", {"state": "closed"})

    def _head(self, branch: str, fork: str | None) -> str:
        return f"{(fork or self._api.site.path).partition('/')[0]}:{branch}"


@documented_shape()
def _pull(row: Json) -> PullRequest:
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
