"""A proposal in a person's own words. It goes through the gate like any other."""

from collections.abc import Sequence

from review_memory.collect.ingest import ingest
from review_memory.collect.readers.notes import note
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Item
from review_memory.core.records.proposal import Citation, Conflict, Proposal
from review_memory.core.records.record import now
from review_memory.core.similarity import KnownRules
from review_memory.core.store.store import Store
from review_memory.rules.active import active_rules
from review_memory.rules.files.choice import suggest_target
from review_memory.rules.revision import ASKED_FOR, file_once, free_id, persons_words, require_rule
from review_memory.rules.scope import check_scope, covers
from review_memory.rules.written import written_rules


def remember(store: Store, text: str, globs: Sequence[str] = (), replaces: str | None = None) -> Proposal:
    """It replaces the rule that is named, or else an active one that it plainly negates, for the same files."""
    rule_text, scope = persons_words(store, text), check_scope(globs)
    ours = active_rules(store)
    for rule in ours:
        if (rule.rule_text, rule.scope) == (rule_text, scope):
            raise ReviewMemoryError(f"Rule {rule.id} in {rule.target} says that already.")
    opposed = KnownRules((rule.rule_text, rule) for rule in ours).saying("opposite", rule_text)
    overruled = (rule for rule in opposed if scope == "repository" or covers(scope, rule.scope))
    replaced = require_rule(store, replaces) if replaces else next(overruled, None)
    by_hand = KnownRules((wording, rule) for rule in written_rules(store) for wording in rule.wordings)
    written = by_hand.saying("opposite", rule_text)
    item = _noted(store, rule_text)
    proposal = Proposal(
        candidate_id=free_id(store, "remember", rule_text, replaces or "", *scope),
        kind="replace" if replaced else "add",
        rule_id=replaced.id if replaced else None,
        rule_text=rule_text,
        scope=scope,
        evidence_refs=(item.id,),
        evidence=(_citation(item, rule_text),),
        conflicts=(
            *(Conflict(id=rule.id, text=rule.rule_text, source=rule.target) for rule in opposed[:2]),
            *(Conflict(id=rule.id, text=rule.rule_text, source=rule.target) for rule in written[:2]),
        ),
        confidence=1.0,
        rationale="Stated directly as a standing rule, so one occasion is enough.",
        suggested_target=replaced.target if replaced else suggest_target(store, scope, ("rule",), rule_text),
        created_at=now(),
        repository=store.repo.project,
        origin="person",
        rank=ASKED_FOR,
    )
    return file_once(store, proposal)


def _noted(store: Store, text: str) -> Item:
    thread = note(text, store.repo.project, role="person")
    ingest(store, [thread])
    item = store.items.get(thread.id)
    if item is None:
        raise ReviewMemoryError(
            "Those words are too slight for a rule, or were forgotten. Say in a sentence what to do."
        )
    if item.set_aside:
        raise ReviewMemoryError(f"That was set aside, because it {item.set_aside}. Word it as a convention.")
    return item


def _citation(item: Item, text: str) -> Citation:
    return Citation(
        item=item.id, source_type="note", occasion=item.occasion, said_at=item.said_at, quote=text, lesson=text
    )
