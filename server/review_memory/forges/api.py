"""Requests to one API, one at a time, with paging, retries and rate limits. Nothing is sent to any other origin."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from typing import Any

import httpx2
import stamina

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.network import NO_ANSWER, PROXY_WANTS_PASSWORD, Route
from review_memory.core.records.item import Pull
from review_memory.core.remotes import origin
from review_memory.forges.credentials import Token, how_to_sign_in
from review_memory.forges.failures import (
    Overloaded,
    RateLimited,
    Refused,
    Unanswered,
    is_rate_limit,
    stated_reason,
    stated_wait,
)
from review_memory.forges.feeds import Feed, FeedRow, Sighting, Unread
from review_memory.forges.payload import dig, moment
from review_memory.forges.site import Site

Json = Any

PAGE_SIZE = 100
_GITEA_PAGE_SIZE = 50
_SMALLEST_PAGE = 25
_ATTEMPTS = 4
_REDIRECTS = 5
_EMPTY_PAGES = 20
_QUERY_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "NOT_FOUND")
_SHORT_WAIT = 60  # Seconds. A longer wait ends the run, which can be resumed.
_TIMEOUT = httpx2.Timeout(30, connect=5)

stamina.instrumentation.set_on_retry_hooks([])  # Its default prints a log line for each retry.


@dataclass(frozen=True)
class Page:
    url: str
    rows: list[Json]


class Api:
    def __init__(self, site: Site, token: Token | None) -> None:
        self.site, self.token = site, token
        self.requests_left: int | None = None  # Of this hour's allowance, if the server says.

    def close(self) -> None:
        if "_client" in self.__dict__:
            self._client.close()

    def url(self, path: str, **query: str | int) -> str:
        return str(httpx2.URL(self.site.api + path, params=query or None))

    def get(self, path: str, **query: str | int) -> Json:
        return self._call("GET", self.url(path, **query))[1]

    def text(self, path: str) -> str:
        """An answer that is not JSON, such as a diff."""
        response = self._call("GET", self.url(path), is_json=False)[0]
        return response.content.decode("utf-8", "replace")

    def command(self, method: str, path: str, body: Mapping[str, object] | None = None) -> None:
        """A write that is sent once, and whose answer has no body."""
        self._call(method, self.url(path), body, repeatable=False, is_json=False)

    def write(self, method: str, path: str, body: Mapping[str, object], *, once: bool = False) -> Json:
        """A POST, or with `once` any write, is not sent again if unanswered: first look whether it took effect."""
        return self._call(method, self.url(path), body, repeatable=method != "POST" and not once)[1]

    def query(self, text: str, variables: Mapping[str, object], *, shrinks: bool = False) -> Json:
        """A GraphQL query's data, if every part of it was answered."""
        data, errors = self.query_in_part(text, variables, shrinks=shrinks)
        if errors:
            raise self._query_failure(errors)
        return data

    def query_in_part(
        self, text: str, variables: Mapping[str, object], *, shrinks: bool = False
    ) -> tuple[Json, list[Json]]:
        """The data, in which failed parts are null, and the errors. With `shrinks`, a timeout is left to the caller."""
        answer = self._call("POST", self.site.graphql, {"query": text, "variables": variables}, shrinks=shrinks)[1]
        data, errors = dig(answer, "data"), _query_errors(answer)
        if not isinstance(data, dict) or not any(data.values()):
            raise self._query_failure(errors)
        return data, errors

    def rows(self, path: str, **query: str | int) -> Iterator[Json]:
        for page in self.pages(self.url(path, **{**self._first_page, **query})):
            yield from page.rows

    def feed(
        self,
        path: str,
        query: Mapping[str, str],
        read: Callable[[Json], Sequence[Pull | Sighting | Unread]],
        preview: Callable[[list[Json]], None] = lambda rows: None,
    ) -> Feed:
        """`query` must sort the listing by last change, latest first. `preview` sees each page before it is read."""

        def entries(start: str | None) -> Iterator[FeedRow]:
            for page in self.pages(start or self.url(path, **query, **self._first_page)):
                preview(page.rows)
                for row in page.rows:
                    at = moment(row.get("updated_at") or row.get("closed_at") or row.get("created_at"))
                    if at:
                        yield FeedRow(f"{row.get('id')}@{at.isoformat()}", at, page.url, partial(read, row))

        return entries

    def pages(self, url: str) -> Iterator[Page]:
        """Follow `Link` to the end. An empty page is not the end: GitLab filters after it has paged."""
        following: str | None = self._on_our_origin(url)
        visited: set[str] = set()
        empty = seen = 0
        while following:
            if following in visited or empty > _EMPTY_PAGES:
                raise Unanswered(f"{self.site.host} keeps offering pages with nothing new. Try again later.")
            visited.add(following)
            response, rows = self._page(following)
            yield Page(self._on_our_origin(str(response.url)), [row for row in rows if isinstance(row, dict)])
            empty = 0 if rows else empty + 1
            seen += len(rows)
            following = self._next_page(response)
            if rows and not following and self.site.kind == "gitea":
                following = _next_by_count(response, seen)

    @property
    def _first_page(self) -> dict[str, int]:
        return {"limit": _GITEA_PAGE_SIZE, "page": 1} if self.site.kind == "gitea" else {"per_page": PAGE_SIZE}

    @cached_property
    def _route(self) -> Route:
        return Route.to(self.site.api)

    @cached_property
    def _client(self) -> httpx2.Client:
        headers = {"User-Agent": "review-memory", "Accept": "application/json"}
        if self.token and self.site.kind == "gitlab" and self.token.source != "glab":
            headers["PRIVATE-TOKEN"] = self.token.secret
        elif self.token:  # glab may hold an OAuth token, which only this header carries.
            headers["Authorization"] = f"Bearer {self.token.secret}"
        return httpx2.Client(headers=headers, timeout=_TIMEOUT, **self._route.client_options())

    def _page(self, url: str) -> tuple[httpx2.Response, list[Json]]:
        smaller = _halved(httpx2.URL(url))
        try:
            response, rows = self._call("GET", url, shrinks=smaller is not None)
        except Overloaded:
            if smaller is None:
                raise
            return self._page(smaller)
        if rows is None and self.site.kind == "gitea":  # Its way to write some empty lists.
            rows = []
        if not isinstance(rows, list):
            raise Unanswered(f"{self.site.api} did not answer with a list. Check that it is the forge's API.")
        return response, rows

    def _next_page(self, response: httpx2.Response) -> str | None:
        if link := response.links.get("next", {}).get("url"):
            return self._on_our_origin(link)
        number = response.headers.get("x-next-page")
        return str(response.url.copy_set_param("page", number)) if number else None

    def _on_our_origin(self, url: str) -> str:
        """A server behind a proxy links to its inner name, and a hostile one to wherever it likes."""
        try:
            return origin(self.site.api) + httpx2.URL(self.site.api).join(url).raw_path.decode()
        except httpx2.InvalidURL:
            raise Unanswered(f"{self.site.host} linked to a page that is not a URL. Try again later.") from None

    def _call(
        self,
        method: str,
        url: str,
        body: object = None,
        *,
        repeatable: bool = True,
        shrinks: bool = False,
        is_json: bool = True,
    ) -> tuple[httpx2.Response, Json]:
        failures = count(1)

        def wait(error: BaseException) -> bool | float:
            if next(failures) == _ATTEMPTS:
                return False
            if isinstance(error, RateLimited):
                return self._wait_out(error)
            if shrinks and isinstance(error, Overloaded):
                return False  # The caller asks for less instead.
            return repeatable and isinstance(error, Unanswered)

        @stamina.retry(on=wait, attempts=_ATTEMPTS, timeout=None, wait_initial=0.5, wait_jitter=0.2)
        def attempt() -> tuple[httpx2.Response, Json]:
            response = self._send(method, url, body)
            self._require_success(response)
            return response, self._decode(response) if is_json else None

        return attempt()

    def _wait_out(self, limit: RateLimited) -> bool | float:
        if limit.wait is None:  # GitHub asks for a minute or more; the others leave it to us.
            return self.site.kind != "github"
        if limit.wait > _SHORT_WAIT:
            return False
        message = "%s has reached its rate limit. Waiting %d s."
        logging.getLogger("review-memory").warning(message, self.site.host, math.ceil(limit.wait))
        return max(limit.wait, 0.1)

    def _send(self, method: str, url: str, body: object) -> httpx2.Response:
        for _ in range(_REDIRECTS):
            try:
                response = self._client.request(method, url, json=body)
            except (*NO_ANSWER, httpx2.InvalidURL) as error:
                raise Unanswered(f"{self._route.no_answer(error)}, then run the command again.") from None
            left = response.headers.get("x-ratelimit-remaining", "")
            if left.isdecimal():
                self.requests_left = int(left)
            if not response.next_request:
                return response
            url = str(response.next_request.url)
            if origin(url) != origin(self.site.api):
                raise ReviewMemoryError(
                    f"{self.site.host} redirects to {origin(url)}, which was not contacted. "
                    "If the project has moved there, update the remote with `git remote set-url`."
                )
        raise ReviewMemoryError(f"{self.site.host} redirects in a circle. Check the remote with `git remote -v`.")

    def _require_success(self, response: httpx2.Response) -> None:
        if is_rate_limit(response):
            raise self._rate_limited(response)
        if not response.is_success:
            raise self._failure(response)

    def _decode(self, response: httpx2.Response) -> Json:
        try:
            data = response.json()
        except (ValueError, RecursionError):
            raise Unanswered(
                f"{self.site.api} did not answer in JSON. Check that no sign-in page or proxy is in the way."
            ) from None
        # GraphQL reports an exhausted limit under status 200.
        errors = str(data.get("errors", "")).lower() if isinstance(data, dict) else ""
        if "rate_limit" in errors or "rate limit" in errors:
            raise self._rate_limited(response)
        return data

    def _query_failure(self, errors: list[Json]) -> ReviewMemoryError:
        """A token without the right, or a server without the field, will fare no better on a second try."""
        if all(error.get("type") in _QUERY_REFUSALS or dig(error, "extensions", "code") for error in errors):
            return Refused(f"{self.site.host} did not run a GraphQL query.", 200)
        return Overloaded(f"{self.site.host} gave up on a GraphQL query. Try again in a few minutes.")

    def _rate_limited(self, response: httpx2.Response) -> RateLimited:
        advice = "" if self.token else f" For a far higher limit, {how_to_sign_in(self.site)}."
        return RateLimited(self.site.host, stated_wait(response), advice)

    def _failure(self, response: httpx2.Response) -> ReviewMemoryError:
        status, site = response.status_code, self.site
        reason = stated_reason(response, self.token.secret if self.token else "")
        asked = f"{response.request.method} {response.url.path}{self._route.through}"
        said = f"{site.host} answered {status} ({reason}) to {asked}."
        if status == PROXY_WANTS_PASSWORD:
            return Unanswered(f"{said} {self._route.proxy_advice}.")
        if status in (502, 504):
            return Overloaded(f"{said} Try again in a few minutes.")
        if status >= 500 or status == 408:
            return Unanswered(f"{said} Try again in a few minutes.")
        if status not in (401, 403, 404):
            return Refused(said, status)
        if not self.token:
            return Refused(f"{said} Check the address; if the project is private, {how_to_sign_in(site)}.", status)
        needs = response.headers.get("x-accepted-github-permissions")
        right = f"`{needs}`" if needs else "access to this"
        fixes = {
            401: f"Renew the token from {self.token.source}.",
            403: f"Give the token from {self.token.source} {right}.",
            404: f"Check the address, and that the token from {self.token.source} can see {site.path}.",
        }
        return Refused(f"{said} {fixes[status]}", status)


def _query_errors(answer: Json) -> list[Json]:
    """As a list of objects, even from a server that sends one bare message."""
    listed = dig(answer, "errors") or []
    if not isinstance(listed, list):
        listed = [listed]
    errors = []
    for error in listed:
        errors.append(error if isinstance(error, dict) else {"message": error})
    return errors


def _next_by_count(response: httpx2.Response, seen: int) -> str | None:
    """Some of Gitea's listings have no `Link`, and only their total says that there is more."""
    total, page = response.headers.get("x-total-count", ""), response.url.params.get("page", "")
    if not (total.isdecimal() and page.isdecimal()) or seen >= int(total):
        return None
    return str(response.url.copy_set_param("page", int(page) + 1))


def _halved(url: httpx2.URL) -> str | None:
    """The page of half the size that starts at the same row."""
    size, page = url.params.get("per_page", ""), url.params.get("page", "1")
    if not (size.isdecimal() and page.isdecimal()) or int(size) % 2 or int(size) <= _SMALLEST_PAGE:
        return None
    return str(url.copy_merge_params({"per_page": int(size) // 2, "page": int(page) * 2 - 1}))
