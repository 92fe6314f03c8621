"""The turns of deciding on a proposal: a card, a decision, the new words or place if it needs any, a second card.

A channel calls `begin`, words each prompt in its own way, and passes what the person said to `reply`. Nothing here
waits for the person, since a channel may hear them in a later call or another process.
"""

import re
from dataclasses import dataclass
from typing import Literal

from pydantic import ValidationError

from review_memory.approve.decide import ALL_CHOICES, Answer, Outcome, Question, answer, ask
from review_memory.core.errors import ReviewMemoryError, first_problem
from review_memory.core.records.proposal import Channel
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.rules.reach import split_globs

RETARGET_HELP = (
    "FILE, scope=GLOB,GLOB or scope=repository, delivery=pull-request|branch|patch|working-tree, review=DATE"
)


class Turn(Frozen):
    """What a channel keeps between a prompt and its reply, out of the model's sight: `request` makes a reply count."""

    request: str
    proposal_id: str
    asks_for: Literal["decision", "edit", "retarget"] = "decision"
    current: dict[str, str]  # What `edit` and `retarget` would change, as a person would type it.
    placing: str = ""  # What `retarget` would change, in words.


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

    None means that it was no answer. Nothing has changed then, and the card can still be answered.
    """
    if turn.asks_for == "decision":
        return _take_decision(store, turn, said)
    return _take_details(store, turn, said.strip())


def _take_decision(store: Store, turn: Turn, decision: str) -> Step | None:
    if decision not in ALL_CHOICES:
        return None
    if decision in ("edit", "retarget"):
        return DetailsPrompt(turn.model_copy(update={"asks_for": decision}))
    return _submit(store, turn, Answer.model_validate({"decision": decision}))


def _take_details(store: Store, turn: Turn, line: str) -> Step | None:
    if not line:
        return None
    if turn.asks_for == "edit":
        return _submit(store, turn, Answer(decision="edit", rule_text=line))
    try:
        given = parse_retarget(line)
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
    turn = Turn(request=question.request, proposal_id=question.proposal_id, current=current, placing=question.placing)
    return CardPrompt(turn, question, news)


def parse_retarget(text: str) -> Answer:
    """Read one typed line such as `docs/AGENTS.md scope=src/**,lib/** delivery=patch review=2027-06-01`."""
    target, *rest = re.split(r"(?:^|\s+)(scope|delivery|review)\s*=\s*", text.strip())
    typed = dict(zip(rest[::2], rest[1::2], strict=True))
    globs = split_globs(typed.get("scope", ""))
    fields = {"delivery": typed.get("delivery"), "review_by": typed.get("review"), "target": target or None}
    try:
        return Answer.model_validate({"decision": "retarget", "scope": tuple(globs) or None, **fields})
    except ValidationError as error:
        raise ReviewMemoryError(f"That is not understood ({first_problem(error)}).") from None
