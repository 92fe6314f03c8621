"""A proposal in a person's own words. It goes through the gate like any other."""

from collections.abc import Sequence

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.item import Item
from review_memory.domain.proposal import Citation, Conflict, Proposal
from review_memory.domain.record import now
from review_memory.domain.text import digest, one_line
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh
from review_memory.matching.similarity import KnownRules
from review_memory.pipeline.ingest import ingest
from review_memory.redaction import Redactor
from review_memory.sources.notes import note
from review_memory.store.store import Store
from review_memory.targets.active import active_rules
from review_memory.targets.choice import suggest_target
from review_memory.targets.scope import check_scope
from review_memory.targets.wording import clean_rule_text
from review_memory.targets.written import written_rules

_ABOVE_LEARNED = 1000.0  # What a person just asked for is the first thing that they are shown.


def remember(store: Store, text: str, globs: Sequence[str] = ()) -> Proposal:
    rule_text, scope = clean_rule_text(text), check_scope(globs)
    if Redactor(store.config.collect.redact).clean(rule_text) != rule_text:
        raise ReviewMemoryError("That holds a credential or personal data, and rules are committed. Say it without.")
    ours = KnownRules((rule.rule_text, rule) for rule in active_rules(store))
    if same := [rule for rule in ours.saying("same", rule_text) if one_line(rule.rule_text) == rule_text]:
        raise ReviewMemoryError(f"Rule {same[0].id} in {same[0].target} says that already.")
    replaced = next(iter(ours.saying("opposite", rule_text)), None)
    written = KnownRules((rule.text, rule) for rule in written_rules(store)).saying("opposite", rule_text)
    item = _noted(store, rule_text)
    with store.lock():
        name = _free_id(store, rule_text, *scope)
        if earlier := store.proposals.get(name):
            return earlier
        proposal = Proposal(
            candidate_id=name,
            kind="replace" if replaced else "add",
            rule_id=replaced.id if replaced else None,
            rule_text=rule_text,
            scope=scope,
            evidence_refs=(item.id,),
            evidence=(_citation(item, rule_text),),
            conflicts=(
                *([Conflict(id=replaced.id, text=replaced.rule_text, source=replaced.target)] if replaced else []),
                *(Conflict(id=rule.id, text=rule.text, source=rule.source) for rule in written[:2]),
            ),
            confidence=1.0,
            rationale="Stated directly as a standing rule, so one occasion is enough.",
            suggested_target=replaced.target if replaced else suggest_target(store, scope, ("rule",), rule_text),
            created_at=now(),
            repository=store.repo.project,
            origin="person",
            rank=_ABOVE_LEARNED,
        )
        store.proposals.put(proposal)
    record_event(store, "remembered", proposal=name)
    refresh(store)
    return proposal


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


def _free_id(store: Store, *words: str) -> str:
    """Saying it twice gives one proposal, but a person may bring back what they once turned down."""
    name = digest("remember", *words)[:8]
    while (earlier := store.proposals.get(name)) and earlier.status in ("rejected", "retired", "superseded"):
        name = digest(name)[:8]
    return name


def _citation(item: Item, text: str) -> Citation:
    return Citation(
        item=item.id, source_type="note", occasion=item.occasion, said_at=item.said_at, quote=text, lesson=text
    )
