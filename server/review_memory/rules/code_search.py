"""A model's searches of one commit: how often a pattern occurs, where, and a spread of redacted samples."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import zip_longest
from posixpath import commonpath
from typing import Any, TypeVar

from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Frozen
from review_memory.core.text import shorten
from review_memory.rules.codebase import Codebase
from review_memory.rules.name_search import GREP_ROW, NOT_OURS
from review_memory.rules.scope import applies

_SECONDS = 5.0
_MOST_FILES = 200  # Whose lines are counted.
_MOST_LISTED = 12
_MOST_FOLDERS = 30
_MOST_SAMPLES = 14
_MOST_FILE_BYTES = 2_000_000
_WIDEST = 170
_USUAL_WIDTH = 50
_MOST_SPELLINGS = 40
_LONGEST_SPELLING = 70
_FAILED = "The search failed, so it proves nothing. Its pattern is invalid or too slow, or files are missing."

T = TypeVar("T")
Place = tuple[str, int]  # A path and a line number.
Hits = dict[str, list[int]]  # By path, the numbers of the matching lines.


class Search(Frozen):
    pattern: str
    files: str = ""  # A glob.
    skip: str = ""  # A glob of files to leave out.
    before: int = 0
    after: int = 0
    unless: str = ""  # A match does not count if this occurs in the lines around it.


class CodeSearch:
    """Only committed files that are the project's own, and that git does not ignore."""

    def __init__(self, code: Codebase, commit: str, redact: Iterable[re.Pattern[str]]) -> None:
        from review_memory.core.redaction.redactor import RowRedactor

        self._code, self._commit, self._redactor = code, commit, RowRedactor(redact)
        self._rows: dict[str, list[str]] = {}

    def run(self, search: Search, room: int) -> dict[str, Any]:
        """`room` is the characters that the samples may take."""
        result = search.model_dump(exclude_defaults=True)
        scope: Scope = (search.files,) if search.files else "repository"
        searched = [path for path in self._paths if applies(scope, path)]
        if search.skip:
            searched = [path for path in searched if not applies((search.skip,), path)]
        result["files_searched"] = len(searched)
        holding = self._files_holding(search.pattern, searched)
        if holding is None:
            return result | {"problem": _FAILED}
        if len(holding) > _MOST_FILES:
            result["problem"] = f"{len(holding)} files match. Only {_MOST_FILES} of them were counted."
        hits = self._hits(search.pattern, _evenly(holding, _MOST_FILES))
        if hits and search.unless:
            result["lines_before_unless"] = _total(hits)
            hits = self._without_excused(hits, search)
        if hits is None:
            return result | {"problem": _FAILED}
        result |= {"lines": _total(hits), "in_files": len(hits)}
        if hits:
            busiest = sorted(hits, key=lambda path: -len(hits[path]))[:_MOST_LISTED]
            result["by_file"] = {self._redactor.clean(path): len(hits[path]) for path in busiest}
            if spellings := self._spellings(search.pattern, hits):
                result["matched"] = spellings
            result["samples"] = self._samples(hits, search, room)
        if lacking := _places_without(searched, holding):
            result["pattern_is_nowhere_in"] = list(map(self._redactor.clean, lacking))
        return result

    @cached_property
    def _paths(self) -> list[str]:
        return [path for path in self._code.paths if path.isprintable() and not NOT_OURS.search(path)]

    def _files_holding(self, pattern: str, among: Sequence[str]) -> list[str] | None:
        if not among:
            return []
        # Too many to name are searched by their folder, which spares the rest of a large tree.
        listed = self._grep("-l", pattern, among if len(among) <= _MOST_FILES else [commonpath(among)])
        if listed is None:
            return None
        paths = {name.removeprefix(f"{self._commit}:") for name in listed.split("\0")}.intersection(among)
        ignored = self._code.ignored_among(f"./{path}" for path in paths)
        return sorted(paths.difference(path.removeprefix("./") for path in ignored))

    def _hits(self, pattern: str, paths: Sequence[str]) -> Hits | None:
        listed = self._grep("-n", pattern, paths) if paths else ""
        if listed is None:
            return None
        hits = defaultdict(list)
        for name, number, _ in GREP_ROW.findall(listed):
            hits[name.removeprefix(f"{self._commit}:")].append(int(number))
        return dict(hits)

    def _spellings(self, pattern: str, hits: Hits) -> dict[str, int]:
        """How often each text matched, if they differ. It shows a whole family of names, as samples cannot."""
        counted = {(path, number) for path, numbers in hits.items() for number in numbers}
        places: defaultdict[str, list[Place]] = defaultdict(list)
        for name, number, text in GREP_ROW.findall(self._grep("-no", pattern, list(hits)) or ""):
            place = (name.removeprefix(f"{self._commit}:"), int(number))
            if place in counted and len(text) <= _LONGEST_SPELLING:
                places[text.strip()].append(place)
        spellings = {}
        for text in sorted(places, key=lambda text: -len(places[text]))[:_MOST_SPELLINGS]:
            path, number = places[text][0]
            survives_redaction = text in "".join(self._clean_rows(path)[number - 1 : number])
            if text and survives_redaction:
                spellings[text] = len(places[text])
        return spellings if len(spellings) > 1 else {}

    def _without_excused(self, hits: Hits, search: Search) -> Hits | None:
        excuses = self._hits(search.unless, list(hits))
        if excuses is None:
            return None
        kept = defaultdict(list)
        for path, numbers in hits.items():
            its = excuses.get(path, [])
            for number in numbers:
                if bisect_left(its, number - search.before) == bisect_left(its, number + search.after + 1):
                    kept[path].append(number)
        return dict(kept)

    def _grep(self, output: str, pattern: str, paths: Sequence[str]) -> str | None:
        """Git runs the pattern, since it can be stopped, and Python's `re` cannot."""
        dialect = "-P" if self._code.has_pcre else "-E"
        options = (output, dialect, "-Iz", "--no-color", "--no-column", "--no-recurse-submodules", "-f", "-")
        literal = [f":(literal){path}" for path in paths if path]
        return self._code.git("grep", *options, self._commit, "--", *literal, stdin=pattern, seconds=_SECONDS)

    def _samples(self, hits: Hits, search: Search, room: int) -> list[str]:
        """Where the surroundings of every match do not fit, further ones are shown bare."""
        expected = _USUAL_WIDTH * (search.before + search.after + 2)
        spare = room // 4 if search.before + search.after and _total(hits) * expected > room else 0
        places = list(_spread(hits, min(max((room - spare) // expected, 1), _MOST_SAMPLES), apart=search.after))
        samples = self._fitting(places[:_MOST_SAMPLES], search.before, search.after, room - spare)
        if not spare:
            return samples
        others = [place for place in _spread(hits, _MOST_SAMPLES, apart=0) if place not in places[: len(samples)]]
        return samples + self._fitting(others[:_MOST_SAMPLES], 0, 0, room - sum(map(len, samples)), at_least=0)

    def _fitting(self, places: Sequence[Place], before: int, after: int, room: int, at_least: int = 1) -> list[str]:
        samples: list[str] = []
        for path, number in places:
            start = max(number - 1 - before, 0)
            rows = self._clean_rows(path)[start : number + after]
            heading = f"{self._redactor.clean(path)}:{start + 1}"
            text = "\n".join([heading, *(shorten(row.rstrip(), _WIDEST) for row in rows)])
            if room <= 0 or (len(text) > room and len(samples) >= at_least):
                break
            samples.append(shorten(text, room))
            room -= len(samples[-1])
        return samples

    def _clean_rows(self, path: str) -> list[str]:
        """The whole file is redacted, since only a key's first line gives the rest of it away."""
        if path not in self._rows:
            content = self._code.repo.object_content(f"{self._commit}:{path}")
            text = content.decode(errors="replace").replace("\r\n", "\n").replace("\r", " ")
            self._rows[path] = self._redactor.clean(text).split("\n") if len(content) <= _MOST_FILE_BYTES else []
        return self._rows[path]


def _places_without(searched: Sequence[str], holding: Sequence[str]) -> list[str]:
    """The files, or if they are many their top folders. A part that never uses a name may do the job another way."""
    lacking = sorted(set(searched).difference(holding)) if holding else []
    if len(lacking) <= _MOST_LISTED:
        return lacking
    depth = len(commonpath(searched).split("/")) if commonpath(searched) else 0

    def folders(paths: Sequence[str]) -> set[str]:
        return {"/".join(path.split("/")[: depth + 1]) + "/" for path in paths if path.count("/") > depth}

    bare = sorted(folders(lacking) - folders(holding))
    return bare if len(bare) <= _MOST_FOLDERS else [*bare[:_MOST_FOLDERS], "…"]


def _total(hits: Mapping[str, Sequence[int]]) -> int:
    return sum(map(len, hits.values()))


def _evenly(things: Sequence[T], most: int) -> list[T]:
    if len(things) <= most:
        return list(things)
    return [things[(2 * place + 1) * len(things) // (2 * most)] for place in range(most)]


def _spread(hits: Hits, wanted: int, apart: int) -> Iterator[Place]:
    """Each of some files in turn, so that neither the first folder nor the busiest file speaks for all."""
    paths = _evenly(sorted(hits), wanted)
    by_file = []
    for path in paths:
        numbers = hits[path][:1]
        for number in hits[path]:
            if number > numbers[-1] + apart:
                numbers.append(number)
        by_file.append([(path, number) for number in _evenly(numbers, wanted - len(paths) + 1)])
    for turn in zip_longest(*by_file):
        yield from filter(None, turn)
