"""OpenCode: what `init` gives it, and what `doctor` checks. Its plugin talks to `bridge/`."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from review_memory.clients.setup.contents import (
    CALL_SECONDS,
    SERVER,
    Check,
    Client,
    DefaultMember,
    JsonMember,
    Settings,
    shipped,
)
from review_memory.clients.setup.probes import opencode_version, plugin_reaches_bridge
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.programs import find_program

_OLDEST_OPENCODE = (1, 18, 29)  # The first to load a plugin that serves both generations.
_PLUGIN = "review-capture.ts"

# Code mode would put our tools behind one `execute` tool, which the subagent must not have.
_SERVER_ENTRY = JsonMember(
    ("mcp", SERVER),
    {"type": "local", "command": ["review-memory", "serve"], "codemode": False, "timeout": CALL_SECONDS * 1000},
)
# A denied tool is left out of requests. The judging subagent allows these two for itself.
_JUDGE_ONLY = tuple(DefaultMember(("permission", f"{SERVER}_{tool}"), "deny") for tool in ("label", "distill"))
_SETTINGS = Settings(
    paths=("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"),
    entries=(_SERVER_ENTRY,),
    extras=_JUDGE_ONLY,
    blank='{\n  "$schema": "https://opencode.ai/config.json"\n}\n',
)


def client() -> Client:
    return Client(
        title="OpenCode",
        files=_files,
        settings=(_SETTINGS,),
        next_step="Restart OpenCode and type /review-memory.",
        checks=_checks,
    )


def _files() -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for folder in (".opencode/plugins", ".opencode/commands", ".opencode/agents"):
        files |= shipped(folder, folder)
    return files | shipped("skills", ".opencode/skills")


def _checks(root: Path) -> Iterator[Check]:
    yield from _server_entry(root)
    yield from _second_copies(root)
    program = find_program("opencode")
    if program is None:
        fix = "Install OpenCode, or put it on PATH, and run `review-memory doctor` again."
        yield Check(subject="Plugin", status="warning", detail="not tried: `opencode` is not on PATH", fix=fix)
    elif find_program("review-memory"):  # Without it, the plugin has nothing to reach.
        yield _plugin(program, root)


def _server_entry(root: Path) -> Iterator[Check]:
    path = _SETTINGS.path_in(root)
    entry = None
    with suppress(OSError, ValueError):  # The check of the files has named it.
        entry = _SERVER_ENTRY.find((root / path).read_bytes().decode())
    if not isinstance(entry, dict):
        return
    if entry.get("enabled") is False or entry.get("disabled") is True:
        fix = f"Switch mcp.review-memory on in {path}."
        yield Check(subject="OpenCode", status="problem", detail="the server is switched off", fix=fix)
    if entry.get("codemode") is not False:
        detail = "OpenCode 2 would hide our tools behind `execute`"
        fix = f'Set "codemode": false on our entry in {path}.'
        yield Check(subject="OpenCode", status="problem", detail=detail, fix=fix)


def _second_copies(root: Path) -> Iterator[Check]:
    everywhere = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
    for folder in (everywhere / "plugins", everywhere / "plugin", root / ".opencode" / "plugin"):
        if (folder / _PLUGIN).exists():
            detail = "a second copy loads too, and `init` does not update it"
            fix = f"Delete {folder / _PLUGIN}."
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
