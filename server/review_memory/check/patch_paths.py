"""Finding the repository's files that a patch means, whichever folder it was made in."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from review_memory.check.change import Standard
from review_memory.check.patch import SNIFFED, FileDiff, decode, has_binary_name, is_binary
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Scope
from review_memory.core.tree import ListedTree, tree_at
from review_memory.rules.scope import applies, explicit_globs

_OUTSIDE = re.compile(r"/|\w:/|\.\./")
_NO_FIT, _AS_BEFORE, _AS_AFTER = range(3)  # How a file reads beside its patch, from worst to best.


def place_patch(files: Sequence[FileDiff], standard: Standard, folder: Path) -> list[FileDiff]:
    """Each file under its path from the root, or `unplaced` if doubt about that path could cost it a rule."""
    layout = _Layout(standard, folder)
    return [layout.confirm_binary(layout.place(file)) for file in files]


class _Layout:
    """The repository's files, as seen from the folder that the command runs in."""

    def __init__(self, standard: Standard, folder: Path) -> None:
        repo = standard.tree.repo
        self._root, self._checkout = repo.root, tree_at(repo, None)
        self._here = self._from_root(folder) or "."
        binding = filter(standard.binds, standard.rules)
        self._scopes = {rule.scope for rule in binding} | {rule.scope for rule in standard.unloaded}
        commit = repo.commit(standard.tree.commit)
        committed = ListedTree(repo, commit).paths if commit else []
        self._by_name: dict[str, list[str]] = {}
        self._folders: set[str] = set()
        for path in sorted({*self._checkout.paths, *committed}):
            self._learn(path)

    def place(self, file: FileDiff) -> FileDiff:
        readings = self._readings(file.path)
        if not readings:
            return file._replace(unread="unplaced")
        path, *rivals = self._existing(file, readings) or self._possible(readings)
        is_new = file.whole == "new" or file.renamed
        could_be_anywhere = not self._is_familiar(path) and (not is_new or self._is_outside(file.path))
        for scope in self._scopes:
            if applies(scope, path):
                continue
            if any(applies(scope, rival) for rival in rivals):
                return file._replace(unread="unplaced")
            if could_be_anywhere and _applies_somewhere(scope, path):
                return file._replace(unread="unplaced")
        if is_new:
            self._learn(path)  # A later patch of the series may edit it.
        return file._replace(path=path)

    def confirm_binary(self, file: FileDiff) -> FileDiff:
        """A diff also says "binary" of UTF-16 text, and of whatever an attribute tells it to."""
        shown = "\n".join(line.text for line in file.lines)
        if file.unread == "unplaced" or not (file.unread == "binary" or is_binary(shown)):
            return file
        is_confirmed = has_binary_name(file.path) or is_binary(decode(self._content(file.path)[:SNIFFED]))
        return FileDiff(file.path, unread="binary" if is_confirmed else "omitted")

    def _readings(self, written: str) -> list[str]:
        """From the root, from here, and without each leading folder in turn."""
        path = posixpath.normpath(re.sub(r"\\+", "/", written))
        if posixpath.isabs(path) or Path(path).is_absolute():
            inside = self._from_root(Path(path))
            if inside:
                return [inside]
        parts = path.split("/")
        shorter = ["/".join(parts[count:]) for count in range(1, len(parts))]
        readings = [path, posixpath.normpath(posixpath.join(self._here, path)), *shorter]
        return [each for each in dict.fromkeys(readings) if each and not _OUTSIDE.match(f"{each}/")]

    def _existing(self, file: FileDiff, readings: list[str]) -> list[str]:
        """The files of that name that fit the patch best. More than one is a tie."""
        namesakes = self._by_name.get(posixpath.basename(readings[0]), [])
        found = [path for path in readings if path in namesakes]
        if self._here == "." and readings[0] in found and self._fit(file, readings[0]) == _AS_AFTER:
            return readings[:1]
        deeper = [path for path in namesakes if path.endswith(f"/{readings[0]}") and path not in found]
        fits = {path: self._fit(file, path) for path in [*found, *deeper]}
        best = max(fits.values(), default=_NO_FIT)
        if best == _NO_FIT:  # The patch is for another version of the file, or for a file that is not here.
            is_new = file.whole == "new" or file.renamed
            return [path for path in found if not is_new and (path in readings[:2] or "/" in path)]
        tied = [path for path, fit in fits.items() if fit == best]
        return [path for path in tied if path in found] or [*found[:1], *tied]

    def _possible(self, readings: list[str]) -> list[str]:
        """For a file that is not here: the readings that lead into a folder that is."""
        if self._here == "." and self._is_familiar(readings[0]):
            return readings[:1]
        return [path for path in readings if self._is_familiar(path)] or readings[:1]

    def _fit(self, file: FileDiff, path: str) -> int:
        rows = {row.strip() for row in decode(self._content(path)).split("\n")}
        lines = file.lines
        for fit, absent_sign in ((_AS_AFTER, "-"), (_AS_BEFORE, "+")):
            side = {line.text.strip() for line in lines if line.sign != absent_sign} - {""}
            if side and side <= rows:
                return fit
        return _NO_FIT

    def _is_outside(self, written: str) -> bool:
        return self._from_root(self._root / self._here / written) is None

    def _is_familiar(self, path: str) -> bool:
        return path.partition("/")[0] in self._folders or path in self._by_name.get(path, ())

    def _learn(self, path: str) -> None:
        self._by_name.setdefault(posixpath.basename(path), []).append(path)
        if "/" in path:
            self._folders.add(path.partition("/")[0])

    def _from_root(self, path: Path) -> str | None:
        try:
            return (path.parent.resolve() / path.name).relative_to(self._root).as_posix()
        except (ValueError, OSError):
            return None

    def _content(self, path: str) -> bytes:
        try:
            return self._checkout.read(path) or b""
        except (ReviewMemoryError, OSError):
            return b""


def _applies_somewhere(scope: Scope, path: str) -> bool:
    """Whether a file of this name would be in scope in some other folder."""
    name = posixpath.basename(path)
    return any(applies((posixpath.basename(glob),), name) for glob in explicit_globs(scope))
