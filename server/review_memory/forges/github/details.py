"""What REST gives only one pull request at a time, or not at all: review summaries and resolution."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Overloaded, Refused, Unanswered, documented_shape
from review_memory.forges.github.graphql import nodes
from review_memory.forges.payload import dig

_FIELDS = {
    "reviews": "fullDatabaseId url state body submittedAt updatedAt authorAssociation author { __typename login }",
    "reviewThreads": "isResolved comments(first: 1) { nodes { fullDatabaseId } }",
}
# GitHub charges a point for each hundred connections that a query could open, and every thread has one: its comments.
# So the more pull requests a query asks about, the fewer threads of each it takes at once.
_MOST_CONNECTIONS = 900
_LARGEST_PAGE = 100
_FIRST_BATCH = 20  # Most runs meet few pull requests.
_LARGEST_BATCH = 100
_FAILURES_TO_GIVE_UP = 3  # In a row, each about a single pull request.

Cursors = dict[str, str | None]  # Where each connection that is not yet read goes on.


@dataclass
class Detail:
    url: str
    reviews: list[Json] = field(default_factory=list)
    resolved: dict[str, bool] = field(default_factory=dict)  # By the id of each thread's first comment.


class Details:
    """Asks GraphQL about many pull requests at once. One that comes back in part is asked about again, among fewer."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._offered = api.token is not None  # GraphQL has no anonymous access.
        self._known: dict[int, Detail | None] = {}
        self._expected: list[int] = []
        self._largest = _LARGEST_BATCH
        self._room: dict[int, int] = {}  # The batch in which to ask again about each that came back in part.
        self._failures = 0

    def expect(self, numbers: Iterable[int]) -> None:
        self._expected = list(numbers)

    def of(self, number: int) -> Detail | None:
        """The whole of it, or nothing."""
        while self._offered and self._failures < _FAILURES_TO_GIVE_UP and self._is_open(number):
            batch = self._batch_from(number)
            try:
                self._record(batch, self._fetch(batch))
            except Overloaded:
                self._record(batch, {})
            except Unanswered:
                self._failures = _FAILURES_TO_GIVE_UP
            except Refused:
                self._offered = False
        return self._known.get(number)

    def failed(self, number: int) -> bool:
        """Whether `of` gave nothing for a reason that may pass."""
        return self._offered and number not in self._known

    def _is_open(self, number: int) -> bool:
        return number not in self._known and self._room.get(number) != 0

    def _batch_from(self, number: int) -> list[int]:
        ahead = self._expected[self._expected.index(number) :] if number in self._expected else [number]
        size = self._largest if self._known else min(self._largest, _FIRST_BATCH)
        return list(filter(self._is_open, ahead))[: self._room.get(number, size)]

    def _record(self, batch: list[int], whole: dict[int, Detail | None]) -> None:
        self._known |= whole
        self._room |= {number: len(batch) // 2 for number in batch if number not in whole}
        if not whole:
            self._largest = max(1, len(batch) // 2)
            if len(batch) == 1:
                self._failures += 1
        elif self._failures:  # One pull request was at fault, and not the size.
            self._failures, self._largest = 0, _LARGEST_BATCH

    @documented_shape()
    def _fetch(self, numbers: list[int]) -> dict[int, Detail | None]:
        """Those that were answered to their last page. None stands for one that does not exist."""
        whole: dict[int, Detail | None] = {}
        begun: dict[int, Detail] = {}
        asked: dict[int, Cursors] = {number: dict.fromkeys(_FIELDS) for number in numbers}
        while asked:
            later = {}
            for number, node in self._ask(asked).items():
                if node is None:
                    whole[number] = None
                    continue
                _extend(begun.setdefault(number, Detail(node["url"])), node)
                if more := _next_cursors(node, asked[number]):
                    later[number] = more
                else:
                    whole[number] = begun[number]
            asked = later
        return whole

    def _ask(self, asked: dict[int, Cursors]) -> dict[int, Json]:
        """The node of each pull request that no error touched, or None where there is no such pull request."""
        data, errors = self._api.query_in_part(*_query(self._api.site.path, asked), shrinks=len(asked) > 1)
        answered: dict[int, Json] = {}
        for number, cursors in asked.items():
            path = ["repository", f"pull{number}"]
            node = dig(data, *path)
            own = [error for error in errors if _touches(error, path)]
            if own and all(error.get("type") == "NOT_FOUND" and error.get("path") == path for error in own):
                answered[number] = None
            elif not own and all(_is_whole(dig(node, name), cursor) for name, cursor in cursors.items()):
                answered[number] = node
        return answered


def _query(project: str, asked: dict[int, Cursors]) -> tuple[str, dict[str, str]]:
    owner, name = project.split("/")
    variables = {"owner": owner, "name": name}
    threads = min(_LARGEST_PAGE, _MOST_CONNECTIONS // len(asked) - len(_FIELDS))
    sizes = {"reviews": _LARGEST_PAGE, "reviewThreads": threads}
    parts = []
    for number, cursors in asked.items():
        connections = []
        for connection, cursor in cursors.items():
            span = f"first: {sizes[connection]}"
            if cursor:
                variables[f"{connection}{number}"] = cursor
                span += f", after: ${connection}{number}"
            page = f"pageInfo {{ hasNextPage endCursor }} nodes {{ {_FIELDS[connection]} }}"
            connections.append(f"{connection}({span}) {{ {page} }}")
        parts.append(f"pull{number}: pullRequest(number: {number}) {{ url {' '.join(connections)} }}")
    declared = ", ".join(f"${variable}: String!" for variable in variables)
    return f"query({declared}) {{ repository(owner: $owner, name: $name) {{ {' '.join(parts)} }} }}", variables


def _touches(error: Json, path: list[str]) -> bool:
    """An error that names no place could be about any."""
    place = (error.get("path") or [])[: len(path)]
    return bool(place == path[: len(place)])


def _is_whole(connection: Json, cursor: str | None) -> bool:
    """GitHub may also cut an answer short and list only the first of its errors."""
    members, page = dig(connection, "nodes"), dig(connection, "pageInfo")
    if not isinstance(members, list) or not page or None in members:
        return False
    return not page["hasNextPage"] or page["endCursor"] not in (None, cursor)


def _extend(detail: Detail, node: Json) -> None:
    detail.reviews += [review for review in nodes(node.get("reviews")) if review.get("body")]
    for thread in nodes(node.get("reviewThreads")):
        for first in nodes(thread["comments"]):
            detail.resolved[str(first["fullDatabaseId"])] = thread["isResolved"]


def _next_cursors(node: Json, cursors: Cursors) -> Cursors:
    pages = {connection: node[connection]["pageInfo"] for connection in cursors}
    return {connection: page["endCursor"] for connection, page in pages.items() if page["hasNextPage"]}
