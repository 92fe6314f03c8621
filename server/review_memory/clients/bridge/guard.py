"""The plugin's way to the guard. This process stays up, so it needs none of the shortcuts of `guard/hooks.py`."""

import atexit
import os
import secrets
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from review_memory.core.git import Repository
from review_memory.core.store.liveness import is_held
from review_memory.core.store.store import Store
from review_memory.guard.baseline import Baselines
from review_memory.guard.edit import EditRuling, harness_of, judge_edit, linked_paths
from review_memory.guard.restore import Report
from review_memory.guard.shell import abandon_commands, after_command, before_command
from review_memory.guard.worktrees import notice_about, other_worktrees, start_watching


def hello(store: Store) -> dict[str, object]:
    if probe := os.environ.get("REVIEW_MEMORY_PROBE"):  # This is how `doctor` learns that the plugin loaded.
        Path(probe).touch()
    return {"version": version("review-memory"), "root": str(store.repo.root), "linked": linked(store)}


def linked(store: Store) -> list[str]:
    return linked_paths(store, harness_of(store))


def guard_edit(store: Store, *, tool: str, input: dict[str, Any], cwd: Path, session: str | None = None) -> EditRuling:
    return judge_edit(store, tool, input, cwd, session or "")


def shell_before(store: Store, *, call: str, session: str | None = None) -> dict[str, object]:
    before_command(store, call, session or "", _sign_of_life(store.repo))
    start_watching(other_worktrees(store.repo))
    return {}


def shell_after(store: Store, *, call: str, session: str | None = None) -> Report:
    report = after_command(store, call)
    if elsewhere := notice_about(other_worktrees(store.repo)):
        return report.model_copy(update={"notice": f"{report.notice or ''} {elsewhere}".strip()})
    return report


def shell_abandon(store: Store, *, call: str, session: str | None = None) -> Report:
    return abandon_commands(store, call=call)


@cache
def _sign_of_life(repo: Repository) -> Path:
    """A lock that the system releases when this process dies, however it dies."""
    baselines = Baselines(repo)
    file = baselines.folder / f"bridge-{secrets.token_hex(4)}.lock"
    lock = FileLock(file)
    with baselines.watch():  # Else another bridge could clear the new file away before it is held.
        for earlier in baselines.folder.glob("bridge-*.lock"):
            is_held(earlier)
        lock.acquire()
    atexit.register(file.unlink, missing_ok=True)
    atexit.register(lock.release)
    return file
