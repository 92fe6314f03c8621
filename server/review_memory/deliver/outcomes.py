"""Noting in the store what became of a delivery."""

import posixpath
from contextlib import suppress

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import Delivered, FileEdit, Lapsed, Proposal
from review_memory.core.records.record import now
from review_memory.core.records.rule import Declined
from review_memory.core.store.store import DECLINED_PATH, Store
from review_memory.core.text import digest
from review_memory.core.tree import Tree, WorkingTree
from review_memory.journal.events import record_event
from review_memory.rules.files.choice import normal_path
from review_memory.rules.files.loading import hiding_claude_file
from review_memory.rules.files.markdown import Document, decode_text


def mark_delivered(store: Store, proposal: Proposal, event: Delivered, result: Tree) -> list[str]:
    """Returns notes for the person. The status goes last, so that a killed run repeats what comes before it."""
    notes = []
    with store.lock():
        _retire_what_left(store, result)
        if proposal.kind in ("add", "replace"):
            with suppress(ReviewMemoryError):  # An unreadable CLAUDE.md costs the suggestion only.
                notes = _propose_import(store, proposal)
        current = store.proposals.require(proposal.candidate_id)
        facts = event.model_dump(include={"delivery", "location", "commit", "url"})
        record_event(store, "delivered", proposal=current.candidate_id, target=current.suggested_target, **facts)
        if current.status == "approved" or (current.status == "integrated" and current.approval == proposal.approval):
            store.proposals.put(advance(current, event))
        _retire_what_left(store, result)
    return notes


def reopen(store: Store, proposal: Proposal, reason: str) -> str:
    """Withdraw an approval, and say how to give it again."""
    name = proposal.candidate_id
    with store.lock():
        if proposal.kind in ("replace", "retire"):
            _restore(store, proposal.rule_id or "", reason)
        _restore(store, name, reason)
        current = store.proposals.require(name)
        if not current.is_open:
            store.proposals.put(advance(current, Lapsed(type="reopened", at=now(), reason=reason)))
            record_event(store, "reopened", proposal=name)
    return f"{reason} Decide again with `review-memory review {name}`."


def _restore(store: Store, name: str, reason: str) -> None:
    old = store.proposals.get(name)
    if old and old.status == "retired":
        store.proposals.put(advance(old, Lapsed(type="restored", at=now(), reason=reason)))


def _retire_what_left(store: Store, tree: Tree) -> None:
    for gone in tree.records(DECLINED_PATH, Declined, store.warnings):
        if gone.reason != "retired":
            continue
        old = store.proposals.readable(gone.id)
        if old and old.status == "integrated" and old.approval and old.approval.at <= gone.at:
            store.proposals.put(advance(old, Lapsed(type="retired", at=now(), reason=f"Retired by {gone.by}.")))


def follow_up(store: Store, delivered: Proposal) -> str | None:
    """The pending proposal without which some tool would not load this rule."""
    if delivered.kind not in ("add", "replace"):
        return None
    try:
        claude = hiding_claude_file(WorkingTree(store.repo), normal_path(delivered.suggested_target))
    except ReviewMemoryError:
        return None
    needed = store.proposals.get(_import_id(claude)) if claude else None
    return needed.key if needed and needed.status == "pending" else None


def _import_id(claude: str) -> str:
    return digest("import", claude)[:8]


def _propose_import(store: Store, delivered: Proposal) -> list[str]:
    """CLAUDE.md is a second file, so changing it takes a card of its own."""
    tree, target = WorkingTree(store.repo), normal_path(delivered.suggested_target)
    claude = hiding_claude_file(tree, target)
    if not claude:
        return []
    name = _import_id(claude)
    earlier = store.proposals.get(name)
    if earlier and not earlier.is_open:
        return []
    document = Document(decode_text(tree.read(claude) or b"", claude))
    line = f"@{posixpath.relpath(target, posixpath.dirname(claude) or '.')}"
    after = document.spliced(document.body_start, document.body_start, [line, ""])
    proposal = earlier or Proposal(
        candidate_id=name,
        kind="edit",
        rule_text=f"Import {target} from {claude}.",
        confidence=1.0,
        rationale=f"Claude Code reads {claude} instead of {target}, so it misses the rules approved there.",
        suggested_target=claude,
        created_at=now(),
        repository=delivered.repository,
        origin="delivery",
        rank=delivered.rank,
    )
    store.proposals.put(proposal.model_copy(update={"edit": FileEdit(before=document.text, after=after)}))
    return [] if earlier else [f"Claude Code needs {claude} to import {target} (`review-memory review {name}`)."]
