"""Comments on a GitHub pull request."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.forge import Discussion, InlineComment, Note, Reaction
from review_memory.forges.github.details import Details
from review_memory.forges.quoting import marker
from review_memory.sources.github import account
from review_memory.sources.payload import dig

_ACTIONS = "github-actions[bot]"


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
        return [_note(row) for row in self._api.rows(f"{self._root}/issues/{number}/comments")]

    @documented_shape()
    def discussions(self, number: int) -> list[Discussion]:
        threads = defaultdict(list)
        for row in sorted(self._api.rows(f"{self._root}/pulls/{number}/comments"), key=lambda row: row["id"]):
            threads[str(row.get("in_reply_to_id") or row["id"])].append(row)
        roots = {root: rows[0] for root, rows in threads.items()}
        self._without_reactions = {root for root, row in roots.items() if dig(row, "reactions", "total_count") == 0}
        detail = Details(self._api).of(number) if threads else None
        return [
            Discussion(
                notes=tuple(map(_note, threads[root])),
                path=row["path"],
                line=row.get("line") or row.get("original_line"),
                resolved=detail.resolved.get(root) if detail else None,
                outdated=row.get("line") is None and row.get("subject_type") != "file",
            )
            for root, row in roots.items()
        ]

    @documented_shape()
    def reactions(self, number: int, note: str) -> list[Reaction]:
        if note in self._without_reactions:
            return []
        rows = self._api.rows(f"{self._root}/pulls/comments/{note}/reactions")
        return [Reaction(author=account(dig(row, "user", "login")), name=row["content"]) for row in rows]

    def comment(self, number: int, text: str) -> Note:
        return _note(self._api.write("POST", f"{self._root}/issues/{number}/comments", {"body": text}))

    def edit(self, number: int, note: str, text: str) -> Note:
        return _note(self._api.write("PATCH", f"{self._root}/issues/comments/{note}", {"body": text}))

    def review(self, number: int, head: str, comments: Sequence[InlineComment]) -> None:
        inline = [{"path": each.path, "line": each.line, "side": "RIGHT", "body": each.text} for each in comments]
        body = f"{marker('review', head=head)}\n\nChecked against this repository's approved rules."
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


@documented_shape()
def _note(row: Json) -> Note:
    author = account(dig(row, "user", "login"))
    return Note(id=str(row["id"]), author=author, text=row.get("body") or "", url=row.get("html_url") or "")
