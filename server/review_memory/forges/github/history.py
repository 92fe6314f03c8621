"""GitHub's reviews, from three listings that each span the repository."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from urllib.parse import quote

from review_memory.core.records.item import Authority, Found, Pull, SourceType, Thread, item_id
from review_memory.core.text import counted
from review_memory.forges.api import Api, Json
from review_memory.forges.credentials import how_to_sign_in
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.feeds import Feed, FeedRow, Sighting, Unread
from review_memory.forges.github import graphql as github_graphql
from review_memory.forges.github import payloads as github
from review_memory.forges.github.details import Details
from review_memory.forges.payload import Place, place_of
from review_memory.forges.threads import merge_threads

_LATEST = {"sort": "updated", "direction": "desc"}
_AUTHORITY: dict[str, Authority] = {
    "admin": "maintainer",
    "write": "maintainer",
    "read": "outsider",
    "none": "outsider",
}
# Without GraphQL each pull request's summaries cost a request, and an anonymous caller has sixty an hour.
_SUMMARY_REQUESTS = 100
_ANONYMOUS_SUMMARY_REQUESTS = 10


class GitHubHistory:
    def __init__(self, api: Api, details: Details) -> None:
        self._api, self._details = api, details
        self._root = f"/repos/{api.site.path}"
        self._summary_requests = _SUMMARY_REQUESTS if api.token else _ANONYMOUS_SUMMARY_REQUESTS
        self._unread_summaries = 0
        self._unknown_resolutions = 0
        self._conversation_refused = False
        self.failure: str | None = None

    def feeds(self) -> Mapping[str, Feed]:
        return {
            "pulls": self._api.feed(f"{self._root}/pulls", _LATEST | {"state": "all"}, self._read_pull, self._expect),
            "inline": self._api.feed(f"{self._root}/pulls/comments", _LATEST, self._read_inline),
            "conversation": self._conversation,
        }

    def gaps(self) -> list[str]:
        gaps = []
        if self._unread_summaries:
            fix = "run the command again" if self._api.token else how_to_sign_in(self._api.site)
            unread = counted(self._unread_summaries, "pull request")
            gaps.append(f"Without GraphQL, the review summaries of {unread} were not read: {fix}.")
        if self._unknown_resolutions:
            unknown = counted(self._unknown_resolutions, "pull request")
            gaps.append(f"GraphQL did not say which threads of {unknown} are resolved. The next run asks again.")
        if self._conversation_refused:
            gaps.append("Conversation comments may be missing: GitHub refused to list them. Check the token's rights.")
        return gaps

    def catch_up(self, numbers: Sequence[int]) -> Iterator[tuple[int, Sequence[Sighting | Unread]]]:
        self._details.expect(numbers)
        for number in numbers:
            yield number, self._read_summaries(number, again=True)

    @documented_shape()
    def header(self, number: int) -> Pull:
        header = github.pull_header(self._api.get(f"{self._root}/pulls/{number}"), self._place(number))
        return header if isinstance(header, Pull) else Pull(repository=self._api.site.project, number=number)

    @documented_shape()
    def threads(self, number: int, kind: SourceType) -> list[Thread]:
        place = self._place(number)
        if kind == "review_summary":
            return self._summaries(number)
        if kind == "conversation":
            rows = self._api.rows(f"{self._root}/issues/{number}/comments")
            return _threads(github.issue_comment(row, place) for row in rows)
        parts = defaultdict(list)
        for row in self._api.rows(f"{self._root}/pulls/{number}/comments"):
            part = github.review_comment(row, place)
            parts[part.id].append(part)
        return [merge_threads(*each) for each in parts.values()]

    def resolutions(self, number: int) -> Mapping[str, bool]:
        detail = self._details.of(number)
        if not detail:
            return {}
        repository = (place_of(detail.url) or self._place(number)).repository
        return {item_id(repository, root): resolved for root, resolved in detail.resolved.items()}

    @documented_shape()
    def authority(self, login: str) -> Authority | None:
        if not self._api.token:
            return None
        try:
            answer = self._api.get(f"{self._root}/collaborators/{quote(login, safe='')}/permission")
        except Refused as refusal:
            return "unknown" if refusal.status == 404 else None
        return _AUTHORITY.get(answer["permission"], "unknown")

    def _place(self, number: int) -> Place:
        site = self._api.site
        return Place(site.project, number, f"{site.web}/{site.path}/pull/{number}")

    @documented_shape()
    def _expect(self, rows: list[Json]) -> None:
        self._details.expect(int(row["number"]) for row in rows)

    def _conversation(self, start: str | None) -> Iterator[FeedRow]:
        try:
            yield from self._api.feed(f"{self._root}/issues/comments", _LATEST, self._read_conversation)(start)
        except Refused as refusal:
            if refusal.status not in (403, 404, 410, 422):  # GitHub refuses very deep pages with 422.
                raise
            self._conversation_refused = True

    @documented_shape()
    def _read_pull(self, row: Json) -> list[Pull | Sighting | Unread]:
        number = int(row["number"])
        header = github.pull_header(row, self._place(number))
        headers = [header] if isinstance(header, Pull) else []
        return [*headers, *self._read_summaries(number, again=False)]

    @documented_shape()
    def _read_summaries(self, number: int, *, again: bool) -> list[Sighting | Unread]:
        """REST stands in for GraphQL while it can be afforded, but knows no resolution. That gets one more try."""
        unread = []
        if not self._details.of(number):
            failed = self._details.failed(number)
            if not self._summary_requests:
                self._unread_summaries += 1
                if failed:
                    self.failure = f"{self._api.site.host} failed to answer GraphQL queries."
                return [Unread(number)]
            self._summary_requests -= 1
            if failed and not again:
                self._unknown_resolutions += 1
                unread.append(Unread(number))
        return [*(Sighting(thread, number) for thread in self._summaries(number)), *unread]

    @documented_shape()
    def _read_inline(self, row: Json) -> list[Sighting]:
        place = place_of(row.get("html_url"), row.get("pull_request_url"))
        if not place or place.number is None:
            return []
        return [Sighting(github.review_comment(row, place), place.number, whole=False)]

    @documented_shape()
    def _read_conversation(self, row: Json) -> list[Sighting]:
        place = place_of(row.get("html_url"))
        if not place or place.number is None:  # It is on a plain issue.
            return []
        return [Sighting(thread, place.number) for thread in _threads([github.issue_comment(row, place)])]

    def _summaries(self, number: int) -> list[Thread]:
        place = self._place(number)
        if detail := self._details.of(number):
            return _threads(github_graphql.review(node, place) for node in detail.reviews)
        try:
            rows = list(self._api.rows(f"{self._root}/pulls/{number}/reviews"))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return []
        # Every inline comment belongs to a review, most of which say nothing themselves.
        return _threads(github.review(row, place) for row in rows if row.get("body"))


def _threads(found: Iterable[Found]) -> list[Thread]:
    return [each for each in found if isinstance(each, Thread)]
