"""Asking git what changed, in a way that no setting or attribute can bend."""

import difflib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from review_memory.check.patch import (
    SNIFFED,
    Block,
    FileDiff,
    Line,
    decode,
    git_section,
    has_binary_name,
    is_binary,
    parse_hunks,
    split_sections,
)
from review_memory.core.errors import UsageError
from review_memory.core.git import GitError, Repository

# --text overrides a `-diff` or `binary` attribute, which the change itself may have added.
_DIFF = (
    *("diff", "--no-ext-diff", "--no-textconv", "--text", "--no-color", "--no-relative", "--find-renames"),
    *("--unified=3", "--inter-hunk-context=0", "--src-prefix=a/", "--dst-prefix=b/"),
    *("--submodule=short", "--ignore-submodules=dirty", "--full-index"),
)
_BLOBS = re.compile(r"(?m)^index ([0-9a-f]+)\.\.([0-9a-f]+)")
# Git exits 0 all the same.
_UNLISTED_FOLDER = re.compile(r"(?ms)^warning: could not open directory '(.*?)': [^'\n]*$")
# A script that saves each packet in the working tree would otherwise be asked about the last one for ever.
_SAVED_PACKET = re.compile(r'(?s)\s*\{.*?"packet":\s*(?:"p[0-9a-f]{7}"|null,\s*"outcome")')


def git_diff(repo: Repository, *revisions: str) -> list[FileDiff]:
    text = repo.output(*_DIFF, *revisions, "--", env=_hooks_index(repo)).decode(errors="replace")
    files = []
    for section in split_sections(text)[1:]:
        for file in git_section(section):
            blobs = _BLOBS.search(section) if "\0" in section else None
            if blobs and not (file.unread == "binary" and has_binary_name(file.path)):
                files.append(_decoded_diff(repo, file.path, blobs[1], blobs[2]))
            else:
                files.append(file)
    return files


def local_diff(repo: Repository, base: str | None, *, staged: bool) -> list[FileDiff]:
    """The index or the working tree, against HEAD or against the commit where HEAD left `base`."""
    start = fork_point(repo, base, "HEAD") if base else _head(repo)
    if not staged:
        return [*git_diff(repo, start), *_untracked(repo)]
    unmerged = repo.output("diff", "--cached", "--name-only", "-z", "--diff-filter=U", env=_hooks_index(repo))
    conflicts = [FileDiff(name.decode(errors="replace"), unread="unmerged") for name in unmerged.split(b"\0") if name]
    return [*git_diff(repo, "--cached", start), *conflicts]


def commits_named(repo: Repository, name: str) -> tuple[str, str]:
    """The two ends of what a commit changed, or of what the commits in A..B did."""
    start, dots, end = name.replace("...", "..").partition("..")
    names = [start or "HEAD", end or "HEAD"] if dots and (start or end) else [name]
    commits = [commit for commit in map(repo.commit, names) if commit]
    if len(commits) < len(names):
        raise UsageError(f"{name!r} is no patch file, commit or range of commits here. Check the name, or fetch it.")
    head = commits[-1]
    if dots:
        return fork_point(repo, commits[0], head), head
    header = repo.run("cat-file", "commit", head).partition("\n\n")[0]
    parent = re.search(r"(?m)^parent (\w+)$", header)  # Asked otherwise, a shallow clone hides it.
    if not parent:
        return _empty_tree(repo), head
    if not repo.commit(parent[1]):
        raise UsageError(f"The commit before {name} is not here. Run `git fetch --unshallow` first.")
    return parent[1], head


def fork_point(repo: Repository, base: str, head: str) -> str:
    if found := repo.ask("merge-base", "--end-of-options", base, head):
        return found
    raise UsageError("The change and its base share no history here. Run `git fetch --unshallow` first.")


def _hooks_index(repo: Repository) -> dict[str, str]:
    """During `git commit -a`, what is about to be committed is in another index, which git names to its hooks."""
    index = Path(os.environ.get("GIT_INDEX_FILE", ".")).resolve()
    return {"GIT_INDEX_FILE": str(index)} if index.parent == repo.git_dir and index.is_file() else {}


def _head(repo: Repository) -> str:
    """Before the first commit, the empty tree."""
    return repo.commit("HEAD") or _empty_tree(repo)


def _empty_tree(repo: Repository) -> str:
    return repo.run("hash-object", "-t", "tree", "--stdin")


def _decoded_diff(repo: Repository, path: str, old_blob: str, new_blob: str) -> FileDiff:
    """Git compares bytes, which makes nonsense of UTF-16."""
    try:
        old, new = _version(repo, old_blob), _version(repo, new_blob, repo.root / path)
    except (GitError, OSError):
        return FileDiff(path, unread="unreadable")
    if is_binary(new) or (is_binary(old) and not new):
        return FileDiff(path, unread="binary")
    before = [] if is_binary(old) else _rows(old)
    hunks = list(difflib.unified_diff(before, _rows(new), lineterm=""))[2:]
    return parse_hunks(path, "\n".join(hunks)) if hunks else FileDiff(path)


def _version(repo: Repository, blob: str, on_disk: Path | None = None) -> str:
    """Git names the working tree's version by a hash too, without storing it."""
    if not blob.strip("0"):
        return ""
    if on_disk and repo.ask("cat-file", "-e", blob) is None and on_disk.exists():
        return _read(on_disk)
    return decode(repo.output("cat-file", "blob", blob))


def _untracked(repo: Repository) -> Iterator[FileDiff]:
    names, warnings = repo.output_and_warnings("ls-files", "-z", "--others", "--exclude-standard")
    for folder in _UNLISTED_FOLDER.findall(warnings.decode(errors="replace")):
        yield FileDiff(folder, unread="unlisted")
    for name in filter(None, names.split(b"\0")):
        path = name.decode(errors="replace")
        try:
            text = _read(repo.root / os.fsdecode(name))
        except OSError:
            yield FileDiff(path, unread="unreadable")
            continue
        if not _SAVED_PACKET.match(text):
            yield _added(path, text)


def _added(path: str, text: str) -> FileDiff:
    if is_binary(text):
        return FileDiff(path, unread="binary")
    lines = tuple(Line("+", number, row) for number, row in enumerate(_rows(text), 1))
    return FileDiff(path, (Block("", lines),) if text else (), whole="new")


def _rows(text: str) -> list[str]:
    return [row.removesuffix("\r") for row in text.removesuffix("\n").split("\n")] if text else []


def _read(file: Path) -> str:
    """Of a binary file, only the start."""
    if file.is_symlink():  # What it points to may lie outside the repository.
        return os.fsencode(file.readlink()).decode(errors="replace")
    if not file.is_file():
        return ""
    with file.open("rb") as opened:
        start = opened.read(SNIFFED)
        rest = b"" if is_binary(decode(start)) else opened.read()
    return decode(start + rest)
