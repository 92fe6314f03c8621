"""Asking git what changed, in a way that no setting or attribute can bend."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from review_memory.check.patch import SNIFFED, Block, FileDiff, Line, is_binary, parse_diff
from review_memory.domain.errors import ReviewMemoryError
from review_memory.git import Repository

# --text overrides a `-diff` or `binary` attribute, which the change itself may have added.
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--text", "--no-color", "--no-relative", "--find-renames"),
    *("--unified=3", "--inter-hunk-context=0", "--src-prefix=a/", "--dst-prefix=b/"),
    *("--submodule=short", "--ignore-submodules=dirty"),
)
# A script that saves each packet in the working tree would otherwise be asked about the last one for ever.
_SAVED_PACKET = re.compile(r'(?s)\s*\{.*?"packet":\s*(?:"p[0-9a-f]{7}"|null,\s*"outcome")')


def git_diff(repo: Repository, *revisions: str) -> list[FileDiff]:
    return parse_diff(repo.output(*_DIFF, *revisions, "--", env=_hooks_index(repo)).decode(errors="replace"))


def local_diff(repo: Repository, base: str | None, *, staged: bool) -> list[FileDiff]:
    """The index or the working tree, against HEAD or against the commit where HEAD left `base`."""
    start = fork_point(repo, base, "HEAD") if base else _head(repo)
    return git_diff(repo, "--cached", start) if staged else [*git_diff(repo, start), *_untracked(repo)]


def fork_point(repo: Repository, base: str, head: str) -> str:
    if found := repo.ask("merge-base", "--end-of-options", base, head):
        return found
    raise ReviewMemoryError("The change and its base share no history here. Run `git fetch --unshallow` first.")


def _hooks_index(repo: Repository) -> dict[str, str]:
    """During `git commit -a`, what is about to be committed is in another index, which git names to its hooks."""
    index = Path(os.environ.get("GIT_INDEX_FILE", ".")).resolve()
    return {"GIT_INDEX_FILE": str(index)} if index.parent == repo.git_dir and index.is_file() else {}


def _head(repo: Repository) -> str:
    """Before the first commit, the empty tree."""
    return repo.commit("HEAD") or repo.run("hash-object", "-t", "tree", "--stdin")


def _untracked(repo: Repository) -> Iterator[FileDiff]:
    for name in filter(None, repo.output("ls-files", "-z", "--others", "--exclude-standard").split(b"\0")):
        path = name.decode(errors="replace")
        try:
            if not _SAVED_PACKET.match(text := _read(repo.root / os.fsdecode(name))):
                yield _added(path, text)
        except OSError:
            yield FileDiff(path, unread="withheld")


def _added(path: str, text: str) -> FileDiff:
    if is_binary(text):
        return FileDiff(path, unread="binary")
    rows = text.removesuffix("\n").split("\n")
    lines = tuple(Line("+", number, row.removesuffix("\r")) for number, row in enumerate(rows, 1))
    return FileDiff(path, (Block("", lines),) if text else (), whole="new")


def _read(file: Path) -> str:
    """Of a binary file, only the start."""
    if file.is_symlink():  # What it points to may lie outside the repository.
        return os.fsencode(file.readlink()).decode(errors="replace")
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        start = opened.read(SNIFFED)
        rest = b"" if is_binary(start.decode(errors="replace")) else opened.read()
    return (start + rest).decode(errors="replace")
