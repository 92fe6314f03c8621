"""The hook that `init` registers in a client, and `doctor`'s proof that it fires."""

import json
import os
import subprocess
from pathlib import Path

from review_memory.clients.hook_protocol import CLAUDE, CODEX, GEMINI, Dialect
from review_memory.clients.setup.contents import SERVER, Check, Setting, hook_entries
from review_memory.core.harness import grep_pattern, settings_paths
from review_memory.core.programs import find_program
from review_memory.guard.edit import PROBE_SESSION

_PROBE_SECONDS = 60


def hook_script(dialect: Dialect) -> dict[str, bytes]:
    script = Path(__file__).with_name("hook.sh").read_text(encoding="utf-8")
    for blank, text in {
        "@CLIENT@": dialect.client,
        "@FLAGS@": dialect.flags,
        "@GUARDED@": grep_pattern("files", "folders", "sealed"),
        "@EXEMPT@": grep_pattern("exempt"),
        "@SETTINGS@": " ".join(settings_paths()),
    }.items():
        script = script.replace(blank, text)
    return {dialect.script_path: script.encode()}


def hook_settings(dialect: Dialect) -> tuple[Setting, ...]:
    named = {"name": SERVER} if dialect is GEMINI else {}  # Else it shows the whole command while a hook runs.
    return hook_entries(dialect.matchers, _command(dialect), mark=dialect.script_path, **named)


def _command(dialect: Dialect) -> str:
    """A shell exits 2, which blocks the prompt, when its script is missing, has CRLF or holds conflict markers."""
    to_root = 'cd "./$(git rev-parse --show-cdup 2>/dev/null)"'
    if dialect is CLAUDE:  # It runs hooks wherever the agent's shell has gone.
        to_root = f'cd "${{CLAUDE_PROJECT_DIR:-.}}" && {to_root}'
    return (
        f"{to_root} && script=$(sed 's/[[:space:]]*$//' {dialect.script_path} 2>/dev/null) "
        f'&& sh -nc "$script" && exec sh -c "$script"; review-memory bridge {dialect.flags} || true'
    )


def is_registered(dialect: Dialect, file: Path) -> bool:
    try:
        text = file.read_bytes().decode()
        return all(entry.find(text) == entry.value for entry in hook_settings(dialect))
    except (OSError, ValueError):
        return False


def guard_fires(dialect: Dialect, root: Path) -> Check:
    """Hand the hook an edit that no agent may make, from a subfolder. Nothing is written or proposed."""
    subject = f"{dialect.title} guard"
    init = f"`review-memory init --client {dialect.client}`"
    registry = f".{dialect.client}/{'hooks' if dialect is CODEX else 'settings'}.json"
    if not is_registered(dialect, root / registry):
        detail = f"not tried, and may be off: {registry} does not hold this release's hook"
        return Check(subject=subject, status="warning", detail=detail, fix=f"Run {init}.")
    shell = find_program("sh")
    if shell is None:
        fix = "Install a POSIX shell, such as Git Bash."
        return Check(subject=subject, status="problem", detail="the hook needs `sh`, which is not on PATH", fix=fix)
    folder = (root / dialect.script_path).parent
    if not folder.is_dir():
        folder = root
    try:
        printed = subprocess.run(
            [shell, "-c", _command(dialect)],
            input=_sealed_edit(dialect, root, folder),
            cwd=folder,
            env={**os.environ, "CLAUDE_PROJECT_DIR": str(folder)},
            capture_output=True,
            timeout=_PROBE_SECONDS,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        printed = b""
    if b'"deny"' in printed:
        return Check(subject=subject, status="ok", detail="the hook stopped a trial edit")
    fix = f"Put `review-memory` on PATH, delete {dialect.script_path}, and run {init}."
    return Check(subject=subject, status="problem", detail="review-memory did not stop a trial edit", fix=fix)


def _sealed_edit(dialect: Dialect, root: Path, folder: Path) -> bytes:
    file = root / ".agent-memory" / "state" / "trial"
    patch = f"*** Begin Patch\n*** Add File: {file}\n+\n*** End Patch"
    payload = {
        "hook_event_name": dialect.before_tool,
        "session_id": PROBE_SESSION,
        "cwd": str(folder),
        "tool_name": dialect.editors[0],
        "tool_input": {"file_path": str(file), "content": "", "command": patch},
    }
    return json.dumps(payload).encode()
