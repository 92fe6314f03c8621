"""What git was doing around a shell command. Restoring a file beside it could drop a teammate's line."""

import tempfile
from pathlib import Path, PurePosixPath

from review_memory.core.git import GitError, Repository
from review_memory.core.harness import Harness
from review_memory.guard.baseline import Content, GitState, signature_of
from review_memory.guard.scan import storable

_UNDER_WAY = {
    "rebase-merge": "a rebase",
    "rebase-apply": "a rebase",
    "MERGE_HEAD": "a merge",
    "CHERRY_PICK_HEAD": "a cherry-pick",
    "REVERT_HEAD": "a revert",
    "SQUASH_MSG": "a merge",
    "MERGE_MSG": "a merge or cherry-pick",  # All that `cherry-pick --no-commit` leaves.
    "index.lock": "a git command",
}
_CONFLICT = "conflict"
_SUBMODULE = "160000"
_MOST_PATHSPECS = 100


def git_state(repo: Repository, harness: Harness, known: GitState | None) -> GitState:
    head, signature = _object(repo, "HEAD"), signature_of(repo.git_dir / "index")
    unchanged = known and signature and (known.head, known.index_signature) == (head, signature)
    staged = known.staged if known and unchanged else _staged(repo, harness)
    return GitState(
        head=head,
        stash=repo.ask("rev-list", "--walk-reflogs", "refs/stash", "--"),
        under_way=_under_way(repo, staged),
        index_signature=signature,
        staged=staged,
    )


def _under_way(repo: Repository, staged: dict[str, str]) -> str | None:
    for marker, name in _UNDER_WAY.items():
        if (repo.git_dir / marker).exists():
            return name
    return "a merge" if _CONFLICT in staged.values() else None


def why_not_restore(before: GitState, after: GitState) -> str | None:
    if after.under_way:
        return f"{after.under_way} is under way"
    if before.under_way:
        return f"{before.under_way} was under way"
    if before.head != after.head:
        return "HEAD moved"
    return "the stash changed" if before.stash != after.stash else None


def why_git_did_it(
    repo: Repository, state: GitState, path: str, before: Content | None, after: Content | None
) -> str | None:
    """Some of git's commands change files and move nothing that `why_not_restore` would see."""
    for blobs in _stashes_changing(repo, state, path):
        if _stash_gives(repo, path, blobs, before, after):
            return "it came from the stash"
    if after is None and _is_outside_sparse_checkout(repo, path):
        return "the sparse checkout leaves it out"
    if before is None and _object(repo, f"HEAD:{path}") and not differing_from_head(repo, [path]):
        return "git checked it out"
    return "its submodule was updated" if _is_as_its_submodule_has_it(repo, path) else None


def differing_from_head(repo: Repository, paths: list[str]) -> list[str]:
    """Untracked and ignored files differ too."""
    if not paths:
        return []
    pathspecs = [f":(literal){path}" for path in paths] if len(paths) <= _MOST_PATHSPECS else []
    listed = repo.run("status", "--porcelain", "-z", "--no-renames", "-uall", "--ignored", "--", *pathspecs)
    return sorted({line[3:] for line in listed.split("\0")}.intersection(paths))


def _stashes_changing(repo: Repository, state: GitState, path: str) -> list[tuple[str | None, str | None]]:
    """The file's blob before and after each stash that changes it. A third parent holds a stash's untracked files."""
    stashes = (state.stash or "").split()
    if not stashes:
        return []
    pathspec = f":(literal){path}"
    commits = repo.ask("rev-list", "--no-walk", "--parents", *stashes) or ""
    lines = []
    for stash, base, *parents in map(str.split, commits.splitlines()):
        lines += [f"{stash} {base}", *parents[1:]]
    options = ("--stdin", "--root", "-r", "--no-renames", "--no-commit-id")
    changes = repo.run("diff-tree", *options, "--", pathspec, stdin="".join(f"{line}\n" for line in lines).encode())
    blobs = [line.split()[2:4] for line in changes.split("\n") if line]
    return [(_blob_or_none(old), _blob_or_none(new)) for old, new in blobs]


def _blob_or_none(name: str) -> str | None:
    """Git names an absent file with zeros."""
    return name if name.strip("0") else None


def _stash_gives(
    repo: Repository, path: str, blobs: tuple[str | None, str | None], before: Content | None, after: Content | None
) -> bool:
    """Whether applying a stash's change turns `before` into `after`."""
    base, stashed = blobs
    if stashed is None or after is None:
        return stashed is None and after is None
    result = _as_committed(repo, path, after)
    if result == stashed:
        return True
    if before is None or base is None:
        return False
    with tempfile.TemporaryDirectory() as folder:
        sides = [Path(folder, name) for name in ("ours", "base", "theirs")]
        try:
            sides[0].write_bytes(before.data)
            sides[1].write_bytes(repo.output("cat-file", "--filters", f"--path={path}", base))
            sides[2].write_bytes(repo.output("cat-file", "--filters", f"--path={path}", stashed))
            merged = repo.output("merge-file", "--stdout", *map(str, sides))
        except GitError:  # A conflict, which the index would show.
            return False
    return result == _as_committed(repo, path, Content(merged))


def _as_committed(repo: Repository, path: str, content: Content) -> str:
    filters = "--no-filters" if content.link else f"--path={path}"
    return repo.run("hash-object", filters, "--stdin", stdin=content.data)


def _is_outside_sparse_checkout(repo: Repository, path: str) -> bool:
    tagged = repo.ask("ls-files", "-t", "--", f":(literal){path}") or ""
    return tagged.startswith("S ")


def _is_as_its_submodule_has_it(repo: Repository, path: str) -> bool:
    for folder in PurePosixPath(path).parents[:-1]:
        if (repo.root / folder / ".git").exists():
            entry = repo.ask("ls-files", "--stage", "--", f":(literal){folder}") or ""
            inner = f":(literal){PurePosixPath(path).relative_to(folder)}"
            status = repo.ask("-C", str(folder), "status", "--porcelain", "--ignored", "--", inner)
            return entry.startswith(_SUBMODULE) and status == ""
    return False


def newly_staged(before: GitState, after: GitState) -> list[str]:
    return [path for path, blob in after.staged.items() if before.staged.get(path) != blob]


def committed(repo: Repository, harness: Harness, before: GitState, after: GitState) -> list[str]:
    """Harness files that differ between the two HEADs."""
    if before.head == after.head or not after.head:
        return []
    old = before.head or repo.run("hash-object", "-t", "tree", "--stdin")
    paths = repo.ask("diff-tree", "-r", "-z", "--name-only", "--no-renames", old, after.head) or ""
    return [path for path in paths.split("\0") if path and harness.covers(path)]


def _object(repo: Repository, name: str) -> str | None:
    return repo.ask("rev-parse", "--quiet", "--verify", name)


def _staged(repo: Repository, harness: Harness) -> dict[str, str]:
    fields = (repo.ask("diff", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev") or "").split("\0")
    staged = {}
    for change, path in zip(fields[::2], fields[1::2], strict=False):
        if harness.covers(path) and storable([path]):
            *_, blob, status = change.split()
            staged[path] = _CONFLICT if status == "U" else blob
    return staged
