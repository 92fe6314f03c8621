"""One proposal's cards on a terminal, and the keys that answer them."""

from contextlib import suppress

from review_memory.approve.decide import Decision, Outcome, Question
from review_memory.approve.dialogue import CardPrompt, DetailsPrompt, begin, reply
from review_memory.approve.retarget import RETARGET_HELP, TO_WORKING_TREE
from review_memory.cli.approve.screens import Screen, tell
from review_memory.cli.output import console, say
from review_memory.core.store.store import Store

KEYS: dict[Decision, tuple[str, str]] = {
    "accept": ("a", "[a]ccept"),
    "edit": ("e", "[e]dit"),
    "retarget": ("t", "re[t]arget"),
    "reject": ("r", "[r]eject"),
    "defer": ("d", "[d]efer"),
}


class Quit(Exception):
    pass


class Keyboard:
    def __init__(self) -> None:
        self._put_back: str | None = None

    def put_back(self, line: str) -> None:
        self._put_back = line

    def read(self, prompt: str, recall: str = "") -> str:
        if self._put_back is not None:
            line, self._put_back = self._put_back, None
            say(prompt + line)
            return line
        with suppress(ImportError):  # Windows has no readline, and its console edits lines by itself.
            import readline

            if recall:
                readline.add_history(recall)
        try:
            return input(prompt).strip()
        except (EOFError, KeyboardInterrupt):
            raise Quit from None


def decision_named(word: str) -> Decision | None:
    return next((decision for decision, (key, _) in KEYS.items() if word.lower() in (decision, key)), None)


class Cards:
    def __init__(self, store: Store, keyboard: Keyboard) -> None:
        self._store, self._keyboard = store, keyboard
        self._followed_up: set[str] = set()

    def decide(self, name: str, position: str) -> None:
        if not self._store.proposals.require(name).is_open:  # An earlier answer may have settled it.
            return
        card = begin(self._store, name, "terminal")
        while True:
            Screen().brief_card(card.question.layout, position)
            step = self._hear(card, position)
            if step is None:
                say(f"Skipped {name}.\n", "dim")
                return
            if isinstance(step, CardPrompt):
                tell(step.news, "yellow")
                card = step
                continue
            tell(step.message, "green" if step.outcome == "integrated" else "yellow")
            if step.outcome != "expired":
                break
            card = begin(self._store, name, "terminal")
        if step.follow_up and step.follow_up not in self._followed_up:
            self._followed_up.add(step.follow_up)
            self.decide(step.follow_up, f"for {name}")

    def _hear(self, card: CardPrompt, position: str) -> CardPrompt | Outcome | None:
        """None is a skip. Whatever is no answer leads back to the choices."""
        question = card.question
        labels = "  ".join(label for decision, (_, label) in KEYS.items() if decision in question.choices)
        while True:
            say(_further_keys(question), "dim")
            line = self._keyboard.read(f"{labels}  [q]uit: ")
            if line.lower() in ("q", "quit"):
                raise Quit
            if line.lower() in ("s", "skip"):
                return None
            if line.lower() in ("m", "more"):
                Screen().whole_card(question.layout, position)
                continue
            if line and not _is_answer(question, line):
                Screen().brief_card(question.layout, position)
                say("That is none of this card's choices. Nothing was changed.", "yellow")
                continue
            step = self._answer(card, line)
            if step is not None:
                return step
            Screen().brief_card(question.layout, position)

    def _answer(self, card: CardPrompt, line: str) -> CardPrompt | Outcome | None:
        to_working_tree = line.lower() == "w" and _can_go_to_working_tree(card.question)
        step = reply(self._store, card.turn, "retarget" if to_working_tree else _decision(card.question, line))
        if isinstance(step, DetailsPrompt):
            details = TO_WORKING_TREE if to_working_tree else self._read_details(card.question, step)
            step = reply(self._store, step.turn, details)
        if isinstance(step, DetailsPrompt):
            say(step.problem, "yellow")
            return None
        return step

    def _read_details(self, question: Question, prompt: DetailsPrompt) -> str:
        if prompt.turn.asks_for == "edit":
            say("Type the new words. The up arrow recalls the current ones; an empty line keeps them.", "dim")
            return self._keyboard.read("Rule: ", recall=question.rule_text)
        say(f"Now: {question.placing}.", "dim")
        for number, words in enumerate(prompt.turn.choices, 1):
            say(f"  {number}  {words}")
        console().print(f"Type a number, or any of: {RETARGET_HELP}", style="dim")
        return self._keyboard.read("Target: ", recall=question.target)


def _can_go_to_working_tree(question: Question) -> bool:
    return "retarget" in question.choices and question.delivery != "working-tree"


def _is_answer(question: Question, line: str) -> bool:
    return bool(_decision(question, line)) or (line.lower() == "w" and _can_go_to_working_tree(question))


def _further_keys(question: Question) -> str:
    working_tree = "[w]orking tree instead  " if _can_go_to_working_tree(question) else ""
    return f"[m]ore  [s]kip  {working_tree}r WORDS rejects with a reason"


def _decision(question: Question, line: str) -> str:
    """Empty when the line names none of this card's choices."""
    word, _, rest = line.partition(" ")
    decision = decision_named(word.removesuffix(":"))
    if decision is None or decision not in question.choices:
        return ""
    if not rest:
        return decision
    return f"reject:{rest}" if decision == "reject" else ""
