"""What the readers of JSON payloads share."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from review_memory.core.records.item import Comment, SourceType, Thread, item_id, pull_occasion
from review_memory.forges.threads import UNNUMBERED

Payload = dict[str, Any]

_PULL_URL = re.compile(
    r"https?://(?:[^/@\s]*@)?([\w.-]+)(?::\d+)?/([\w.~%/-]+?)/(?:-/)?"
    r"(?:pulls?|merge_requests|pull-requests|pullrequest)/(\d{1,12})(?!\w)"
)
_API_PREFIX = re.compile(r"^api\.(.+?)/repos/|^(.+?)/api/v\d/repos/")
_BOT_LOGIN = re.compile(
    r"(?i).*(?:\[bot\]|[-_]bot)|(?:project|group)_\d+_bot\w*|copilot(?:-pull-request-reviewer|-swe-agent)?"
    r"|github-actions|github-advanced-security|dependabot|renovate|codecov(?:-commenter|-io)?|coveralls|coderabbitai"
    r"|gitea-actions|forgejo-actions"
    r"|gemini-code-assist|sonarqubecloud|sonarcloud|chatgpt-codex-connector|greptile-apps|sourcery-ai|vercel|netlify"
)


class Place(NamedTuple):
    """The pull request that a comment is on. Many exports do not give its number."""

    repository: str
    number: int | None = None
    url: str = ""

    @property
    def occasion(self) -> str:
        return pull_occasion(self.repository, UNNUMBERED if self.number is None else self.number)


class Anchor(NamedTuple):
    """Where in the change a thread is."""

    path: str | None = None
    line: int | None = None
    hunk: str | None = None


_NOWHERE = Anchor()


def place_of(*urls: object) -> Place | None:
    """Read the first of these that is a pull request's address, on the web or in GitHub's API."""
    for url in urls:
        found = _PULL_URL.match(url) if isinstance(url, str) else None
        if found:
            return _place(found[0], *found.groups())
    return None


@lru_cache(maxsize=4096)
def _place(url: str, site: str, project: str, number: str) -> Place:
    repository = f"{site}/{project}".lower()
    api = _API_PREFIX.match(repository)
    if not api:
        return Place(repository, int(number), url)
    host, path = api[1] or api[2], repository[api.end() :]
    return Place(f"{host}/{path}", int(number), f"https://{host}/{path}/pull/{number}")


def dig(value: object, *keys: str) -> Any:
    """Follow keys through objects, any of which may be null or missing."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def moment(value: object) -> datetime | None:
    """Read ISO 8601 or epoch milliseconds. Forges that give no zone mean UTC, and year 1 means never."""
    try:
        if isinstance(value, int):
            return datetime.fromtimestamp(value / 1000, UTC)
        found = datetime.fromisoformat(value.removesuffix(" UTC")) if isinstance(value, str) else None
    except (ValueError, OverflowError, OSError):
        return None
    if found is None or not 1970 < found.year < 3000:
        return None
    return found if found.tzinfo else found.replace(tzinfo=UTC)


@lru_cache(maxsize=4096)
def is_bot(login: str | None) -> bool:
    """For payloads that give a login and do not say what kind of account it is."""
    return bool(login and _BOT_LOGIN.fullmatch(login))


def thread_at(
    place: Place,
    comments: list[Comment],
    *,
    root: str | None = None,
    link: str | None = None,
    anchor: Anchor = _NOWHERE,
    kind: SourceType | None = None,
    resolved: bool | None = None,
    quotable: bool = True,
) -> Thread:
    """`root` is the id of the thread's first comment, when that is not among `comments`."""
    root = root or comments[0].id
    return Thread(
        id=item_id(place.repository, root),
        source_type=kind or ("review_thread" if anchor.path else "conversation"),
        source_reference=link or place.url or f"{place.repository} comment {root}",
        repository=place.repository,
        occasion=place.occasion,
        comments=tuple(comments),
        path=anchor.path,
        line=anchor.line or None,
        hunk=anchor.hunk or "",
        resolved=resolved,
        quotable=quotable,
    )
