"""`review-memory review`: the gate, on a terminal."""

from collections.abc import Sequence
from contextlib import suppress

import click
from rich.console import Group
from rich.panel import Panel

from review_memory.approve.card import Card, Tone
from review_memory.approve.consent import require_person
from review_memory.approve.decide import (
    RETARGET_HELP,
    Answer,
    Decision,
    Question,
    answer,
    ask,
    parse_retarget,
    require_open,
)
from review_memory.approve.listing import count_proposals
from review_memory.cli.output import console, open_store, plain, say
from review_memory.core.errors import ReviewMemoryError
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
        if not store.proposals.require(name).is_open:  # An earlier answer may have settled it.
            continue
        question: Question | None = ask(store, name, "terminal")
        while question:
            _show(question.layout, f"{number} of {len(names)}")
            outcome = answer(store, question.request, _hear(question))
            say(outcome.message, "green" if outcome.outcome == "integrated" else "yellow")
            say()
            question = ask(store, name, "terminal") if outcome.outcome == "expired" else outcome.next


def _show(card: Card, position: str) -> None:
    screen = console()
    width = max(40, min(screen.width, 110))
    lines = [plain(row.margin, "cyan") + plain(row.text, _STYLES[row.tone]) for row in card.lines(width - 4)]
    screen.print(
        Panel(
            Group(plain(card.title, _STYLES["title"]), *lines), subtitle=position, subtitle_align="right", width=width
        )
    )


def _hear(question: Question) -> Answer:
    offered = [decision for decision in _KEYS if decision in question.choices]
    words = {word: decision for decision in offered for word in (decision, _KEYS[decision][0])}
    prompt = "  ".join([*(_KEYS[decision][1] for decision in offered), "[q]uit"])
    while True:
        word = _read_line(f"{prompt}: ").lower()
        if word in ("q", "quit"):
            raise _Quit
        if (decision := words.get(word)) and (given := _details(question, decision)):
            return given


def _details(question: Question, decision: Decision) -> Answer | None:
    """None means that the person thought better of it."""
    if decision == "edit":
        say("Type the new words. The up arrow recalls the current ones; an empty line keeps them.", "dim")
        text = _read_line("Rule: ", recall=question.rule_text)
        return Answer(decision="edit", rule_text=text) if text else None
    if decision == "retarget":
        say(f"Now: {question.placing}.", "dim")
        say(f"Type any of: {RETARGET_HELP}", "dim")
        try:
            return parse_retarget(line) if (line := _read_line("Target: ", recall=question.target)) else None
        except ReviewMemoryError as problem:
            say(str(problem), "yellow")
            return None
    return Answer(decision=decision)


def _read_line(prompt: str, recall: str = "") -> str:
    with suppress(ImportError):  # Windows has no readline, and its console edits lines by itself.
        import readline

        if recall:
            readline.add_history(recall)
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        raise _Quit from None
