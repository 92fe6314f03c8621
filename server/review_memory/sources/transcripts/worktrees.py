"""Which conversations happened in this repository."""

from collections.abc import Iterable
from pathlib import Path

from review_memory.git import Repository


class Worktrees:
    """Goes by directory: OpenCode's project id is shared by every clone of one remote."""

    def __init__(self, repo: Repository, captured: Iterable[str]) -> None:
        listing = (repo.ask("worktree", "list", "--porcelain") or "").split("\n")
        worktrees = (Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree "))
        self.roots = {repo.root, *(path.resolve() for path in worktrees)}
        self._ours = set(captured)
        self._verdicts: dict[str, bool | None] = {}

    def holds(self, session_id: str, parent: str | None, directory: str) -> bool:
        if directory not in self._verdicts:
            self._verdicts[directory] = self._verdict(Path(directory))
        verdict = self._verdicts[directory]
        if verdict is None:  # A worktree that has since been removed.
            verdict = session_id in self._ours or parent in self._ours
        if verdict:
            self._ours.add(session_id)
        return verdict

    def _verdict(self, directory: Path) -> bool | None:
        """None for a folder that is gone and was not inside one of our worktrees."""
        try:
            if not directory.is_absolute():
                return False
            real = directory.resolve()
            top = next((each for each in (real, *real.parents) if each in self.roots or (each / ".git").exists()), None)
            if top and (top in self.roots or any(root.exists() and root.samefile(top) for root in self.roots)):
                return True
            return False if real.exists() else None
        except (OSError, ValueError):
            return False
