"""The repository's other worktrees. A person or another agent may be at work there, so nothing is put back."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.harness import Harness
from review_memory.guard.baseline import Baselines
from review_memory.guard.git_state import differing_from_head
from review_memory.guard.snapshot import look_again, note_unwatched, snapshot


def other_worktrees(repo: Repository) -> list[Repository]:
    """Read from git's own files, since this runs around every command."""
    common = repo.common_dir
    found = [Repository(common.parent, common, common)] if common.name == ".git" else []
    for pointer in sorted(common.glob("worktrees/*/gitdir")):
        with suppress(OSError):
            link = Path(pointer.parent, pointer.read_text("utf-8", "surrogateescape").rstrip("\r\n")).resolve()
            if link.is_file():
                found.append(Repository(link.parent, pointer.parent, common))
    return [each for each in found if each.git_dir != repo.git_dir]


def start_watching(worktrees: Iterable[Repository]) -> None:
    for repo in worktrees:
        with suppress(OSError, ReviewMemoryError):  # `notice_about` says so, if it fails there too.
            if not Baselines(repo).load().seen:
                _changes(repo)


def notice_about(worktrees: Iterable[Repository]) -> str:
    """What the person should hear about changes there since the latest look."""
    sentences = []
    for repo in worktrees:
        try:
            changed = _changes(repo)
        except (OSError, ReviewMemoryError) as error:
            sentences.append(f"Agent files in the worktree {repo.root} were not compared: {error}")
            continue
        if changed:
            from review_memory.guard.restore import unwatched_notice  # It imports the store.

            sentences.append(unwatched_notice(changed, f"in the worktree {repo.root}"))
    return " ".join(sentences)


def _changes(repo: Repository) -> list[str]:
    with Baselines(repo).watch() as watch:
        if watch.seen:
            note_unwatched(repo, watch, look_again(repo, watch.seen))
        else:  # The command may have made this worktree.
            watch.seen = snapshot(repo, Harness(repo.root), None, restore=False, settings=None)
            watch.unwatched = differing_from_head(repo, list(watch.seen.files))
        changed, watch.unwatched = watch.unwatched, []
    return changed
