"""The files that a delivery changes in a tree: the rule, and the upkeep that its card listed. Nothing here writes.

A change is listed in the order in which it is safe to write, and working it out again on a half-written tree gives
the remainder.
"""

from collections.abc import Iterator
from typing import Literal

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Decided, Proposal, rule_id_of
from review_memory.core.records.record import Frozen
from review_memory.core.records.rule import Declined, EvidenceLink, Rule
from review_memory.core.store.folder import encode
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH, Store
from review_memory.core.text import digest, one_line
from review_memory.core.tree import Changes, Overlay, Tree, WorkingTree
from review_memory.deliver.citing import private_evidence, public_url, rationale
from review_memory.rules.active import find_rule, locate_rules
from review_memory.rules.files.choice import normal_path, read_target
from review_memory.rules.files.frontmatter import file_scope, new_header
from review_memory.rules.files.kinds import WITH_HEADER, kind_of
from review_memory.rules.files.markdown import Document, decode_text
from review_memory.rules.files.rule_lines import RuleLine, item_digest, rule_lines, scoped_item
from review_memory.rules.files.splice import insert_rule, remove_rule, reword_rule
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.scope import check_scope, explicit_globs
from review_memory.rules.view import RuleView

BY_HAND = "a hand edit"


class NeedsNewCard(ReviewMemoryError):
    """What the person approved can no longer be done as the card described it."""


def changed_file(tree: Tree, proposal: Proposal) -> str:
    """The real file that gains the rule's line, or loses it."""
    leaving = find_rule(tree, rule_id_of(proposal)) if proposal.kind == "retire" else None
    return tree.resolve(leaving.target if leaving else normal_path(proposal.suggested_target))


def record_path(rule_id: str) -> str:
    return f"{RULES_PATH}/{rule_id}.json"


def rule_change(tree: Tree, proposal: Proposal, approval: Decided, line: RuleLine | None = None) -> Changes:
    """`line` keeps a wording that reviewers gave the rule after its approval."""
    changes: Changes = {}
    if proposal.kind != "retire":
        changes |= _written(tree, proposal, approval, line)
    if proposal.kind in ("replace", "retire"):
        changes |= _retired(Overlay(tree, changes), proposal.rule_id or "", approval)
    return {path: content for path, content in changes.items() if content != tree.content(path)}


def is_applied(tree: Tree, proposal: Proposal) -> bool:
    """Judged by records, since a squash merge leaves no ancestry."""
    record = tree.record(RULES_PATH, Rule, rule_id_of(proposal))
    if record is None:
        return _was_retired(tree, proposal)
    if proposal.kind == "reword":
        return proposal.candidate_id in record.reworded_by
    return proposal.kind != "retire"


def _was_retired(tree: Tree, proposal: Proposal) -> bool:
    """A retirement from before the approval does not count against a rule that is being brought back."""
    declined = tree.record(DECLINED_PATH, Declined, rule_id_of(proposal))
    if declined is None or declined.reason != "retired":
        return False
    approved_at = proposal.approval.at if proposal.approval else proposal.created_at
    return proposal.kind == "retire" or declined.at >= approved_at


def retirement(tree: Tree, record: Rule, approval: Decided, by: str) -> Changes:
    """Swap a rule's record for one that tells teammates not to propose it again."""
    refs = tuple(link.item for link in record.evidence)
    gone = Declined(
        id=record.id, rule_text=record.rule_text, reason="retired", by=by, at=approval.at, evidence_refs=refs
    )
    return {tree.resolve(f"{DECLINED_PATH}/{record.id}.json"): encode(gone), tree.resolve(record_path(record.id)): None}


def _written(tree: Tree, proposal: Proposal, approval: Decided, kept: RuleLine | None) -> Changes:
    rule_id = rule_id_of(proposal)
    target = normal_path(proposal.suggested_target)
    real = tree.resolve(target)
    old = find_rule(tree, rule_id)
    if proposal.kind == "reword" and old is None:
        raise _not_here(rule_id)
    wording = clean_rule_text(kept.rule_text if kept else proposal.rule_text)
    scope = check_scope(kept.scope if kept and kept.scope else proposal.scope)

    text = read_target(tree, target)
    if text is None:
        if not approval.creates:
            raise NeedsNewCard(f"{target} no longer exists, and the card did not offer to create it.")
        text = new_header(target, wording, scope)
    reach = file_scope(target, text)
    file_states_scope = reach and explicit_globs(reach) == explicit_globs(scope)
    item = wording if file_states_scope else scoped_item(wording, scope)
    changes: Changes = {real: _with_item(text, rule_id, item, proposal).encode()}
    if old and tree.resolve(old.target) != real:
        changes |= _line_removed(tree, old.target, rule_id)

    old_record = old.record if old else None
    stated: dict[str, object] = {
        "rule_text": wording,
        "scope": scope,
        "target": real if kind_of(real) else target,
        "digest": item_digest(item),
        "review_by": proposal.review_by or (old_record.review_by if old_record else None),
    }
    record = _record(proposal, approval, old_record, stated)
    changes[tree.resolve(record_path(rule_id))] = encode(record)
    changes[tree.resolve(f"{DECLINED_PATH}/{rule_id}.json")] = None
    return changes


def _with_item(text: str, rule_id: str, item: str, proposal: Proposal) -> str:
    if any(line.id == rule_id for line in rule_lines(text)):
        return reword_rule(text, rule_id, item)
    try:
        return insert_rule(text, rule_id, item, proposal.labels)
    except ReviewMemoryError as error:
        raise ReviewMemoryError(f"{proposal.suggested_target}: {error}") from None


def _record(proposal: Proposal, approval: Decided, old: Rule | None, stated: dict[str, object]) -> Rule:
    links = [EvidenceLink(item=each.item, said_at=each.said_at, url=public_url(each)) for each in proposal.evidence]
    if old and proposal.kind == "reword":
        evidence = {link.item: link for link in old.evidence}
        for link in links:  # Updated in place, to keep what a later release added.
            evidence[link.item] = evidence.get(link.item, link).model_copy(update=dict(link))
        rewordings = tuple(dict.fromkeys([*old.reworded_by, proposal.candidate_id]))
        return old.model_copy(update=stated | {"evidence": tuple(evidence.values()), "reworded_by": rewordings})
    facts = {
        "id": proposal.candidate_id,
        "labels": proposal.labels,
        "rationale": rationale(proposal),
        "evidence": links,
    }
    return Rule.model_validate(stated | facts | {"approver": approval.by, "approved_at": approval.at})


def _retired(tree: Tree, rule_id: str, approval: Decided) -> Changes:
    record = tree.record(RULES_PATH, Rule, rule_id)
    if record is None:
        if tree.record(DECLINED_PATH, Declined, rule_id) is None:
            raise _not_here(rule_id)
        return {}
    rule = find_rule(tree, rule_id)
    changes = _line_removed(tree, rule.target, rule_id) if rule else {}
    return changes | retirement(tree, record, approval, approval.by)


def _line_removed(tree: Tree, target: str, rule_id: str) -> Changes:
    real = tree.resolve(target)
    text = remove_rule(decode_text(tree.content(real) or b"", real), rule_id)
    only_a_header = kind_of(real) in WITH_HEADER and not Document(text).body.strip()
    return {real: None if only_a_header else text.encode()}


def _not_here(rule_id: str) -> NeedsNewCard:
    return NeedsNewCard(
        f"Rule {rule_id} is not in the files that this delivery changes. Merge it first, or reject this."
    )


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
    approval = proposal.approval
    if approval is None:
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
        if record.id in active:
            current = _as_written(record, active[record.id])
            if current != record:
                chore = Chore(action="update", id=record.id, text=current.rule_text)
                yield chore, {tree.resolve(record_path(record.id)): encode(current)}
        elif _was_deleted(tree, record):
            chore = Chore(action="retire", id=record.id, text=record.rule_text)
            yield chore, retirement(tree, record, approval, BY_HAND)


def _as_written(stored: Rule, rule: RuleView) -> Rule:
    record = stored.model_copy(update={"target": rule.target})
    untouched = rule.line.item in (record.rule_text, scoped_item(record.rule_text, record.scope))
    if untouched or rule.line.digest == record.digest:
        return record
    return record.model_copy(update={"rule_text": rule.rule_text, "scope": rule.scope, "digest": rule.line.digest})


def _was_deleted(tree: Tree, record: Rule) -> bool:
    """A line that only stopped rendering, or whose file was never committed or checked out, is not deleted."""
    text = tree.text(record.target)
    if text:
        return f"rule:{record.id}" not in text
    path = f":(literal){record.target}"
    if tree.repo.ask("ls-tree", tree.commit, "--", path):
        status = tree.repo.ask("ls-files", "-t", "--", path) or ""
        return not status.startswith("S")  # A sparse checkout keeps it off the disk.
    return bool(tree.repo.ask("rev-list", "-1", tree.commit, "--", path))


def _rejections(store: Store, tree: Tree, approval: Decided) -> Iterator[tuple[Chore, Changes]]:
    rejected = list(filter(_may_be_shared, store.proposals.ranked("rejected")))
    elsewhere = _declined_elsewhere(store, approval) if rejected else set()
    for proposal in rejected:
        key = proposal.candidate_id
        path = tree.resolve(f"{DECLINED_PATH}/{key}.json")
        if f"{key}.json" in elsewhere:
            continue
        if tree.content(path) is None and tree.read(record_path(key)) is None:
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
    if proposal.kind not in ("add", "replace") or proposal.origin == "person":
        return False
    private = [one_line(citation.quote) for citation in private_evidence(proposal)]
    if proposal.draft and private:
        return False
    return not any(quote in proposal.rule_text or proposal.rule_text in quote for quote in private)
