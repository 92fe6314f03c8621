"""Taking a baseline, and the usual case in which it shows that nothing has changed.

Claude Code starts a process for each hook, so nothing here may import the store's records: they triple the start-up.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from review_memory.gate.guard.git_state import git_state
from review_memory.gate.guard.scan import files_below, link_targets, survey
from review_memory.git import Repository
from review_memory.harness import Harness
from review_memory.store.baseline import Baseline, Baselines, Call
from review_memory.store.liveness import is_held

# A call whose end never came must not freeze the baseline, or the person's later edits would be put back.
_LONGEST_CALL_SECONDS = 15 * 60

Calls = dict[str, Call]


def snapshot(repo: Repository, harness: Harness, known: Baseline | None, *, restore: bool) -> Baseline:
    found = survey(repo, harness)
    linked = link_targets(repo.root, found.files, harness)
    paths = [*found.files, *files_below(repo.root, linked, harness)]
    return Baseline(
        restore=restore,
        listed=harness.listed,
        linked=tuple(linked),
        unseen=tuple(found.unseen),
        files=Baselines(repo).entries(paths, known.files if known else {}),
        git=git_state(repo, harness, known.git if known else None),
        calls={},
    )


def begin_quietly(repo: Repository, call: str, session: str) -> bool:
    """Do what `before_command` would, unless there is something to judge."""
    return _if_unchanged(repo, lambda calls: {call: Call(time.time(), session, None)} | calls)


def end_quietly(repo: Repository, call: str) -> bool:
    """Do what `after_command` would, unless there is something to judge."""
    return _if_unchanged(repo, lambda calls: {name: each for name, each in calls.items() if name != call})


def _if_unchanged(repo: Repository, advance: Callable[[Calls], Calls]) -> bool:
    baselines = Baselines(repo)
    with suppress(Timeout), FileLock(baselines.store_lock, blocking=False):
        known = baselines.load()
        if not known or any(map(is_lost, known.calls.values())):
            return False
        fresh = snapshot(repo, Harness(repo.root, listed=known.listed), known, restore=known.restore)
        if fresh.contents == known.contents:
            baselines.save(replace(fresh, calls=advance(known.calls)))
            return True
    return False


def is_lost(call: Call) -> bool:
    if time.time() - call.started > _LONGEST_CALL_SECONDS:
        return True
    return call.owner is not None and not is_held(Path(call.owner))
