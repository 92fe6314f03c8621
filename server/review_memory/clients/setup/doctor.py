"""Checking the set-up, and naming the fix for each problem."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from review_memory.clients.setup.contents import CLIENTS, OPENCODE_SERVER
from review_memory.clients.setup.init import Step, settings_path, steps_for
from review_memory.clients.setup.probes import opencode_version, plugin_reaches_bridge, server_tools
from review_memory.core import jsonc
from review_memory.core.config import CONFIG_PATH, load_config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.programs import find_program
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import counted

_OLDEST_OPENCODE = (1, 18, 29)  # The first to load a plugin that serves both generations.
_PLUGIN = "review-capture.ts"
_INSTALL = "`uv tool install .` (or `pipx install .`) in a clone of review-memory"


class Check(Frozen):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str
    fix: str | None = None


def examine(store: Store) -> Iterator[Check]:
    program = find_program("review-memory")
    yield _settings(store.repo.root)
    yield _server(program, store.repo.root)
    clients = [name for name, client in CLIENTS.items() if _is_set_up(steps_for(store, client, remove=True))]
    if not clients:
        fix = f"Run `review-memory init`, with --client for one of: {', '.join(CLIENTS)}."
        yield Check(subject="Clients", status="problem", detail="none is set up in this repository", fix=fix)
    for name in clients:
        yield from _files(name, steps_for(store, CLIENTS[name]))
        if name == "opencode":
            yield from _opencode(store, probe=program is not None)
        if name == "claude":
            yield from _claude(store.repo.root)


def _is_set_up(removal: list[Step]) -> bool:
    """A file of the person's that merely shares a name with ours is `kept`, and proves nothing."""
    return any(step.action in ("removed", "updated") for step in removal)


def _settings(root: Path) -> Check:
    try:
        guard = load_config(root).guard
    except (ReviewMemoryError, OSError) as error:
        return Check(subject="Settings", status="problem", detail=str(error), fix=f"Correct or delete {CONFIG_PATH}.")
    return Check(subject="Settings", status="ok", detail=f'valid, with guard.shell = "{guard.shell}"')


def _server(program: str | None, root: Path) -> Check:
    if program is None:
        fix = f"Run {_INSTALL}, or start your editor with this environment active."
        return Check(subject="Server", status="problem", detail="`review-memory` is not on PATH", fix=fix)
    try:
        tools = server_tools(program, root)
    except (ReviewMemoryError, OSError) as error:
        fix = f"Run `review-memory serve` to see the whole error. To install it again, add --force to {_INSTALL}."
        return Check(subject="Server", status="problem", detail=str(error), fix=fix)
    return Check(subject="Server", status="ok", detail=f"{program} starts and offers {counted(len(tools), 'tool')}")


def _files(name: str, steps: list[Step]) -> Iterator[Check]:
    client, init = CLIENTS[name], f"`review-memory init{'' if name == 'opencode' else f' --client {name}'}`"
    if older := [step.path for step in steps if step.is_upgrade]:
        detail = f"from an earlier release: {', '.join(older)}"
        yield Check(subject=client.title, status="warning", detail=detail, fix=f"Run {init}.")
    changing = [step for step in steps if step.action in ("created", "updated", "removed")]
    if behind := [step.path for step in changing if not step.is_upgrade]:
        detail = f"missing or out of date: {', '.join(behind)}"
        yield Check(subject=client.title, status="problem", detail=detail, fix=f"Run {init}.")
    for step in steps:
        if step.action == "failed":
            detail, fix = f"{step.path}: {step.detail}", f"Put that right, then run {init}."
            yield Check(subject=client.title, status="problem", detail=detail, fix=fix)
        if step.action == "kept":
            fix = f"If you did not mean it to, delete the file or our entry in it, and run {init}."
            yield Check(subject=client.title, status="warning", detail=f"{step.path} differs from ours", fix=fix)
    if all(step.action == "unchanged" for step in steps):
        yield Check(subject=client.title, status="ok", detail=f"{counted(len(steps), 'file')} in place and up to date")
    if client.caveat:
        yield Check(subject=client.title, status="warning", detail=client.caveat)


def _opencode(store: Store, *, probe: bool) -> Iterator[Check]:
    root = store.repo.root
    yield from _opencode_entry(root, settings_path(store, CLIENTS["opencode"].settings[0]))
    yield from _second_copies(root)
    if (program := find_program("opencode")) is None:
        fix = "Install OpenCode, or put it on PATH, and run `review-memory doctor` again."
        yield Check(subject="Plugin", status="warning", detail="not tried: `opencode` is not on PATH", fix=fix)
    elif probe:
        yield _plugin(program, root)


def _opencode_entry(root: Path, path: str) -> Iterator[Check]:
    entry = None
    with suppress(OSError, ValueError):  # The check of the files has named it.
        entry = OPENCODE_SERVER.find((root / path).read_bytes().decode())
    if not isinstance(entry, dict):
        return
    if entry.get("enabled") is False or entry.get("disabled") is True:
        fix = f"Switch mcp.review-memory on in {path}."
        yield Check(subject="OpenCode", status="problem", detail="the server is switched off", fix=fix)
    if entry.get("codemode") is not False:
        detail, fix = (
            "OpenCode 2 would hide our tools behind `execute`",
            f'Set "codemode": false on our entry in {path}.',
        )
        yield Check(subject="OpenCode", status="problem", detail=detail, fix=fix)


def _second_copies(root: Path) -> Iterator[Check]:
    everywhere = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
    for folder in (everywhere / "plugins", everywhere / "plugin", root / ".opencode" / "plugin"):
        if (folder / _PLUGIN).exists():
            detail, fix = "a second copy loads too, and `init` does not update it", f"Delete {folder / _PLUGIN}."
            yield Check(subject="Plugin", status="warning", detail=detail, fix=fix)


def _plugin(program: str, root: Path) -> Check:
    try:
        version = opencode_version(program, root)
        named = f"OpenCode {'.'.join(map(str, version))}"
        if version < _OLDEST_OPENCODE:
            fix = f"Upgrade OpenCode to {'.'.join(map(str, _OLDEST_OPENCODE))} or later."
            return Check(subject="Plugin", status="problem", detail=f"{named} is too old to load it", fix=fix)
        if plugin_reaches_bridge(program, root, version[0]):
            return Check(subject="Plugin", status="ok", detail=f"loads in {named} and reaches review-memory")
    except ReviewMemoryError as error:
        return Check(subject="Plugin", status="problem", detail=str(error), fix="Run that command to see the cause.")
    fix = f"Delete .opencode/plugins/{_PLUGIN} and run `review-memory init`. `opencode --print-logs` shows the cause."
    return Check(subject="Plugin", status="problem", detail=f"does not load in {named}, so nothing is guarded", fix=fix)


def _claude(root: Path) -> Iterator[Check]:
    for file in (root / ".claude/settings.json", root / ".claude/settings.local.json"):
        with suppress(OSError, ValueError, AttributeError):
            if jsonc.loads(file.read_bytes().decode()).get("disableAllHooks"):
                fix = f"Remove disableAllHooks from .claude/{file.name}."
                yield Check(subject="Hook", status="problem", detail="hooks are off, so nothing is guarded", fix=fix)
