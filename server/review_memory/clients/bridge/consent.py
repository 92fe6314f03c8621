"""Cards for OpenCode 1, which has no forms: we word its `question` tool, and the plugin brings back the answer."""

from review_memory.approve.consent import agent_shell_marker
from review_memory.approve.decide import terminal_command
from review_memory.approve.dialogue import RETARGET_HELP, CardPrompt, DetailsPrompt, Turn, begin, reply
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
_DECISIONS = {decision.title(): decision for decision in _MEANINGS}  # By the label of its option.
_BACK = "Back"
_CALL_QUESTION = (
    'Call the `question` tool now with {"questions": [{"header": "review-memory", "question": "card", "options": []}]}'
    ". review-memory puts its own text in place of yours and reads the answer itself."
)


class Prompt(Frozen):
    question: dict[str, object]
    ticket: Turn  # The plugin keeps it in memory, where the model never sees it.


class Step(Frozen):
    message: str  # For the agent.
    prompt: Prompt | None = None


def ask(store: Store, *, proposal_id: str) -> Step:
    _refuse_agents()
    return _card(begin(store, proposal_id, "question"))


def answer(store: Store, *, ticket: Turn, answer: str) -> Step:
    _refuse_agents()
    if ticket.asks_for == "decision":
        step = reply(store, ticket, _DECISIONS.get(answer, ""))
    elif answer.strip() in ("", _BACK):
        step = begin(store, ticket.proposal_id, "question")
    else:
        step = reply(store, ticket, answer)
    if step is None:
        return Step(message=f"[review-memory] The person chose no decision, so nothing changed. They wrote: {answer}")
    if isinstance(step, CardPrompt):
        return _card(step)
    if isinstance(step, DetailsPrompt):
        return _details(step)
    return Step(message=f"[review-memory] {step.message}")


def _refuse_agents() -> None:
    """The plugin starts its bridge without a marker; a bridge started from an agent's shell has one."""
    if agent_shell_marker():
        raise ReviewMemoryError("Consent comes from a person, and this is a coding agent's shell. Call `approve`.")


def _card(prompt: CardPrompt) -> Step:
    asked = prompt.question
    lines = [asked.legend, one_line(strip_hidden(prompt.news)), asked.card]
    options = {choice.title(): _MEANINGS[choice] for choice in asked.choices}
    command = terminal_command(asked.proposal_id)
    fallback = f"If you have no such tool, stop and ask the person to run `{command}` in a terminal."
    return Step(
        message=f"[review-memory] The card for {asked.proposal_id} is ready. {_CALL_QUESTION} {fallback}",
        prompt=_prompt(lines, options, prompt.turn),
    )


def _details(prompt: DetailsPrompt) -> Step:
    turn = prompt.turn
    wanted = "the new wording." if turn.asks_for == "edit" else f"what should change. {RETARGET_HELP}"
    lines = [prompt.problem, f"Now: {strip_hidden(turn.current[turn.asks_for])}", f"Press 2 and type {wanted}"]
    return Step(
        message=f"[review-memory] The person chose to {turn.asks_for}, and must say how. {_CALL_QUESTION}",
        prompt=_prompt(lines, {_BACK: "See the card again, unchanged"}, turn),
    )


def _prompt(lines: list[str], options: dict[str, str], ticket: Turn) -> Prompt:
    text = "\n".join(filter(None, lines))
    choices = [{"label": label, "description": meaning} for label, meaning in options.items()]
    return Prompt(question={"header": "review-memory", "question": text, "options": choices}, ticket=ticket)
