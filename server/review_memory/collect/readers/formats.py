"""Telling an export's format by its content. A new JSON format is one module and one line in `FORMATS`."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from review_memory.collect.readers import azure, bitbucket, gerrit, table, team
from review_memory.collect.readers.decoding import Foreign, Unreadable, Warn, text_chunks
from review_memory.collect.readers.json_stream import MAX_DEPTH, HttpHead, JsonStream, json_start, too_deep
from review_memory.collect.readers.notes import read_notes
from review_memory.core.records.item import Found, Skip, Thread, pull_occasion
from review_memory.core.text import one_line, shorten
from review_memory.forges.gitea import payloads as gitea
from review_memory.forges.github import graphql as github_graphql
from review_memory.forges.github import payloads as github
from review_memory.forges.gitlab import payloads as gitlab
from review_memory.forges.payload import Payload, Place, dig
from review_memory.forges.threads import UNNUMBERED

ExportRecord = Found | team.Judgment

MAX_TEXT = 128 * 1024**2


class Format(NamedTuple):
    name: str
    recognises: Callable[[Payload], bool]
    read: Callable[[Payload, Place], Iterable[ExportRecord]]
    join: Callable[[list[Thread]], Iterable[Thread]] | None = None  # For threads that only the whole file shows.


# The first match wins. Gitea imitates GitHub, so it comes before it.
FORMATS = (
    Format("review-memory", team.recognises, team.read),
    Format("Gitea", gitea.recognises, gitea.read, gitea.join),
    Format("GitHub", github.recognises, github.read),
    Format("GitLab", gitlab.recognises, gitlab.read),
    Format("Bitbucket", bitbucket.recognises, bitbucket.read, bitbucket.join),
    Format("Azure DevOps", azure.recognises, azure.read),
    Format("Gerrit", gerrit.recognises, gerrit.read),
    Format("GitHub GraphQL", github_graphql.recognises, github_graphql.read),
    Format("comment", table.recognises, table.read),
)
_PLAIN_ERROR = re.compile(
    r"(?:gh|glab|curl): .*|HTTP [45]\d\d\b.*|[45]\d\d (?:[A-Z][a-z]+ ?){1,3}|Retry later|Not [Ff]ound"
)
_LISTS = ("nodes", "edges", "value", "values", "items", "comments", "reviews")
_ERROR_FIELDS = {
    "message",
    "error",
    "errors",
    "error_description",
    "documentation_url",
    "status",
    "type",
    "url",
    "scope",
}


def read_export(stream: io.BufferedReader, project: str, warn: Warn | None = None) -> Iterator[ExportRecord]:
    """Yield all that can be read, then raise `Unreadable` if anything could not.

    `project` is the repository of whatever does not name its own. `warn` hears of a guessed encoding or column.
    """
    chunks = text_chunks(stream, warn)
    head = next(chunks)
    start = json_start(head)
    if start is not None:
        yield from _JsonExport(Place(project)).read(JsonStream(head, start, chunks))
        return
    text = _whole_text(chain([head], chunks))
    if not text.strip():
        raise Unreadable("is empty. Check the command that wrote it.")
    if _PLAIN_ERROR.fullmatch(text.strip()):
        raise _api_error(text)
    header = table.find_header(text)
    if header:
        yield from table.read_table(text, header, project, warn)
    else:
        yield from read_notes(text, project, warn)


def _whole_text(chunks: Iterable[str]) -> str:
    text = io.StringIO()
    for chunk in chunks:
        text.write(chunk)
        if text.tell() > MAX_TEXT:
            raise Unreadable(f"holds more than {MAX_TEXT // 1024**2} MiB of notes or CSV. Split it.")
    return text.getvalue()


class _JsonExport:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._waiting: dict[Format, list[Thread]] = {}
        self._problems: list[Unreadable] = []
        self._recognised = self._unknown = 0

    def read(self, records: JsonStream) -> Iterator[ExportRecord]:
        try:
            for record in records:
                yield from self._top_level(record)
        except Unreadable as error:
            self._problems.append(error)
        for kind, threads in self._waiting.items():
            yield from _on_one_pull(list(kind.join(threads)) if kind.join else threads)
        if self._recognised and self._unknown:
            yield Skip(reason="unrecognised", count=self._unknown)
        if self._problems:
            raise self._problems[0]
        if self._unknown and not self._recognised:
            raise Foreign("JSON, but holds no review comments in a known shape")

    def _top_level(self, record: Payload | HttpHead) -> Iterator[ExportRecord]:
        if isinstance(record, HttpHead):
            self._place = gitlab.place_in_api_url(record.text) or self._place
            if record.status >= 400:
                self._problems.append(_api_error(record.text.partition("\n")[0]))
        elif record:
            before = self._recognised
            yield from self._search(record, 0)
            is_unknown = self._recognised == before
            message = _error_message(record) if is_unknown or "data" in record else None
            if message:
                self._problems.append(_api_error(message))
            elif is_unknown:
                self._unknown += 1

    def _search(self, value: object, depth: int) -> Iterator[ExportRecord]:
        """Look through whatever wraps the records: `data`, `values`, or somebody's own script's keys."""
        if depth > MAX_DEPTH:
            raise too_deep()
        if isinstance(value, dict):
            for kind in FORMATS:
                if kind.recognises(value):
                    yield from self._read(kind, value)
                    return
            self._recognised += any(value.get(name) == [] for name in _LISTS)  # An empty page.
            value = list(value.values())
        if isinstance(value, list):
            for member in value:
                yield from self._search(member, depth + 1)

    def _read(self, kind: Format, record: Payload) -> Iterator[ExportRecord]:
        self._recognised += 1
        try:
            for entry in kind.read(record, self._place):
                if isinstance(entry, Thread) and (kind.join or entry.occasion.endswith(UNNUMBERED)):
                    self._waiting.setdefault(kind, []).append(entry)
                else:
                    yield entry
        except Unreadable as error:
            self._problems.append(error)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else "a field has the wrong type"
            where = f"record {self._recognised:,}"
            self._problems.append(Unreadable(f"has a damaged {kind.name} {where} ({cause}). Export it again."))
            yield Skip(reason="damaged")


def _on_one_pull(threads: list[Thread]) -> Iterator[Thread]:
    """An export that names no pull request is of a single one, so its threads are not independent evidence."""
    unnumbered = [thread for thread in threads if thread.occasion.endswith(UNNUMBERED)]
    first = min(unnumbered, key=_age, default=None)
    for thread in threads:
        if first and thread.occasion.endswith(UNNUMBERED):
            yield thread.model_copy(update={"occasion": pull_occasion(thread.repository, f"{UNNUMBERED}-{first.id}")})
        else:
            yield thread


def _age(thread: Thread) -> float:
    said_at = thread.comments[0].created_at
    return said_at.timestamp() if said_at else float("inf")


def _error_message(record: Payload) -> str | None:
    errors = record.get("errors")
    if isinstance(errors, list) and errors:
        return str(record.get("message") or dig(errors[0], "message") or errors[0])
    if record.keys() <= _ERROR_FIELDS or "typeKey" in record:
        message = record.get("message") or dig(record, "error", "message") or record.get("error")
        return str(message) if message else None
    return None


def _api_error(message: str) -> Unreadable:
    quoted = shorten(one_line(message), 160)
    return Unreadable(f'holds an API error: "{quoted}". Check the token and the address, and export it again.')
