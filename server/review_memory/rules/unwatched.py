"""Agent files that a command could have written while the guard was not looking into their folder.

A folder is out of view while git ignores it or it holds a `.git`, and an agent can arrange and undo either. So a file
from there stays unwatched after it comes into view, until it changes between commands, as a person's edit does.
Every hook imports this, so it must stay light.
"""

import json
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from review_memory.core.git import Repository
from review_memory.core.store.files import write_atomically


class _Look(NamedTuple):
    folders: tuple[str, ...] = ()  # Out of view, each with its slash.
    files: frozenset[str] = frozenset()
    at: int = 0

    def missed(self, path: str) -> bool:
        return path in self.files or path.startswith(self.folders)


def out_of_view(repo: Repository, paths: Iterable[str]) -> set[str]:
    """Those that are unwatched, going by the guard's latest look."""
    look = _latest(repo)
    return {path for path in paths if look.missed(path) and _changed_at(repo.root / path) <= look.at}


def note_look(repo: Repository, paths: Collection[str], hidden: tuple[str, ...], *, during_command: bool) -> None:
    """`paths` are the agent files of this look and the one before. `hidden` are the folders out of view now."""
    look = _latest(repo)
    files = set(filter(look.missed, [*look.files, *paths]))
    if not during_command:
        files = out_of_view(repo, files)
    files.update(path for path in paths if path.startswith(hidden))  # It may be deleted there.
    if files or hidden or look.at:
        write_atomically(_file(repo), json.dumps({"folders": hidden, "files": sorted(files)}).encode(), sync=False)


def _file(repo: Repository) -> Path:
    return repo.git_dir / "review-memory" / "guard" / "unwatched.json"


def _latest(repo: Repository) -> _Look:
    file = _file(repo)
    try:
        saved = json.loads(file.read_bytes())
        return _Look(tuple(map(str, saved["folders"])), frozenset(map(str, saved["files"])), file.stat().st_mtime_ns)
    except (OSError, ValueError, KeyError, TypeError):
        return _Look()


def _changed_at(file: Path) -> int:
    """Unlike the time of modification, no command can set this one."""
    try:
        return file.lstat().st_ctime_ns
    except OSError:
        return 0
