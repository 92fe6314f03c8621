"""Proposals to reword or retire a written rule. It has no record, so each is an exact edit to its file."""

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import FileEdit, Proposal
from review_memory.core.records.rule import Declined
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.folder import encode
from review_memory.core.store.store import DECLINED_PATH, Store
from review_memory.core.tree import Changes, WorkingTree
from review_memory.rules.files.generated import generator_of
from review_memory.rules.files.markdown import Document, decode_text
from review_memory.rules.files.passages import passages
from review_memory.rules.files.rewriting import with_new_words, without_passage
from review_memory.rules.files.rule_lines import RuleLine, rule_lines
from review_memory.rules.view import RuleView
from review_memory.rules.written import bare_words, find_written, reserve, rules_in
from review_memory.rules.written_files import Source


def retiring(store: Store, rule: RuleView) -> FileEdit:
    before = _text(store, rule)
    after = before
    for passage in reversed(_passages(rule, before)):
        _refuse_a_lead_in(rule, after, passage)
        others = [*rule_lines(after), *(each.line for each in _rules(rule, after))]
        after = without_passage(after, passage, [each.line for each in others])
    return FileEdit(before=before, after=after)


def retirement_title(rule_id: str) -> str:
    return f"Retire {rule_id}: "


def declining(store: Store, proposal: Proposal) -> Changes:
    """The record that keeps a retired rule from being proposed again. Ask before its line is gone."""
    name, approval = proposal.rule_id, proposal.approval
    if not (name and approval and proposal.rule_text.startswith(retirement_title(name))):
        return {}
    rule = find_written(store, name)
    if not rule:
        return {}
    asked = [match.id for match in store.matches.all() if match.rule_id == name and not match.contradicts]
    gone = Declined(
        id=name,
        rule_text=Redactor(store.config.collect.redact).clean(rule.rule_text),
        reason="retired",
        by=approval.by,
        at=approval.at,
        evidence_refs=tuple(asked),
    )
    return {WorkingTree(store.repo).resolve(f"{DECLINED_PATH}/{name}.json"): encode(gone)}


def _refuse_a_lead_in(rule: RuleView, text: str, passage: RuleLine) -> None:
    """Without its "Never:", a list would ask for the opposite."""
    if any(each.line == passage.line and each.announces and each.led for each in passages(Document(text))):
        raise ReviewMemoryError(
            f"The list under {rule.location} takes its meaning from rule {rule.id}. Retire its items first, "
            f"or shorten it: review-memory reword {rule.id} TEXT"
        )


def rewording(store: Store, rule: RuleView, words: str) -> FileEdit:
    """The lead-in stays, since other rules share it. The rule keeps its id."""
    own_words = words.removeprefix(rule.lead_in).strip() or words
    if own_words == rule.line.item:
        raise ReviewMemoryError(f"Rule {rule.id} says exactly that already.")
    before = _text(store, rule)
    places = _passages(rule, before)
    after = before
    for passage in reversed(places):
        after = with_new_words(after, passage, own_words)
    for reworded in _rules(rule, after):
        if reworded.line.line == places[0].line:
            reserve(store, bare_words(reworded.rule_text), rule.id)
    return FileEdit(before=before, after=after)


def cautions(store: Store, rule: RuleView) -> list[str]:
    """What keeps an edit to this one file from having its whole effect."""
    said = []
    elsewhere = [copy.location for copy in rule.copies if copy.target != rule.target]
    if elsewhere:
        said.append(f"It is also written at {', '.join(elsewhere)}, which this leaves alone.")
    if here := [copy.location for copy in rule.copies if copy.target == rule.target]:
        said.append(f"The same words at {', '.join(here)} change too.")
    if not rule.guarded:
        said.append(f"The change counts once {rule.target} is merged into the default branch.")
    if generator := generator_of(WorkingTree(store.repo), rule.target):
        said.append(f"{rule.target} looks generated ({generator.sign}), so change its source too.")
    return said


def _text(store: Store, rule: RuleView) -> str:
    return decode_text(WorkingTree(store.repo).read(rule.target) or b"", rule.target)


def _rules(rule: RuleView, text: str) -> list[RuleView]:
    return list(rules_in(Source(rule.target, text, rule.scope, rule.guarded)))


def _passages(rule: RuleView, text: str) -> list[RuleLine]:
    """Found by their words, because the rule may have been read from the default branch."""
    wording = bare_words(rule.rule_text)
    found = [each.line for each in _rules(rule, text) if bare_words(each.rule_text) == wording]
    if not found:
        raise ReviewMemoryError(
            f"This checkout's {rule.target} does not hold rule {rule.id} as the default branch has it. "
            "Merge your change to that file, or bring the checkout up to date."
        )
    return found
