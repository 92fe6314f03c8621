"""The turns of deciding on a proposal: a card, a decision, the new words or place if it needs any, a second card.

A channel calls `begin`, words each prompt in its own way, and passes what the person said to `reply`. Nothing here
waits for the person, since a channel may hear them in a later call or another process.
"""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from review_memory.approve.decide import ALL_CHOICES, Answer, Outcome, Question, answer, ask
from review_memory.approve.retarget import parse_retarget, retarget_choices
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Channel, Delivery
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store


class Turn(Frozen):
    """What a channel keeps between a prompt and its reply, out of the model's sight: `request` makes a reply count."""

    request: str
    proposal_id: str
    asks_for: Literal["decision", "edit", "retarget"] = "decision"
    current: dict[str, str]  # What `edit` and `retarget` would change, as a person would type it.
    placing: str = ""  # What `retarget` would change, in words.
    delivery: Delivery = "branch"
    choices: dict[str, str] = Field(default_factory=dict)  # A retarget's, with the lines that they stand for.
    then: tuple[str, ...] = ()  # Proposals whose cards come next, for a channel that has nowhere else to keep them.


@dataclass(frozen=True)
class CardPrompt:
    turn: Turn
    question: Question
    news: str = ""  # Why there is a second card.


@dataclass(frozen=True)
class DetailsPrompt:
    """For the line of text that an edit or a retarget needs."""

    turn: Turn
    problem: str = ""  # What was wrong with the last line.


Step = CardPrompt | DetailsPrompt | Outcome


def begin(store: Store, proposal_id: str, channel: Channel) -> CardPrompt:
    return _card_prompt(ask(store, proposal_id, channel))


def reply(store: Store, turn: Turn, said: str) -> Step | None:
    """Take a decision's name, or a line of details. Only a channel that heard the person itself may call this.

    `reject: WORDS` gives a reason. A retarget's choice is named by its words or its number.
    None means that it was no answer. Nothing has changed then, and the card can still be answered.
    """
    if turn.asks_for == "decision":
        return _take_decision(store, turn, said)
    return _take_details(store, turn, said.strip())


def _take_decision(store: Store, turn: Turn, decision: str) -> Step | None:
    if decision.startswith("reject:"):
        return _submit(store, turn, Answer(decision="reject", reason=decision.removeprefix("reject:")))
    if decision not in ALL_CHOICES:
        return None
    if decision == "edit":
        return DetailsPrompt(turn.model_copy(update={"asks_for": decision}))
    if decision == "retarget":
        choices = retarget_choices(store, store.proposals.require(turn.proposal_id), turn.delivery)
        return DetailsPrompt(turn.model_copy(update={"asks_for": decision, "choices": choices}))
    return _submit(store, turn, Answer.model_validate({"decision": decision}))


def _take_details(store: Store, turn: Turn, line: str) -> Step | None:
    if not line:
        return None
    if turn.asks_for == "edit":
        return _submit(store, turn, Answer(decision="edit", rule_text=line))
    numbered = {str(number): typed for number, typed in enumerate(turn.choices.values(), 1)}
    if line.isdecimal() and line not in numbered:
        return DetailsPrompt(turn, f"There is no choice {line}.")
    try:
        given = parse_retarget((turn.choices | numbered).get(line, line))
    except ReviewMemoryError as problem:
        return DetailsPrompt(turn, str(problem))
    return _submit(store, turn, given)


def _submit(store: Store, turn: Turn, given: Answer) -> CardPrompt | Outcome:
    outcome = answer(store, turn.request, given)
    if outcome.next:
        return _card_prompt(outcome.next, outcome.message)
    return outcome


def _card_prompt(question: Question, news: str = "") -> CardPrompt:
    scope = question.scope if isinstance(question.scope, str) else ",".join(question.scope)
    current = {"edit": question.rule_text, "retarget": f"{question.target} scope={scope} delivery={question.delivery}"}
    turn = Turn(
        request=question.request,
        proposal_id=question.proposal_id,
        current=current,
        placing=question.placing,
        delivery=question.delivery,
    )
    return CardPrompt(turn, question, news)
