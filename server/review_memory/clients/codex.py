"""Codex: what `init` gives it, and what `doctor` checks."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from review_memory.clients.hook_protocol import CODEX
from review_memory.clients.setup.contents import (
    CALL_SECONDS,
    SERVER,
    STDIO,
    Check,
    Client,
    Settings,
    TomlTable,
    shipped,
)
from review_memory.clients.setup.hooking import guard_fires, hook_script, hook_settings
from review_memory.collect.transcripts.codex import home
from review_memory.forges.payload import dig

_CONFIG = ".codex/config.toml"
_HOOKS = ".codex/hooks.json"
_FIRST_SERVER = {**STDIO, "startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS}


def client() -> Client:
    server = TomlTable(("mcp_servers", SERVER), {**_FIRST_SERVER, "default_tools_approval_mode": "approve"})
    return Client(
        title=CODEX.title,
        files=lambda: hook_script(CODEX) | shipped("skills", ".agents/skills"),
        settings=(
            Settings((_CONFIG,), (server,), blank="", outdated=(_FIRST_SERVER,)),
            Settings((_HOOKS,), hook_settings(CODEX)),
        ),
        next_step="Restart Codex, trust this project and its hooks, and ask it to learn from your reviews.",
        checks=_checks,
        added_later=(_HOOKS, CODEX.script_path),
        signs=(".codex", "AGENTS.override.md"),
    )


def _checks(root: Path) -> Iterator[Check]:
    personal = _read(home() / "config.toml")
    enabled = dig(_read(root / _CONFIG), "features", "hooks")
    if enabled is None:
        enabled = dig(personal, "features", "hooks")
    if enabled is False:
        fix = "Remove `hooks = false` under [features] in Codex's config.toml."
        yield Check(subject="Hook", status="problem", detail="hooks are off, so nothing is guarded", fix=fix)
        return
    yield guard_fires(CODEX, root)
    trusted = dig(personal, "hooks", "state") or ()
    if (root / _HOOKS).exists() and not any(name.startswith(f"{root / _HOOKS}:") for name in trusted):
        detail = "Codex runs no hook until you have trusted it, and you have not yet"
        fix = "Start `codex` here, and trust the project and its hooks."
        yield Check(subject="Codex guard", status="warning", detail=detail, fix=fix)


def _read(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}
