"""Which paths are harness files, and where the files that we ship are. The plugin reads the same list."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, Protocol

PATTERNS_PATH = ".opencode/plugins/review-harness.json"

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}

_PROSE = (".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst")
_IMPORTER = re.compile(r"(?:^|/)(?:(?:AGENTS|CLAUDE|GEMINI|QWEN)(?:\.\w+)?|\.claude/rules/.*)\.md\Z", re.IGNORECASE)
_IMPORT = re.compile(r"(?<![\w\\/.@-])@((?:\\ |[^\s#])+)")
_FENCE = re.compile(r"^[ \t]*(`{3,}(?=[^`\n]*$)|~{3,}).*?^[ \t]*\1", re.MULTILINE | re.DOTALL)
_CODE_SPAN = re.compile(r"(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)")
_IMPORT_HOPS = 5


class _GuardSettings(Protocol):
    @property
    def paths(self) -> tuple[str, ...]: ...


class _Settings(Protocol):
    @property
    def guard(self) -> _GuardSettings: ...


class Harness:
    """Paths are relative to the root, with forward slashes. Case never matters, and a glob covers all below it."""

    def __init__(self, root: Path, config: _Settings | None = None, *, listed: Iterable[str] | None = None) -> None:
        """`listed` stands in for what the settings on disk list, to judge by an earlier state of them."""
        globs = _listed_globs(root) if listed is None else listed
        configured = config.guard.paths if config else ()
        self.listed = tuple(dict.fromkeys([*globs, *configured]))
        asset = _asset()
        named = [*asset["folders"], *self.listed]
        self._guarded = _matcher([*asset["files"], *named])
        self._named = _matcher(named)
        leading = []
        for glob in named:
            leading += _folders_above(glob)
        self._leading = _matcher(leading, end=r"\Z")
        self._sealed = _matcher(asset["sealed"])
        self._exempt = _matcher(asset["exempt"])

    @property
    def definition(self) -> str:
        """Changes whenever any answer of this object would."""
        return self._guarded.pattern + self._exempt.pattern

    def covers(self, path: str) -> bool:
        return bool(self._guarded.match(path)) and not self.exempts(path)

    def names(self, path: str) -> bool:
        """Whether it is in a harness folder or listed in a setting, and so is guarded even where git ignores it."""
        return bool(self._named.match(path)) and not self.exempts(path)

    def leads_to_named(self, path: str) -> bool:
        """Whether it is a named folder or holds one, as `.claude` does."""
        return self.names(path) or bool(self._leading.match(path))

    def seals(self, path: str) -> bool:
        """Whether it holds decisions or consent requests, for which an agent cannot even propose an edit."""
        return bool(self._sealed.match(path))

    def exempts(self, path: str) -> bool:
        return bool(self._exempt.match(path))


def imported_files(root: Path, files: Iterable[str]) -> set[str]:
    """The real paths, within the worktree, of what these files bring in with `@path`. One may not exist yet."""
    found: set[Path] = set()
    level = {root / path for path in files if _IMPORTER.search(path)}
    for _ in range(_IMPORT_HOPS):
        imported: set[Path] = set()
        for importer in level:
            imported.update(_imported_by(importer, root))
        level = imported - found
        found |= level
    real = {Path(os.path.realpath(file)) for file in found}
    return {file.relative_to(root).as_posix() for file in real if root in file.parents}


def import_names(text: str) -> list[str]:
    if "@" not in text:
        return []
    prose = _CODE_SPAN.sub(" ", _FENCE.sub("", text))
    return [name.replace("\\ ", " ").rstrip(".,;:!?)]*_\"'") for name in _IMPORT.findall(prose)]


def is_prose(path: str) -> bool:
    return Path(path).suffix.lower() in ("", *_PROSE)


def _imported_by(importer: Path, root: Path) -> Iterator[Path]:
    try:
        text = importer.read_bytes().decode("utf-8-sig", "replace") if importer.is_file() else ""
    except OSError:
        return
    folders = {importer.parent, Path(os.path.realpath(importer)).parent}
    for name in import_names(text.replace("\0", " ")):
        for folder in folders:
            file = Path(os.path.normpath(folder / name))
            # A mention such as @alice or @types/node names no file.
            if root in file.parents and (os.path.isfile(file) or file.suffix.lower() in _PROSE):  # noqa: PTH113 - never raises
                yield file


def grep_pattern(*groups: str, globs: Iterable[str] = (), paths: Iterable[str] = ()) -> str:
    """Some of the asset's groups, and more globs and paths, as a `grep -E` pattern for a hook without Python."""
    alternatives: list[str] = []
    for group in groups:
        alternatives += map(_regex, _asset()[group])
    alternatives += [_regex(_bare(glob)) for glob in globs]
    alternatives += map(re.escape, paths)
    pattern = "|".join(alternatives)
    # grep knows no `(?:`, and warns of an escape that is not needed.
    return re.sub(r"\\([-#&~ ])", r"\1", pattern.replace("(?:", "("))


def settings_paths() -> list[str]:
    """The files that can list more harness files."""
    paths = []
    for source in _asset()["lists"]:
        paths += source["in"]
    return paths


def _listed_globs(root: Path) -> Iterator[str]:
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


def _folders_above(glob: str) -> list[str]:
    """Those that the glob spells out. A wildcard does not reach into an ignored folder, such as docs/_build."""
    parts = _bare(glob).split("/")
    folders = ("/".join(parts[:end]) for end in range(1, len(parts)))
    return [folder for folder in folders if not re.search(r"[*?]", folder.removeprefix("**/"))]


def _bare(glob: str) -> str:
    return re.sub(r"^\.?/|/$", "", glob)


def _matcher(globs: Iterable[str], end: str = r"(?:/|\Z)") -> re.Pattern[str]:
    alternatives = "|".join(_regex(_bare(glob)) for glob in globs)
    return re.compile(f"(?:{alternatives}){end}", re.IGNORECASE | re.DOTALL)


def _regex(glob: str) -> str:
    return "".join(_token_regex(token) for token in re.findall(_asset()["glob_token"], glob))


def _token_regex(token: str) -> str:
    if len(token) > 1 and token[0] == "{":
        alternatives = "|".join(map(_regex, token[1:-1].split(",")))
        return f"(?:{alternatives})"
    return _WILDCARDS.get(token) or re.escape(token)


@cache
def _asset() -> Any:
    return json.loads((SHIPPED / PATTERNS_PATH).read_bytes())


_PACKAGE = Path(__file__).parents[1]

# A wheel holds them under assets/; an editable install reads them where they are kept, at the top of the checkout.
SHIPPED = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parents[1]
