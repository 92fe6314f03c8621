"""What one worktree's harness files held before the shell commands that are running now.

These are plain dataclasses, since importing pydantic would take most of a hook's time.
"""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from review_memory.git import Repository
from review_memory.harness import Harness
from review_memory.store.files import write_atomically, write_in_sight

if TYPE_CHECKING:
    from review_memory.store.store import Store

# Timestamps are coarse, so a second write within this time may leave them as they were.
SETTLING_NS = 2_000_000_000


@dataclass(frozen=True)
class Content:
    """A file's bytes, or the text of a symbolic link."""

    data: bytes
    link: bool = False

    @property
    def sha(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class Entry:
    sha: str
    link: bool
    mode: int
    signature: str | None  # While it stays the same, the file need not be read again.


@dataclass(frozen=True)
class GitState:
    head: str | None
    stash: str | None
    under_way: str | None  # A merge, rebase or the like.
    index_signature: str | None
    staged: dict[str, str]  # Harness paths that differ from HEAD in the index, with their blobs.


@dataclass(frozen=True)
class Call:
    started: float
    session: str
    owner: str | None  # A lock that the watching process holds while it lives.


@dataclass(frozen=True)
class Baseline:
    """It holds the settings of its own time, so that a command cannot change how it is judged."""

    restore: bool
    listed: tuple[str, ...]
    linked: tuple[str, ...]
    unseen: tuple[str, ...]  # Ignored folders and other repositories.
    files: dict[str, Entry]
    git: GitState
    calls: dict[str, Call]
    mixed: tuple[str, ...] = ()  # Files where an approved change landed on top of one that nobody approved.

    @property
    def contents(self) -> object:
        """All that a command is judged by: no times, and no calls."""
        files = {path: (entry.sha, entry.link) for path, entry in self.files.items()}
        return files, self.linked, self.mixed, replace(self.git, index_signature=None)


def _decode(saved: dict[str, Any]) -> Baseline:
    return Baseline(
        restore=saved["restore"],
        files={path: Entry(**entry) for path, entry in saved["files"].items()},
        git=GitState(**saved["git"]),
        calls={name: Call(**call | {"started": float(call["started"])}) for name, call in saved["calls"].items()},
        **{name: tuple(saved[name]) for name in ("listed", "linked", "unseen", "mixed")},
    )


class Baselines:
    """Use it under the store's lock. It is in the worktree's git folder, out of `git clean`'s reach."""

    def __init__(self, repo: Repository) -> None:
        self._root = repo.root
        self.store_lock = repo.common_dir / "review-memory" / "lock"
        self.folder = repo.git_dir / "review-memory" / "guard"
        self._file, self._blobs = self.folder / "baseline.json", self.folder / "blobs"

    def load(self) -> Baseline | None:
        try:
            return _decode(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return None  # The next command starts a new one.

    def save(self, baseline: Baseline) -> None:
        write_atomically(self._file, json.dumps({"format": 1, **asdict(baseline)}).encode(), sync=False)
        needed = {entry.sha for entry in baseline.files.values()}
        for blob in self._blobs.glob("*"):
            if blob.name not in needed:
                blob.unlink()

    def entries(self, paths: Iterable[str], known: dict[str, Entry]) -> dict[str, Entry]:
        """Keep a copy of what these paths hold now."""
        return {path: entry for path in paths if (entry := self._entry(path, known.get(path)))}

    def content(self, entry: Entry) -> Content | None:
        """None when the copy is lost or damaged."""
        blob = self._blobs / entry.sha
        kept = Content(blob.read_bytes(), entry.link) if blob.exists() else None
        return kept if kept and kept.sha == entry.sha else None

    def _entry(self, path: str, known: Entry | None) -> Entry | None:
        file = self._root / path
        signature = signature_of(file)
        if known and signature and known.signature == signature and (self._blobs / known.sha).exists():
            return known
        try:
            content = read_content(file)
        except PermissionError:
            return Entry(sha="unreadable", link=False, mode=0, signature=signature)
        if content is None:
            return None
        entry = Entry(sha=content.sha, link=content.link, mode=stat.S_IMODE(file.lstat().st_mode), signature=signature)
        if self.content(entry) is None:
            write_atomically(self._blobs / content.sha, content.data, sync=False)
        return entry


def signature_of(file: Path) -> str | None:
    """None when the file is missing, or changed too recently for its times to tell."""
    try:
        found = file.lstat()
    except OSError:
        return None
    if time.time_ns() - max(found.st_mtime_ns, found.st_ctime_ns) < SETTLING_NS:
        return None
    return f"{found.st_mtime_ns}:{found.st_ctime_ns}:{found.st_size}:{found.st_ino}"


def read_content(file: Path) -> Content | None:
    """None for anything but a file or a link: reading a named pipe would never end."""
    if file.is_symlink():
        return Content(os.readlink(bytes(file)), link=True)  # noqa: PTH115 - a Path would tidy the text
    return Content(file.read_bytes()) if file.is_file() else None


def write_approved(store: "Store", path: str, content: bytes | None) -> None:
    """Write or delete a working-tree file so that the guard accepts it, even while an agent's command is running."""
    root = store.repo.root
    file = (root / path).resolve()
    with store.lock():
        before = read_content(file)
        if content is None:
            file.unlink(missing_ok=True)
        else:
            write_in_sight(file, content)
        if file.is_relative_to(root):
            _advance(store, file.relative_to(root).as_posix(), before)


def _advance(store: "Store", path: str, replaced: Content | None) -> None:
    baselines = Baselines(store.repo)
    baseline = baselines.load()
    if not baseline or not baseline.calls:
        return  # The next command starts from whatever is on disk.
    files = dict(baseline.files)
    known = files.pop(path, None)
    if known or Harness(store.repo.root, listed=(*baseline.listed, *baseline.linked)).covers(path):
        untouched = (known and known.sha) == (replaced and replaced.sha)
        mixed = baseline.mixed if untouched else (*baseline.mixed, path)
        baselines.save(replace(baseline, files=files | baselines.entries([path], {}), mixed=mixed))
