"""Stopping a write, edit or patch of a harness file before it happens."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from review_memory.core.git import Repository
from review_memory.core.harness import Harness
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.guard.proposal import how_to_ask, propose_edit, shown, standing, tolerate_broken_config
from review_memory.guard.scan import link_targets, survey
from review_memory.guard.tool_calls import DoesNotApply, IntendedEdit, changes_of
from review_memory.guard.worktrees import other_worktrees
from review_memory.journal.events import record_event

PROBE_SESSION = "review-memory doctor"

_OPENING = "[review-memory] This call was stopped and wrote nothing: files that steer agents need a person's yes."
_NO_PROPOSAL = "no proposal was made, because {}. Read the file and send the call again"


class EditRuling(Frozen):
    blocked: bool
    message: str = ""
    proposals: tuple[str, ...] = ()


def judge_edit(store: Store, tool: str, arguments: Mapping[str, Any], cwd: Path, session: str = "") -> EditRuling:
    changes = [change for change in changes_of(arguments) if "\0" not in change.path]
    guarded: list[IntendedEdit] = []
    outcomes: dict[str, Proposal | str] = {}
    for repo, its_changes in _by_worktree(store.repo, cwd, changes).items():
        visiting = repo != store.repo
        paths = _Paths(Store(repo) if visiting else store, cwd)
        files: dict[Path, list[IntendedEdit]] = {}
        for change in its_changes:
            if change not in guarded and paths.is_guarded(change.path):
                guarded.append(change)
                files.setdefault(paths.real(change.path), []).append(change)
        for file, steps in files.items():
            name = str(file) if visiting else paths.name(steps[0].path)
            outcomes[name] = _keep(paths, tool, steps, visiting=visiting)
    if not guarded:
        return EditRuling(blocked=False)
    proposals = [outcome for outcome in outcomes.values() if isinstance(outcome, Proposal)]
    ids = tuple(proposal.candidate_id for proposal in proposals)
    if session != PROBE_SESSION:
        record_event(store, "blocked", tool=tool, paths=list(outcomes), proposals=ids, session=session)
    lines = []
    for name, outcome in outcomes.items():
        fate = standing(outcome) if isinstance(outcome, Proposal) else outcome
        lines.append(f"- {shown(name)}: {fate}.")
    if others := sorted({shown(change.path) for change in changes if change not in guarded}):
        lines.append(f"Send the changes to {', '.join(others)} again, in a call of their own.")
    return EditRuling(blocked=True, message="\n".join([_OPENING, *lines, *how_to_ask(proposals)]), proposals=ids)


def _by_worktree(own: Repository, cwd: Path, changes: list[IntendedEdit]) -> dict[Repository, list[IntendedEdit]]:
    """The innermost worktree first. Our own comes last and sees every change, since a link may lead out of it."""
    found: dict[Repository, list[IntendedEdit]] = {}
    for repo in sorted(other_worktrees(own), key=lambda each: each.root, reverse=True):
        for change in changes:
            file = Path(os.path.realpath(cwd / change.path))
            is_ours = file.is_relative_to(own.root) and own.root.is_relative_to(repo.root)
            if file.is_relative_to(repo.root) and not is_ours:
                found.setdefault(repo, []).append(change)
    return found | {own: changes}


def harness_of(store: Store) -> Harness:
    return Harness(store.repo.root, tolerate_broken_config(store))


def linked_paths(store: Store, harness: Harness) -> list[str]:
    return link_targets(store.repo.root, survey(store.repo, harness).files, harness)


class _Paths:
    """The names under which a tool's path reaches a file of this worktree."""

    def __init__(self, store: Store, cwd: Path) -> None:
        self.store, self._cwd = store, cwd
        self._harness = harness_of(store)

    def real(self, path: str) -> Path:
        return Path(os.path.realpath(self._cwd / path))

    def inside(self, path: str) -> str | None:
        return self._relative(self.real(path))

    def name(self, path: str) -> str:
        return self.inside(path) or path

    def is_sealed(self, path: str) -> bool:
        ours = self.real(path).is_relative_to(self.store.ledger_dir.parent)  # Outside the root in a linked worktree.
        return ours or self._harness.seals(self.inside(path) or "")

    def is_guarded(self, path: str) -> bool:
        tidy = Path(os.path.normpath(self._cwd / path))  # Tools drop `..` before the system follows links.
        names = {self.inside(path), self._relative(tidy), self.inside(str(tidy))}
        return self.is_sealed(path) or any(self._is_harness(name) for name in names if name)

    def _is_harness(self, name: str) -> bool:
        if self._harness.covers(name):
            return True  # Even where git ignores it, which the next edit could undo.
        return not self._harness.exempts(name) and f"{name.lower()}/".startswith(self._linked)

    @cached_property
    def _linked(self) -> tuple[str, ...]:
        return tuple(f"{path.lower()}/" for path in linked_paths(self.store, self._harness))

    def _relative(self, file: Path) -> str | None:
        """Asking the system which folder is the root sees through letter case and links above it."""
        root = self.store.repo.root
        for folder in reversed(file.parents):
            if os.path.isdir(folder) and folder.samefile(root):  # noqa: PTH112 - this one never raises
                return _as_stored(root, file.relative_to(folder).parts)
        return None


def _as_stored(folder: Path, parts: tuple[str, ...]) -> str:
    """Where case does not matter, `agents.md` is the existing `AGENTS.md`."""
    names = []
    for part in parts:
        if os.path.lexists(folder / part):
            stored = [entry.name for entry in folder.iterdir()]
            if part not in stored:
                part = next((name for name in stored if name.lower() == part.lower()), part)
        names.append(part)
        folder /= part
    return "/".join(names)


def _keep(paths: _Paths, tool: str, steps: list[IntendedEdit], *, visiting: bool) -> Proposal | str:
    """The proposal that holds these changes to one file, or why there is none."""
    path = steps[0].path
    if paths.is_sealed(path):
        return "review-memory's own records are changed only through its commands"
    target = paths.inside(path)
    if not target:
        return "it is a link to a file outside this repository, which the person can edit by hand"
    try:
        before = after = _read(paths.real(path))
        for step in steps:
            source = paths.real(step.source)
            if source != paths.real(path):  # The step moves another file here.
                after = _read(source)
            after = _applied(step, after)
    except DoesNotApply as error:
        return _NO_PROPOSAL.format(error)
    except (OSError, ValueError):
        return _NO_PROPOSAL.format("the file or the new text cannot be read")
    if before == after:
        return "the call would change nothing"
    rationale = f"An agent asked for this change with its {shown(tool)} tool."
    return propose_edit(paths.store, target, before, after, rationale, visiting=visiting)


def _read(file: Path) -> bytes | None:
    if not file.exists():
        return None
    if not file.is_file():
        raise DoesNotApply("it is not a file")
    return file.read_bytes()


def _applied(step: IntendedEdit, content: bytes | None) -> bytes | None:
    text = step.apply(None if content is None else content.decode("utf-8", "surrogateescape"))
    return None if text is None else text.encode("utf-8", "surrogateescape")
