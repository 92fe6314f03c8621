"""Installing our files and entries in a repository, and taking them out again."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from review_memory.approve.consent import require_person
from review_memory.clients.all_clients import CLIENTS
from review_memory.clients.setup.contents import Client, Settings
from review_memory.core.records.record import Frozen
from review_memory.core.records.rule import RecordedEdit
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.guard.baseline import write_approved
from review_memory.guard.recorded_edits import record_edit
from review_memory.journal.events import record_event
from review_memory.journal.folder import best_effort, prepare
from review_memory.rules.files.edits import EDITS_PATH, content_digest, recorded_digests

_BY = "init"
_MOST_VERSIONS = 10

Action = Literal["created", "updated", "removed", "unchanged", "absent", "kept", "failed"]
WRITES: tuple[Action, ...] = ("created", "updated", "removed")


@dataclass(frozen=True)
class Step:
    path: str
    action: Action
    detail: str = ""
    content: bytes | None = None
    is_upgrade: bool = False  # What is there is an earlier release's, and still works.
    is_personal: bool = False  # Never committed, so it needs no record.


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
        if step.is_personal:
            _keep_out_of_git(store, step.path)
            write_approved(store, step.path, step.content)
        else:
            write_recorded(store, step.path, step.content, undoing=remove)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        return Step(step.path, "failed", f"it cannot be written ({error.strerror})")
    if remove or step.action == "removed":
        _drop_empty(store, PurePosixPath(step.path).parent)
        _drop_empty(store, PurePosixPath(EDITS_PATH))
    return step


def _keep_out_of_git(store: Store, path: str) -> None:
    if store.repo.ask("check-ignore", "--", path):
        return
    excludes = store.repo.common_dir / "info" / "exclude"
    excludes.parent.mkdir(exist_ok=True)
    with excludes.open("a", encoding="utf-8", newline="") as file:
        file.write(f"\n/{path}\n")


def _drop_empty(store: Store, folder: PurePosixPath) -> None:
    with suppress(OSError):  # The first folder that still holds something ends it.
        for each in [folder, *folder.parents][:-1]:
            (store.repo.root / each).rmdir()


def steps_for(store: Store, client: Client, *, remove: bool = False) -> list[Step]:
    """What `init` would do to each file."""
    on_file = _remove_file if remove else _install_file
    on_settings = partial(_undo_entries, store) if remove else _add_entries
    steps = []
    for path, shipped in client.files().items():
        steps.append(_step(store, path, partial(on_file, store, shipped)))
    for path in _no_longer_shipped(store, client):
        step = _step(store, path, partial(_remove_dropped, store))
        if step.action == "removed":
            steps.append(step)
    for settings in client.settings:
        step = _step(store, settings.path_in(store.repo.root), partial(on_settings, settings))
        if settings.is_personal and not store.repo.ask("ls-files", "--", step.path):
            step = replace(step, is_personal=True, detail=step.detail or "for this clone only; git ignores it")
        steps.append(step)
    return steps


def is_set_up(store: Store, client: Client) -> bool:
    """A file of the person's that merely shares a name with ours is `kept`, and proves nothing."""
    return any(step.action in ("removed", "updated") for step in steps_for(store, client, remove=True))


def used_but_not_set_up(store: Store) -> list[str]:
    """The clients that have files of their own in this repository, and none of ours."""
    names = []
    for name, client in CLIENTS.items():
        if any((store.repo.root / sign).exists() for sign in client.signs) and not is_set_up(store, client):
            names.append(name)
    return names


def _no_longer_shipped(store: Store, client: Client) -> list[str]:
    """What an earlier `init` wrote in this client's folder. A link can make one file serve two clients."""
    folders = {path.partition("/")[0] for path in client.files()}
    current: set[str] = set()
    for each in CLIENTS.values():
        current.update(os.path.realpath(store.repo.root / path) for path in each.paths())
    written = {record.path for record in init_records(store) if record.path.partition("/")[0] in folders}
    return sorted(path for path in written if os.path.realpath(store.repo.root / path) not in current)


def _step(store: Store, path: str, decide: Callable[[str, bytes | None], Step]) -> Step:
    root = store.repo.root
    file = Path(os.path.realpath(root / path))
    if root not in file.parents or file.is_relative_to(store.repo.common_dir):
        return Step(path, "failed", "a link leads out of the working tree; make it a real file or folder")
    try:
        return decide(file.relative_to(root).as_posix(), file.read_bytes() if file.exists() else None)
    except OSError as error:
        return Step(path, "failed", f"it cannot be read ({error.strerror})")
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeDecodeError) else error
        return Step(path, "failed", f"left alone, because {cause}")


def _install_file(store: Store, shipped: bytes, path: str, found: bytes | None) -> Step:
    if found is None:
        return Step(path, "created", content=shipped)
    if content_digest(path, found) == content_digest(path, shipped):
        return Step(path, "unchanged")
    if _is_as_init_left_it(store, path, found):
        return Step(path, "updated", "to this release", shipped, is_upgrade=True)
    return Step(path, "kept", "it differs from ours; delete it and run `init` again to get ours")


def _remove_file(store: Store, shipped: bytes, path: str, found: bytes | None) -> Step:
    if found is None:
        return Step(path, "absent")
    if found.replace(b"\r\n", b"\n") == shipped or _is_as_init_left_it(store, path, found):
        return Step(path, "removed")
    return Step(path, "kept", "it differs from ours, so delete it yourself")


def _remove_dropped(store: Store, path: str, found: bytes | None) -> Step:
    if found is not None and _is_as_init_left_it(store, path, found):
        return Step(path, "removed", "this release no longer has it", is_upgrade=True)
    return Step(path, "kept")


def _is_as_init_left_it(store: Store, path: str, found: bytes) -> bool:
    """Any release's `init`, on any teammate's machine. A digest overlooks rule lines, so they are checked apart."""
    digests = {record.digest for record in init_records(store, path)}
    return bool(recorded_digests(path, found) & digests) and b"<!-- rule:" not in found


def _add_entries(settings: Settings, path: str, found: bytes | None) -> Step:
    text = before = found.decode() if found and found.strip() else settings.blank
    is_upgrade = all(entry.find(text) is not None for entry in settings.entries)
    for entry in settings.entries:
        if entry.find(text) in settings.outdated:
            text = entry.remove(text)
        if entry.find(text) is None:
            text = entry.add(text)
    for extra in settings.extras:
        text = extra.add(text)
    if text != before and is_upgrade:
        return Step(path, "updated", "to this release", text.encode(), is_upgrade=True)
    if text != before:
        action: Action = "created" if found is None else "updated"
        detail = "our entry added" if found else ""
        return Step(path, action, detail, text.encode())
    if any(entry.find(text) != entry.value for entry in settings.entries):
        return Step(path, "kept", "its review-memory entry differs from ours; delete the entry to get ours")
    return Step(path, "unchanged")


def _undo_entries(store: Store, settings: Settings, path: str, found: bytes | None) -> Step:
    """Where `init` alone explains the file, the person gets back every byte that they had."""
    step = _remove_entries(settings, path, found)
    if step.action not in WRITES:
        return step
    with suppress(ValueError):  # What was committed may not parse.
        original = _committed_before_init(store, settings, path)
        if original is not None and _add_entries(settings, path, original).content == found:
            return Step(path, "updated", "our entry taken out", original)
    if _add_entries(settings, path, None).content == found:
        return Step(path, "removed")
    return step


def _committed_before_init(store: Store, settings: Settings, path: str) -> bytes | None:
    commits = store.repo.ask("rev-list", f"--max-count={_MOST_VERSIONS}", "HEAD", "--", path) or ""
    for commit in commits.split():
        content = _committed(store, commit, path)
        if content is None or all(entry.find(content.decode()) is None for entry in settings.entries):
            return content
    return None


def _remove_entries(settings: Settings, path: str, found: bytes | None) -> Step:
    text = before = found.decode() if found and found.strip() else settings.blank
    for entry in settings.entries:
        if entry.find(text) in (entry.value, *settings.outdated):
            text = entry.remove(text)
    if text != before:
        for extra in reversed(settings.extras):
            text = extra.remove(text)
    edited = any(entry.find(text) is not None for entry in settings.entries)
    detail = "a review-memory entry differs from ours, so delete it yourself" if edited else "our entry taken out"
    if text == before:
        return Step(path, "kept", detail) if edited else Step(path, "absent")
    if text.split() == settings.blank.split():
        return Step(path, "removed")
    return Step(path, "updated", detail, text.encode())


def init_records(store: Store, path: str | None = None) -> list[RecordedEdit]:
    records = Folder(store.repo.root / EDITS_PATH, RecordedEdit, store.warnings).all()
    return [record for record in records if record.by == _BY and path in (None, record.path)]


def write_recorded(store: Store, path: str, content: bytes | None, *, undoing: bool) -> None:
    """The record comes first, so that a rerun after a crash still knows the file as ours."""
    needed = not (undoing and _is_as_committed(store, path, content))  # Undoing an uncommitted `init` leaves nothing.
    current = record_edit(store, path, content, by=_BY) if needed else None
    write_approved(store, path, content)
    for record in init_records(store, path):
        record_path = f"{EDITS_PATH}/{record.id}.json"
        if record_path != current:
            write_approved(store, record_path, None)


def finish_recording(store: Store, path: str, *, undoing: bool) -> None:
    """Drop the records that a run left behind when it was killed just after changing the file."""
    file, records = store.repo.root / path, init_records(store, path)
    current = recorded_digests(path, file.read_bytes() if file.exists() else None)
    stale = [record for record in records if record.digest not in current]
    if len(stale) == len(records) and not undoing:
        return  # No record fits the file, so no run replaced these.
    for record in stale:
        write_approved(store, f"{EDITS_PATH}/{record.id}.json", None)


def _is_as_committed(store: Store, path: str, content: bytes | None) -> bool:
    return content_digest(path, _committed(store, "HEAD", path)) == content_digest(path, content)


def _committed(store: Store, commit: str, path: str) -> bytes | None:
    blob = store.repo.ask("rev-parse", "--quiet", "--verify", f"{commit}:{path}")
    return store.repo.output("cat-file", "blob", blob) if blob else None
