"""Cards for OpenCode 1, which has no forms: we word its `question` tool, and the plugin brings back the answer."""

from typing import Literal

from review_memory.approve import decide
from review_memory.approve.consent import agent_shell_marker
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, strip_hidden

_MEANINGS = {
    "defer": "Decide later",
    "accept": "Make exactly this change",
    "edit": "Change the wording, then see the card again",
    "retarget": "Change the file, scope or delivery, then see the card again",
    "reject": "Never propose it again",
}
_CALL_QUESTION = (
    'Call the `question` tool now with {"questions": [{"header": "review-memory", "question": "card", "options": []}]}'
    ". review-memory puts its own text in place of yours and reads the answer itself."
)


class Ticket(Frozen):
    """What an answer belongs to. The plugin keeps it in memory, where the model never sees it."""

    request: str
    proposal_id: str
    asks_for: Literal["decision", "edit", "retarget"] = "decision"
    current: dict[str, str]  # What `edit` and `retarget` would change.


class Prompt(Frozen):
    question: dict[str, object]
    ticket: Ticket


class Step(Frozen):
    message: str  # For the agent.
    prompt: Prompt | None = None


def ask(store: Store, *, proposal_id: str) -> Step:
    _refuse_agents()
    return _card(decide.ask(store, proposal_id, "question"))


def answer(store: Store, *, ticket: Ticket, answer: str) -> Step:
    _refuse_agents()
    if ticket.asks_for != "decision":
        return _revise(store, ticket, answer.strip())
    decision = next((choice for choice in _MEANINGS if choice.title() == answer), None)
    if decision is None:
        return Step(message=f"[review-memory] The person chose no decision, so nothing changed. They wrote: {answer}")
    if decision == "edit" or decision == "retarget":
        return _follow_up(ticket.model_copy(update={"asks_for": decision}))
    return _conclude(decide.answer(store, ticket.request, decide.Answer.model_validate({"decision": decision})))


def _refuse_agents() -> None:
    """The plugin starts its bridge without a marker; a bridge started from an agent's shell has one."""
    if agent_shell_marker():
        raise ReviewMemoryError("Consent comes from a person, and this is a coding agent's shell. Call `approve`.")


def _card(asked: decide.Question, news: str = "") -> Step:
    terminal = f"`{decide.terminal_command(asked.proposal_id)}`"
    text = "\n".join(filter(None, [asked.legend, one_line(strip_hidden(news)), asked.card]))
    scope = asked.scope if isinstance(asked.scope, str) else ",".join(asked.scope)
    current = {"edit": asked.rule_text, "retarget": f"{asked.target} scope={scope} delivery={asked.delivery}"}
    ticket = Ticket(request=asked.request, proposal_id=asked.proposal_id, current=current)
    options = {choice.title(): _MEANINGS[choice] for choice in asked.choices}
    fallback = f"If you have no such tool, stop and ask the person to run {terminal} in a terminal."
    return Step(
        message=f"[review-memory] The card for {asked.proposal_id} is ready. {_CALL_QUESTION} {fallback}",
        prompt=_prompt(text, options, ticket),
    )


def _follow_up(ticket: Ticket, problem: str = "") -> Step:
    wanted = "the new wording." if ticket.asks_for == "edit" else f"what should change. {decide.RETARGET_HELP}"
    lines = [problem, f"Now: {strip_hidden(ticket.current[ticket.asks_for])}", f"Press 2 and type {wanted}"]
    return Step(
        message=f"[review-memory] The person chose to {ticket.asks_for}, and must say how. {_CALL_QUESTION}",
        prompt=_prompt("\n".join(filter(None, lines)), {"Back": "See the card again, unchanged"}, ticket),
    )


def _revise(store: Store, ticket: Ticket, typed: str) -> Step:
    if typed in ("", "Back"):
        return ask(store, proposal_id=ticket.proposal_id)
    try:
        is_edit = ticket.asks_for == "edit"
        given = decide.Answer(decision="edit", rule_text=typed) if is_edit else decide.parse_retarget(typed)
    except ReviewMemoryError as problem:
        return _follow_up(ticket, str(problem))
    return _conclude(decide.answer(store, ticket.request, given))


def _conclude(outcome: decide.Outcome) -> Step:
    return _card(outcome.next, outcome.message) if outcome.next else Step(message=f"[review-memory] {outcome.message}")


def _prompt(text: str, options: dict[str, str], ticket: Ticket) -> Prompt:
    choices = [{"label": label, "description": meaning} for label, meaning in options.items()]
    return Prompt(question={"header": "review-memory", "question": text, "options": choices}, ticket=ticket)
