"""Serving small parts of the reviewed tree: a definition, its callers, part of a file, the function around a line."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple, Protocol

from review_memory.check.change import Change, Hunk
from review_memory.check.patch import decode, is_binary
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import one_line, shorten
from review_memory.core.tree import ListedTree, WorkingTree
from review_memory.engines.stage import Json

_CHARACTERS_A_TOKEN = 4
_MOST_NEEDS = 3
_MOST_USES = 6
_MOST_HITS = 500
_MOST_FILE_BYTES = 2_000_000
_MOST_REMOTE_FILES = 30
_NEARBY = 12
_OWN_WORDS = re.compile(r"(?m)^(?:\[the hunk\]|…|.* could not be served\.)$")
_CONTROL = re.compile(r"[\s})]*(?:if|else|elif|for|foreach|while|do|switch|match|case|try|catch|except|with|using)\b")
_DECLARES = r"def|fn|func|function|fun|class|struct|enum|interface|trait|type|typedef|define|const|let|var|val|static"
_CONTINUES = re.compile(r"\s*(?:$|\{\s*$|\).*[{:]\s*$|\)\s*$|#\s*(?:if|else|endif)|\w+:$(?<!try:)(?<!else:)|where\b)")


class RemoteFiles(Protocol):
    def blobs(self) -> dict[str, str]: ...

    def content(self, blob: str) -> bytes: ...


class Origin(NamedTuple):
    """Where a change's new side can be read. Without a head, that is the index or the working tree."""

    title: str = ""
    base: str | None = None
    head: str | None = None
    staged: bool = False
    is_patch: bool = False  # The working tree may not have it applied.
    remote: RemoteFiles | None = None  # Where the head is, if it is not here.


class Served(NamedTuple):
    text: str = ""
    missing: tuple[str, ...] = ()  # What was asked for in vain.


class _Hit(NamedTuple):
    path: str
    row: int
    text: str


class ReviewedTree:
    """Regular files that git does not ignore. Nothing is checked out, and no link is followed."""

    def __init__(self, change: Change, origin: Origin) -> None:
        self._change, self._origin = change, origin
        self._repo = change.standard.tree.repo
        self._rows: dict[str, list[str]] = {}

    @cached_property
    def paths(self) -> dict[str, str]:
        """Each with its blob, which is empty for a file on disk."""
        if self._origin.remote:
            with suppress(ReviewMemoryError):
                return self._origin.remote.blobs()
            return {}
        head = self._origin.head
        if not head and not self._origin.staged:
            return dict.fromkeys(self._repo.files(), "")
        if head:
            with suppress(ReviewMemoryError):
                entries = ListedTree(self._repo, head).entries()
                return {path: item.object for path, item in entries.items() if item.mode.startswith("100")}
            return {}
        staged = self._repo.ask("ls-files", "-z", "--stage") or ""
        blobs = re.findall(r"(?:^|\0)100\d+ ([0-9a-f]+) 0\t([^\0]+)", staged)
        return {path: blob for blob, path in blobs}

    def rows(self, path: str) -> list[str]:
        """Not redacted. Empty for a file that may not be served."""
        if path not in self._rows:
            self._rows[path] = []
            with suppress(ReviewMemoryError, OSError):
                self._rows[path] = self._read(path)
        return self._rows[path]

    def search(self, word: str, path: str | None = None) -> list[_Hit]:
        """Each remote file costs a request, so there it looks only in `path`, or else in the changed files."""
        if self._origin.remote:
            changed = [file.path for file in self._change.files if file.blocks]
            return self._search_in(word, [path] if path else changed[:_MOST_REMOTE_FILES])
        head = self._origin.head
        where = head or ("--cached" if self._origin.staged else "--untracked")
        found = self._repo.ask("grep", "-znwFI", "--no-color", "--no-column", "-e", word, where, "--") or ""
        hits = re.findall(r"(?m)^([^\0\n]+)\0(\d+)\0(.{0,300})", found)
        return [_Hit(path.removeprefix(f"{head}:"), int(number) - 1, text) for path, number, text in hits]

    def _search_in(self, word: str, paths: Sequence[str]) -> list[_Hit]:
        whole_word = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)")
        hits = []
        for path in paths:
            hits += [_Hit(path, row, text[:300]) for row, text in enumerate(self.rows(path)) if whole_word.search(text)]
        return hits

    def _read(self, path: str) -> list[str]:
        if path not in self.paths or self._repo.ask("check-ignore", "--no-index", "--", f"./{path}"):
            return []
        if self._origin.remote:
            content = self._origin.remote.content(self.paths[path])
        elif self.paths[path]:
            content = self._repo.object_content(self.paths[path])
        else:
            disk = WorkingTree(self._repo)
            content = (disk.content(path) or b"") if disk.resolve(path) == path else b""
        text = decode(content) if len(content) <= _MOST_FILE_BYTES else ""
        if not text or is_binary(text):
            return []
        rows = [row.removesuffix("\r").replace("\r", " ") for row in text.split("\n")]
        return [] if self._origin.is_patch and not self._is_applied(path, rows) else rows

    def _is_applied(self, path: str, rows: Sequence[str]) -> bool:
        for file in self._change.files:
            for line in file.lines if file.path == path else ():
                is_comparable = line.sign != "-" and "[redacted:" not in line.text
                if is_comparable and list(rows[line.number - 1 : line.number]) != [line.text]:
                    return False
        return True


class Context:
    """What it serves has no line numbers, so that an edit elsewhere in a file leaves answers in the cache."""

    def __init__(self, change: Change, origin: Origin) -> None:
        self._change, self._origin = change, origin
        self._room = change.standard.config.check.context_tokens * _CHARACTERS_A_TOKEN
        self._trees: dict[str | None, ReviewedTree] = {}
        self._redacted: dict[tuple[str | None, str], list[str]] = {}  # By commit and path.

    def tree(self, hunk: Hunk) -> ReviewedTree:
        if hunk.commit not in self._trees:
            origin = Origin(head=hunk.commit) if hunk.commit else self._origin
            self._trees[hunk.commit] = ReviewedTree(self._change, origin)
        return self._trees[hunk.commit]

    def serve(self, hunk: Hunk, needs: Sequence[Json]) -> Served:
        parts, missing = [], []
        room = self._room // min(len(needs), _MOST_NEEDS)
        for place, need in enumerate(needs):
            text = self._answer(hunk, need, room) if place < _MOST_NEEDS and room else ""
            if not text:
                name = shorten(one_line(need.get("symbol") or need["path"]), 100)
                missing.append(name)
                text = f"{name} could not be served."
            parts.append(text)
        return Served("\n\n".join(dict.fromkeys(parts)), tuple(missing))

    def enclosing(self, hunk: Hunk, numbers: Iterable[int]) -> str:
        """The rest of the functions around these lines. Empty if the hunk shows all of it."""
        rows = self.tree(hunk).rows(hunk.path)
        shown = [line.number - 1 for line in hunk.lines if line.sign != "-"]
        if not rows or not shown or not self._room or shown[-1] >= len(rows):
            return ""
        spans = [function_around(rows, min(max(number - 1, 0), len(rows) - 1)) for number in numbers]
        start, end = min(span.start for span in spans), max(span.stop for span in spans)
        before = self._clean(hunk, hunk.path, range(start, shown[0]))
        after = self._clean(hunk, hunk.path, range(shown[-1] + 1, end))
        if not "".join([*before, *after]).strip():
            return ""
        above = _fitting(before[:0:-1], self._room // 3)[::-1]
        below = _fitting(after, self._room // 6)
        return "\n".join([*(row[:200] for row in before[:1]), *above, "[the hunk]", *below])

    def _answer(self, hunk: Hunk, need: Json, room: int) -> str:
        tree = self.tree(hunk)
        path = posixpath.normpath(need["path"]) if need.get("path") else None
        names = re.findall(r"[\w$-]+", need.get("symbol", "").partition("(")[0])
        if names:
            hits = [hit for hit in tree.search(names[-1], path) if path in (None, hit.path)]
            hits.sort(key=lambda hit: -len(posixpath.commonprefix([hit.path, hunk.path])))
            return self._symbol(hunk, names[-1], hits[:_MOST_HITS], room, callers=bool(need.get("callers")))
        if path is None:
            return ""
        start = max(need.get("line", 1) - 1 - _NEARBY, 0)
        return self._part(hunk, path, range(start, len(tree.rows(path))), room)

    def _symbol(self, hunk: Hunk, name: str, hits: Sequence[_Hit], room: int, *, callers: bool) -> str:
        tree = self.tree(hunk)
        shown = {(hunk.path, line.number - 1) for line in hunk.lines}
        defining = [hit for hit in hits if _defines(hit.text, name)]
        uses = [hit for hit in hits if hit not in defining and (hit.path, hit.row) not in shown]
        parts = []
        for hit in [] if callers and uses else defining[:2]:
            rows = tree.rows(hit.path)
            if hit.row < len(rows):
                share = room * 2 // 3 // len(defining[:2])
                parts.append(self._part(hunk, hit.path, range(hit.row, _block_end(rows, hit.row)), share))
        reach = 3 if callers else 0
        for hit in uses[:_MOST_USES]:
            left = room - sum(len(part) + 1 for part in parts)
            parts.append(self._part(hunk, hit.path, range(max(hit.row - reach, 0), hit.row + reach + 1), left))
        return "\n".join(filter(None, parts))

    def _part(self, hunk: Hunk, path: str, span: range, room: int) -> str:
        rows = _fitting(self._clean(hunk, path, span[: max(room, 0) // 8]), room - len(path))
        return "\n".join([f"{path}:", *rows]) if rows and rows != ["…"] else ""

    def _clean(self, hunk: Hunk, path: str, span: range) -> list[str]:
        """The whole file is redacted, since only a key's first line gives the rest of it away."""
        rows = self.tree(hunk).rows(path)
        if not span or not rows:
            return []
        if (hunk.commit, path) not in self._redacted:
            self._redacted[hunk.commit, path] = self._change.redactor.clean("\n".join(rows)).split("\n")
        return self._redacted[hunk.commit, path][span.start : span.stop]


def code_in(context: str) -> str:
    """Without what we say about it, which disproves nothing."""
    return _OWN_WORDS.sub("", context)


def function_around(rows: Sequence[str], row: int) -> range:
    """By indentation, which holds in any language that is formatted at all. Outside a function, the nearby rows."""
    start = None
    depth = None
    for place in range(row, -1, -1):
        text = rows[place]
        if _CONTINUES.match(text) or (depth is not None and _indent(text) >= depth):
            continue
        depth = _indent(text)
        opens = re.search(r"\(|\b(?:def|fn|function)\b", text) and not _CONTROL.match(text)
        if opens and not re.search(r"\bclass\b", text) and _block_end(rows, place) > max(row, place + 1):
            start = place
        if not depth:
            break
    if start is None:
        return range(max(row - _NEARBY, 0), min(row + _NEARBY + 1, len(rows)))
    return range(start, _block_end(rows, start))


def _block_end(rows: Sequence[str], start: int) -> int:
    for place in range(start + 1, len(rows)):
        text = rows[place]
        if _indent(text) <= _indent(rows[start]) and not _CONTINUES.match(text):
            return place + 1 if re.match(r"\s*(?:[}\])]|end\b)", text) else place
    return len(rows)


def _indent(text: str) -> int:
    return len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip())


def _defines(text: str, name: str) -> bool:
    word = re.escape(name)
    shapes = (
        rf"\b(?:{_DECLARES})\s+(?:\([^)]*\)\s*|mut\s+|\*)?{word}\b",
        rf"^{word}\s*(?::[^=]+)?=[^=]",
        rf"^\s*(?!return|await|new|throw|else|yield|raise|go|defer)(?:[\w<>\[\],*&:?]+\s+)+[*&]*{word}\s*\([^;]*$",
        rf"^\s*{word}\s*\([^()]*\)[^;=]*\{{\s*$",
    )
    return not _CONTROL.match(text) and any(re.search(shape, text) for shape in shapes)


def _fitting(rows: Sequence[str], room: int) -> list[str]:
    kept: list[str] = []
    for row in rows:
        room -= len(row) + 1
        if room < 0:
            return [*kept, "…"]
        kept.append(row)
    return kept
