"""What one worktree's harness files held when the guard last looked, and when each running command began.

These are plain dataclasses, since importing pydantic would take most of a hook's time.
"""

import hashlib
import json
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.harness import Harness
from review_memory.core.store.files import write_atomically, write_in_sight

if TYPE_CHECKING:
    from review_memory.core.store.store import Store

# Timestamps are coarse, so a second write within this time may leave them as they were.
SETTLING_NS = 2_000_000_000

_LOCK_SECONDS = 10  # Well within the time that the plugin waits for an answer.


@dataclass(frozen=True)
class Content:
    """A file's bytes, or the text of a symbolic link."""

    data: bytes
    link: bool = False
    executable: bool = False

    @property
    def sha(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True)
class FileState:
    sha: str
    link: bool
    mode: int
    signature: str | None  # While it stays the same, the file need not be read again.

    @property
    def executable(self) -> bool:
        return not self.link and bool(self.mode & stat.S_IXUSR)

    @property
    def held(self) -> tuple[str, bool, bool]:
        return self.sha, self.link, self.executable


@dataclass(frozen=True)
class GitState:
    head: str | None
    stash: str | None  # Every entry's commit, one a line.
    under_way: str | None  # A merge, rebase or the like.
    index_signature: str | None
    staged: dict[str, str]  # Harness paths that differ from HEAD in the index, with their blobs.


@dataclass(frozen=True)
class Baseline:
    """One look. It holds the settings of its own time, so that a command cannot change how it is judged."""

    restore: bool
    settings: str | None  # A digest of the files that `restore` and `listed` came from.
    listed: tuple[str, ...]
    linked: tuple[str, ...]
    unseen: tuple[str, ...]  # Ignored folders and other repositories.
    files: dict[str, FileState]
    git: GitState

    @property
    def contents(self) -> object:
        """All that a command is judged by, without times."""
        files = {path: entry.held for path, entry in self.files.items()}
        return files, self.linked, replace(self.git, index_signature=None)

    def with_entry(self, path: str, entry: FileState | None) -> "Baseline":
        files = {name: each for name, each in self.files.items() if name != path}
        if entry:
            files[path] = entry
        return replace(self, files=files)


@dataclass
class Call:
    """A command whose start was seen. Only its own end is judged by its baseline."""

    started: float
    session: str
    owner: str | None  # A lock that the watching process holds while it lives.
    baseline: Baseline
    mixed: list[str] = field(default_factory=list)  # Files where an approved change landed on an unapproved one.


@dataclass
class Watch:
    """All that the guard knows about one worktree."""

    seen: Baseline | None = None  # The latest look.
    calls: dict[str, Call] = field(default_factory=dict)
    ended: list[str] = field(default_factory=list)  # The latest calls, since a client may report an end twice.
    unwatched: list[str] = field(default_factory=list)  # Changed outside a command, and not yet reported.

    @property
    def baselines(self) -> list[Baseline]:
        running = [call.baseline for call in self.calls.values()]
        return [self.seen, *running] if self.seen else running


def _decode(saved: dict[str, Any]) -> Watch:
    calls = {}
    for name, call in saved["calls"].items():
        decoded = {"started": float(call["started"]), "baseline": _decode_baseline(call["baseline"])}
        calls[name] = Call(**(call | decoded))
    return Watch(_decode_baseline(saved["seen"]), calls, list(saved["ended"]), list(saved["unwatched"]))


def _decode_baseline(saved: dict[str, Any]) -> Baseline:
    return Baseline(
        restore=saved["restore"],
        settings=saved["settings"],
        listed=tuple(saved["listed"]),
        linked=tuple(saved["linked"]),
        unseen=tuple(saved["unseen"]),
        files={path: FileState(**entry) for path, entry in saved["files"].items()},
        git=GitState(**saved["git"]),
    )


class Baselines:
    """It is in the worktree's git folder, out of `git clean`'s reach."""

    def __init__(self, repo: Repository) -> None:
        self._root = repo.root
        self._saved = repo.common_dir / "review-memory" / "ledger" / "saved"
        self.store_lock = repo.common_dir / "review-memory" / "lock"  # Only for programs that read it.
        self.folder = repo.git_dir / "review-memory" / "guard"
        # A hook's script lets an edit pass by itself when the path matches nothing in this file.
        self.suspects = self.folder / "suspects"
        self._file = self.folder / "baseline.json"
        self._blobs = self.folder / "blobs"

    @contextmanager
    def watch(self) -> Iterator[Watch]:
        """Read, change and save under the guard's own lock. Never ask for the store's lock inside."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.folder / "lock", timeout=_LOCK_SECONDS)
        try:
            lock.acquire(poll_interval=0.01)
        except Timeout:
            message = f"Another process has held {lock.lock_file} for {_LOCK_SECONDS} seconds. Wait for it or stop it."
            raise ReviewMemoryError(message) from None
        try:
            watch = self.load()
            yield watch
            if watch.seen:
                self.save(watch)
        finally:
            lock.release()

    def load(self) -> Watch:
        try:
            return _decode(json.loads(self._file.read_bytes()))
        except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
            return Watch()  # The next command starts a new one.

    def save(self, baseline: Watch) -> None:
        write_atomically(self._file, json.dumps({"format": 1, **asdict(baseline)}).encode(), sync=False)
        needed: set[str] = set()
        for look in baseline.baselines:
            needed.update(entry.sha for entry in look.files.values())
        for blob in self._blobs.glob("*"):
            if blob.name not in needed:
                blob.unlink()

    def keep(self, content: Content) -> Path:
        """Put bytes where they outlast every baseline."""
        file = self._saved / content.sha[:16]
        write_atomically(file, content.data)
        return file

    def entries(self, paths: Iterable[str], known: dict[str, FileState]) -> dict[str, FileState]:
        """Keep a copy of what these paths hold now."""
        entries = {}
        for path in paths:
            if entry := self._entry(path, known.get(path)):
                entries[path] = entry
        return entries

    def content(self, entry: FileState) -> Content | None:
        """None when the copy is lost or damaged."""
        blob = self._blobs / entry.sha
        if not blob.exists():
            return None
        kept = Content(blob.read_bytes(), link=entry.link, executable=entry.executable)
        return kept if kept.sha == entry.sha else None

    def _entry(self, path: str, known: FileState | None) -> FileState | None:
        file = self._root / path
        signature = signature_of(file)
        if known and signature and known.signature == signature and (self._blobs / known.sha).exists():
            return known
        try:
            content = read_content(file)
        except PermissionError:
            return FileState(sha="unreadable", link=False, mode=0, signature=signature)
        if content is None:
            return None
        entry = FileState(
            sha=content.sha, link=content.link, mode=stat.S_IMODE(file.lstat().st_mode), signature=signature
        )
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
    if not file.is_file():
        return None
    return Content(file.read_bytes(), executable=bool(file.stat().st_mode & stat.S_IXUSR))


def write_approved(store: "Store", path: str, content: bytes | None, *, executable: bool | None = None) -> None:
    """Write or delete a working-tree file so that the guard accepts it, even while an agent's command is running."""
    root, baselines = store.repo.root, Baselines(store.repo)
    file = (root / path).resolve()
    with store.lock(), baselines.watch() as watch:
        before = read_content(file)
        if content is None:
            file.unlink(missing_ok=True)
        else:
            write_in_sight(file, content)
            if executable is not None:
                _set_executable(file, executable)
        if watch.seen and file.is_relative_to(root):
            _let_in(store.repo, watch, file.relative_to(root).as_posix(), before)
        baselines.suspects.unlink(missing_ok=True)  # The new text may import another file.


def _set_executable(file: Path, executable: bool) -> None:
    mode = stat.S_IMODE(file.stat().st_mode)
    if executable:
        mode |= (mode & 0o444) >> 2  # Whoever may read it may run it.
    else:
        mode &= ~0o111
    with suppress(OSError):  # Some file systems have no modes.
        file.chmod(mode)


def _let_in(repo: Repository, watch: Watch, path: str, replaced: Content | None) -> None:
    def watches(baseline: Baseline) -> bool:
        return path in baseline.files or Harness(repo.root, listed=(*baseline.listed, *baseline.linked)).covers(path)

    entry = Baselines(repo).entries([path], {}).get(path)
    replaced_sha = replaced.sha if replaced else None
    if watch.seen and watches(watch.seen):
        watch.seen = watch.seen.with_entry(path, entry)
    for call in watch.calls.values():
        if watches(call.baseline):
            known = call.baseline.files.get(path)
            known_sha = known.sha if known else None
            if known_sha != replaced_sha:
                call.mixed.append(path)
            call.baseline = call.baseline.with_entry(path, entry)
