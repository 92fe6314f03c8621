"""What every pack says of the whole change: its title, commits and files, and which files have tests."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from review_memory.check.change import Change, Hunk
from review_memory.check.context import Context, Origin
from review_memory.check.results import Signal
from review_memory.core.text import one_line, shorten
from review_memory.engines.stage import Json

_MOST_FILE_CHARACTERS = 2500
_MOST_COMMITS = 8
_TEST_FOLDER = re.compile(r"(?i)(?:^|/)(?:tests?|specs?|__tests__)/")
_TEST_AFFIX = re.compile(r"^tests?[_-]|[._-](?:[tT]ests?|spec|unittest)$|(?<=[a-z0-9])(?:Tests?|Spec)$")
_SOURCE = re.compile(r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|scala|cs|c|cc|cpp|rb|php|swift|dart|exs?|vue|svelte)$")


def is_test(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path) or _TEST_AFFIX.search(_stem(path)))


def _stem(path: str) -> str:
    return posixpath.splitext(posixpath.basename(path))[0]


def _tests_by_subject(paths: Iterable[str]) -> dict[str, list[str]]:
    tests: dict[str, list[str]] = {}
    for path in paths:
        if _SOURCE.search(path) and is_test(path):
            tests.setdefault(_TEST_AFFIX.sub("", _stem(path)).lower(), []).append(path)
    return tests


def _nearest_test(path: str, tests: dict[str, list[str]]) -> str | None:
    if is_test(path) or not _SOURCE.search(path):
        return None
    folders = set(path.split("/"))
    return max(tests.get(_stem(path).lower(), ()), key=lambda test: len(folders & set(test.split("/"))), default=None)


class Overview:
    def __init__(self, change: Change, origin: Origin, context: Context, signals: Sequence[Signal]) -> None:
        self._change, self._origin, self._context, self._signals = change, origin, context, signals
        self._paths = list(dict.fromkeys(file.path for file in change.files))
        self._changed_tests = _tests_by_subject(file.path for file in change.files if file.whole != "deleted")
        self._all_tests: dict[str | None, dict[str, list[str]]] = {}

    @cached_property
    def header(self) -> Json:
        """It is no part of an answer's cache key. `tests` and `related` carry into the key what an answer rests on."""
        about: Json = {"title": self._short(self._origin.title or self._change.name), "files": self._files()}
        commits = self._commits()
        if commits:
            about["commits"] = commits
        if self._signals:
            about["checks"] = {signal.name: signal.status for signal in self._signals}
        return {"change": about}

    def in_order(self, hunks: Sequence[Hunk]) -> list[Hunk]:
        """A changed test comes straight after its source, so that they share a pack when they fit."""
        by_path: dict[str, list[Hunk]] = {}
        for hunk in hunks:
            by_path.setdefault(hunk.path, []).append(hunk)
        tests = {path: _nearest_test(path, self._changed_tests) for path in by_path}
        following = set(tests.values())
        ordered: dict[str, Hunk] = {}
        for hunk in hunks:
            if hunk.path not in following or hunk.risk == "high":
                ordered[hunk.id] = hunk
            if hunk is by_path[hunk.path][-1]:
                ordered |= {each.id: each for each in by_path.get(tests[hunk.path] or "", ())}
        return list(ordered.values())

    def tests(self, hunk: Hunk) -> Json:
        if is_test(hunk.path) or not _SOURCE.search(hunk.path):
            return {}
        changed = _nearest_test(hunk.path, self._changed_tests)
        if changed:
            return {"tests": f"changed: {changed}"}
        if not self._context.tree(hunk).paths:
            return {"tests": "unknown"}
        if hunk.commit not in self._all_tests:
            self._all_tests[hunk.commit] = _tests_by_subject(self._context.tree(hunk).paths)
        existing = _nearest_test(hunk.path, self._all_tests[hunk.commit])
        return {"tests": f"not changed: {existing}" if existing else "no file of a matching name"}

    def related(self, hunk: Hunk, words: str) -> Json:
        """The other changed files that a rule or a claim speaks of."""
        paths = []
        for path in self._paths:
            is_named = posixpath.basename(path) in words or (_stem(path).isupper() and _stem(path) in words.upper())
            if path != hunk.path and is_named:
                paths.append(path)
        fields: Json = {"also_changed": paths[:10]} if paths else {}
        if re.search(r"(?i)\b(?:un)?test", words):
            fields |= self.tests(hunk) | {"change_has_tests": bool(self._changed_tests)}
        return fields

    def _files(self) -> list[str]:
        room = _MOST_FILE_CHARACTERS
        for place, path in enumerate(self._paths):
            room -= len(path) + 10
            if room < 0:
                return [*self._paths[:place], f"and {len(self._paths) - place:,} more"]
        return self._paths

    def _commits(self) -> list[str]:
        if not self._origin.base:
            return []
        span = f"{self._origin.base}..{self._origin.head or 'HEAD'}"
        options = ("-z", "--no-merges", "--no-show-signature", f"--max-count={_MOST_COMMITS}", "--format=%B")
        log = self._change.standard.tree.repo.ask("log", *options, "--end-of-options", span, "--") or ""
        return [self._short(message) for message in reversed(log.split("\0")) if message.strip()]

    def _short(self, text: str) -> str:
        readable = text.encode(errors="replace").decode()
        return shorten(one_line(self._change.redactor.clean(readable)), 200)
