"""GitLab's reviews, which are listed one merge request at a time."""

from collections.abc import Mapping

from review_memory.core.records.item import Authority, Pull, SourceType, Thread
from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.feeds import Feed, Sighting
from review_memory.forges.gitlab import payloads as gitlab
from review_memory.forges.gitlab.accounts import Accounts
from review_memory.forges.gitlab.pulls import project_root
from review_memory.forges.payload import Place, dig, place_of

_DEVELOPER = 30  # The lowest access level that can push.
_LATEST = {"state": "all", "order_by": "updated_at", "sort": "desc"}


class GitLabHistory:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = project_root(api.site.path)
        self._accounts = Accounts(api)
        self._places: dict[int, Place] = {}
        self._user_ids: dict[str, int] = {}
        self._latest: tuple[int, list[Thread]] | None = None

    def feeds(self) -> Mapping[str, Feed]:
        return {"merge_requests": self._api.feed(f"{self._root}/merge_requests", _LATEST, self._read)}

    def gaps(self) -> list[str]:
        return []

    @documented_shape()
    def header(self, number: int) -> Pull:
        return self._header(self._api.get(f"{self._root}/merge_requests/{number}"))

    def threads(self, number: int, kind: SourceType) -> list[Thread]:
        if not self._latest or self._latest[0] != number:  # Each kind is asked for in turn.
            if number not in self._places:
                self.header(number)
            self._latest = number, self._discussions(number)
        return [thread for thread in self._latest[1] if thread.source_type == kind]

    def resolutions(self, number: int) -> Mapping[str, bool]:
        return {}

    @documented_shape()
    def authority(self, login: str) -> Authority | None:
        if not self._api.token:
            return None
        try:
            user = self._user_ids.get(login) or self._user_id(login)
            if not user:
                return "unknown"
            member = self._api.get(f"{self._root}/members/all/{user}")
        except Refused as refusal:
            return "outsider" if refusal.status == 404 else None
        return "maintainer" if member["access_level"] >= _DEVELOPER else "outsider"

    def _user_id(self, login: str) -> int | None:
        return next((int(user["id"]) for user in self._api.rows("/users", username=login)), None)

    def _header(self, row: Json) -> Pull:
        site, number = self._api.site, int(row["iid"])
        fallback = Place(site.project, number, f"{site.web}/{site.path}/-/merge_requests/{number}")
        self._places[number] = place_of(row.get("web_url")) or fallback
        return gitlab.merge_request(row, self._places[number])

    @documented_shape()
    def _read(self, row: Json) -> list[Pull | Sighting]:
        header = self._header(row)
        try:
            threads = [] if row.get("user_notes_count") == 0 else self._discussions(header.number)
        except Refused as refusal:
            if refusal.status != 404 or not self._api.token:
                raise
            threads = []  # It was deleted after it was listed.
        return [header, *(Sighting(thread, header.number) for thread in threads)]

    @documented_shape()
    def _discussions(self, number: int) -> list[Thread]:
        rows = list(self._api.rows(f"{self._root}/merge_requests/{number}/discussions"))
        for row in rows:
            for note in row["notes"]:
                author = note.get("author")
                if dig(author, "id"):
                    self._user_ids[author["username"]] = int(author["id"])
        for row in rows:
            row["notes"] = [self._accounts.marked(note) for note in row["notes"] if not note.get("system")]
        found = (gitlab.discussion(row, self._places[number]) for row in rows)
        return [each for each in found if isinstance(each, Thread)]
