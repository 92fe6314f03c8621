"""Finding a worktree's harness files twice for every shell command.

Asking git is too slow in a large tree. A folder's time changes when its entries do, so only changed ones are listed.
"""

import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from review_memory.core.git import GitError, Repository
from review_memory.core.harness import Harness, imported_files
from review_memory.core.store.files import file_signature, write_atomically
from review_memory.guard.baseline import SETTLING_NS, Baselines

_GIT_NAMES = (".git", ".gitignore")


@dataclass(frozen=True)
class HarnessScan:
    files: list[str]
    unseen: list[str]  # Ignored folders and other repositories.


def survey(repo: Repository, harness: Harness) -> HarnessScan:
    file = Baselines(repo).folder / "folders.json"
    cached = _load(file, harness)
    walk = _Walk(repo, harness, cached["folders"], set(cached["ignored"]))
    if walk.rules != cached["rules"] and cached["folders"]:
        walk = _Walk(repo, harness, walk.folders, None)
    fresh = {**cached, "folders": walk.folders, "ignored": sorted(walk.ignored), "rules": walk.rules}
    if fresh != cached:
        write_atomically(file, json.dumps(fresh, separators=(",", ":")).encode(), sync=False)
    return HarnessScan(storable(walk.files), storable(walk.unseen))


def storable(paths: Iterable[str]) -> list[str]:
    """Sorted, without names that are not Unicode, which no record can hold."""
    return sorted(path for path in paths if path.encode("utf-8", "ignore").decode() == path)


def link_targets(root: Path, files: list[str], harness: Harness) -> list[str]:
    """The real paths, within the worktree, that `files` lead to by a link or an `@` import."""
    links = [path for path in files if (root / path).is_symlink()]
    inside = set()
    for link in links:
        for name in _covered_through(root, link, harness):
            target = Path(os.path.realpath(root / name))
            if root in target.parents:
                inside.add(target.relative_to(root).as_posix())
    inside |= {path for path in imported_files(root, files) if not harness.exempts(path)}
    return storable(path for path in inside if path.partition("/")[0] != ".git")


def _covered_through(root: Path, path: str, harness: Harness) -> Iterator[str]:
    if harness.covers(path):
        yield path
    elif harness.leads_to_named(path):  # With `.claude -> config`, only config/skills and its kin are guarded.
        with suppress(OSError):
            for entry in (root / path).iterdir():
                if not entry.is_symlink() or harness.covers(f"{path}/{entry.name}"):
                    yield from _covered_through(root, f"{path}/{entry.name}", harness)


def files_below(root: Path, paths: Iterable[str], harness: Harness) -> Iterator[str]:
    for path in paths:
        yield path
        for folder, folders, names in os.walk(root / path):
            base = Path(folder).relative_to(root).as_posix()
            folders[:] = [name for name in folders if name != ".git" and not harness.exempts(f"{base}/{name}")]
            yield from storable(f"{base}/{name}" for name in names if not harness.exempts(f"{base}/{name}"))


def _ignored(repo: Repository, folders: list[str]) -> set[str]:
    if not folders:
        return set()
    asked = b"\0".join(os.fsencode(f"./{folder}") for folder in folders)  # A leading colon would be pathspec magic.
    try:
        answer = repo.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked)
    except GitError:  # It exits 1 when nothing is ignored.
        return set()
    return {folder.removeprefix("./") for folder in answer.split("\0") if folder}


def _load(file: Path, harness: Harness) -> dict[str, Any]:
    empty = {"definition": harness.definition, "folders": {}, "ignored": [], "rules": {}}
    with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
        cached: dict[str, Any] = json.loads(file.read_bytes())
        if cached["definition"] == harness.definition and cached.keys() == empty.keys():
            return cached
    return empty


class _Walk:
    """One pass, a level at a time, so that git is asked once a level which new folders it ignores."""

    def __init__(self, repo: Repository, harness: Harness, known: dict[str, Any], ignored: set[str] | None) -> None:
        self._repo = repo
        self._harness = harness
        self._known = known
        self._was_ignored = ignored  # None when git must be asked about every folder again.
        self._prefix = f"{repo.root}/"
        self._started = time.time_ns()
        self.folders: dict[str, Any] = {}  # A folder with its slash: [time, folders, harness files and git's files].
        self.ignored: set[str] = set()
        self.rules = {"info": _stamp(repo.common_dir / "info" / "exclude"), "user": _stamp(_excludes_file(repo))}
        self.files: list[str] = []
        self.unseen: list[str] = []
        level = [""]
        while level:
            below = []
            for folder in level:
                below += self._visit(folder)
            level = self._worth_entering(below)

    def _visit(self, folder: str) -> list[str]:
        self.folders[folder] = self._listing(folder)
        _, below, names = self.folders[folder]
        if ".git" in names and folder and not self._harness.leads_to_named(folder[:-1]):
            self.unseen.append(folder)
            return []
        for name in names:
            if name == ".gitignore":
                self.rules[folder] = _stamp(Path(self._prefix + folder + name))
            if name != ".git" and self._is_guarded(folder, name):
                self.files.append(folder + name)
        return [f"{folder}{name}/" for name in below]

    def _is_guarded(self, folder: str, name: str) -> bool:
        by_name = name not in _GIT_NAMES and folder not in self.ignored
        return by_name or self._harness.leads_to_named(folder + name)

    def _listing(self, folder: str) -> list[Any]:
        try:
            changed = os.stat(self._prefix + folder).st_mtime_ns  # noqa: PTH116 - a Path for each folder doubles the time
            known = self._known.get(folder)
            if known and known[0] == changed:
                return list(known)
            entries = list(os.scandir(self._prefix + folder))
        except OSError:
            return [None, [], []]
        below = [entry.name for entry in entries if entry.name != ".git" and entry.is_dir(follow_symlinks=False)]
        below = [name for name in below if not self._harness.exempts(folder + name)]
        names = [entry.name for entry in entries if self._matters(folder, entry)]
        has_settled = self._started - changed > SETTLING_NS
        return [changed if has_settled else None, below, names]

    def _matters(self, folder: str, entry: os.DirEntry[str]) -> bool:
        if entry.name in _GIT_NAMES:
            return True
        if entry.is_symlink() and self._harness.leads_to_named(folder + entry.name):
            return True
        return self._harness.covers(folder + entry.name) and not entry.is_dir(follow_symlinks=False)

    def _worth_entering(self, folders: list[str]) -> list[str]:
        new = folders
        if self._was_ignored is not None:
            self.ignored |= self._was_ignored.intersection(folders)
            new = [folder for folder in folders if folder not in self._known and folder not in self._was_ignored]
        ignored = _ignored(self._repo, [folder[:-1] for folder in new])
        self.ignored |= {f"{folder}/" for folder in ignored}
        skipped = {folder for folder in self.ignored.intersection(folders) if not self._leads_on(folder)}
        self.unseen += skipped
        return [folder for folder in folders if folder not in skipped]

    def _leads_on(self, folder: str) -> bool:
        """Below an ignored folder that a glob spells out, its wildcards apply again."""
        parent = folder[: folder.rfind("/", 0, -1) + 1]
        return parent in self.ignored or self._harness.leads_to_named(folder[:-1])


def _excludes_file(repo: Repository) -> Path:
    usual = Path(os.environ.get("XDG_CONFIG_HOME") or Path(os.environ.get("HOME", ""), ".config"), "git", "ignore")
    return repo.root / (repo.ask("config", "--path", "core.excludesFile") or usual)


def _stamp(file: Path) -> str:
    try:
        return file_signature(file.stat())
    except OSError:
        return ""
