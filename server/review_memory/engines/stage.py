"""What a step that needs judgment (label, distill, check) tells the packet loop, and what a packet looks like.

The loop owns packets, leases, the cache, budgets and engines. A stage only says what is due, checks an answer and
saves it.
"""

import json
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from typing import Any, Protocol

from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import digest

AGENT_ENGINE = "agent"

Json = dict[str, Any]


class Task(Frozen):
    """One thing to judge: a thread, a group or a hunk. Its answer is cached by `id`, `shown` and `shared`."""

    id: str
    shown: Json  # What the model sees beside the id.
    shared: tuple[Json, ...] = ()  # Listed once a packet however many tasks need them, under `Form.shared`.
    header: Json = {}  # noqa: RUF012 - Fields of the packet itself. A change in them leaves the answer in the cache.
    facts: Json = {}  # noqa: RUF012 - pydantic copies it. Never shown; handed back to the stage with the answer.
    cached_as: Json | None = None  # Stands for `shown` in the cache, so that a new layout keeps the old answers.
    evidence: tuple[str, ...] = ()  # The items that it quotes, so that forgetting one deletes the cached answer.


@dataclass(frozen=True)
class Verdict:
    """An answer that passed validation. No entries means "nothing here"."""

    task: Task
    entries: Sequence[Json]
    engine: str  # Who gave it, which for a cached answer may not be the engine that is running.


class Refusal(Exception):
    """One task's answer is wrong. The message tells a model how to put it right."""


def prompt(name: str) -> str:
    return (files("review_memory.engines") / "prompts" / f"{name}.md").read_text("utf-8").strip()


@dataclass(frozen=True)
class Form:
    """The words of one stage's packets. The examples are label's."""

    name: str  # "label": the command, and the file prompts/<name>.md
    noun: str  # "thread", for people
    tasks: str  # "items": the packet's list
    nothing: str  # "noise": the answer's list of ids that yield nothing
    entries: str  # "labeled": the answer's list of entries
    reference: str  # "item": the field of an entry that names its task
    entry_schema: Json
    shared: str = ""  # The packet's list of what tasks share, such as check's "rules"
    most_tasks: int = 80
    answer_tokens: int = 35  # A task's usual share of the answer, for estimates and the output limit
    cache_per_engine: bool = False  # Should another model be asked afresh?
    cache_name: str = ""  # Stands for the prompt in the cache, so that a new wording keeps the old answers.
    first_round: int = 0  # A limited run waits for this many answers, since they tell the stage what to ask next.
    most_bytes: int | None = None  # For packets that must be smaller than usual
    further: tuple[str, ...] = ()  # Other lists that may make up a whole answer
    low_effort: bool = False  # Is a reasoning model asked to think only briefly?

    def gathered(self, answers: Json) -> Json:
        """A form whose answers have further lists turns them into entries here."""
        return answers

    @cached_property
    def instructions(self) -> str:
        return prompt(self.name)

    @cached_property
    def answer_schema(self) -> Json:
        return {
            "type": "object",
            "properties": {
                "packet": {"type": "string"},
                self.nothing: {"type": "array", "items": {"type": "string"}},
                self.entries: {"type": "array", "items": self.entry_schema},
            },
            "required": ["packet"],
        }

    @cached_property
    def prompt_digest(self) -> str:
        return digest(self.name, self.instructions, json.dumps(self.answer_schema))


class Stage(Protocol):
    """The loop calls every method under the store's lock. `engine` is the name of the engine that is running."""

    @property
    def store(self) -> Store: ...

    @property
    def form(self) -> Form: ...

    def due(self, engine: str, skip: Container[str]) -> Iterable[Task]:
        """What waits, best first, without the ids in `skip`. Called for each packet, so yield lazily."""

    def remaining(self, engine: str) -> int:
        """How many tasks `due` would give."""

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        """Raise `Refusal` for what the schema cannot catch. The store may have changed since `task` was made."""

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        """Store these so that their tasks stop being due, and return counts to report. It may be repeated."""

    def judge_offline(self, task: Task) -> Sequence[Json]:
        """The entries that the offline engine answers with."""


def prepare(stage: Stage, engine: str) -> None:
    """A stage may have a `prepare(engine)` method for slow work, which alone is called without the lock."""
    if method := getattr(stage, "prepare", None):
        method(engine)


# Clients cut a tool's result at about 50 kB. This leaves room under 40 kB for the counts around the tasks.
PACKET_BYTES = 38_500


def packet_lists(form: Form, tasks: Sequence[Task], problems: Mapping[str, str]) -> Json:
    """The tasks as the model sees them, each with the reason why its last answer was refused."""
    lists: Json = dict(_header(tasks))
    if form.shared:
        distinct = {}
        for task in tasks:
            for entry in task.shared:
                distinct[json.dumps(entry, sort_keys=True)] = entry
        lists[form.shared] = list(distinct.values())
    lists[form.tasks] = [_shown(task, problems.get(task.id)) for task in tasks]
    return lists


def system_prompt(form: Form) -> str:
    """The same for every call of a stage, so that providers can cache it."""
    schema = compact(form.answer_schema)
    return f"{form.instructions}\n\nReply with one JSON object that fits this schema, and nothing else:\n{schema}"


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def printed_size(value: object) -> int:
    """Bytes in the bulkiest form that a door prints: indented, two levels deep, with non-ASCII text escaped."""
    return len(json.dumps([[value]], indent=2)) - len("[\n  [\n  ]\n]") + 1


class Packer:
    """Fills one packet. The first task always fits, so no task can be too large to leave the queue."""

    def __init__(self, form: Form, most: int | None = None, room: int = PACKET_BYTES) -> None:
        self.tasks: list[Task] = []
        self._most = min(form.most_tasks, most or form.most_tasks)
        self._room = min(room, form.most_bytes or room, PACKET_BYTES) - printed_size(
            [form.instructions, form.answer_schema]
        )
        self._shared: list[Json] = []

    @property
    def full(self) -> bool:
        return len(self.tasks) >= self._most

    def add(self, task: Task, problem: str | None = None) -> bool:
        shared = [each for each in task.shared if each not in self._shared]
        size = sum(map(printed_size, [_shown(task, problem), *shared]))
        if task.header and not _header(self.tasks):
            size += printed_size(task.header)
        if self.tasks and (self.full or size > self._room):
            return False
        self.tasks.append(task)
        self._shared += shared
        self._room -= size
        return True


def _header(tasks: Sequence[Task]) -> Json:
    return next((task.header for task in tasks if task.header), {})


def _shown(task: Task, problem: str | None) -> Json:
    shown = {"id": task.id, **task.shown}
    if problem:
        shown["last_refusal"] = problem
    return shown
