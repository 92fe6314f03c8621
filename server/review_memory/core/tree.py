"""Reading files alike from the working tree, from a commit, and from either with changes laid over it."""

import os
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from review_memory.core.errors import DamagedRecord, ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.store.folder import R, decode

Changes = dict[str, bytes | None]  # New content by real path. None deletes.

FOLDER, LINK = "040000", "120000"
_TYPES = {FOLDER: "tree", "160000": "commit"}
_GIT_FOLDER = re.compile(r"(^|/)(\.git[. ]*|git~1)(/|$)", re.IGNORECASE)
_MOST_LINKS = 16
_USUAL_NAMES = ("main", "master", "trunk", "develop")
# The names of folders that hold other people's code, as part of a pattern.
VENDORED = r"node_modules|site-packages|bower_components|_?vendor(ed)?|(third|3rd)[_-]?party|\.venv|\.yarn|(?-i:Pods)"


class Tree(ABC):
    """Paths are relative to the repository root, with forward slashes."""

    repo: Repository
    commit: str  # The commit that it is, or that it started from.

    @abstractmethod
    def content(self, real_path: str) -> bytes | None: ...

    @abstractmethod
    def link(self, path: str) -> str | None:
        """Where a symbolic link points."""

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def holding(self, text: str) -> list[str]:
        """The Markdown files that contain `text`."""

    @cached_property
    def paths(self) -> list[str]:
        """Every file, listed once. On disk these are the tracked ones, even if deleted, and those not ignored."""
        return self.repo.files() if self.commit == "HEAD" else ListedTree(self.repo, self.commit).paths

    def read(self, path: str) -> bytes | None:
        return self.content(self.resolve(path))

    def text(self, path: str) -> str:
        """For reading only: a file that is missing or out of bounds is empty, and bad bytes are replaced."""
        try:
            return (self.read(path) or b"").decode(errors="replace")
        except ReviewMemoryError:
            return ""

    def resolve(self, path: str) -> str:
        """The real file behind any links, which must lie inside the repository and outside `.git`."""
        real = posixpath.normpath(path)
        for _ in range(_MOST_LINKS):
            if re.match(r"/|\.\.(/|$)|\w:", real) or "\0" in real or _GIT_FOLDER.search(real):
                raise ReviewMemoryError(f"{path} leads outside the repository's files. Choose a file inside them.")
            followed = self._follow(real)
            if followed is None:
                return real
            real = followed
        raise ReviewMemoryError(f"{path} is a loop of symbolic links. Repair it, or choose another target.")

    def record(self, folder: str, kind: type[R], key: str) -> R | None:
        path = f"{folder}/{key}.json"
        content = self.read(path)
        return None if content is None else decode(kind, content, path)

    def records(self, folder: str, kind: type[R], warnings: list[str]) -> Iterator[R]:
        """A damaged record costs only itself, and a line in `warnings`."""
        real = self.resolve(folder)
        for name in self.names(real):
            if not name.endswith(".json"):
                continue
            try:
                record = decode(kind, self.content(f"{real}/{name}") or b"", f"{folder}/{name}")
                if f"{record.key}.json" != name:
                    raise DamagedRecord(f"{folder}/{name} holds the record of another id. Rename or delete it.")
                yield record
            except DamagedRecord as error:
                if str(error) not in warnings:
                    warnings.append(str(error))

    def _follow(self, path: str) -> str | None:
        parts = path.split("/")
        for count in range(1, len(parts) + 1):
            target = self.link("/".join(parts[:count]))
            if target is not None:
                return posixpath.normpath(posixpath.join(*parts[: count - 1], target, *parts[count:]))
        return None

    def _grep(self, text: str, *where: str) -> list[str]:
        found = self.repo.ask("grep", "-lzF", "--no-color", "-e", text, *where, "--", "*.md", "*.mdc") or ""
        return [path.removeprefix(f"{self.commit}:") for path in found.split("\0") if path]


class WorkingTree(Tree):
    def __init__(self, repo: Repository) -> None:
        self.repo, self.commit = repo, "HEAD"

    def content(self, real_path: str) -> bytes | None:
        file = f"{self.repo.root}/{real_path}"  # Path is slow for a thousand records, and raises on an overlong name.
        if not os.path.isfile(file):  # noqa: PTH113
            return None
        with open(file, "rb", buffering=0) as opened:  # noqa: PTH123
            return opened.read()

    def link(self, path: str) -> str | None:
        on_the_way = accumulate(path.split("/"), "{}/{}".format, initial=str(self.repo.root))
        if os.name == "nt" or any(map(os.path.islink, on_the_way)):  # Resolving is slow, and seldom needed.
            file = self.repo.root / path
            real = Path(os.path.realpath(file))  # It also sees through a Windows junction.
            if real != file or os.path.islink(file):  # noqa: PTH114 - Path raises on an overlong name
                inside = real.is_relative_to(self.repo.root)
                return Path(os.path.relpath(real, file.parent) if inside else real).as_posix()
        return self._link_as_text(path) if path.endswith(".md") else None

    def names(self, folder: str) -> list[str]:
        path = self.repo.root / folder
        return sorted(entry.name for entry in os.scandir(path)) if path.is_dir() else []

    def holding(self, text: str) -> list[str]:
        return self._grep(text, "--untracked")

    def _link_as_text(self, path: str) -> str | None:
        """Where `core.symlinks` is off, as on most Windows clones, git checks a link out as a file naming it."""
        content = self.content(path) or b""
        if re.fullmatch(rb"[^\r\n]{1,255}\.md", content):
            entry = self.repo.run("ls-files", "--stage", "--", f":(literal){path}")
            return os.fsdecode(content) if entry.startswith(LINK) else None
        return None


class TreeItem(NamedTuple):
    mode: str
    type: str
    object: str


class CommitTree(Tree):
    def __init__(self, repo: Repository, ref: str) -> None:
        commit = repo.tip(ref)
        if not commit:
            raise ReviewMemoryError(f"{ref!r} names no commit here. Check the name, or fetch it first.")
        self.repo, self.commit = repo, commit
        self._folders: dict[str, dict[str, TreeItem]] = {}

    def entries(self, folder: str) -> dict[str, TreeItem]:
        if folder not in self._folders:
            entry = self.entry(folder) if folder else TreeItem(FOLDER, "tree", f"{self.commit}^{{tree}}")
            listed = self.repo.object_content(entry.object) if entry and entry.mode == FOLDER else b""
            self._folders[folder] = dict(_entries(listed, len(self.commit) // 2))
        return self._folders[folder]

    def entry(self, path: str) -> TreeItem | None:
        folder, _, name = path.rpartition("/")
        return self.entries(folder).get(name)

    def content(self, real_path: str) -> bytes | None:
        entry = self.entry(real_path)
        if entry is None or entry.type != "blob":
            return None
        return self.repo.object_content(entry.object)

    def link(self, path: str) -> str | None:
        entry = self.entry(path)
        return os.fsdecode(self.content(path) or b"") if entry and entry.mode == LINK else None

    def names(self, folder: str) -> list[str]:
        return sorted(self.entries(folder))

    def holding(self, text: str) -> list[str]:
        return self._grep(text, self.commit)


def _entries(listed: bytes, hash_size: int) -> Iterator[tuple[str, TreeItem]]:
    """A tree object repeats `MODE NAME`, a zero byte, and a hash in binary."""
    for mode, name, raw in re.findall(rb"(?s)(\d+) ([^\0]+)\0(.{%d})" % hash_size, listed):
        padded = mode.decode().zfill(6)
        yield name.decode(errors="surrogateescape"), TreeItem(padded, _TYPES.get(padded, "blob"), raw.hex())


class ListedTree(Tree):
    """A commit, named by its hash, for listing all of it and reading a few files. It starts sooner than `CommitTree`.

    Raises `GitError` if git cannot list it.
    """

    def __init__(self, repo: Repository, commit: str) -> None:
        self.repo, self.commit = repo, commit
        self._rows = _rows_by_path(repo.run_once("ls-tree", "-rz", commit))

    @cached_property
    def paths(self) -> list[str]:
        return list(self._rows)

    def entries(self) -> dict[str, TreeItem]:
        """Links and submodules too."""
        return {path: TreeItem(*row.split()) for path, row in self._rows.items()}

    def content(self, real_path: str) -> bytes | None:
        _, is_file, blob = self._rows.get(real_path, "").partition(" blob ")
        return self.repo.output("cat-file", "blob", blob) if is_file else None

    def link(self, path: str) -> str | None:
        return os.fsdecode(self.content(path) or b"") if self._rows.get(path, "").startswith(LINK) else None

    def names(self, folder: str) -> list[str]:
        start = f"{folder}/" if folder else ""
        return sorted({path.removeprefix(start).partition("/")[0] for path in self._rows if path.startswith(start)})

    def holding(self, text: str) -> list[str]:
        return self._grep(text, self.commit)


@lru_cache(maxsize=2)  # One command asks for the same commit several times.
def _rows_by_path(listed: str) -> dict[str, str]:
    rows = (row.partition("\t") for row in listed.split("\0") if row)
    return {path: entry for entry, _, path in rows}


class SparseTree(WorkingTree):
    """A sparse checkout. The files that git keeps off the disk are read from HEAD."""

    def content(self, real_path: str) -> bytes | None:
        content = super().content(real_path)
        if content is None and real_path in self._left_out:
            return self._head.content(real_path)
        return content

    def link(self, path: str) -> str | None:
        return self._head.link(path) if path in self._left_out else super().link(path)

    def names(self, folder: str) -> list[str]:
        absent = [name for name in self._head.names(folder) if posixpath.join(folder, name) in self._left_out]
        return sorted({*super().names(folder), *absent})

    def holding(self, text: str) -> list[str]:
        absent = [path for path in self._head.holding(text) if path in self._left_out]
        return sorted({*super().holding(text), *absent})

    @cached_property
    def _head(self) -> CommitTree:
        return CommitTree(self.repo, "HEAD")

    @cached_property
    def _left_out(self) -> set[str]:
        rows = self.repo.run("ls-files", "-z", "-t").split("\0")
        return {row.removeprefix("S ") for row in rows if row.startswith("S ")}


class Overlay(Tree):
    """What a tree would hold after some changes. Nothing is written."""

    def __init__(self, under: Tree, changes: Mapping[str, bytes | None]) -> None:
        self.repo, self.commit = under.repo, under.commit
        self._under, self._changes = under, changes

    def content(self, real_path: str) -> bytes | None:
        return self._changes[real_path] if real_path in self._changes else self._under.content(real_path)

    def link(self, path: str) -> str | None:
        return self._under.link(path)

    def names(self, folder: str) -> list[str]:
        names = set(self._under.names(folder))
        for path, new in self._changes.items():
            if posixpath.dirname(path) != folder:
                continue
            if new is None:
                names.discard(posixpath.basename(path))
            else:
                names.add(posixpath.basename(path))
        return sorted(names)

    def holding(self, text: str) -> list[str]:
        paths = dict.fromkeys([*self._under.holding(text), *self._changes])
        return [path for path in paths if path.endswith((".md", ".mdc")) and text in self.text(path)]


def default_commit(repo: Repository) -> str | None:
    """As last fetched. A local branch stands in only where no remote has shown one."""
    listed = repo.run("for-each-ref", "--format=%(refname) %(objectname)", "refs/remotes", "refs/heads")
    tips = dict(line.split(" ") for line in listed.split("\n") if line)
    remotes = sorted({ref.split("/")[2] for ref in tips if ref.startswith("refs/remotes/")})
    remotes.sort(key=lambda remote: (remote != "upstream", remote != "origin"))
    candidates = [f"refs/remotes/{remote}/{name}" for remote in remotes for name in ("HEAD", *_USUAL_NAMES)]
    if not remotes:
        candidates = list(tips) if len(tips) == 1 else [f"refs/heads/{name}" for name in _USUAL_NAMES]
    return next((tips[ref] for ref in candidates if ref in tips), None)


def tree_at(repo: Repository, ref: str | None) -> Tree:
    if ref is not None:
        return CommitTree(repo, ref)
    if (repo.git_dir / "info" / "sparse-checkout").exists() and repo.commit("HEAD"):
        return SparseTree(repo)
    return WorkingTree(repo)
