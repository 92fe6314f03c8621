"""What git was doing around a shell command. Restoring a file beside it could drop a teammate's line."""

from review_memory.gate.guard.scan import storable
from review_memory.git import Repository
from review_memory.harness import Harness
from review_memory.store.baseline import GitState, signature_of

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


def git_state(repo: Repository, harness: Harness, known: GitState | None) -> GitState:
    head, signature = _object(repo, "HEAD"), signature_of(repo.git_dir / "index")
    unchanged = known and signature and (known.head, known.index_signature) == (head, signature)
    staged = known.staged if known and unchanged else _staged(repo, harness)
    markers = (name for marker, name in _UNDER_WAY.items() if (repo.git_dir / marker).exists())
    return GitState(
        head=head,
        stash=_object(repo, "refs/stash"),
        under_way=next(markers, "a merge" if _CONFLICT in staged.values() else None),
        index_signature=signature,
        staged=staged,
    )


def why_not_restore(before: GitState, after: GitState) -> str | None:
    if under_way := after.under_way or before.under_way:
        return f"{under_way} {'is' if after.under_way else 'was'} under way"
    if before.head != after.head:
        return "HEAD moved"
    return "the stash changed" if before.stash != after.stash else None


def is_stashed(repo: Repository, path: str) -> bool:
    """Whether the file is as the latest stash holds it. `git stash apply` moves nothing that would show it."""
    stashed = _object(repo, f"refs/stash:{path}")
    return stashed not in (None, _object(repo, f"refs/stash^:{path}")) and stashed == repo.ask(
        "hash-object", "--", path
    )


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
    entries = ((path, status.split()) for status, path in zip(fields[::2], fields[1::2], strict=False))
    return {
        path: _CONFLICT if status[4] == "U" else status[3]
        for path, status in entries
        if harness.covers(path) and storable([path])
    }
