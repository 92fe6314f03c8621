"""Keeping a change that the guard stopped, as a proposal that a person can accept."""

import base64
from itertools import count

from review_memory.core.config import Config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import FileEdit, Proposal
from review_memory.core.records.record import now
from review_memory.core.store.store import Store
from review_memory.core.text import digest, one_line, strip_hidden

_RANK = 1000.0  # An agent is waiting for the answer, so these come before distilled rules.


def tolerate_broken_config(store: Store) -> Config:
    """A typo in config.toml must not switch the guard off."""
    try:
        return store.config
    except (ReviewMemoryError, OSError):
        store.use_config(Config())
        return store.config


def propose_edit(
    store: Store,
    path: str,
    before: bytes | None,
    after: bytes | None,
    rationale: str,
    *,
    executable: bool | None = None,
    visiting: bool = False,
) -> Proposal:
    """Durable on return. The same change gives the same proposal until that one has been delivered.

    `visiting` says that the agent works in another worktree than the store's.
    """
    repo = store.repo
    worktree = str(repo.root) if visiting or repo.git_dir != repo.common_dir else None
    edit = _file_edit(before, after).model_copy(update={"executable": executable, "worktree": worktree})
    for attempt in count():
        candidate_id = digest(path, edit.model_dump_json(exclude=edit.unused), str(attempt))[:8]
        known = store.proposals.get(candidate_id)
        if not known:
            break
        if known.edit == edit and (known.is_open or known.status in ("approved", "rejected")):
            return known
    proposal = Proposal(
        candidate_id=candidate_id,
        kind="edit",
        rule_text=f"{_verb(before, after)} {shown(path)}",
        confidence=1.0,
        rationale=rationale,
        suggested_target=path,
        created_at=now(),
        repository=repo.project,
        origin="guard",
        rank=_RANK,
        edit=edit,
        delivery="working-tree",
    )
    store.proposals.add_without_waiting(proposal)
    return proposal


def _verb(before: bytes | None, after: bytes | None) -> str:
    if before is None:
        return "Create"
    return "Delete" if after is None else "Edit"


def standing(proposal: Proposal) -> str:
    """Where the change is now, in words for the agent."""
    name = proposal.candidate_id
    if proposal.status == "rejected":
        return f"the person already rejected this very change (proposal {name}), so leave it"
    if proposal.status == "approved":
        return f"the person already accepted this change (proposal {name}); `review-memory integrate` applies it"
    if proposal.edit and proposal.edit.worktree:
        return f"the change is kept as proposal {name}, to be accepted in {shown(proposal.edit.worktree)}"
    return f"the change is kept as proposal {name}"


def how_to_ask(proposals: list[Proposal]) -> list[str]:
    waiting = [proposal.candidate_id for proposal in proposals if proposal.is_open]
    if not waiting:
        return []
    return [
        "Call the review-memory `approve` tool with the proposal's id: the person sees the diff, and their yes "
        f"applies it. They can also run `{review_command(waiting)}` in a terminal. Try no other route to the file."
    ]


def review_command(ids: list[str]) -> str:
    if len(ids) > 3:
        return "review-memory review"
    return " ".join(["review-memory review", *ids])


def shown(path: str) -> str:
    return one_line(strip_hidden(path))


def _file_edit(before: bytes | None, after: bytes | None) -> FileEdit:
    try:
        return FileEdit(before=_as_text(before), after=_as_text(after))
    except UnicodeDecodeError:
        return FileEdit(before=_as_base64(before), after=_as_base64(after), binary=True)


def _as_text(content: bytes | None) -> str | None:
    return None if content is None else content.decode()


def _as_base64(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()
