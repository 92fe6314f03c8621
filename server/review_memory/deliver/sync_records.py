"""What a delivery carries along if its card listed it: records brought in step, and rejected ideas."""

from collections.abc import Iterator
from typing import Literal

from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Decided, Proposal
from review_memory.core.records.record import Frozen
from review_memory.core.records.rule import Declined, Rule
from review_memory.core.store.folder import encode
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH, Store
from review_memory.core.text import digest, one_line
from review_memory.core.tree import Changes, Overlay, Tree, WorkingTree
from review_memory.deliver.change import NeedsNewCard, record_path, retirement, rule_change
from review_memory.deliver.citing import private_evidence
from review_memory.rules.active import ActiveRule, locate_rules
from review_memory.rules.files.rule_lines import RuleLine, scoped_item

BY_HAND = "a hand edit"


class Chore(Frozen):
    """A change beside the approved one."""

    action: Literal["retire", "update", "decline"]
    id: str
    text: str

    @property
    def key(self) -> str:
        return f"{self.action} {self.id} {digest(self.text)[:8]}"


def delivery_changes(store: Store, tree: Tree, proposal: Proposal, line: RuleLine | None = None) -> Changes:
    """The approved change, then the upkeep. What came up after the card waits for the next card."""
    if (approval := proposal.approval) is None:
        raise NeedsNewCard(f"Nobody has accepted proposal {proposal.candidate_id}.")
    changes = rule_change(tree, proposal, approval, line)
    if approval.carries == ():
        return changes
    for chore, more in upkeep(store, Overlay(tree, changes), approval).items():
        if approval.carries is None or chore.key in approval.carries:
            changes |= more
    return changes


def upkeep(store: Store, tree: Tree, approval: Decided) -> dict[Chore, Changes]:
    """`tree` already holds the approved change."""
    return dict([*_records_in_step(store, tree, approval), *_rejections(store, tree, approval)])


def _records_in_step(store: Store, tree: Tree, approval: Decided) -> Iterator[tuple[Chore, Changes]]:
    records = list(tree.records(RULES_PATH, Rule, store.warnings))
    active = {rule.id: rule for rule in locate_rules(tree, records)}
    for record in records:
        if rule := active.get(record.id):
            if (current := _as_written(rule)) != record:
                chore = Chore(action="update", id=record.id, text=current.rule_text)
                yield chore, {tree.resolve(record_path(record.id)): encode(current)}
        elif _was_deleted(tree, record):
            chore = Chore(action="retire", id=record.id, text=record.rule_text)
            yield chore, retirement(tree, record, approval, BY_HAND)


def _as_written(rule: ActiveRule) -> Rule:
    record = rule.record.model_copy(update={"target": rule.target})
    untouched = rule.line.item in (record.rule_text, scoped_item(record.rule_text, record.scope))
    if untouched or rule.line.digest == record.digest:
        return record
    return record.model_copy(update={"rule_text": rule.rule_text, "scope": rule.scope, "digest": rule.line.digest})


def _was_deleted(tree: Tree, record: Rule) -> bool:
    """A line that only stopped rendering, or whose file was never committed or checked out, is not deleted."""
    if text := tree.text(record.target):
        return f"rule:{record.id}" not in text
    path = f":(literal){record.target}"
    if tree.repo.ask("ls-tree", tree.commit, "--", path):
        return not (tree.repo.ask("ls-files", "-t", "--", path) or "").startswith("S")
    return bool(tree.repo.ask("rev-list", "-1", tree.commit, "--", path))


def _rejections(store: Store, tree: Tree, approval: Decided) -> Iterator[tuple[Chore, Changes]]:
    rejected = list(filter(_may_be_shared, store.proposals.ranked("rejected")))
    elsewhere = _declined_elsewhere(store, approval) if rejected else set()
    for proposal in rejected:
        key = proposal.candidate_id
        path = tree.resolve(f"{DECLINED_PATH}/{key}.json")
        if f"{key}.json" not in elsewhere and tree.content(path) is None and tree.read(record_path(key)) is None:
            yield Chore(action="decline", id=key, text=proposal.rule_text), {path: encode(_declined(proposal))}


def _declined(proposal: Proposal) -> Declined:
    answer = next(event for event in reversed(proposal.history) if isinstance(event, Decided))
    return Declined(
        id=proposal.candidate_id,
        rule_text=proposal.rule_text,
        reason="rejected",
        by=answer.by,
        at=answer.at,
        evidence_refs=proposal.evidence_refs,
    )


def _declined_elsewhere(store: Store, approval: Decided) -> set[str]:
    """Git refuses a merge that brings a file which the checkout holds untracked, so only one of them gets it."""
    repo = store.repo
    if approval.delivery == "working-tree":
        added = repo.ask("log", f"--branches={RULE_BRANCH_PREFIX}*", "--format=", "--name-only", "--", DECLINED_PATH)
        return {path.rpartition("/")[2] for path in (added or "").splitlines()}
    tracked = repo.ask("ls-tree", "--name-only", f"HEAD:{DECLINED_PATH}") or ""
    return set(WorkingTree(repo).names(DECLINED_PATH)) - set(tracked.splitlines())


def _may_be_shared(proposal: Proposal) -> bool:
    """A rejected idea stays local when its wording is, or may be, somebody's private words."""
    private = [one_line(citation.quote) for citation in private_evidence(proposal)]
    repeats = any(quote in proposal.rule_text or proposal.rule_text in quote for quote in private)
    own_words = proposal.origin == "person" or (proposal.draft and private) or repeats
    return proposal.kind in ("add", "replace") and not own_words
