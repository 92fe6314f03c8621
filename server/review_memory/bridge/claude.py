"""Claude Code's hooks, with the same policy as the OpenCode plugin.

Each event starts a process of its own, so the store is imported only when there is something to judge.
"""

import json
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from review_memory.domain.errors import ReviewMemoryError
from review_memory.gate.guard.snapshot import begin_quietly, end_quietly
from review_memory.git import NoRepository, Repository
from review_memory.harness import Harness, grep_pattern
from review_memory.store.baseline import Baselines
from review_memory.store.files import write_atomically

if TYPE_CHECKING:
    from review_memory.store.store import Store

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
_SUSPECTS = "suspects"  # The hook's script lets an edit pass by itself when the path matches nothing in this file.

Answer = dict[str, object]


class _Event(NamedTuple):
    name: str
    session: str
    cwd: Path
    tool: str
    arguments: dict[str, Any]
    call: str


def answer_hook(payload: bytes, project: Path | None) -> Answer:
    """An empty answer leaves the call to Claude Code's own permissions; "allow" would skip them."""
    event = _parse(payload)
    answers = []
    for repo in _worktrees(project or event.cwd, event.cwd):
        answers.append({} if _passes_quietly(repo, event) else _judge(repo, event))
        if answers[-1] and event.name == "PreToolUse":
            break
    return next(filter(None, answers), {})


def _parse(payload: bytes) -> _Event:
    try:
        sent = json.loads(payload)
        name, session = sent["hook_event_name"], str(sent.get("session_id", ""))
        tool, arguments = sent.get("tool_name", ""), dict(sent.get("tool_input", {}))
        return _Event(name, session, Path(sent.get("cwd", "")), tool, arguments, str(sent.get("tool_use_id", session)))
    except (ValueError, KeyError, TypeError):
        raise ReviewMemoryError("Standard input is not a Claude Code hook payload.") from None


def _worktrees(project: Path, cwd: Path) -> list[Repository]:
    """The project's own, after the linked worktree that the session has moved into, if it has."""
    found: list[Repository] = []
    for folder in dict.fromkeys((project, cwd)):
        with suppress(NoRepository):
            repo = Repository.discover(folder)
            if folder == project or (found and repo != found[0] and repo.common_dir == found[0].common_dir):
                found.insert(0, repo)
    return found


def _passes_quietly(repo: Repository, event: _Event) -> bool:
    if event.tool in _SHELLS:
        begins = event.name == "PreToolUse"
        return begin_quietly(repo, event.call, event.session) if begins else end_quietly(repo, event.call)
    if event.tool:
        return event.name != "PreToolUse" or event.tool not in _EDITORS
    baselines = Baselines(repo)
    (baselines.folder / _SUSPECTS).unlink(missing_ok=True)  # Between turns, the person may add a link.
    known = baselines.load()
    return not known or all(call.session != event.session for call in known.calls.values())


def _judge(repo: Repository, event: _Event) -> Answer:
    from review_memory.store.store import Store

    with Store(repo) as store:
        answer = _edit(store, event) if event.tool in _EDITORS else _command(store, event)
        with suppress(OSError):  # Without the list, every edit comes here.
            _list_suspects(store)
    return answer


def _edit(store: "Store", event: _Event) -> Answer:
    from review_memory.gate.guard.edit import judge_edit

    verdict = judge_edit(store, event.tool, event.arguments, event.cwd, event.session)
    denial = {"hookEventName": event.name, "permissionDecision": "deny", "permissionDecisionReason": verdict.message}
    return {"hookSpecificOutput": denial} if verdict.blocked else {}


def _command(store: "Store", event: _Event) -> Answer:
    from review_memory.gate.guard.shell import abandon_commands, after_command, before_command

    if event.name == "PreToolUse":
        before_command(store, event.call, event.session)
    elif event.tool and (report := after_command(store, event.call)).message:
        context = {"hookEventName": event.name, "additionalContext": report.message}
        return {"systemMessage": report.notice, "hookSpecificOutput": context}
    elif event.name in ("Stop", "UserPromptSubmit"):  # A refused or interrupted command sends no event of its own.
        notice = abandon_commands(store, session=event.session).notice
        return {"systemMessage": notice} if notice else {}
    return {}


def _list_suspects(store: "Store") -> None:
    from review_memory.gate.guard.edit import linked_paths
    from review_memory.gate.guard.proposal import tolerate_broken_config

    harness = Harness(store.repo.root, tolerate_broken_config(store))
    pattern = grep_pattern("files", "folders", "sealed", globs=harness.listed, paths=linked_paths(store, harness))
    write_atomically(Baselines(store.repo).folder / _SUSPECTS, f"^({pattern})(/|$)\n".encode(), sync=False)
