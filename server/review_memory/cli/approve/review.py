"""`review-memory review`: the gate, on a terminal."""

from collections.abc import Sequence
from contextlib import suppress

import click
from rich.console import Group
from rich.panel import Panel

from review_memory.approve.card import Card, Tone
from review_memory.approve.consent import require_person
from review_memory.approve.decide import Decision, Outcome, Question, require_open
from review_memory.approve.dialogue import RETARGET_HELP, CardPrompt, DetailsPrompt, begin, reply
from review_memory.approve.listing import count_proposals
from review_memory.cli.output import console, open_store, plain, say
from review_memory.core.store.store import Store

_STYLES: dict[Tone, str] = {
    "title": "bold cyan",
    "plain": "",
    "rule": "bold",
    "quote": "italic",
    "faint": "dim",
    "warning": "yellow",
    "added": "green",
    "removed": "red",
    "context": "dim",
}
_KEYS: dict[Decision, tuple[str, str]] = {
    "accept": ("a", "[a]ccept"),
    "edit": ("e", "[e]dit"),
    "retarget": ("t", "re[t]arget"),
    "reject": ("r", "[r]eject"),
    "defer": ("d", "[d]efer"),
}


class _Quit(Exception):
    pass


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
def command(ids: tuple[str, ...]) -> None:
    """Accept, edit, retarget, reject or defer proposals, one card at a time.

    It needs a person at a terminal: no flag or setting answers for you.
    """
    require_person("Deciding on a proposal")
    with open_store() as store:
        names = [require_open(store, name).key for name in dict.fromkeys(ids)] or store.proposals.ranked_ids("pending")
        try:
            review(store, names)
        except _Quit:
            say("\nStopped. What you decided is saved.")
        if not names:
            deferred = count_proposals(store, "deferred")
            step = "proposals --status deferred` lists those put off" if deferred else "status` says what to do next"
            say(f"No proposal is pending. `review-memory {step}.")


def review(store: Store, names: Sequence[str]) -> None:
    for number, name in enumerate(names, 1):
        if store.proposals.require(name).is_open:  # An earlier answer may have settled it.
            _decide(store, name, f"{number} of {len(names)}")


def _decide(store: Store, name: str, position: str) -> None:
    card = begin(store, name, "terminal")
    while True:
        _show(card.question.layout, position)
        step = _hear(store, card)
        if isinstance(step, CardPrompt):
            say(step.news, "yellow")
            say()
            card = step
            continue
        say(step.message, "green" if step.outcome == "integrated" else "yellow")
        say()
        if step.outcome != "expired":
            return
        card = begin(store, name, "terminal")


def _show(card: Card, position: str) -> None:
    screen = console()
    width = max(40, min(screen.width, 110))
    lines = [plain(row.margin, "cyan") + plain(row.text, _STYLES[row.tone]) for row in card.lines(width - 4)]
    screen.print(
        Panel(
            Group(plain(card.title, _STYLES["title"]), *lines), subtitle=position, subtitle_align="right", width=width
        )
    )


def _hear(store: Store, card: CardPrompt) -> CardPrompt | Outcome:
    """Whatever is no answer leads back to the choices, under the same card."""
    while True:
        step = reply(store, card.turn, _read_decision(card.question))
        if isinstance(step, DetailsPrompt):
            step = reply(store, step.turn, _read_details(card.question, step))
        if isinstance(step, DetailsPrompt):
            say(step.problem, "yellow")
        elif step is not None:
            return step


def _read_decision(question: Question) -> str:
    """Empty when the word names none of this card's choices."""
    offered = {decision: keys for decision, keys in _KEYS.items() if decision in question.choices}
    labels = "  ".join(label for _, label in offered.values())
    word = _read_line(f"{labels}  [q]uit: ").lower()
    if word in ("q", "quit"):
        raise _Quit
    for decision, (key, _) in offered.items():
        if word in (decision, key):
            return decision
    return ""


def _read_details(question: Question, prompt: DetailsPrompt) -> str:
    if prompt.turn.asks_for == "edit":
        say("Type the new words. The up arrow recalls the current ones; an empty line keeps them.", "dim")
        return _read_line("Rule: ", recall=question.rule_text)
    say(f"Now: {question.placing}.", "dim")
    say(f"Type any of: {RETARGET_HELP}", "dim")
    return _read_line("Target: ", recall=question.target)


def _read_line(prompt: str, recall: str = "") -> str:
    with suppress(ImportError):  # Windows has no readline, and its console edits lines by itself.
        import readline

        if recall:
            readline.add_history(recall)
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        raise _Quit from None
