"""Deliveries that stay in this checkout: the working tree, a patch file, and an exact edit."""

import base64
from contextlib import suppress
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.harness import Harness, is_prose
from review_memory.core.records.proposal import Delivered, FileEdit, Proposal
from review_memory.core.records.record import now
from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import Store
from review_memory.core.tree import Changes, CommitTree, Tree, WorkingTree
from review_memory.deliver.change import NeedsNewCard, changed_file, delivery_changes
from review_memory.deliver.citing import commit_message
from review_memory.deliver.commits import commit_changes, merged_text
from review_memory.guard.baseline import write_approved
from review_memory.guard.recorded_edits import record_edit
from review_memory.rules.files.choice import normal_path
from review_memory.rules.written_edits import declining

# A person's format.* and diff.* settings must not bend the patch.
_PLAIN_PATCH = (
    *("--stdout", "--binary", "--no-base", "--no-signature", "--no-cover-letter", "--no-attach", "--no-renames"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--unified=3"),
)


def write_to_working_tree(store: Store, proposal: Proposal) -> tuple[Delivered, Tree]:
    tree = WorkingTree(store.repo)
    if proposal.kind == "edit":
        location = _apply_edit(store, proposal)
    else:
        location = changed_file(tree, proposal)
        _write(store, delivery_changes(store, tree, proposal))
    return Delivered(at=now(), delivery="working-tree", location=location), tree


def write_patch(store: Store, proposal: Proposal) -> tuple[Delivered, Tree]:
    """Made against HEAD, which is where the person will apply it."""
    head = CommitTree(store.repo, "HEAD")
    tip = commit_changes(head, delivery_changes(store, head, proposal), commit_message(proposal), may_sign=False)
    file = store.reviews_dir / "patches" / f"{proposal.candidate_id}.patch"
    write_atomically(file, store.repo.output("format-patch", *_PLAIN_PATCH, "-1", tip.commit))
    shown = file.relative_to(store.repo.root) if file.is_relative_to(store.repo.root) else file
    return Delivered(at=now(), delivery="patch", location=shown.as_posix()), tip


def edit_change(store: Store, proposal: Proposal) -> tuple[str, bytes | None, bytes | None]:
    """The real file of an `edit` proposal with its bytes before and after, if it may still be made."""
    tree, name = WorkingTree(store.repo), normal_path(proposal.suggested_target)
    real = tree.resolve(name)
    if proposal.edit is None or not _may_be_edited(store, proposal, name, real):
        raise NeedsNewCard(f"This is not an edit to an agent file ({name}). Reject it.")
    if _is_for_another_worktree(store, proposal.edit):
        raise NeedsNewCard(
            f"This edit is for the worktree {proposal.edit.worktree}. "
            f"Run `review-memory review {proposal.candidate_id}` there."
        )
    before, after = _decoded(proposal.edit, proposal.edit.before), _decoded(proposal.edit, proposal.edit.after)
    if tree.content(real) not in (before, after):
        raise NeedsNewCard(f"{real} changed after this edit was proposed. Reject it, and make the edit again.")
    return real, before, after


def _is_for_another_worktree(store: Store, edit: FileEdit) -> bool:
    return edit.worktree is not None and Path(edit.worktree) != store.repo.root and Path(edit.worktree).exists()


def refreshed_edit(store: Store, proposal: Proposal) -> Proposal:
    """An open `edit` carried over to what its file holds now, where the two merge. Any other comes back as it is."""
    edit = proposal.edit
    if not proposal.is_open or edit is None or _is_for_another_worktree(store, edit):
        return proposal
    try:
        carried = _carried_over(store, proposal.suggested_target, edit)
    except (ReviewMemoryError, UnicodeDecodeError):
        return proposal
    return proposal.model_copy(update={"edit": carried})


def _carried_over(store: Store, target: str, edit: FileEdit) -> FileEdit:
    if edit.binary or not edit.before or not edit.after:
        return edit
    before, after = edit.before.encode(), edit.after.encode()
    current = WorkingTree(store.repo).read(target)
    if not current or current in (before, after):
        return edit
    merged = merged_text(store.repo, current, before, after)
    if not merged:
        return edit
    return edit.model_copy(update={"before": current.decode(), "after": merged.decode()})


def _may_be_edited(store: Store, proposal: Proposal, name: str, real: str) -> bool:
    """The guard also watches files that harness files link to, and its edit may be the repair of a broken config."""
    guarded = proposal.origin == "guard"
    harness = Harness(store.repo.root, None if guarded else store.config)
    holds_written_rule = proposal.rule_id is not None and is_prose(real)  # Such as CONTRIBUTING.
    return not harness.seals(real) and (guarded or holds_written_rule or harness.covers(name) or harness.covers(real))


def _apply_edit(store: Store, proposal: Proposal) -> str:
    real, _, after = edit_change(store, proposal)
    _write(store, declining(store, proposal))
    _write(store, {real: after}, executable=proposal.edit.executable if proposal.edit else None)
    record_edit(store, real, after, by=proposal.approval.by if proposal.approval else store.repo.person)
    return real


def _decoded(edit: FileEdit, content: str | None) -> bytes | None:
    if content is None:
        return None
    try:
        return base64.b64decode(content, validate=True) if edit.binary else content.encode()
    except ValueError:
        raise ReviewMemoryError("The proposal's edit is damaged. Reject it, and make the edit again.") from None


def _write(store: Store, changes: Changes, *, executable: bool | None = None) -> None:
    for path, content in changes.items():
        file = store.repo.root / path
        write_approved(store, path, content, executable=executable)
        if content is None:
            with suppress(OSError):
                file.parent.rmdir()  # A skill's folder goes with its last file.
