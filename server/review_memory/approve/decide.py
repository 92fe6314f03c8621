"""The only road from a proposal to a harness file: show a card, take the answer, deliver.

Every channel comes here through `dialogue`, so they all share one set of checks.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Literal

from review_memory.approve.card import Card, card_for
from review_memory.approve.consent import Shown, open_request, redeem
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import (
    Channel,
    Decided,
    Delivery,
    Lapsed,
    Proposal,
    Revised,
    Scope,
    scope_words,
)
from review_memory.core.records.record import Frozen, now
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.deliver.checkout import refreshed_edit
from review_memory.deliver.integrate import integrate
from review_memory.deliver.outcomes import follow_up
from review_memory.deliver.plan import Plan, learn_base, plan
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh
from review_memory.rules.files.choice import check_target
from review_memory.rules.reach import typed_globs
from review_memory.rules.revision import persons_words
from review_memory.rules.scope import check_scope
from review_memory.rules.today import looked_at_again

Decision = Literal["defer", "accept", "edit", "retarget", "reject"]

# Defer comes first, because a form's Enter key takes the first choice.
_CHOICES: dict[str, tuple[Decision, ...]] = {
    "edit": ("defer", "accept", "reject"),
    "retire": ("defer", "accept", "retarget", "reject"),
}
ALL_CHOICES: tuple[Decision, ...] = ("defer", "accept", "edit", "retarget", "reject")
_LONGEST_REASON = 240


class TooLongForCard(ReviewMemoryError):
    pass


@dataclass(frozen=True)
class Question:
    request: str  # The secret that `answer` takes, once.
    proposal_id: str
    layout: Card
    choices: tuple[Decision, ...]
    rule_text: str
    scope: Scope
    target: str
    delivery: Delivery

    @property
    def card(self) -> str:
        return self.layout.text()

    @property
    def placing(self) -> str:
        """What `retarget` would change."""
        return f"{self.target}, for {scope_words(self.scope)}, as {self.delivery}"

    @property
    def legend(self) -> str:
        """It goes above the card, because a short screen cuts off the choices below it."""
        return "Choices: " + "  ".join(f"{number} {choice}" for number, choice in enumerate(self.choices, 1))


class Answer(Frozen):
    """`edit` reads `rule_text`, `reject` `reason`, and `retarget` the others. None keeps what the proposal has."""

    decision: Decision
    rule_text: str | None = None
    scope: Scope | None = None
    target: str | None = None
    delivery: Delivery | None = None
    review_by: date | None = None
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    outcome: Literal["integrated", "approved", "rejected", "deferred", "ask_again", "expired", "needs_human"]
    message: str
    next: Question | None = None  # The second card, with `ask_again`.
    follow_up: str | None = None  # A proposal that the accepted rule needs in order to load. Its card comes next.


def terminal_command(proposal_id: str) -> str:
    return f"review-memory review {proposal_id}"


def require_open(store: Store, proposal_id: str) -> Proposal:
    proposal = store.proposals.require(proposal_id)
    if not proposal.is_open:
        steps = {"approved": "integrate", "rejected": f"review {proposal_id}"}
        step = steps.get(proposal.status, f"show {proposal_id}")
        raise ReviewMemoryError(f"Proposal {proposal_id} is already {proposal.status}. Run `review-memory {step}`.")
    return proposal


def reconsider(store: Store, proposal_id: str) -> None:
    """Undo a rejection. Only a channel that heard the person itself may call this."""
    with store.lock():
        proposal = store.proposals.require(proposal_id)
        if proposal.status != "rejected":
            return
        undone = Lapsed(type="reopened", at=now(), reason=f"{store.repo.person} undid the rejection.")
        store.proposals.put(advance(proposal, undone))
        record_event(store, "reopened", proposal=proposal_id)
    refresh(store)


def preview(store: Store, proposal: Proposal) -> Card:
    """What its card would say. Nothing can answer this one, and it uses no network."""
    current = looked_at_again(store, proposal)
    return card_for(current, _plan_or_problem(store, current))


def turn_down(store: Store, listed: Sequence[Proposal], decision: Literal["reject", "defer"], reason: str = "") -> None:
    """Reject or defer proposals that a person picked from a list on a terminal: all of them, or none."""
    given = Answer(decision=decision, reason=reason)
    with store.lock():
        for seen in listed:
            if require_open(store, seen.key).change_digest("branch") != seen.change_digest("branch"):
                raise ReviewMemoryError(f"Proposal {seen.key} changed after it was listed. Nothing was changed.")
        for proposal in store.proposals.many(seen.key for seen in listed):
            delivery = proposal.delivery or "branch"
            digest = proposal.change_digest(delivery)
            shown = Shown(
                proposal=proposal.key, channel="terminal", digest=digest, delivery=delivery, fingerprint=None, quoted=()
            )
            _apply(store, proposal, shown, given)
    refresh(store)


def ask(store: Store, proposal_id: str, channel: Channel) -> Question:
    learn_base(store, require_open(store, proposal_id))
    return _question(store, proposal_id, channel)


def _question(store: Store, proposal_id: str, channel: Channel) -> Question:
    proposal = looked_at_again(store, _current(store, proposal_id))
    change = _plan_or_problem(store, proposal)
    whole = card_for(proposal, change)
    card = whole if channel == "terminal" else whole.compact()
    if card is None:
        raise TooLongForCard(
            f"Proposal {proposal_id} is too long for a card here, and nothing was changed. "
            f"To decide on it, run `{terminal_command(proposal_id)}` in a terminal."
        )
    delivery: Delivery = proposal.delivery or "branch"
    fingerprint = None
    if isinstance(change, Plan):
        delivery, fingerprint = change.delivery, change.fingerprint
    shown = Shown(
        proposal=proposal_id,
        channel=channel,
        digest=proposal.change_digest(delivery),
        delivery=delivery,
        fingerprint=fingerprint,
        quoted=tuple(quote.item for quote in card.quotes if quote in whole.quotes),  # Not those cut short.
    )
    return Question(
        request=open_request(store, shown),
        proposal_id=proposal_id,
        layout=card,
        choices=_CHOICES.get(proposal.kind, ALL_CHOICES),
        rule_text=proposal.rule_text,
        scope=proposal.scope,
        target=proposal.suggested_target,
        delivery=delivery,
    )


def answer(store: Store, request: str, given: Answer) -> Outcome:
    """Act on what a person answered. Only a channel that heard the person itself may call this."""
    with store.lock():
        shown = redeem(store, request)
        if shown is None:
            return Outcome("expired", "That card has expired or was already answered. Nothing was changed.")
        proposal = require_open(store, shown.proposal)
        try:
            decided = _apply(store, proposal, shown, given)
        except ReviewMemoryError as problem:
            return _ask_again(store, shown, f"{problem} Nothing was changed.")
        if decided is None:
            return _ask_again(store, shown, "Here is the card with your change.")
    outcome = _conclude(store, decided)  # Outside the lock, since delivering may wait for a forge.
    refresh(store)
    return outcome


def _apply(store: Store, proposal: Proposal, shown: Shown, given: Answer) -> Proposal | None:
    """Store the answer. None means that it changed the proposal, which then needs a card of its own."""
    if proposal.change_digest(shown.delivery) != shown.digest:
        raise ReviewMemoryError("The proposal changed after that card was shown.")
    if given.decision not in _CHOICES.get(proposal.kind, ALL_CHOICES):
        raise ReviewMemoryError(f"'{given.decision}' does not apply to a proposal of kind '{proposal.kind}'.")
    if given.decision == "edit" or given.decision == "retarget":
        store.proposals.put(advance(proposal, _revision(store, proposal, shown, given)))
        record_event(store, "revised", proposal=proposal.key, channel=shown.channel)
        return None
    accepted = _unchanged_plan(store, proposal, shown) if given.decision == "accept" else None
    event = Decided(
        at=now(),
        decision=given.decision,
        by=store.repo.person,
        channel=shown.channel,
        digest=shown.digest,
        delivery=shown.delivery,
        quoted=shown.quoted,
        creates=accepted is not None and accepted.creates,
        carries=tuple(chore.key for chore in accepted.upkeep) if accepted else (),
        reason=_reason(store, given),
    )
    decided = advance(proposal, event)
    store.proposals.put_many([*_overruled(store, decided), decided])  # Last, so that a crash brings the card back.
    record_event(store, "decided", proposal=proposal.key, decision=event.decision, channel=event.channel, by=event.by)
    return decided


def _reason(store: Store, given: Answer) -> str:
    """A model reads it later, so it is redacted like any evidence."""
    if given.decision != "reject" or not given.reason:
        return ""
    redacted = Redactor(store.config.collect.redact).clean(strip_hidden(given.reason))
    return shorten(one_line(redacted), _LONGEST_REASON)


def _unchanged_plan(store: Store, proposal: Proposal, shown: Shown) -> Plan:
    current = plan(store, proposal, advise=False)
    if (current.fingerprint, current.delivery) != (shown.fingerprint, shown.delivery):
        raise ReviewMemoryError(f"{current.target} changed after that card was shown.")
    return current


def _revision(store: Store, proposal: Proposal, shown: Shown, given: Answer) -> Revised:
    return Revised(
        at=now(),
        by=store.repo.person,
        channel=shown.channel,
        rule_text=persons_words(store, given.rule_text) if given.rule_text else proposal.rule_text,
        scope=_scope(store, proposal, shown, given),
        target=check_target(store, given.target) if given.target else proposal.suggested_target,
        delivery=given.delivery or proposal.delivery,
        review_by=given.review_by or proposal.review_by,
    )


def _scope(store: Store, proposal: Proposal, shown: Shown, given: Answer) -> Scope:
    if not given.scope or given.scope == proposal.scope:
        return proposal.scope
    if given.scope == "repository":
        return given.scope
    folder = Path.cwd() if shown.channel == "terminal" else store.repo.root
    return check_scope(typed_globs(store.repo, given.scope, folder))


def _overruled(store: Store, decided: Proposal) -> list[Proposal]:
    """Accepting one of two contradicting proposals settles the other."""
    if decided.status != "approved":
        return []
    lapsed = Lapsed(type="superseded", at=now(), reason=f"It contradicts {decided.key}, which was accepted.")
    rivals = store.proposals.many(conflict.id for conflict in decided.conflicts if conflict.source == "proposal")
    return [advance(rival, lapsed) for rival in rivals if rival.is_open]


def _current(store: Store, proposal_id: str) -> Proposal:
    with store.lock():
        stored = require_open(store, proposal_id)
        proposal = refreshed_edit(store, stored)
        if proposal != stored:
            store.proposals.put(proposal)
        return proposal


def _plan_or_problem(store: Store, proposal: Proposal) -> Plan | ReviewMemoryError:
    try:
        return plan(store, proposal)
    except ReviewMemoryError as problem:
        return problem


def _ask_again(store: Store, shown: Shown, why: str) -> Outcome:
    try:
        return Outcome("ask_again", why, _question(store, shown.proposal, shown.channel))
    except TooLongForCard as problem:
        return Outcome("needs_human", str(problem))


def _conclude(store: Store, decided: Proposal) -> Outcome:
    name = decided.candidate_id
    if decided.status == "rejected":
        return Outcome(
            "rejected", f"Rejected {name}. It will not be proposed again; `{terminal_command(name)}` undoes that."
        )
    if decided.status == "deferred":
        return Outcome("deferred", f"Deferred {name}. `{terminal_command(name)}` brings it back.")
    result = integrate(store, [name])
    delivered = store.proposals.require(name).status == "integrated"
    needed = follow_up(store, decided) if delivered else None
    said = [
        *(shipped.message for shipped in result.delivered),
        *(held.reason for held in result.waiting),
        *result.notes,
    ]
    message = " ".join([f"Accepted {name}.", *said])
    return Outcome("integrated" if delivered else "approved", message, follow_up=needed)
