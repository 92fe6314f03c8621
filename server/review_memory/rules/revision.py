"""Proposals to reword or retire an active rule. They take the same card, gate and branch as a new one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Citation, FileEdit, Kind, Proposal
from review_memory.core.records.record import now
from review_memory.core.records.rule import Match
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest, one_line, shorten
from review_memory.core.tree import WorkingTree
from review_memory.journal.events import record_event
from review_memory.rules.active import active_rules, find_rule
from review_memory.rules.ageing import flags
from review_memory.rules.files.wording import clean_rule_text
from review_memory.rules.impact import landings
from review_memory.rules.view import RuleView
from review_memory.rules.written import find_written
from review_memory.rules.written_edits import cautions, retirement_title, retiring, rewording
from review_memory.rules.written_history import find_by_any_id

ASKED_FOR = 1000.0  # What a person just asked for ranks above everything learned.
_KEEPS_BEING_BROKEN = 3  # Occasions since its words last changed.


def require_rule(store: Store, rule_id: str) -> RuleView:
    rule = find_rule(WorkingTree(store.repo), rule_id) if store.rules.get(rule_id) else None
    if rule:
        return rule
    if written := find_written(store, rule_id):
        raise ReviewMemoryError(
            f"Rule {rule_id} is written by hand at {written.location}. "
            f"Use `review-memory reword {rule_id} TEXT` or `retire {rule_id}`."
        )
    raise ReviewMemoryError(
        f"No rule {rule_id!r} is active in this checkout. `review-memory rules` lists them; "
        "one that is still on its branch has to be merged first."
    )


def rule_in_force(store: Store, rule_id: str) -> RuleView:
    """An approved rule, or a written one."""
    written = None if store.rules.get(rule_id) else find_by_any_id(store, rule_id)
    return written or require_rule(store, rule_id)


def persons_words(store: Store, text: str) -> str:
    from review_memory.core.redaction.redactor import Redactor  # Its patterns are slow to compile.

    words = clean_rule_text(text)
    if Redactor(store.config.collect.redact).clean(words) != words:
        raise ReviewMemoryError("That holds a credential or personal data, and it would be committed. Say it without.")
    return words


def free_id(store: Store, *asked: str) -> str:
    """Asking twice gives one proposal, but a person may bring back what they once turned down."""
    name = digest(*asked)[:8]
    while True:
        earlier = store.proposals.get(name)
        if not earlier or earlier.status not in ("rejected", "retired", "superseded"):
            return name
        name = digest(name)[:8]


def file_once(store: Store, proposal: Proposal) -> Proposal:
    with store.lock():
        if earlier := store.proposals.get(proposal.key):
            store.proposals.put(earlier)  # A killed run may have written the ledger's copy alone.
            return earlier
        store.proposals.put(proposal)
    record_event(store, "proposed", proposal=proposal.key, change=proposal.kind, origin=proposal.origin)
    return proposal


def retire(store: Store, rule_id: str, reason: str = "") -> Proposal:
    rule = rule_in_force(store, rule_id)
    if reason.strip():
        why = persons_words(store, reason)
    else:
        flagged = flags(store, [rule])[rule.id]
        why = " ".join(flag.reason for flag in flagged) or "Asked for directly."
    if rule.standing == "written":
        return _propose_edit(store, rule, retiring(store, rule), retirement_title(rule.id) + rule.rule_text, why)
    return file_once(store, _about(store, rule, "retire", free_id(store, "retire", rule.id), rationale=why))


def reword(store: Store, rule_id: str, text: str) -> Proposal:
    rule = rule_in_force(store, rule_id)
    words = persons_words(store, text)
    if rule.standing == "written":
        why = f'Asked for directly. It stays under "{rule.lead_in}"' if rule.lead_in else "Asked for directly."
        return _propose_edit(store, rule, rewording(store, rule, words), f"Reword {rule.id}: {words}", why)
    if words == rule.rule_text:
        raise ReviewMemoryError(f"Rule {rule_id} says exactly that already.")
    earlier = rule.record.reworded_by if rule.record else ()
    name = free_id(store, "reword", rule.id, rule.line.digest, *earlier, words)
    return file_once(store, _about(store, rule, "reword", name, rule_text=words, rationale="Asked for directly."))


def free_edit_id(store: Store, path: str, edit: FileEdit) -> str:
    name = free_id(store, "edit", path, edit.before or "", edit.after or "")
    earlier = store.proposals.get(name)
    while earlier and earlier.status == "integrated":  # It was undone by hand, and is asked for again.
        name = free_id(store, name)
        earlier = store.proposals.get(name)
    return name


def _propose_edit(store: Store, rule: RuleView, edit: FileEdit, title: str, why: str) -> Proposal:
    name = free_edit_id(store, rule.target, edit)
    fields = {
        "rule_text": shorten(title, 300),
        "rationale": " ".join([why, *cautions(store, rule)]),
        "labels": ("rule",),
        "edit": edit,
        "delivery": "working-tree",
    }
    return file_once(store, _about(store, rule, "edit", name, **fields))


def propose_rewordings(store: Store) -> list[Proposal]:
    """Offer new words for each rule that reviewers still have to repeat. One offer for each wording."""
    complaints = defaultdict(list)
    for match in store.matches.all():
        if not match.contradicts:
            complaints[match.rule_id].append(match)
    if not complaints:
        return []
    landed = landings(store.repo)
    offered = []
    for rule in active_rules(store):
        since = landed[rule.id].changed_at if rule.id in landed else rule.since
        cited = _citations(store, [match for match in complaints[rule.id] if match.said_at > since])
        if len({citation.occasion for citation in cited}) >= _KEEPS_BEING_BROKEN:
            offered.append(file_once(store, _rewording(store, rule, cited)))
    return [proposal for proposal in offered if proposal.is_open]


def _citations(store: Store, matches: Sequence[Match]) -> list[Citation]:
    cited = []
    for match in matches:
        labeling = store.labels.readable(match.id)
        if not labeling or not labeling.has_lesson:
            continue
        item = store.items.readable(match.id)
        if item is None:
            continue
        reviewers = (comment.author for comment in item.comments if comment.role == "reviewer")
        citation = Citation(
            item=item.id,
            source_type=item.source_type,
            occasion=item.occasion,
            said_at=item.said_at,
            quote=labeling.labels[0].evidence,
            lesson=labeling.lesson,
            url=match.url,
            author=next(reviewers, None),
            quotable=item.quotable,
        )
        cited.append(citation)
    return sorted(cited, key=lambda citation: citation.said_at, reverse=True)


def _rewording(store: Store, rule: RuleView, cited: Sequence[Citation]) -> Proposal:
    """The words on offer are the fullest lesson that reviewers have taught since, for a person to edit."""
    lessons = [each.lesson for each in cited if each.quotable and one_line(each.lesson) != rule.rule_text]
    occasions = counted(len({citation.occasion for citation in cited}), "occasion")
    return _about(
        store,
        rule,
        "reword",
        digest("keeps being broken", rule.id, rule.line.digest)[:8],
        rule_text=clean_rule_text(shorten(max(lessons, key=len), 500)) if lessons else rule.rule_text,
        rationale=f"The complaint came back on {occasions} after the rule merged. Clearer words or a linter may help.",
        evidence=tuple(cited),
        evidence_refs=tuple(citation.item for citation in cited),
        origin="impact",
        confidence=0.5,
        rank=ASKED_FOR / 2,
    )


def _about(store: Store, rule: RuleView, kind: Kind, name: str, **fields: Any) -> Proposal:
    usual = {
        "rule_text": rule.rule_text,
        "labels": rule.labels,
        "scope": rule.scope,
        "suggested_target": rule.target,
        "confidence": 1.0,
        "origin": "person",
        "rank": ASKED_FOR,
    }
    fixed = {
        "candidate_id": name,
        "kind": kind,
        "rule_id": rule.id,
        "created_at": now(),
        "repository": store.repo.project,
    }
    return Proposal.model_validate(usual | fields | fixed)
