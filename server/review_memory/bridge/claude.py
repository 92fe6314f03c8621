"""Claude Code's hooks, with the same policy as the OpenCode plugin. Each event starts a process of its own."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from review_memory.domain.errors import ReviewMemoryError, first_problem
from review_memory.domain.record import Frozen
from review_memory.gate.guard.edit import judge_edit
from review_memory.gate.guard.shell import abandon_commands, after_command, before_command
from review_memory.git import NoRepository, Repository
from review_memory.store.store import Store

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


class _Payload(Frozen):
    hook_event_name: str
    session_id: str = ""
    cwd: Path = Field(default_factory=Path.cwd)
    tool_name: str = ""
    tool_input: dict[str, Any] = Field(default_factory=dict)
    tool_use_id: str = ""


def answer_hook(payload: bytes, project: Path | None) -> dict[str, object]:
    """An empty answer leaves the call to Claude Code's own permissions; "allow" would skip them."""
    try:
        event = _Payload.model_validate_json(payload)
    except ValidationError as error:
        raise ReviewMemoryError(f"Standard input is not a Claude Code hook payload ({first_problem(error)}).") from None
    answers = []
    for repo in _worktrees(project or event.cwd, event.cwd):
        with Store(repo) as store:
            answers.append(_answer(store, event))
        if answers[-1] and event.hook_event_name == "PreToolUse":
            break
    return next(filter(None, answers), {})


def _worktrees(project: Path, cwd: Path) -> list[Repository]:
    """The project's own, after the linked worktree that the session has moved into, if it has."""
    found: list[Repository] = []
    for folder in dict.fromkeys((project, cwd)):
        with suppress(NoRepository):
            repo = Repository.discover(folder)
            if folder == project or (found and repo != found[0] and repo.common_dir == found[0].common_dir):
                found.insert(0, repo)
    return found


def _answer(store: Store, event: _Payload) -> dict[str, object]:
    name, call = event.hook_event_name, event.tool_use_id or event.session_id
    if name == "PreToolUse" and event.tool_name in _EDITORS:
        verdict = judge_edit(store, event.tool_name, event.tool_input, event.cwd, event.session_id)
        denial = {"hookEventName": name, "permissionDecision": "deny", "permissionDecisionReason": verdict.message}
        return {"hookSpecificOutput": denial} if verdict.blocked else {}
    if name == "PreToolUse" and event.tool_name in _SHELLS:
        before_command(store, call, event.session_id)
    elif name in ("PostToolUse", "PostToolUseFailure") and event.tool_name in _SHELLS:
        if (report := after_command(store, call)).message:
            context = {"hookEventName": name, "additionalContext": report.message}
            return {"systemMessage": report.notice, "hookSpecificOutput": context}
    elif name in ("Stop", "UserPromptSubmit"):  # A refused or interrupted command sends no event of its own.
        notice = abandon_commands(store, session=event.session_id).notice
        return {"systemMessage": notice} if notice else {}
    return {}
