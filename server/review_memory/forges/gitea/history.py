"""Gitea's reviews, which are listed one pull request at a time, and their comments one review at a time."""

from collections import defaultdict
from collections.abc import Mapping

from review_memory.core.records.item import Authority, Pull, SourceType, Thread
from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.feeds import Feed, Sighting
from review_memory.forges.gitea import payloads as gitea
from review_memory.forges.gitea.access import Access
from review_memory.forges.gitea.pulls import head_branch, inline_comments, submitted_reviews
from review_memory.forges.github import payloads as github
from review_memory.forges.payload import Place, place_of
from review_memory.forges.threads import merge_threads

_LATEST = {"state": "all", "sort": "recentupdate"}
_AUTHORITY: dict[bool | None, Authority] = {True: "maintainer", False: "outsider", None: "unknown"}


class GiteaHistory:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"
        self._access = Access(api)
        self._latest: tuple[int, list[Thread]] | None = None
        self._unsure = False

    def feeds(self) -> Mapping[str, Feed]:
        return {"pulls": self._api.feed(f"{self._root}/pulls", _LATEST, self._read)}

    def gaps(self) -> list[str]:
        if not self._unsure:
            return []
        return ["Gitea did not say whether some reviewers can push. It tells a repository administrator's token."]

    @documented_shape()
    def header(self, number: int) -> Pull:
        return self._header(self._api.get(f"{self._root}/pulls/{number}"))

    def threads(self, number: int, kind: SourceType) -> list[Thread]:
        if not self._latest or self._latest[0] != number:  # Each kind is asked for in turn.
            self._latest = number, self._all_threads(number)
        return [thread for thread in self._latest[1] if thread.source_type == kind]

    def resolutions(self, number: int) -> Mapping[str, bool]:
        return {}

    def authority(self, login: str) -> Authority | None:
        if not self._api.token:
            return None
        try:
            can_push = self._access.can_push(login)
        except Refused:
            return None
        self._unsure |= can_push is None
        return _AUTHORITY[can_push]

    def _place(self, number: int) -> Place:
        site = self._api.site
        return Place(site.project, number, f"{site.web}/{site.path}/pulls/{number}")

    def _header(self, row: Json) -> Pull:
        place = place_of(row.get("html_url")) or self._place(row["number"])
        header = github.pull_header(row, place)
        if not isinstance(header, Pull):
            return Pull(repository=place.repository, number=row["number"])
        return header.model_copy(update={"head_branch": head_branch(row)})

    @documented_shape()
    def _read(self, row: Json) -> list[Pull | Sighting]:
        header = self._header(row)
        try:
            threads = self._all_threads(header.number)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            threads = []  # It was deleted after it was listed.
        return [header, *(Sighting(thread, header.number) for thread in threads)]

    @documented_shape()
    def _all_threads(self, number: int) -> list[Thread]:
        place = self._place(number)
        reviews = submitted_reviews(self._api, number)
        found = [github.review(row, place) for row in reviews if row.get("body")]
        found += [github.issue_comment(row, place) for row in self._api.rows(f"{self._root}/issues/{number}/comments")]
        comments = [gitea.inline_comment(row, place) for row in inline_comments(self._api, number, reviews)]
        parts = defaultdict(list)
        for part in gitea.join(comments):
            parts[part.id].append(part)
        found += [merge_threads(*each) for each in parts.values()]
        return [each for each in found if isinstance(each, Thread)]
