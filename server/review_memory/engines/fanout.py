"""Sending a stage's packets to a model, several at once. Each packet is saved as it comes back."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import anyio

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import counted, one_line, shorten
from review_memory.engines.answers import LEFT_OUT, Unreadable, read_answers
from review_memory.engines.caller import Caller, Halted
from review_memory.engines.leases import Packet, open_packet, open_packets
from review_memory.engines.model import Busy, Connection, Rejected, Reply, TooLarge
from review_memory.engines.packing import Packer, compact, packet_lists, system_prompt
from review_memory.engines.queue import Queue
from review_memory.engines.results import Budget
from review_memory.engines.stage import Task

_FRUITLESS_PACKETS = 8
_THINKING_TOKENS = 4096
_MOST_OUTPUT_TOKENS = 16_000  # Below every common model's own limit.
_BYTES_A_TOKEN = 2.5  # Dense code and Asian scripts take more tokens than prose, and the cap must hold for them.


def fan_out(
    queue: Queue, connect: Callable[[], Connection], concurrency: int, budget: Budget, report: Callable[[], None]
) -> dict[str, Any]:
    """Run until the queue or the budget ends, and return `usage` and `stopped`. An idle run connects to nothing."""
    with queue.stage.store.lock():
        if not queue.take(Packer(queue.stage.form, 1)):
            return {}

    async def run() -> dict[str, Any]:
        async with connect() as model:
            caller = Caller(model, concurrency, budget)
            await _FanOut(queue, caller, budget, report).run()
        if failed := queue.given_up - queue.parked:
            caller.halt(f"{counted(len(failed), queue.stage.form.noun)} got no usable answer.")
        stopped = caller.halted and f"{caller.halted} Finished work is saved; the same command carries on."
        return {"usage": caller.usage, "stopped": stopped}

    return anyio.run(run)


@dataclass(frozen=True)
class _Job:
    packet: Packet
    question: str
    most_tokens: int
    reserved: int


class _FanOut:
    def __init__(self, queue: Queue, caller: Caller, budget: Budget, report: Callable[[], None]) -> None:
        self._queue, self._caller, self._budget, self._report = queue, caller, budget, report
        self._store, self._form = queue.stage.store, queue.stage.form
        self._instructions = system_prompt(self._form)
        self._halves: deque[Sequence[Task]] = deque()
        self._asked: set[str] = set()
        self._retried: set[str] = set()  # Their packet has had its retries, so its halves get none.
        self._size = self._form.most_tasks  # It shrinks when packets prove too large for the model.
        self._fruitless = 0  # Packets in a row that gave nothing.
        self._flying = 0
        self._landed = anyio.Event()
        self._fatal: ReviewMemoryError | None = None

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            while True:
                if not self._caller.halted and self._flying < self._caller.width and (job := self._next_job()):
                    self._flying += 1
                    group.start_soon(self._fly, job)
                    await anyio.lowlevel.checkpoint()
                elif self._flying:
                    self._landed = anyio.Event()
                    await self._landed.wait()
                else:
                    break
        if self._fatal:
            raise self._fatal

    def _next_job(self) -> _Job | None:
        with self._store.lock():
            tasks = self._next_tasks()
            self._report()
            if tasks and (fitting := self._affordable(tasks)):
                return self._lease(fitting)
        if tasks and not self._flying:
            self._caller.halt(f"The cap of {self._budget.tokens:,} tokens leaves no room for a call (--max-tokens).")
        return None

    def _next_tasks(self) -> Sequence[Task]:
        if self._halves:
            tasks = self._halves.popleft()
            self._queue.busy.difference_update(task.id for task in tasks)
            return tasks[: self._size]
        tasks = self._queue.take(Packer(self._form, self._size))
        if self._budget.tasks is None:
            return tasks
        fresh = [task for task in tasks if task.id not in self._asked]
        return [task for task in tasks if task.id in self._asked] + fresh[: self._budget.tasks - len(self._asked)]

    def _affordable(self, tasks: Sequence[Task]) -> Sequence[Task]:
        """The last call of a budget takes a smaller packet. Until then, wait for what calls in flight leave over."""
        while tasks and self._cost(tasks) + 2 * self._answer_tokens(tasks) > self._caller.tokens_free:
            tasks = [] if self._flying else tasks[:-1]
        return tasks

    def _lease(self, tasks: Sequence[Task]) -> _Job:
        packet = open_packet(self._store, self._form, self._queue.engine, tasks)
        cost = self._cost(tasks)
        roomy = _THINKING_TOKENS + 4 * self._answer_tokens(tasks)
        most = min(roomy, _MOST_OUTPUT_TOKENS, self._caller.tokens_free - cost)
        self._caller.reserve(cost + most)
        self._queue.busy.update(task.id for task in tasks)
        return _Job(packet, self._question(packet.id, tasks), most, cost + most)

    def _question(self, name: str, tasks: Sequence[Task]) -> str:
        return compact({"packet": name, **packet_lists(self._form, tasks, self._queue.problems)})

    def _cost(self, tasks: Sequence[Task]) -> int:
        return int(len((self._instructions + self._question("", tasks)).encode()) / _BYTES_A_TOKEN)

    def _answer_tokens(self, tasks: Sequence[Task]) -> int:
        return (len(tasks) + 1) * self._form.answer_tokens

    async def _fly(self, job: _Job) -> None:
        tasks = job.packet.tasks
        ids = {task.id for task in tasks}
        again, once = ids <= self._asked, ids <= self._retried
        self._asked |= ids
        try:
            try:
                reply = await self._caller.call(
                    self._instructions, job.question, job.most_tokens, again=again, once=once
                )
            finally:
                self._queue.busy -= ids
            self._settle(tasks, reply)
        except Halted:
            pass
        except (Busy, Rejected, Unreadable) as failure:
            self._fail(tasks, failure)
        except ReviewMemoryError as error:  # Calls in flight are paid for, so they may still land.
            self._fatal = self._fatal or error
            self._caller.halt(str(error))
        finally:
            self._caller.release(job.reserved)
            self._flying -= 1
            self._landed.set()
            with self._store.lock():
                open_packets(self._store).delete(job.packet.id)
        self._report()

    def _settle(self, tasks: Sequence[Task], reply: Reply) -> None:
        try:
            answers = read_answers(self._form, reply.text)
        except Unreadable:
            if reply.cut_short:
                raise TooLarge("The answer was cut short.") from None
            raise Unreadable("The answer was not one JSON object that fits the schema.") from None
        with self._store.lock():
            result = self._queue.validator.sort(tasks, answers)
            self._queue.settle(tasks, result)
            self._queue.strike(result.left_out(tasks), LEFT_OUT)
        if result.accepted:
            self._fruitless = 0
            self._size += len(tasks) >= self._size
        else:
            self._count_fruitless(next(iter(result.refused.values()), LEFT_OUT))

    def _fail(self, tasks: Sequence[Task], failure: Exception) -> None:
        """Halve the packet until the task at fault, if there is one, stands alone."""
        reason = shorten(one_line(str(failure)), 200)
        if isinstance(failure, Busy):
            self._retried.update(task.id for task in tasks)
        if len(tasks) == 1:
            with self._store.lock():
                self._queue.strike(tasks, reason)
            if isinstance(failure, Busy):
                self._queue.given_up.add(tasks[0].id)
        else:
            middle = (len(tasks) + 1) // 2
            self._halves += (tasks[:middle], tasks[middle:])
            self._queue.busy.update(task.id for task in tasks)
            if isinstance(failure, TooLarge):
                self._size = min(self._size, middle)
                return
        self._count_fruitless(reason)

    def _count_fruitless(self, reason: str) -> None:
        self._fruitless += 1
        if self._fruitless >= _FRUITLESS_PACKETS:
            self._caller.halt(
                f"{self._fruitless} packets in a row got no usable answer, so try a more capable model. "
                f"The last problem: {reason.rstrip('.')}."
            )
