"""Looking at a worktree's harness files, and the usual case in which nothing has changed.

Claude Code starts a process for each hook, so nothing here may import the store's records: they triple the start-up.
"""

import hashlib
import time
from contextlib import suppress
from pathlib import Path

from review_memory.core.git import Repository
from review_memory.core.harness import Harness, settings_paths
from review_memory.core.store.liveness import is_held
from review_memory.guard.baseline import Baseline, Baselines, Call, Watch
from review_memory.guard.git_state import differing_from_head, git_state
from review_memory.guard.scan import files_below, link_targets, survey
from review_memory.rules.unwatched import note_look

_LONGEST_CALL_SECONDS = 24 * 60 * 60
_REMEMBERED_ENDS = 50


def snapshot(
    repo: Repository, harness: Harness, known: Baseline | None, *, restore: bool, settings: str | None
) -> Baseline:
    found = survey(repo, harness)
    linked = link_targets(repo.root, found.files, harness)
    paths = [*found.files, *files_below(repo.root, linked, harness)]
    return Baseline(
        restore=restore,
        settings=settings,
        listed=harness.listed,
        linked=tuple(linked),
        unseen=tuple(found.unseen),
        files=Baselines(repo).entries(paths, known.files if known else {}),
        git=git_state(repo, harness, known.git if known else None),
    )


def look_again(repo: Repository, known: Baseline) -> Baseline:
    """By the same settings as before."""
    harness = Harness(repo.root, listed=known.listed)
    return snapshot(repo, harness, known, restore=known.restore, settings=known.settings)


def settings_digest(repo: Repository) -> str:
    contents = {}
    for path in settings_paths():
        with suppress(OSError):
            contents[path] = (repo.root / path).read_bytes()
    return hashlib.sha256(ascii(contents).encode()).hexdigest()


def begin_quietly(repo: Repository, call: str, session: str) -> bool:
    """Do what `before_command` would, unless the settings must be read again."""
    with Baselines(repo).watch() as watch:
        if not watch.seen or watch.seen.settings != settings_digest(repo):
            return False
        begin(repo, watch, call, Call(time.time(), session, None, look_again(repo, watch.seen)))
    return True


def end_quietly(repo: Repository, call: str) -> bool:
    """Do what `after_command` would, unless there is something to judge or to say."""
    with Baselines(repo).watch() as watch:
        running = watch.calls.get(call)
        if not running or running.mixed or watch.unwatched:
            return False
        fresh = look_again(repo, running.baseline)
        if fresh.contents != running.baseline.contents:
            return False
        end(repo, watch, call, fresh)
    return True


def begin(repo: Repository, watch: Watch, name: str, call: Call) -> None:
    note_unwatched(repo, watch, call.baseline)
    watch.calls = {other: each for other, each in watch.calls.items() if not _is_lost(each)}
    watch.calls[name] = call
    watch.ended = [other for other in watch.ended if other != name]


def end(repo: Repository, watch: Watch, name: str, fresh: Baseline) -> None:
    _move_on(repo, watch, fresh)
    del watch.calls[name]
    watch.ended = [*watch.ended, name][-_REMEMBERED_ENDS:]


def _move_on(repo: Repository, watch: Watch, fresh: Baseline) -> None:
    earlier = watch.seen.files if watch.seen else {}
    note_look(repo, [*earlier, *fresh.files], fresh.unseen, during_command=bool(watch.calls))
    watch.seen = fresh


def note_unwatched(repo: Repository, watch: Watch, fresh: Baseline) -> None:
    """Nobody knows who changed a file since the latest look, so it is only reported."""
    seen = watch.seen
    _move_on(repo, watch, fresh)
    if seen is None:
        return
    changed = [path for path in {*seen.files, *fresh.files} if _differs(repo, path, seen, fresh)]
    if seen.git.head != fresh.git.head:  # What a pull or a checkout brought is no news.
        changed = differing_from_head(repo, changed)
    if watch.calls:  # A command whose end never comes may have overwritten uncommitted work.
        baselines = Baselines(repo)
        for path in seen.files.keys() & changed:
            if content := baselines.content(seen.files[path]):
                baselines.keep(content)
    if seen.linked != fresh.linked:
        Baselines(repo).suspects.unlink(missing_ok=True)
    watch.unwatched = sorted({*watch.unwatched, *changed})


def _differs(repo: Repository, path: str, seen: Baseline, fresh: Baseline) -> bool:
    """A file that only came into view, or went out of it, has not changed."""
    old, new = seen.files.get(path), fresh.files.get(path)
    if old and new:
        return old.held != new.held
    if old:
        return not (repo.root / path).exists()
    was_watched = path in seen.linked or Harness(repo.root, listed=seen.listed).covers(path)
    return was_watched and not path.startswith(seen.unseen)


def _is_lost(call: Call) -> bool:
    if time.time() - call.started > _LONGEST_CALL_SECONDS:
        return True
    return call.owner is not None and not is_held(Path(call.owner))
