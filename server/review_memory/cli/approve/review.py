"""`review-memory review`: the gate, on a terminal."""

import re
import select
import sys
from collections.abc import Sequence

import click

from review_memory.approve.consent import require_person
from review_memory.approve.decide import preview, reconsider, require_open, turn_down
from review_memory.approve.listing import PAGE, count_proposals
from review_memory.cli.approve.cards import Cards, Keyboard, Quit, decision_named
from review_memory.cli.approve.screens import NumberedCard, Screen, tell
from review_memory.cli.output import open_store, say
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.store.store import Store
from review_memory.rules.waiting import waiting_branches

_HOW = "Press Enter for the cards, or give numbers: 3 opens one, r 2 5-7 rejects four."


@click.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
def command(ids: tuple[str, ...]) -> None:
    """Accept, edit, retarget, reject or defer proposals. Naming a rejected one reopens it.

    It opens on the best ten, unless you name some. It needs a person at a terminal: no flag or setting answers for you.
    """
    require_person("Deciding on a proposal")
    with open_store() as store:
        names = _opened(store, list(dict.fromkeys(ids))) or store.proposals.ranked_ids("pending")
        try:
            if ids or len(names) < 2:
                review(store, names)
            else:
                _Overview(store, names).run()
        except Quit:
            say("\nStopped. What you decided is saved.")
        if not names:
            deferred = count_proposals(store, "deferred")
            step = "proposals --status deferred` lists those put off" if deferred else "status` says what to do next"
            say(f"No proposal is pending. `review-memory {step}.")
        for waiting in waiting_branches(store):
            say(str(waiting), "bold")


def _opened(store: Store, ids: Sequence[str]) -> list[str]:
    """Every id is checked before any rejection is undone."""
    rejected = [name for name in ids if store.proposals.require(name).status == "rejected"]
    for name in ids:
        if name not in rejected:
            require_open(store, name)
    for name in rejected:
        reason = store.proposals.require(name).rejected_because
        reconsider(store, name)
        why = f" ({reason})" if reason else ""
        tell(f"Reopened {name}, which was rejected{why}. It is pending again.", "yellow")
    return list(ids)


def review(store: Store, names: Sequence[str], keyboard: Keyboard | None = None) -> None:
    cards = Cards(store, keyboard or Keyboard())
    for number, name in enumerate(names, 1):
        cards.decide(name, f"{number} of {len(names)}")


class _Overview:
    """A proposal keeps its number for the whole sitting, so that a number read a moment ago never names another."""

    def __init__(self, store: Store, names: Sequence[str]) -> None:
        self._store, self._keyboard = store, Keyboard()
        self._numbers = {name: number for number, name in enumerate(names, 1)}
        self._first = 1
        self._unseen = True  # The next line was typed before any overview was on the screen.

    def run(self) -> None:
        pending = self._pending()
        while pending:
            entries = self._entries(pending)
            self._unseen = self._unseen and _has_typed_ahead()
            self._hear(Screen().overview(entries, len(pending)), pending)
            pending = self._pending()
        say("That was the last of them.")

    def _hear(self, shown: Sequence[NumberedCard], pending: Sequence[str]) -> None:
        more = "  [n]ext page" if len(pending) > len(shown) else ""
        say("Open: Enter for all, or 3 5.   Defer: d 7-9.   Reject: r 2 4, or r 2: REASON", "dim")
        while True:
            line = self._keyboard.read(f"Choose{more}  [q]uit: ")
            unseen, self._unseen = self._unseen, False
            if unseen and decision_named(line):  # A card's key, from a script that expects the cards in turn.
                self._keyboard.put_back(line)
                review(self._store, pending, self._keyboard)
                raise Quit
            try:
                self._obey(line, shown)
            except UsageError as problem:
                say(str(problem), "yellow")
                continue
            except ReviewMemoryError as problem:
                tell(str(problem), "yellow")
            return

    def _pending(self) -> list[str]:
        pending = set(self._store.proposals.ranked_ids("pending"))
        return [name for name in self._numbers if name in pending]

    def _entries(self, pending: Sequence[str]) -> list[NumberedCard]:
        page = [name for name in pending if self._numbers[name] >= self._first]
        if not page:
            self._first, page = 1, list(pending)
        proposals = self._store.proposals.many(page[:PAGE])
        return [NumberedCard(self._numbers[each.key], each, preview(self._store, each)) for each in proposals]

    def _obey(self, line: str, shown: Sequence[NumberedCard]) -> None:
        word, _, rest = line.partition(" ")
        decision = decision_named(word)
        if line.lower() in ("q", "quit"):
            raise Quit
        if line.lower() in ("n", "next"):
            self._first = shown[-1].number + 1
        elif not line or (decision == "accept" and not rest):
            self._open(shown)
        elif decision == "reject" or decision == "defer":
            numbers, _, reason = rest.partition(":")
            picked = _picked(numbers, shown)
            turn_down(self._store, [entry.proposal for entry in picked], decision, reason)
            done = "Rejected" if decision == "reject" else "Deferred"
            names = " ".join(entry.proposal.key for entry in picked)
            tell(f"{done} {len(picked)}. To undo: `review-memory review {names}`", "yellow")
        else:
            self._open(_picked(rest if decision else line, shown))  # An accept always has its own card.

    def _open(self, entries: Sequence[NumberedCard]) -> None:
        say()
        review(self._store, [entry.proposal.key for entry in entries], self._keyboard)


def _picked(numbers: str, shown: Sequence[NumberedCard]) -> list[NumberedCard]:
    """Read `2 5-7` or `2,5-7`. A range takes whichever of its numbers are on the list."""
    picked: dict[int, NumberedCard] = {}
    for part in numbers.replace(",", " ").split():
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        if span is None:
            raise UsageError(f"{part!r} is not a number. Put a colon before a reason: r 2 4: too vague")
        low, high = int(span[1]), int(span[2] or span[1])
        found = {entry.number: entry for entry in shown if low <= entry.number <= high}
        if not found:
            raise UsageError(f"{part} is not on this list. Nothing was changed.")
        picked |= found
    if not picked:
        raise UsageError(_HOW)
    return list(picked.values())


def _has_typed_ahead() -> bool:
    try:
        return bool(select.select([sys.stdin], [], [], 0)[0])
    except OSError:  # Windows can only ask this of a socket.
        return False
