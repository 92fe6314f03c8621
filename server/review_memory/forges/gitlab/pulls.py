"""GitLab's merge requests and the comments on them."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal
from urllib.parse import quote

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import HeadMoved, Refused, Unanswered, documented_shape
from review_memory.forges.forge import Discussion, FileChange, FilesCut, InlineComment, Note, PullRequest, Reaction
from review_memory.forges.gitlab.accounts import Accounts
from review_memory.forges.gitlab.payloads import is_bot_account
from review_memory.forges.payload import dig, moment

_DIFFS_PAGE = 30  # GitLab serves no more, and some versions answer 500 when asked to.
_REACTIONS = {"thumbsup": "+1", "thumbsdown": "-1"}
_STATES: dict[str, Literal["merged", "closed"]] = {"merged": "merged", "closed": "closed"}
_STATUS: dict[str, Literal["added", "renamed", "removed"]] = {
    "new_file": "added",
    "deleted_file": "removed",
    "renamed_file": "renamed",
}


def project_root(path: str) -> str:
    return f"/projects/{quote(path, safe='')}"


class GitLabPulls:
    body_limit = 1_000_000  # A note's limit; a description may be slightly longer.

    def __init__(self, api: Api) -> None:
        self._api = api
        self._accounts = Accounts(api)
        self._root = f"{project_root(api.site.path)}/merge_requests"

    @documented_shape()
    def open(self) -> list[PullRequest]:
        rows = list(self._api.rows(self._root, state="opened"))  # Pages shift with time, so lookups come after.
        return [pull_request(self._accounts.marked(row)) for row in rows]

    @documented_shape()
    def get(self, number: int) -> PullRequest:
        return pull_request(self._accounts.marked(self._api.get(f"{self._root}/{number}")))

    @documented_shape()
    def changes(self, number: int) -> list[FileChange]:
        try:
            rows = list(self._api.rows(f"{self._root}/{number}/diffs", per_page=_DIFFS_PAGE))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            request = self._api.get(f"{self._root}/{number}/changes")  # Older servers have only this.
            rows = request["changes"]
        else:
            request = self._api.get(f"{self._root}/{number}")
        if dig(request, "diff_refs", "head_sha") != request.get("sha"):  # The diff is made a moment after a push.
            raise Unanswered(f"GitLab is still preparing the diff of merge request {number}. Try again in a minute.")
        # Past its limits GitLab drops files from the list, and only the count says so: "1000+".
        if request.get("overflow") or str(request.get("changes_count")).endswith("+"):
            raise FilesCut("GitLab", f"merge request {number}", list(map(_change, rows)))
        return [_change(row) for row in rows]

    def for_branch(self, branch: str, fork: str | None = None) -> list[PullRequest]:
        rows = list(self._api.rows(self._root, state="all", source_branch=branch))
        # The filter goes by name alone, and anybody's fork can have a branch of that name.
        source = self._id(fork) if fork and rows else None
        ours = [row for row in rows if row.get("source_project_id") == (source or row.get("target_project_id"))]
        return sorted(
            (pull for pull in map(pull_request, ours) if pull.head_branch == branch), key=lambda pull: -pull.number
        )

    def create(self, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest:
        request = {"source_branch": branch, "target_branch": base, "title": title, "description": body}
        if not fork:
            return pull_request(self._api.write("POST", self._root, request))
        target = {"target_project_id": self._id(self._api.site.path)}
        return pull_request(self._api.write("POST", f"{project_root(fork)}/merge_requests", {**request, **target}))

    def update(self, number: int, title: str, body: str) -> None:
        self._api.write("PUT", f"{self._root}/{number}", {"title": title, "description": body})

    def close(self, number: int) -> None:
        self._api.write("PUT", f"{self._root}/{number}", {"state_event": "close"})

    @documented_shape()
    def _id(self, path: str) -> int:
        return int(self._api.get(project_root(path))["id"])


@documented_shape()
def pull_request(row: Json) -> PullRequest:
    author = dig(row, "author", "username")
    return PullRequest(
        number=row["iid"],
        url=row["web_url"],
        title=row.get("title") or "",
        body=row.get("description") or "",
        state=_STATES.get(row.get("state"), "open"),
        draft=bool(row.get("draft") or row.get("work_in_progress")),
        author=author,
        bot=is_bot_account(row.get("author")),
        head=row.get("sha") or dig(row, "diff_refs", "head_sha") or "",
        head_branch=row.get("source_branch") or "",
        base=dig(row, "diff_refs", "start_sha") or "",
        base_branch=row.get("target_branch") or "",
        from_fork=row.get("source_project_id") != row.get("target_project_id"),
        updated_at=moment(row.get("updated_at")),
    )


def _change(row: Json) -> FileChange:
    return FileChange(
        path=row["new_path"],
        old_path=row.get("old_path") or row["new_path"],
        status=next((status for flag, status in _STATUS.items() if row.get(flag)), "modified"),
        patch=_hunks(row),
    )


def _hunks(row: Json) -> str | None:
    """Empty for a file that was only moved, and None if GitLab withheld them."""
    diff: str = row.get("diff") or ""
    first_hunk = re.search(r"(?m)^@@", diff)  # Some versions put file headers first.
    if first_hunk:
        return diff[first_hunk.start() :].removesuffix("\n")
    only_moved = row.get("renamed_file") and not (diff or row.get("too_large") or row.get("collapsed"))
    return "" if only_moved else None


class GitLabReviews:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"{project_root(api.site.path)}/merge_requests"
        self._account: str | None = None

    @documented_shape()
    def account(self) -> str:
        self._account = self._account or str(self._api.get("/user")["username"])
        return self._account

    @documented_shape()
    def conversation(self, number: int) -> list[Note]:
        general = []
        for notes, _ in self._threads(number):
            if not notes[0].get("position"):
                general += [self._note(number, note) for note in notes]
        return general

    @documented_shape()
    def discussions(self, number: int) -> list[Discussion]:
        inline = []
        for notes, outdated in self._threads(number):
            first = notes[0]
            position = first.get("position")
            if not position:
                continue
            discussion = Discussion(
                notes=tuple(self._note(number, note) for note in notes),
                path=position.get("new_path") or position.get("old_path"),
                line=position.get("new_line") or position.get("old_line"),
                resolved=bool(first.get("resolved")) if first.get("resolvable") else None,
                outdated=outdated,
            )
            inline.append(discussion)
        return inline

    @documented_shape()
    def reactions(self, number: int, note: str) -> list[Reaction]:
        rows = self._api.rows(f"{self._root}/{number}/notes/{note}/award_emoji")
        return [Reaction(author=dig(row, "user", "username"), name=_reaction(row["name"])) for row in rows]

    def comment(self, number: int, text: str) -> Note:
        return self._note(number, self._api.write("POST", f"{self._root}/{number}/notes", {"body": text}))

    def edit(self, number: int, note: str, text: str) -> Note:
        return self._note(number, self._api.write("PUT", f"{self._root}/{number}/notes/{note}", {"body": text}))

    @documented_shape()
    def review(self, number: int, head: str, comments: Sequence[InlineComment]) -> None:
        """One discussion each. Publishing drafts in bulk would also publish those that the person is writing."""
        commits = self._api.get(f"{self._root}/{number}")["diff_refs"]
        if commits["head_sha"] != head:
            raise HeadMoved(number, head, commits["head_sha"])
        for comment in comments:
            position = {name: commits[name] for name in ("base_sha", "start_sha", "head_sha")} | {
                "position_type": "text",
                "new_path": comment.path,
                "old_path": comment.old_path or comment.path,
                "new_line": comment.line,
            }
            if comment.old_line:
                position["old_line"] = comment.old_line
            self._api.write("POST", f"{self._root}/{number}/discussions", {"body": comment.text, "position": position})

    def _threads(self, number: int) -> Iterator[tuple[list[Json], bool]]:
        """People's notes, and whether GitLab added its own to say that the line changed."""
        for row in self._api.rows(f"{self._root}/{number}/discussions"):
            if notes := [note for note in row["notes"] if not note.get("system")]:
                yield notes, any(note.get("system") and "changed this line" in note["body"] for note in row["notes"])

    @documented_shape()
    def _note(self, number: int, row: Json) -> Note:
        site = self._api.site
        url = f"{site.web}/{site.path}/-/merge_requests/{number}#note_{row['id']}"
        return Note(id=str(row["id"]), author=dig(row, "author", "username"), text=row.get("body") or "", url=url)


def _reaction(name: str) -> str:
    return _REACTIONS.get(name.partition("_tone")[0], name)
