"""What the guard does at each moment that a client's hooks report. The client's own file translates both ways.

Each event starts a process of its own, so the store is imported only when there is something to judge.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import NoRepository, Repository
from review_memory.core.harness import grep_pattern
from review_memory.core.store.files import write_atomically
from review_memory.guard.baseline import Baselines
from review_memory.guard.pulse import leave_mark
from review_memory.guard.snapshot import begin_quietly, end_quietly
from review_memory.guard.worktrees import notice_about, other_worktrees, start_watching

if TYPE_CHECKING:
    from review_memory.core.store.store import Store

Moment = Literal[
    "session_start", "turn_start", "before_edit", "before_command", "after_command", "before_our_tool", "turn_end"
]


class HookEvent(NamedTuple):
    client: str
    moment: Moment | None  # None for an event that does not concern the guard.
    session: str
    cwd: Path
    tool: str
    arguments: dict[str, Any]
    call: str  # The same before and after one command.


class Response(NamedTuple):
    denial: str = ""  # Why the call must not run.
    message: str = ""  # For the agent.
    notice: str = ""  # For the person.


def respond(event: HookEvent, project: Path | None) -> Response:
    """`project` is the folder that the session began in, where the client tells."""
    if event.moment is None:
        return Response()
    worktrees = _session_worktrees(project or event.cwd, event.cwd)
    if not worktrees:
        return Response()
    if event.moment == "before_our_tool":
        leave_mark(worktrees[0], event.client)
        return Response()
    if event.moment == "before_edit":
        return _before_edit(worktrees[0], event)
    try:
        if event.moment == "before_command":
            return _before_command(worktrees, event)
        if event.moment == "after_command":
            return _after_command(worktrees, event)
        return _between_turns(worktrees[0], event)
    except (OSError, ReviewMemoryError) as error:  # The command still runs, but never as if it had been watched.
        return Response(notice=f"Agent files were not compared around this command: {error}")


def _session_worktrees(project: Path, cwd: Path) -> list[Repository]:
    """The project's own, after the linked worktree that the session has moved into, if it has."""
    try:
        own = Repository.discover(project)
    except NoRepository:
        return []
    if cwd != project:
        with suppress(NoRepository):
            current = Repository.discover(cwd)
            if current != own and current.common_dir == own.common_dir:
                return [current, own]
    return [own]


def _before_edit(repo: Repository, event: HookEvent) -> Response:
    from review_memory.guard.edit import judge_edit

    with _opened(repo) as store:
        ruling = judge_edit(store, event.tool, event.arguments, event.cwd, event.session)
    return Response(denial=ruling.message) if ruling.blocked else Response()


def _before_command(worktrees: list[Repository], event: HookEvent) -> Response:
    for repo in worktrees:
        if not begin_quietly(repo, event.call, event.session):
            from review_memory.guard.shell import before_command

            with _opened(repo) as store:
                before_command(store, event.call, event.session)
    start_watching(other_worktrees(worktrees[0]))
    return Response()


def _after_command(worktrees: list[Repository], event: HookEvent) -> Response:
    """The command may have left the worktree that it began in."""
    everywhere = [worktrees[0], *other_worktrees(worktrees[0])]
    watched = [repo for repo in everywhere if event.call in Baselines(repo).load().calls]
    if not watched:
        watched = [worktrees[-1]]
    messages, notices = [], []
    for repo in watched:
        if not end_quietly(repo, event.call):
            from review_memory.guard.shell import after_command

            with _opened(repo) as store:
                report = after_command(store, event.call)
            messages.append(report.message)
            notices.append(report.notice)
    notices.append(notice_about(repo for repo in everywhere if repo not in watched))
    return Response(message=_joined("\n", messages), notice=_joined(" ", notices))


def _between_turns(own: Repository, event: HookEvent) -> Response:
    """A refused or interrupted command sends no event of its own."""
    if event.moment == "turn_end" and own.git_dir != own.common_dir:
        _note_conversation(own, event)
    notices = []
    for repo in [own, *other_worktrees(own)]:
        baselines = Baselines(repo)
        baselines.suspects.unlink(missing_ok=True)  # The person may add a link or an import.
        is_open = any(call.session == event.session for call in baselines.load().calls.values())
        if is_open and event.moment != "session_start":
            from review_memory.guard.shell import abandon_commands

            with _opened(repo) as store:
                notices.append(abandon_commands(store, session=event.session).notice)
    return Response(notice=_joined(" ", notices))


def _note_conversation(linked: Repository, event: HookEvent) -> None:
    """Once a linked worktree is removed, nothing else tells `collect` that this conversation was ours."""
    from review_memory.core.store.store import Store
    from review_memory.journal.capture import record_idle

    with Store(linked) as store:
        record_idle(store, event.client, event.session)


def _joined(separator: str, texts: Iterable[str | None]) -> str:
    return separator.join(text for text in texts if text)


@contextmanager
def _opened(repo: Repository) -> Iterator["Store"]:
    from review_memory.core.store.store import Store

    with Store(repo) as store:
        yield store
        with suppress(OSError):  # Without the list, every edit comes here.
            _list_suspects(store)


def _list_suspects(store: "Store") -> None:
    from review_memory.guard.edit import harness_of, linked_paths

    harness = harness_of(store)
    pattern = grep_pattern("files", "folders", "sealed", globs=harness.listed, paths=linked_paths(store, harness))
    write_atomically(Baselines(store.repo).suspects, f"^({pattern})(/|$)\n".encode(), sync=False)
