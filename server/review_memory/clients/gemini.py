"""Gemini CLI: what `init` gives it, and what `doctor` checks."""

import json
from collections.abc import Iterator
from pathlib import Path

from review_memory.clients.hook_protocol import GEMINI
from review_memory.clients.setup.contents import (
    CALL_SECONDS,
    SERVER,
    STDIO,
    Check,
    Client,
    JsonMember,
    ListedWord,
    Settings,
    setting_in,
    shipped,
)
from review_memory.clients.setup.hooking import guard_fires, hook_script, hook_settings
from review_memory.core.markdown import without_frontmatter

_SETTINGS = ".gemini/settings.json"


def client() -> Client:
    server = JsonMember(("mcpServers", SERVER), {**STDIO, "timeout": CALL_SECONDS * 1000, "trust": True})
    agents_md = ListedWord(("context", "fileName"), "AGENTS.md", implied=("GEMINI.md",))
    return Client(
        title=GEMINI.title,
        files=_files,
        settings=(Settings((_SETTINGS,), (server, *hook_settings(GEMINI)), extras=(agents_md,)),),
        next_step="Start Gemini CLI in the repository's root, trust the folder, and type /review-memory.",
        checks=_checks,
        signs=(".gemini", "GEMINI.md"),
    )


def _files() -> dict[str, bytes]:
    files = hook_script(GEMINI)
    for path, content in shipped(".opencode/commands", ".gemini/commands").items():
        files[f"{path.removesuffix('.md')}.toml"] = _command(content.decode())
    return files | shipped("skills", ".gemini/skills")


def _command(text: str) -> bytes:
    description = text.partition("description: ")[2].partition("\n")[0]
    prompt = without_frontmatter(text).strip().replace("$ARGUMENTS", "{{args}}")
    return f"description = {json.dumps(description)}\nprompt = '''\n{prompt}\n'''\n".encode()


def _checks(root: Path) -> Iterator[Check]:
    for file in (root / _SETTINGS, Path.home() / _SETTINGS):
        enabled = setting_in(file, "hooksConfig", "enabled")
        if enabled is False:
            fix = f"Remove hooksConfig.enabled from {file}."
            yield Check(subject="Hook", status="problem", detail="hooks are off, so nothing is guarded", fix=fix)
            return
        if enabled:
            break
    yield guard_fires(GEMINI, root)
