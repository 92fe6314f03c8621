"""Claude Code's hooks, with the same policy as the OpenCode plugin.

Each event starts a process of its own, so the store is imported only when there is something to judge.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import NoRepository, Repository
from review_memory.core.harness import Harness, grep_pattern
from review_memory.core.store.files import write_atomically
from review_memory.guard.baseline import SUSPECTS, Baselines
from review_memory.guard.snapshot import begin_quietly, end_quietly
from review_memory.guard.worktrees import notice_about, other_worktrees, start_watching

if TYPE_CHECKING:
    from review_memory.core.store.store import Store

_SHELLS = ("Bash", "PowerShell")
_EDITORS = ("Write", "Edit", "MultiEdit", "NotebookEdit")

HookReply = dict[str, object]


class _Event(NamedTuple):
    name: str
    session: str
    cwd: Path
    tool: str
    arguments: dict[str, Any]
    call: str


def answer_hook(payload: bytes, project: Path | None) -> HookReply:
    """An empty answer leaves the call to Claude Code's own permissions; "allow" would skip them."""
    event = _parse(payload)
    worktrees = _worktrees(project or event.cwd, event.cwd)
    if not worktrees:
        return {}
    if event.tool in _EDITORS and event.name == "PreToolUse":
        return _edit(worktrees[0], event)
    try:
        if not event.tool:
            return _between_turns(worktrees[0], event)
        if event.tool in _SHELLS:
            return _begin(worktrees, event) if event.name == "PreToolUse" else _end(worktrees, event)
    except (OSError, ReviewMemoryError) as error:  # The command still runs, but never as if it had been watched.
        return {"systemMessage": f"Harness files were not compared around this command: {error}"}
    return {}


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


def _edit(repo: Repository, event: _Event) -> HookReply:
    from review_memory.guard.edit import judge_edit

    with _opened(repo) as store:
        verdict = judge_edit(store, event.tool, event.arguments, event.cwd, event.session)
    denial = {"hookEventName": event.name, "permissionDecision": "deny", "permissionDecisionReason": verdict.message}
    return {"hookSpecificOutput": denial} if verdict.blocked else {}


def _begin(worktrees: list[Repository], event: _Event) -> HookReply:
    for repo in worktrees:
        if not begin_quietly(repo, event.call, event.session):
            from review_memory.guard.shell import before_command

            with _opened(repo) as store:
                before_command(store, event.call, event.session)
    start_watching(other_worktrees(worktrees[0]))
    return {}


def _end(worktrees: list[Repository], event: _Event) -> HookReply:
    """The command may have left the worktree that it began in."""
    everywhere = [worktrees[0], *other_worktrees(worktrees[0])]
    watched = [repo for repo in everywhere if event.call in Baselines(repo).load().calls] or worktrees[-1:]
    reports = []
    for repo in watched:
        if not end_quietly(repo, event.call):
            from review_memory.guard.shell import after_command

            with _opened(repo) as store:
                reports.append(after_command(store, event.call))
    elsewhere = notice_about(repo for repo in everywhere if repo not in watched)
    answer = _telling_the_person([*(report.notice for report in reports), elsewhere])
    if messages := [report.message for report in reports if report.message]:
        answer["hookSpecificOutput"] = {"hookEventName": event.name, "additionalContext": "\n".join(messages)}
    return answer


def _between_turns(own: Repository, event: _Event) -> HookReply:
    """A refused or interrupted command sends no event of its own."""
    if event.name == "Stop" and own.git_dir != own.common_dir:
        _note_conversation(own, event.session)
    notices = []
    for repo in [own, *other_worktrees(own)]:
        baselines = Baselines(repo)
        (baselines.folder / SUSPECTS).unlink(missing_ok=True)  # The person may add a link or an import.
        is_open = any(call.session == event.session for call in baselines.load().calls.values())
        if is_open and event.name in ("Stop", "UserPromptSubmit"):
            from review_memory.guard.shell import abandon_commands

            with _opened(repo) as store:
                notices.append(abandon_commands(store, session=event.session).notice)
    return _telling_the_person(notices)


def _note_conversation(linked: Repository, session: str) -> None:
    """Once a linked worktree is removed, nothing else tells `collect` that this conversation was ours."""
    from review_memory.core.store.store import Store
    from review_memory.journal.capture import record_idle

    with Store(linked) as store:
        record_idle(store, "claude", session)


def _telling_the_person(notices: list[str | None]) -> HookReply:
    text = " ".join(filter(None, notices))
    return {"systemMessage": text} if text else {}


@contextmanager
def _opened(repo: Repository) -> Iterator["Store"]:
    from review_memory.core.store.store import Store

    with Store(repo) as store:
        yield store
        with suppress(OSError):  # Without the list, every edit comes here.
            _list_suspects(store)


def _list_suspects(store: "Store") -> None:
    from review_memory.guard.edit import linked_paths
    from review_memory.guard.proposal import tolerate_broken_config

    harness = Harness(store.repo.root, tolerate_broken_config(store))
    pattern = grep_pattern("files", "folders", "sealed", globs=harness.listed, paths=linked_paths(store, harness))
    write_atomically(Baselines(store.repo).folder / SUSPECTS, f"^({pattern})(/|$)\n".encode(), sync=False)
