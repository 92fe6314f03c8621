"""Comments on a GitLab merge request."""

from collections.abc import Iterator, Sequence

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import HeadMoved, documented_shape
from review_memory.forges.forge import Discussion, InlineComment, Note, Reaction
from review_memory.forges.gitlab.pulls import project_root
from review_memory.sources.payload import dig

_REACTIONS = {"thumbsup": "+1", "thumbsdown": "-1"}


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
        threads = (notes for notes, _ in self._threads(number) if not notes[0].get("position"))
        return [self._note(number, note) for notes in threads for note in notes]

    @documented_shape()
    def discussions(self, number: int) -> list[Discussion]:
        return [
            Discussion(
                notes=tuple(self._note(number, note) for note in notes),
                path=position.get("new_path") or position.get("old_path"),
                line=position.get("new_line") or position.get("old_line"),
                resolved=bool(notes[0].get("resolved")) if notes[0].get("resolvable") else None,
                outdated=outdated,
            )
            for notes, outdated in self._threads(number)
            if (position := notes[0].get("position"))
        ]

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
                **({"old_line": comment.old_line} if comment.old_line else {}),
            }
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
