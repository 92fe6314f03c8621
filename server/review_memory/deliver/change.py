"""The files that a proposal changes in a tree. Nothing here writes.

A change is listed in the order in which it is safe to write, and working it out again on a half-written tree gives
the remainder.
"""

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Decided, Proposal, rule_id_of
from review_memory.core.records.rule import Declined, EvidenceLink, Rule
from review_memory.core.store.folder import encode
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH
from review_memory.core.tree import Changes, Overlay, Tree
from review_memory.deliver.citing import public_url, rationale
from review_memory.rules.active import find_rule
from review_memory.rules.files.choice import normal_path, read_target
from review_memory.rules.files.frontmatter import file_scope, new_header
from review_memory.rules.files.kinds import WITH_HEADER, kind_of
from review_memory.rules.files.markdown import Document, decode_text
from review_memory.rules.files.rule_lines import RuleLine, item_digest, rule_lines, scoped_item
from review_memory.rules.files.splice import insert_rule, remove_rule, reword_rule
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.scope import check_scope, explicit_globs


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
        declined = tree.record(DECLINED_PATH, Declined, rule_id_of(proposal))
        approved_at = proposal.approval.at if proposal.approval else proposal.created_at
        return bool(
            declined and declined.reason == "retired" and (proposal.kind == "retire" or declined.at >= approved_at)
        )
    return proposal.candidate_id in record.reworded_by if proposal.kind == "reword" else proposal.kind != "retire"


def retirement(tree: Tree, record: Rule, approval: Decided, by: str) -> Changes:
    """Swap a rule's record for one that tells teammates not to propose it again."""
    refs = tuple(link.item for link in record.evidence)
    gone = Declined(
        id=record.id, rule_text=record.rule_text, reason="retired", by=by, at=approval.at, evidence_refs=refs
    )
    return {tree.resolve(f"{DECLINED_PATH}/{record.id}.json"): encode(gone), tree.resolve(record_path(record.id)): None}


def _written(tree: Tree, proposal: Proposal, approval: Decided, kept: RuleLine | None) -> Changes:
    rule_id, target = rule_id_of(proposal), normal_path(proposal.suggested_target)
    real, old = tree.resolve(target), find_rule(tree, rule_id)
    if proposal.kind == "reword" and old is None:
        raise _not_here(rule_id)
    wording = clean_rule_text(kept.rule_text if kept else proposal.rule_text)
    scope = check_scope((kept and kept.scope) or proposal.scope)
    if (text := read_target(tree, target)) is None:
        if not approval.creates:
            raise NeedsNewCard(f"{target} no longer exists, and the card did not offer to create it.")
        text = new_header(target, wording, scope)
    reach = file_scope(target, text)
    item = wording if reach and explicit_globs(reach) == explicit_globs(scope) else scoped_item(wording, scope)
    changes: Changes = {real: _with_item(text, rule_id, item, proposal).encode()}
    if old and tree.resolve(old.target) != real:
        changes |= _line_removed(tree, old.target, rule_id)
    stated: dict[str, object] = {"rule_text": wording, "scope": scope, "target": real if kind_of(real) else target}
    review_by = proposal.review_by or (old and old.record.review_by)
    facts = stated | {"digest": item_digest(item), "review_by": review_by}
    record = _record(proposal, approval, old.record if old else None, facts)
    return changes | {tree.resolve(record_path(rule_id)): encode(record)} | _undeclined(tree, rule_id)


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


def _undeclined(tree: Tree, rule_id: str) -> Changes:
    return {tree.resolve(f"{DECLINED_PATH}/{rule_id}.json"): None}


def _retired(tree: Tree, rule_id: str, approval: Decided) -> Changes:
    record = tree.record(RULES_PATH, Rule, rule_id)
    if record is None:
        if tree.record(DECLINED_PATH, Declined, rule_id) is None:
            raise _not_here(rule_id)
        return {}
    rule = find_rule(tree, rule_id)
    return (_line_removed(tree, rule.target, rule_id) if rule else {}) | retirement(tree, record, approval, approval.by)


def _line_removed(tree: Tree, target: str, rule_id: str) -> Changes:
    real = tree.resolve(target)
    text = remove_rule(decode_text(tree.content(real) or b"", real), rule_id)
    only_a_header = kind_of(real) in WITH_HEADER and not Document(text).body.strip()
    return {real: None if only_a_header else text.encode()}


def _not_here(rule_id: str) -> NeedsNewCard:
    return NeedsNewCard(
        f"Rule {rule_id} is not in the files that this delivery changes. Merge it first, or reject this."
    )
