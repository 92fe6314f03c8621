"""What REST gives only one pull request at a time, or not at all: review summaries and resolution."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Overloaded, Refused, Unanswered, documented_shape
from review_memory.sources.github_graphql import nodes
from review_memory.sources.payload import dig

_FIELDS = {
    "reviews": "fullDatabaseId url state body submittedAt updatedAt authorAssociation author { __typename login }",
    "reviewThreads": "isResolved comments(first: 1) { nodes { fullDatabaseId } }",
}
_FIRST_BATCH = 20  # Most runs meet few pull requests.
_LARGEST_BATCH = 100


@dataclass
class Detail:
    url: str
    reviews: list[Json] = field(default_factory=list)
    resolved: dict[str, bool] = field(default_factory=dict)  # By the id of each thread's first comment.


class Details:
    """Asks GraphQL about many pull requests at once, and gives up on it for the run if it fails."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._available = api.token is not None  # GraphQL has no anonymous access.
        self._known: dict[int, Detail | None] = {}
        self._expected: list[int] = []
        self._largest = _LARGEST_BATCH

    def expect(self, numbers: Iterable[int]) -> None:
        self._expected = list(numbers)

    def of(self, number: int) -> Detail | None:
        while self._available and number not in self._known:
            ahead = self._expected[self._expected.index(number) :] if number in self._expected else [number]
            size = self._largest if self._known else min(self._largest, _FIRST_BATCH)
            batch = [each for each in ahead if each not in self._known][:size]
            try:
                self._known |= self._fetch(batch)
            except Overloaded:
                self._largest = len(batch) // 2
                self._available = self._largest > 0
            except (Refused, Unanswered):
                self._available = False
        return self._known.get(number)

    @documented_shape()
    def _fetch(self, numbers: list[int]) -> dict[int, Detail | None]:
        details: dict[int, Detail | None] = dict.fromkeys(numbers)
        wanted: dict[int, dict[str, str | None]] = {number: dict.fromkeys(_FIELDS) for number in numbers}
        while wanted:
            repository = self._ask(wanted)
            for number, cursors in list(wanted.items()):
                del wanted[number]
                if node := repository.get(f"pull{number}"):
                    details[number] = _extended(details[number] or Detail(node["url"]), node)
                    if more := _next_cursors(node, cursors):
                        wanted[number] = more
        return details

    def _ask(self, wanted: dict[int, dict[str, str | None]]) -> Json:
        owner, name = self._api.site.path.split("/")
        variables = {"owner": owner, "name": name}
        parts = []
        for number, cursors in wanted.items():
            connections = []
            for connection, cursor in cursors.items():
                after = f", after: ${connection}{number}" if cursor else ""
                variables |= {f"{connection}{number}": cursor} if cursor else {}
                page = f"pageInfo {{ hasNextPage endCursor }} nodes {{ {_FIELDS[connection]} }}"
                connections.append(f"{connection}(first: 100{after}) {{ {page} }}")
            parts.append(f"pull{number}: pullRequest(number: {number}) {{ url {' '.join(connections)} }}")
        declared = ", ".join(f"${variable}: String!" for variable in variables)
        text = f"query({declared}) {{ repository(owner: $owner, name: $name) {{ {' '.join(parts)} }} }}"
        repository = self._api.query(text, variables, shrinks=len(wanted) > 1).get("repository")
        if not repository:
            raise Refused("GraphQL does not show this repository.", 200)
        return repository


def _extended(detail: Detail, node: Json) -> Detail:
    detail.reviews += [review for review in nodes(node.get("reviews")) if review.get("body")]
    for thread in nodes(node.get("reviewThreads")):
        for first in nodes(thread["comments"]):
            detail.resolved[str(first["fullDatabaseId"])] = thread["isResolved"]
    return detail


def _next_cursors(node: Json, cursors: dict[str, str | None]) -> dict[str, str | None]:
    pages = {connection: dig(node, connection, "pageInfo") or {} for connection in cursors}
    return {
        connection: page["endCursor"]
        for connection, page in pages.items()
        if page.get("hasNextPage") and page["endCursor"] not in (None, cursors[connection])
    }
