"""Sending a stage's packets to a model, several at once, and what becomes of each that comes back."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import anyio
from anyio.to_thread import run_sync

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import counted, one_line, shorten
from review_memory.engines.answers import LEFT_OUT, MisshapenAnswers, Sorted, read_answers
from review_memory.engines.caller import Caller, Halted
from review_memory.engines.leases import Packet, open_packet, open_packets
from review_memory.engines.model import Busy, Choked, Connection, Rejected, Reply, Room, TooLarge, only_reasoned
from review_memory.engines.queue import Queue
from review_memory.engines.results import Budget
from review_memory.engines.stage import Packer, Task, compact, packet_lists, system_prompt

_FRUITLESS_PACKETS = 8
_ENDLESS_REASONINGS = 2
_BYTES_A_TOKEN = 2.5  # Dense code and Asian scripts take more tokens than prose, and the cap must hold for them.


@dataclass(frozen=True)
class Job:
    packet: Packet
    instructions: str
    question: str
    most_tokens: int
    reserved: int  # Tokens set aside until it comes back.
    again: bool  # All of its tasks were asked before.
    once: bool  # They have had their retries.


class Dispatch:
    def __init__(self, queue: Queue, caller: Caller, budget: Budget) -> None:
        self._queue, self._caller, self._budget = queue, caller, budget
        self._store, self._form = queue.stage.store, queue.stage.form
        self._instructions = system_prompt(self._form)
        self._in_flight: set[str] = set()  # Packets that have not come back.
        self._halves: deque[Sequence[Task]] = deque()
        self._asked: set[str] = set()
        self._retried: set[str] = set()  # Their packet has had its retries, so its halves get none.
        self._size = self._form.most_tasks  # It shrinks when packets prove too large for the model.
        self._fruitless = 0  # Packets in a row that gave nothing.
        self._endless = 0  # Those of them that had all the room there is, and only reasoned.
        self._room = Room(caller.limits)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        open_packets(self._store).delete(*self._in_flight)

    def next_job(self) -> Job | None:
        if self._caller.halted or self._awaits_first_round():
            return None
        with self._store.lock():
            tasks = self._within_window(self._next_tasks())
            if fitting := self._affordable(tasks):
                return self._lease(fitting)
        if tasks and not self._in_flight:
            self._caller.halt(f"The cap of {self._budget.tokens:,} tokens leaves no room for a call (--max-tokens).")
        return None

    def finish(self, job: Job, outcome: Reply | Exception) -> None:
        tasks = job.packet.tasks
        with self._store.lock():
            self._queue.busy.difference_update(task.id for task in tasks)
            if isinstance(outcome, Reply):
                self._receive(job, outcome)
            elif isinstance(outcome, TooLarge) and self._room.narrow(job.most_tokens, self._answer_tokens(tasks)):
                pass  # It may be the output limit that was too large, so the same tasks queue again.
            elif isinstance(outcome, Choked | Rejected):  # After a limit or an outage the tasks simply queue again.
                self._fail(tasks, outcome)
            open_packets(self._store).delete(job.packet.id)
        self._in_flight.discard(job.packet.id)
        self._caller.release(job.reserved)

    def _awaits_first_round(self) -> bool:
        limited = self._budget.tasks is not None
        return limited and bool(self._in_flight) and self._queue.accepted < self._form.first_round <= len(self._asked)

    def _next_tasks(self) -> Sequence[Task]:
        if self._halves:
            tasks = self._halves.popleft()
            self._queue.busy.difference_update(task.id for task in tasks)
            return tasks[: self._size]
        tasks = self._queue.take(Packer(self._form, self._size))
        if self._budget.tasks is None:
            return tasks
        repeated = [task for task in tasks if task.id in self._asked]
        fresh = [task for task in tasks if task.id not in self._asked]
        room = self._budget.tasks - len(self._asked)
        return repeated + fresh[:room]

    def _within_window(self, tasks: Sequence[Task]) -> Sequence[Task]:
        while len(tasks) > 1 and not self._room.fits(self._input_tokens(tasks), self._answer_tokens(tasks)):
            tasks = tasks[:-1]
        return tasks

    def _affordable(self, tasks: Sequence[Task]) -> Sequence[Task]:
        """The last call of a budget takes a smaller packet. Until then, wait for what calls in flight leave over."""
        if tasks and self._in_flight and self._caller.limits.reasons:
            wanted = self._input_tokens(tasks) + self._output_tokens(tasks)
            return tasks if wanted <= self._caller.tokens_free else []
        while tasks and self._input_tokens(tasks) + 2 * self._answer_tokens(tasks) > self._caller.tokens_free:
            if self._in_flight:
                return []
            tasks = tasks[:-1]
        return tasks

    def _lease(self, tasks: Sequence[Task]) -> Job:
        packet = open_packet(self._store, self._form, self._queue.engine, tasks)
        ids = {task.id for task in tasks}
        input_tokens = self._input_tokens(tasks)
        most_tokens = min(self._output_tokens(tasks), self._caller.tokens_free - input_tokens)
        job = Job(
            packet=packet,
            instructions=self._instructions,
            question=self._question(packet.id, tasks),
            most_tokens=most_tokens,
            reserved=input_tokens + most_tokens,
            again=ids <= self._asked,
            once=ids <= self._retried,
        )
        self._caller.reserve(job.reserved)
        self._in_flight.add(packet.id)
        self._queue.busy |= ids
        self._asked |= ids
        return job

    def _question(self, name: str, tasks: Sequence[Task]) -> str:
        return compact({"packet": name, **packet_lists(self._form, tasks, self._queue.problems)})

    def _input_tokens(self, tasks: Sequence[Task]) -> int:
        return int(len((self._instructions + self._question("", tasks)).encode()) / _BYTES_A_TOKEN)

    def _answer_tokens(self, tasks: Sequence[Task]) -> int:
        return (len(tasks) + 1) * self._form.answer_tokens

    def _output_tokens(self, tasks: Sequence[Task]) -> int:
        return self._room.output_tokens(self._input_tokens(tasks), self._answer_tokens(tasks))

    def _receive(self, job: Job, reply: Reply) -> None:
        tasks = job.packet.tasks
        if read := self._room.notice_cut(job.instructions, job.question, reply):
            self._prompt_was_cut(tasks, read)
            return
        try:
            answers = read_answers(self._form, reply.text, cut_short=reply.cut_short)
            result = self._queue.validator.sort(tasks, answers)
        except MisshapenAnswers:
            if reply.cut_short:
                self._answer_was_cut(job, reply)
            else:
                self._fail(tasks, MisshapenAnswers("The answer was not one JSON object that fits the schema."))
            return
        self._settle(tasks, result)

    def _prompt_was_cut(self, tasks: Sequence[Task], read: int) -> None:
        """The answer is dropped however good it looks, since the model did not see all that it judged."""
        problem = f"The server read only {read:,} tokens of a longer prompt"
        if not self._caller.warnings:
            self._caller.warnings.append(f"{problem}, so packets were made smaller. Raise its context window.")
        self._fail(tasks, TooLarge(f"{problem}. Raise its context window."))

    def _answer_was_cut(self, job: Job, reply: Reply) -> None:
        tasks = job.packet.tasks
        self._room.widen(job.most_tokens)
        if not only_reasoned(reply):
            self._fail(tasks, TooLarge("The answer was cut short."))
            return
        problem = f"The model reasoned for all of its {job.most_tokens:,} output tokens and gave no answer"
        if self._output_tokens(tasks) > job.most_tokens:
            self._count_fruitless(problem)  # The same tasks queue again, with more room.
            return
        self._fail(tasks, TooLarge(f"{problem}."))
        self._endless += 1
        if self._endless >= _ENDLESS_REASONINGS:
            self._caller.halt(f"{problem}. Try one that reasons less, or a larger context window.")

    def _settle(self, tasks: Sequence[Task], result: Sorted) -> None:
        self._queue.settle(tasks, result)
        self._queue.strike(result.left_out(tasks), LEFT_OUT)
        if result.accepted:
            self._fruitless = self._endless = 0
            if len(tasks) >= self._size:
                self._size += 1
        else:
            self._count_fruitless(next(iter(result.refused.values()), LEFT_OUT))

    def _fail(self, tasks: Sequence[Task], failure: Exception) -> None:
        """Halve the packet until the task at fault, if there is one, stands alone."""
        reason = shorten(one_line(str(failure)), 200)
        if isinstance(failure, Choked):
            self._retried.update(task.id for task in tasks)
        if len(tasks) == 1:
            self._queue.strike(tasks, reason)
            if isinstance(failure, Choked):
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


def fan_out(
    queue: Queue, connect: Callable[[], Connection], concurrency: int, budget: Budget, report: Callable[[], None]
) -> dict[str, Any]:
    """Run until the queue or the budget ends, and return its part of a `Judged`. An idle run connects to nothing."""
    with queue.stage.store.lock():
        if not queue.take(Packer(queue.stage.form, 1)):
            return {}

    async def run() -> Caller:
        async with connect() as model:
            caller = Caller(model, concurrency, budget)
            with Dispatch(queue, caller, budget) as dispatch:
                await _send_all(dispatch, caller, report)
        return caller

    caller = anyio.run(run)
    failed = queue.given_up - queue.parked
    if failed:
        caller.halt(f"{counted(len(failed), queue.stage.form.noun)} got no usable answer.")
    stopped = None
    if caller.halted:
        stopped = f"{caller.halted} Finished work is saved; the same command carries on."
    return {"usage": caller.usage, "stopped": stopped, "warnings": tuple(caller.warnings)}


async def _send_all(dispatch: Dispatch, caller: Caller, report: Callable[[], None]) -> None:
    """The store is worked on in one other thread, and a few packets wait ready, so that no call waits for the disk."""
    store_thread = anyio.CapacityLimiter(1)
    finished = anyio.Semaphore(0)
    fatal: list[ReviewMemoryError] = []

    async def send(job: Job) -> None:
        outcome: Reply | Exception
        try:
            outcome = await caller.call(job.instructions, job.question, job.most_tokens, again=job.again, once=job.once)
        except (Halted, Busy, Rejected) as failure:
            outcome = failure
        except ReviewMemoryError as error:  # The other calls in flight are paid for, so they may still finish.
            fatal.append(error)
            caller.halt(str(error))
            outcome = Halted()
        with anyio.CancelScope(shield=True):
            await run_sync(dispatch.finish, job, outcome, limiter=store_thread)
        report()
        finished.release()

    running = 0
    async with anyio.create_task_group() as group:
        while True:
            job = None
            if running < caller.width * 3 // 2:
                job = await run_sync(dispatch.next_job, limiter=store_thread)
            if job:
                running += 1
                group.start_soon(send, job)
            elif running:
                await finished.acquire()
                running -= 1
            else:
                break
    if fatal:
        raise fatal[0]
