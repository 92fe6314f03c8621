"""Which paths are harness files. The OpenCode plugin reads the same asset and matches in the same way."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from review_memory.shipped import SHIPPED

PATTERNS_PATH = ".opencode/plugins/review-harness.json"

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class _GuardSettings(Protocol):
    @property
    def paths(self) -> tuple[str, ...]: ...


class _Settings(Protocol):
    @property
    def guard(self) -> _GuardSettings: ...


class Harness:
    """Paths are relative to the root, with forward slashes. Case never matters, and a glob covers all below it."""

    def __init__(self, root: Path, config: _Settings | None = None) -> None:
        asset = _asset()
        self.listed = tuple(dict.fromkeys([*listed_globs(root), *(config.guard.paths if config else ())]))
        self._files = _matcher(asset["files"])
        self._named = _matcher([*asset["folders"], *self.listed])
        self._sealed = _matcher(asset["sealed"])
        self._exempt = _matcher(asset["exempt"])

    def covers(self, path: str) -> bool:
        return bool(self._files.match(path) or self._named.match(path)) and not self.exempts(path)

    def names(self, path: str) -> bool:
        """Whether it is in a harness folder or listed in a setting, and so is guarded even where git ignores it."""
        return bool(self._named.match(path)) and not self.exempts(path)

    def seals(self, path: str) -> bool:
        """Whether it holds decisions or consent requests, for which an agent cannot even propose an edit."""
        return bool(self._sealed.match(path))

    def exempts(self, path: str) -> bool:
        return bool(self._exempt.match(path))


def listed_globs(root: Path) -> Iterator[str]:
    """`guard.paths` and OpenCode's `instructions`, scanned rather than parsed, so that a typo elsewhere keeps them."""
    for source in _asset()["lists"]:
        for name in source["in"]:
            try:
                text = (root / name).read_bytes().decode("utf-8-sig", "replace")
            except OSError:
                continue
            for start in re.finditer(source["after"], text):
                yield from _strings(text[start.end() :])


def _strings(rest: str) -> Iterator[str]:
    for token in re.finditer(_asset()["list_token"], rest):
        if token[0] == "]":
            return
        if glob := token[1] or token[2]:
            yield glob


def _matcher(globs: Iterable[str]) -> re.Pattern[str]:
    bare = (re.sub(r"^\.?/|/$", "", glob) for glob in globs)
    return re.compile(f"(?:{'|'.join(map(_regex, bare))})(?:/|\\Z)", re.IGNORECASE | re.DOTALL)


def _regex(glob: str) -> str:
    return "".join(_token_regex(token) for token in re.findall(_asset()["glob_token"], glob))


def _token_regex(token: str) -> str:
    if len(token) > 1 and token[0] == "{":
        return f"(?:{'|'.join(map(_regex, token[1:-1].split(',')))})"
    return _WILDCARDS.get(token) or re.escape(token)


@cache
def _asset() -> Any:
    return json.loads((SHIPPED / PATTERNS_PATH).read_bytes())
