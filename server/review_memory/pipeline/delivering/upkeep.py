"""What every delivery of a rule carries along: records brought in step with their lines, and rejected ideas."""

from collections.abc import Iterator

from review_memory.domain.item import RULE_BRANCH_PREFIX
from review_memory.domain.proposal import Decided, Proposal
from review_memory.domain.rule import Declined, Rule
from review_memory.domain.text import one_line
from review_memory.pipeline.delivering.change import NeedsNewCard, record_path, retirement, rule_change
from review_memory.pipeline.delivering.citing import private_evidence
from review_memory.store.folder import encode
from review_memory.store.store import DECLINED_PATH, RULES_PATH, Store
from review_memory.targets.active import ActiveRule, locate_rules
from review_memory.targets.lines import RuleLine, scoped_item
from review_memory.targets.tree import Changes, Overlay, Tree, WorkingTree

BY_HAND = "a hand edit"


def delivery_changes(store: Store, tree: Tree, proposal: Proposal, line: RuleLine | None = None) -> Changes:
    """The approved change, then the upkeep."""
    if (approval := proposal.approval) is None:
        raise NeedsNewCard(f"Nobody has accepted proposal {proposal.candidate_id}.")
    changes = rule_change(tree, proposal, approval, line)
    after = Overlay(tree, changes)
    return changes | _records_in_step(store, after, approval) | dict(_rejections(store, after, approval))


def _records_in_step(store: Store, tree: Tree, approval: Decided) -> Changes:
    records = list(tree.records(RULES_PATH, Rule, store.warnings))
    active = {rule.id: rule for rule in locate_rules(tree, records)}
    changes: Changes = {}
    for record in records:
        if rule := active.get(record.id):
            if (current := _as_written(rule)) != record:
                changes[tree.resolve(record_path(record.id))] = encode(current)
        elif _was_deleted(tree, record):
            changes |= retirement(tree, record, approval, BY_HAND)
    return changes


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


def _rejections(store: Store, tree: Tree, approval: Decided) -> Iterator[tuple[str, bytes]]:
    elsewhere = _declined_elsewhere(store, approval)
    for proposal in filter(_may_be_shared, store.proposals.ranked("rejected")):
        key = proposal.candidate_id
        path = tree.resolve(f"{DECLINED_PATH}/{key}.json")
        if f"{key}.json" not in elsewhere and tree.content(path) is None and tree.read(record_path(key)) is None:
            yield path, encode(_declined(proposal))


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
