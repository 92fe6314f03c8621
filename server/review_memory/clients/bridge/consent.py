"""Cards for OpenCode 1, which has no forms: we word its `question` tool, and the plugin brings back the answer."""

from collections.abc import Sequence

from review_memory.approve.consent import agent_shell_marker
from review_memory.approve.decide import terminal_command
from review_memory.approve.dialogue import CardPrompt, DetailsPrompt, Turn, begin, reply
from review_memory.approve.retarget import RETARGET_HELP
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, strip_hidden

_MEANINGS = {
    "defer": "Decide later",
    "accept": "Make exactly this change",
    "edit": "Change the wording, then see the card again",
    "retarget": "Change the file, scope or delivery, then see the card again",
    "reject": "Never propose it again. To say why, type reject: REASON",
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


class ConsentStep(Frozen):
    message: str  # For the agent.
    prompt: Prompt | None = None


def ask(store: Store, *, proposal_id: str | list[str]) -> ConsentStep:
    _refuse_agents()
    if isinstance(proposal_id, str):
        return _card(begin(store, proposal_id, "question"), ())
    return _next_card(store, proposal_id, [])


def answer(store: Store, *, ticket: Turn, answer: str) -> ConsentStep:
    _refuse_agents()
    if ticket.asks_for == "decision":
        step = reply(store, ticket, _decision(answer))
    elif answer.strip() in ("", _BACK):
        step = begin(store, ticket.proposal_id, "question")
    else:
        step = reply(store, ticket, answer)
    if step is None:
        return ConsentStep(
            message=f"[review-memory] The person chose no decision, so nothing changed. They wrote: {answer}"
        )
    if isinstance(step, CardPrompt):
        return _card(step, ticket.then)
    if isinstance(step, DetailsPrompt):
        return _details(step)
    follow_ups = [step.follow_up] if step.follow_up else []
    return _next_card(store, [*follow_ups, *ticket.then], [f"[review-memory] {step.message}"])


def _decision(answer: str) -> str:
    word, colon, reason = answer.partition(":")
    if colon and word.strip().lower() == "reject":
        return f"reject:{reason}"
    return _DECISIONS.get(answer, "")


def _next_card(store: Store, names: Sequence[str], said: list[str]) -> ConsentStep:
    """The first of these that is still open and fits a card, after what the agent must be told."""
    waiting = list(dict.fromkeys(names))
    while waiting:
        name = waiting.pop(0)
        try:
            step = _card(begin(store, name, "question"), waiting)
        except ReviewMemoryError as problem:
            said = [*said, f"[review-memory] {problem}"]
            continue
        return ConsentStep(message="\n".join([*said, step.message]), prompt=step.prompt)
    return ConsentStep(message="\n".join(said))


def _refuse_agents() -> None:
    """The plugin starts its bridge without a marker; a bridge started from an agent's shell has one."""
    if agent_shell_marker():
        raise ReviewMemoryError("Consent comes from a person, and this is a coding agent's shell. Call `approve`.")


def _card(prompt: CardPrompt, then: Sequence[str]) -> ConsentStep:
    asked = prompt.question
    lines = [asked.legend, one_line(strip_hidden(prompt.news)), asked.card]
    options = {choice.title(): _MEANINGS[choice] for choice in asked.choices}
    command = terminal_command(asked.proposal_id)
    fallback = f"If you have no such tool, stop and ask the person to run `{command}` in a terminal."
    return ConsentStep(
        message=f"[review-memory] The card for {asked.proposal_id} is ready. {_CALL_QUESTION} {fallback}",
        prompt=_prompt(lines, options, prompt.turn.model_copy(update={"then": tuple(then)})),
    )


def _details(prompt: DetailsPrompt) -> ConsentStep:
    turn = prompt.turn
    wanted = "the new wording." if turn.asks_for == "edit" else f"what should change. {RETARGET_HELP}"
    options = {_BACK: "See the card again, unchanged"} | dict.fromkeys(turn.choices, "")
    now = f"Now: {strip_hidden(turn.current[turn.asks_for])}"
    lines = [prompt.problem, now, f"Press {len(options) + 1} and type {wanted}"]
    return ConsentStep(
        message=f"[review-memory] The person chose to {turn.asks_for}, and must say how. {_CALL_QUESTION}",
        prompt=_prompt(lines, options, turn),
    )


def _prompt(lines: list[str], options: dict[str, str], ticket: Turn) -> Prompt:
    text = "\n".join(filter(None, lines))
    choices = [{"label": label, "description": meaning} for label, meaning in options.items()]
    return Prompt(question={"header": "review-memory", "question": text, "options": choices}, ticket=ticket)
