"""Installing our files and entries in a repository, and taking them out again."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from review_memory.approve.consent import require_person
from review_memory.clients.setup.contents import CLIENTS
from review_memory.clients.setup.steps import Action, Step, finish_recording, steps_for, write_recorded
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.journal.events import record_event
from review_memory.journal.folder import best_effort, prepare
from review_memory.rules.files.edits import EDITS_PATH

WRITES: tuple[Action, ...] = ("created", "updated", "removed")


class Touched(Frozen):
    client: str
    path: str
    action: Action
    detail: str


def install(store: Store, clients: Iterable[str]) -> list[Touched]:
    """It needs no consent, since it writes only what we ship."""
    return _carry_out(store, clients, remove=False)


def uninstall(store: Store, clients: Iterable[str]) -> list[Touched]:
    """Rules, evidence and decisions stay."""
    require_person("Removing the guard")
    return [touched for touched in _carry_out(store, clients, remove=True) if touched.action != "absent"]


def _carry_out(store: Store, clients: Iterable[str], *, remove: bool) -> list[Touched]:
    done = []
    if store.config.journal:
        with best_effort(store):
            prepare(store)  # First, since a rerun with nothing left to do records no event.
    with store.lock():
        for name in dict.fromkeys(clients):
            for planned in steps_for(store, CLIENTS[name], remove=remove):
                step = _apply(store, planned, remove=remove)
                done.append(Touched(client=name, path=step.path, action=step.action, detail=step.detail))
    if written := [touched.path for touched in done if touched.action in WRITES]:
        record_event(store, "uninstalled" if remove else "installed", paths=written)
    return done


def _apply(store: Store, step: Step, *, remove: bool) -> Step:
    if step.action in ("unchanged", "absent"):
        finish_recording(store, step.path, undoing=remove)
    if step.action not in WRITES:
        return step
    try:
        write_recorded(store, step.path, step.content, undoing=remove)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        return Step(step.path, "failed", f"it cannot be written ({error.strerror})")
    if remove or step.action == "removed":
        _drop_empty(store, PurePosixPath(step.path).parent)
        _drop_empty(store, PurePosixPath(EDITS_PATH))
    return step


def _drop_empty(store: Store, folder: PurePosixPath) -> None:
    with suppress(OSError):  # The first folder that still holds something ends it.
        for each in [folder, *folder.parents][:-1]:
            (store.repo.root / each).rmdir()
