"""A waiting proposal as the report shows it: what would change, and what speaks for and against it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from review_memory.core.records.proposal import Proposal, scope_words, support
from review_memory.core.text import shorten
from review_memory.memory.report.evidence import Quoter, ShownEvidence, is_private
from review_memory.rules.view import RuleView

_ACTIONS = {"add": "New rule", "edit": "Edit", "reword": "Reword", "replace": "Replace", "retire": "Retire"}
_PHRASE = 4  # Words in a row that count as quoting.
_MOST_WARNINGS = 8


@dataclass(frozen=True)
class ProposalEntry:
    id: str
    action: str
    status: str
    target: str
    support: str
    evidence: ShownEvidence
    dissent: ShownEvidence
    command: str
    old: str = ""  # The words that would go.
    new: str = ""  # Those that would come.
    withheld: bool = False
    scope: str = ""
    reason: str = ""
    trial: str = ""
    warnings: tuple[str, ...] = ()


def proposal_entry(proposal: Proposal, rules: Mapping[str, RuleView], quoter: Quoter) -> ProposalEntry:
    changed = rules.get(proposal.rule_id or "")
    action, new = _action_and_words(proposal)
    old = changed.rule_text if changed else ""
    if action == "Retire" and not old:
        old = proposal.rule_text
    withheld = _gives_away_private_words(proposal)
    has_private = any(map(is_private, proposal.evidence + proposal.dissent))
    trial = proposal.trial
    was_tried = trial is not None and (trial.rule_text, trial.scope) == (proposal.rule_text, proposal.scope)
    return ProposalEntry(
        id=proposal.key,
        action=action,
        status=proposal.status,
        target=proposal.suggested_target,
        support=str(support(proposal.evidence)),
        evidence=quoter.cited(proposal.evidence),
        dissent=quoter.cited(proposal.dissent),
        command=f"review {proposal.key}" if proposal.is_open else "integrate",
        old=old,
        new="" if withheld else new,
        withheld=withheld,
        scope="" if withheld or proposal.kind == "edit" else scope_words(proposal.scope),
        reason="" if has_private else proposal.rationale,  # A model may have retold anything that it saw.
        trial=str(trial) if was_tried else "",
        warnings=() if withheld else tuple(_warnings(proposal))[:_MOST_WARNINGS],
    )


def _action_and_words(proposal: Proposal) -> tuple[str, str]:
    """A change to a written rule is an edit of its file, titled "Retire ID: …" or "Reword ID: …"."""
    action, words = _ACTIONS[proposal.kind], proposal.rule_text
    title, _, rest = words.partition(f" {proposal.rule_id}: ")
    if proposal.kind == "edit" and title in ("Retire", "Reword"):
        action, words = title, rest
    return action, "" if action == "Retire" else words


def _gives_away_private_words(proposal: Proposal) -> bool:
    """Its wording rests on private evidence alone, or repeats what only such evidence says."""
    private = [each for each in proposal.evidence if is_private(each)]
    public = [each for each in proposal.evidence if not is_private(each)]
    if not private:
        return False
    if not public:
        return True
    repeated = _phrases(proposal.rule_text)
    for citation in public:
        repeated -= _phrases(citation.quote) | _phrases(citation.lesson)
    return any(repeated & (_phrases(each.quote) | _phrases(each.lesson)) for each in private)


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[start : start + _PHRASE]) for start in range(max(len(words) - _PHRASE + 1, 1))}


def _warnings(proposal: Proposal) -> Iterator[str]:
    yield from proposal.warnings
    for conflict in proposal.conflicts:
        if conflict.source == "proposal":  # Whose words may be private.
            yield f"Proposal `{conflict.id}` says the opposite."
        else:
            yield f'{conflict.source} says the opposite: "{shorten(conflict.text, 300)}"'
    if proposal.enforce_with:
        yield f"{proposal.enforce_with} could enforce this better than a rule."
    if proposal.draft and not any(event.type == "revised" for event in proposal.history):
        yield "No model worded this draft, so check it against the quotes."
