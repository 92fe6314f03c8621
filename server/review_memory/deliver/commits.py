"""Making commits and moving branches without a checkout or an index."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.tree import FOLDER, Changes, CommitTree, Tree, TreeItem

SEAL = "Made as tree"
_REF_LOCK_SECONDS = 2


def commit_changes(
    parent: CommitTree, changes: Changes, message: str, *, may_sign: bool = True, trailer: str = ""
) -> CommitTree:
    """No hook runs. `commit-tree` ignores `commit.gpgsign`, so that is read here.

    A commit with a `trailer` is also sealed: it names its own tree, which shows if anybody amends it.
    """
    repo = parent.repo
    sign = ["-S"] if may_sign and repo.signs_commits else []
    tree = _write_tree(parent, changes)
    if trailer:
        message += f"{SEAL} {tree}.\n\n{trailer}"
    inherited = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    utf8 = {"GIT_CONFIG_PARAMETERS": f"{inherited} 'i18n.commitEncoding=UTF-8'".strip()}
    commit = repo.run("commit-tree", *sign, "-p", parent.commit, tree, stdin=message.encode(errors="replace"), env=utf8)
    return CommitTree(repo, commit)


def move_branch(repo: Repository, name: str, new: str, old: str | None) -> None:
    """Compare and swap, under the store's lock. `old` is None for a new branch."""
    folder = _checked_out_in(repo, name)
    if folder:
        raise ReviewMemoryError(
            f"{name} is checked out in {folder}. Switch that worktree to another branch, "
            "then run `review-memory integrate`."
        )
    _clear_abandoned(repo.common_dir / "refs" / "heads" / f"{name}.lock")
    repo.run("update-ref", "-m", "review-memory", f"refs/heads/{name}", new, old or "")


def _checked_out_in(repo: Repository, name: str) -> str | None:
    for worktree in repo.run("worktree", "list", "--porcelain").split("\n\n"):
        lines = worktree.splitlines()
        if f"branch refs/heads/{name}" in lines:
            return lines[0].removeprefix("worktree ")
    # A rebase or a bisection detaches HEAD, and comes back to the branch at its end.
    for git_dir in (repo.common_dir, *repo.common_dir.glob("worktrees/*")):
        for file in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
            with suppress(OSError):
                if (git_dir / file).read_bytes().strip().removeprefix(b"refs/heads/") == name.encode():
                    return f"the worktree of {git_dir}"
    return None


def would_conflict(base: CommitTree, branch: Tree, extra: Changes) -> bool:
    """Whether merging a commit, with `extra` on top, into the base would stop. It writes no git object."""
    repo = base.repo
    forked_at = repo.ask_once("merge-base", base.commit, branch.commit)
    if not forked_at:
        return True
    if forked_at == base.commit:
        return False
    fork = CommitTree(repo, forked_at)
    changed = repo.run_once("diff-tree", "-r", "-z", "--name-only", "--no-renames", forked_at, branch.commit)
    for path in {*changed.split("\0"), *extra} - {""}:
        proposed = extra[path] if path in extra else branch.content(path)
        if _clash(repo, base.content(path), fork.content(path), proposed):
            return True
    return False


def merged_text(repo: Repository, ours: bytes, original: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes together, or None where they conflict."""
    with tempfile.TemporaryDirectory(prefix="review-memory-") as folder:
        files = [Path(folder, name) for name in ("ours", "original", "theirs")]
        for file, content in zip(files, (ours, original, theirs), strict=True):
            file.write_bytes(content)
        if repo.ask("merge-file", "--quiet", *map(str, files)) is None:
            return None
        return files[0].read_bytes()


def _clash(repo: Repository, ours: bytes | None, original: bytes | None, theirs: bytes | None) -> bool:
    if ours in (original, theirs) or theirs == original:
        return False
    if ours is None or original is None or theirs is None:
        return True
    return merged_text(repo, ours, original, theirs) is None


def _write_tree(parent: CommitTree, changes: Changes) -> str:
    """One process writes the blobs and one the trees. The trees are named here, so that each can list the next."""
    repo = parent.repo
    listings: list[str] = []
    root = _plan_folder(parent, "", _write_blobs(repo, changes), listings)
    if root is None:
        return repo.run("mktree")
    # A partial clone lacks most blobs, and checking for them would fetch them.
    batch = "\0".join(listings).encode(errors="surrogateescape")
    written = repo.run("mktree", "-z", "--missing", "--batch", stdin=batch).split()
    if not written or written[-1] != root:
        raise ReviewMemoryError("git wrote another tree than expected. Use the working tree, and report this.")
    return root


def _write_blobs(repo: Repository, changes: Changes) -> dict[str, str | None]:
    """Each path's blob. None deletes."""
    written = {path: content for path, content in changes.items() if content is not None}
    with tempfile.TemporaryDirectory(prefix="review-memory-") as folder:
        files = [Path(folder, str(number)) for number in range(len(written))]
        for file, content in zip(files, written.values(), strict=True):
            file.write_bytes(content)
        paths = b"".join(os.fsencode(file) + b"\n" for file in files)
        blobs = repo.run("hash-object", "-w", "--no-filters", "--stdin-paths", stdin=paths).split()
    return dict.fromkeys(changes) | dict(zip(written, blobs, strict=True))


def _plan_folder(parent: CommitTree, folder: str, blobs: dict[str, str | None], listings: list[str]) -> str | None:
    """List the trees along the changed paths, which are relative to `folder`, innermost first. None is left empty."""
    entries = dict(parent.entries(folder))
    for name in dict.fromkeys(path.partition("/")[0] for path in blobs):
        path = f"{folder}/{name}".lstrip("/")
        kind = "blob" if name in blobs else "tree"
        old = entries.pop(name, None)
        if old and old.type != kind:
            raise ReviewMemoryError(f"{path} is a {old.type} in the base, which is in the way. Choose another target.")
        if kind == "blob":
            mode = old.mode if old else "100644"
            new = blobs[name]
        else:
            mode = FOLDER
            inside = {each.partition("/")[2]: blob for each, blob in blobs.items() if each.startswith(f"{name}/")}
            new = _plan_folder(parent, path, inside, listings)
        if new:
            entries[name] = TreeItem(mode, kind, new)
    if not entries:
        return None
    listings.append("".join(f"{' '.join(entry)}\t{name}\0" for name, entry in entries.items()))
    return _tree_hash(entries, parent.repo.object_format)


def _tree_hash(entries: dict[str, TreeItem], object_format: str) -> str:
    rows = {}
    for name, entry in entries.items():
        raw = name.encode(errors="surrogateescape")
        order = raw + b"/" if entry.type == "tree" else raw
        rows[order] = b"%s %s\0%s" % (entry.mode.lstrip("0").encode(), raw, bytes.fromhex(entry.object))
    body = b"".join(rows[order] for order in sorted(rows))
    return hashlib.new(object_format, b"tree %d\0%s" % (len(body), body)).hexdigest()


def _clear_abandoned(lock: Path) -> None:
    """Git holds a ref's lock for an instant. One that stays, on a branch of ours, was left by a killed run."""
    with suppress(FileNotFoundError):
        for _ in range(_REF_LOCK_SECONDS * 20):
            if time.time() - lock.stat().st_mtime > _REF_LOCK_SECONDS:
                break
            time.sleep(0.05)
        lock.unlink()
