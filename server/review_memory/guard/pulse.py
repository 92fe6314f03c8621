"""How the MCP server knows that a client's hook runs: the hook leaves a mark before each call of one of our tools."""

import os
import time
from contextlib import suppress
from pathlib import Path

from review_memory.core.git import Repository

_FRESH_SECONDS = 15 * 60  # A permission prompt may stand between the hook and the call.


def leave_mark(repo: Repository, client: str) -> None:
    folder = _folder(repo, client)
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{time.time_ns()}-{os.getpid()}").touch()


def take_mark(repo: Repository, client: str) -> bool:
    """Whether the hook saw this call. The marks of calls that never came are cleared on the way."""
    for mark in sorted(_folder(repo, client).glob("*")):
        with suppress(OSError):  # Another call took it.
            age = time.time() - mark.stat().st_mtime
            mark.unlink()
            if age < _FRESH_SECONDS:
                return True
    return False


def _folder(repo: Repository, client: str) -> Path:
    return repo.common_dir / "review-memory" / "guard" / "marks" / client
