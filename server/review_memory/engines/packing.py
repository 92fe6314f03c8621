"""What a packet looks like, and how much fits in one."""

import json
from collections.abc import Mapping, Sequence

from review_memory.engines.stage import Form, Json, Task

# Clients cut a tool's result at about 50 kB. This leaves room under 40 kB for the counts around the tasks.
PACKET_BYTES = 38_500


def packet_lists(form: Form, tasks: Sequence[Task], problems: Mapping[str, str]) -> Json:
    """The tasks as the model sees them, each with the reason why its last answer was refused."""
    shared = {json.dumps(each, sort_keys=True): each for task in tasks for each in task.shared}
    lists = {form.shared: list(shared.values())} if form.shared else {}
    return lists | {form.tasks: [_shown(task, problems.get(task.id)) for task in tasks]}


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
        self._room = min(room, PACKET_BYTES) - printed_size([form.instructions, form.answer_schema])
        self._shared: list[Json] = []

    @property
    def full(self) -> bool:
        return len(self.tasks) >= self._most

    def add(self, task: Task, problem: str | None = None) -> bool:
        shared = [each for each in task.shared if each not in self._shared]
        size = sum(map(printed_size, [_shown(task, problem), *shared]))
        if self.tasks and (self.full or size > self._room):
            return False
        self.tasks.append(task)
        self._shared += shared
        self._room -= size
        return True


def _shown(task: Task, problem: str | None) -> Json:
    return {"id": task.id, **task.shown} | ({"last_refusal": problem} if problem else {})
