"""Sending a stage's packets to a model, several at once. Each packet is saved as it comes back."""

from collections.abc import Callable
from typing import Any

import anyio
from anyio.to_thread import run_sync

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import counted
from review_memory.engines.caller import Caller, Halted
from review_memory.engines.dispatch import Dispatch, Job
from review_memory.engines.model import Busy, Connection, Rejected, Reply
from review_memory.engines.packing import Packer
from review_memory.engines.queue import Queue
from review_memory.engines.results import Budget


def fan_out(
    queue: Queue, connect: Callable[[], Connection], concurrency: int, budget: Budget, report: Callable[[], None]
) -> dict[str, Any]:
    """Run until the queue or the budget ends, and return `usage` and `stopped`. An idle run connects to nothing."""
    with queue.stage.store.lock():
        if not queue.take(Packer(queue.stage.form, 1)):
            return {}

    async def run() -> Caller:
        async with connect() as model:
            caller = Caller(model, concurrency, budget)
            with Dispatch(queue, caller, budget) as dispatch:
                await _fly_all(dispatch, caller, report)
        return caller

    caller = anyio.run(run)
    if failed := queue.given_up - queue.parked:
        caller.halt(f"{counted(len(failed), queue.stage.form.noun)} got no usable answer.")
    stopped = caller.halted and f"{caller.halted} Finished work is saved; the same command carries on."
    return {"usage": caller.usage, "stopped": stopped}


async def _fly_all(dispatch: Dispatch, caller: Caller, report: Callable[[], None]) -> None:
    """The store is worked on in one other thread, and a few packets wait ready, so that no call waits for the disk."""
    desk, landed = anyio.CapacityLimiter(1), anyio.Semaphore(0)
    fatal: list[ReviewMemoryError] = []

    async def fly(job: Job) -> None:
        outcome: Reply | Exception
        try:
            outcome = await caller.call(job.instructions, job.question, job.most_tokens, again=job.again, once=job.once)
        except (Halted, Busy, Rejected) as failure:
            outcome = failure
        except ReviewMemoryError as error:  # The other calls in flight are paid for, so they may still land.
            fatal.append(error)
            caller.halt(str(error))
            outcome = Halted()
        with anyio.CancelScope(shield=True):
            await run_sync(dispatch.land, job, outcome, limiter=desk)
        report()
        landed.release()

    flying = 0
    async with anyio.create_task_group() as group:
        while True:
            if flying < caller.width * 3 // 2 and (job := await run_sync(dispatch.next_job, limiter=desk)):
                flying += 1
                group.start_soon(fly, job)
            elif flying:
                await landed.acquire()
                flying -= 1
            else:
                break
    if fatal:
        raise fatal[0]
