"""Holding scopes against the files that a repository really has."""

import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from review_memory.core.git import Repository
from review_memory.core.records.proposal import Scope
from review_memory.rules.scope import fits, name_matcher, path_names, patterns, with_slashes

_NOT_LITERAL = re.compile(r"\[.*\]|[*?]")
_LAST_CHARACTER = "\U0010ffff"


class Files:
    """Paths by the names in them, so that a glob is tried on few."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._given = list(paths)  # Indexed only once there is a glob to match.
        self._by_part: dict[str, list[tuple[str, ...]]] = {}
        self._matched: dict[str, bool] = {}

    def match(self, glob: str) -> bool:
        if glob not in self._matched:
            self._matched[glob] = any(map(self._has, patterns(glob)))
        return self._matched[glob]

    def match_any(self, scope: Scope) -> bool:
        return scope == "repository" or any(map(self.match, scope))

    def unmatched(self, scope: Scope) -> list[str]:
        return [] if scope == "repository" else [glob for glob in scope if not self.match(glob)]

    def _has(self, pattern: Sequence[str]) -> bool:
        candidates = min(map(self._holding, pattern), key=len, default=self._paths)
        return any(fits(pattern, names) for names in candidates)

    def _holding(self, part: str) -> list[tuple[str, ...]]:
        """The paths in which some name fits this part of a glob."""
        if part == "**":
            return self._paths
        if part not in self._by_part:
            names = filter(name_matcher(part), self._names_like(part))
            self._by_part[part] = [path for name in names for path in self._by_name.get(name, ())]
        return self._by_part[part]

    def _names_like(self, part: str) -> list[str]:
        pieces = _NOT_LITERAL.split(part)
        if len(pieces) == 1:
            return pieces
        if len(pieces[0]) >= len(pieces[-1]):
            return _starting(self._forwards, pieces[0])
        return [name[::-1] for name in _starting(self._backwards, pieces[-1][::-1])]

    @cached_property
    def _paths(self) -> list[tuple[str, ...]]:
        return [path_names(path) for path in self._given]

    @cached_property
    def _by_name(self) -> dict[str, list[tuple[str, ...]]]:
        by_name = defaultdict(list)
        for names in self._paths:
            for name in names:
                by_name[name].append(names)
        return by_name

    @cached_property
    def _forwards(self) -> list[str]:
        return sorted(self._by_name)

    @cached_property
    def _backwards(self) -> list[str]:
        return sorted(name[::-1] for name in self._by_name)


def _starting(ordered: list[str], prefix: str) -> list[str]:
    return ordered[bisect_left(ordered, prefix) : bisect_left(ordered, prefix + _LAST_CHARACTER)]


def present_files(repo: Repository) -> list[str]:
    """A file that a sparse checkout leaves out still counts."""
    deleted = set(repo.run("ls-files", "-z", "--deleted").split("\0"))
    return [path for path in repo.files() if path not in deleted]


def scope_warnings(repo: Repository, scope: Scope) -> list[str]:
    """For the card. A scope may be meant for files to come, so it is not refused."""
    if scope == "repository":
        return []
    missing = Files(present_files(repo)).unmatched(scope)
    return [no_file_matches(missing)] if missing else []


def no_file_matches(globs: Sequence[str]) -> str:
    return f"No file matches {', '.join(globs)}, read from the repository's root."


def typed_globs(repo: Repository, globs: Sequence[str], folder: Path) -> list[str]:
    """Globs that a person typed in `folder`, spelled from the root."""
    if not globs:
        return []
    folder = folder.resolve()
    files = Files(present_files(repo))
    here = folder.relative_to(repo.root).as_posix() if folder.is_relative_to(repo.root) else "."
    listed = []
    for glob in map(with_slashes, globs):
        if files.match(glob):  # A comma may be part of a name.
            listed.append(glob)
        else:
            listed += split_globs(glob) or [glob]
    return [_from_root(glob, repo.root, here, files) for glob in listed]


def split_globs(text: str) -> list[str]:
    """Commas part globs, except inside braces. Quotes are a habit from the shell."""
    globs = (glob.strip().strip("\"'") for glob in re.findall(r"(?:\{[^}]*\}|[^,])+", text))
    return [glob for glob in globs if glob]


def _from_root(glob: str, root: Path, here: str, files: Files) -> str:
    """A path starts in the current folder, as for `recall`, unless it names files only from the root."""
    glob = re.sub(r"(?<=/)\*\*(?=\.)", "**/*", glob)  # As CI filters write it: src/**.py
    if Path(glob).is_absolute():
        whole = Path(glob).resolve()
        return _rooted(whole.relative_to(root).as_posix()) if whole.is_relative_to(root) else glob
    if here == "." or glob.startswith("**"):
        return glob
    local = _rooted(posixpath.normpath(f"{here}/{glob}"))
    is_relative = glob.partition("/")[0] in (".", "..")
    names_files_here = "/" in glob and files.match(local)
    return local if is_relative or names_files_here else glob


def _rooted(path: str) -> str:
    """A lone name would match at any depth."""
    return path if "/" in path or path in (".", "..") else f"/{path}"
