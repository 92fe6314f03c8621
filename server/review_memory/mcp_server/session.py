"""Running one tool call's work on a thread with its own store, and keeping its result small enough to arrive whole."""

import logging
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BeforeValidator

from review_memory.core.errors import explain
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.memory.scrub_due import scrub_before_use

F = TypeVar("F", bound=Frozen)

_MOST_BYTES = 36_000  # Leaves room under 40 kB for the fields around the list.
_MOST_LINES = 1_900


def fitting(entries: Iterable[F]) -> tuple[F, ...]:
    """The first entries that fit one result, and always at least one."""
    kept: list[F] = []
    size = lines = 0
    for entry in entries:
        printed = entry.model_dump_json(indent=1).encode()
        height = printed.count(b"\n") + 1
        size, lines = size + len(printed) + 2 * height + 2, lines + height  # Nesting indents each line by two.
        if kept and (size > _MOST_BYTES or lines > _MOST_LINES):
            break
        kept.append(entry)
    return tuple(kept)


T = TypeVar("T")
Call = Context[Any, Any]
# Models often pass one value where a list is asked for.
Several = Annotated[tuple[T, ...], BeforeValidator(lambda given: [given] if isinstance(given, str | int) else given)]

_HEARTBEAT_SECONDS = 2  # Clients give up on a silent call after as little as 60.
_LEAST_STEP = 0.001  # The protocol asks that progress rise with every notification.


@dataclass
class WorkDone:
    """How far the work has come. Its thread counts, and the heartbeat reports."""

    done: int = 0
    total: int | None = None
    _earlier: int = 0  # Each source counts from zero again.
    _reported: float = 0

    def advance(self, done: int, total: int | None) -> None:
        if self._earlier + done < self.done:
            self._earlier = self.done
        self.done, self.total = self._earlier + done, total and self._earlier + total

    async def report(self, call: Call) -> None:
        self._reported = max(self.done, self._reported + _LEAST_STEP)
        total = max(self.total, self._reported) if self.total else None
        await call.report_progress(self._reported, total, f"{self.done:,} read" if self.done else "Working")


@dataclass(frozen=True)
class Session:
    folder: Path
    allowed: tuple[Path, ...] = ()  # Folders outside the repository that the person let `collect` read.

    async def run(
        self, call: Call, work: Callable[[Store], T], tally: WorkDone | None = None, *, load_config: bool = True
    ) -> T:
        try:
            async with heartbeat(call, tally):
                return await anyio.to_thread.run_sync(self._with_store, work, load_config)
        except Exception as error:
            if expected := explain(error):
                raise ToolError(str(expected)) from None  # The SDK hides any other exception's text from the model.
            raise

    def _with_store(self, work: Callable[[Store], T], load_config: bool) -> T:
        with Store.open(self.folder) as store:
            if load_config:
                _ = store.config
                scrub_before_use(store)
            try:
                return work(store)
            finally:
                for warning in store.warnings:
                    logging.getLogger("review-memory").warning(warning)


@asynccontextmanager
async def heartbeat(call: Call, tally: WorkDone | None = None) -> AsyncIterator[None]:
    tally = tally or WorkDone()

    async def beat() -> None:
        while True:
            await tally.report(call)
            await anyio.sleep(_HEARTBEAT_SECONDS)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(beat)
        yield
        tasks.cancel_scope.cancel()
    if tally.done:
        await tally.report(call)


def client_name(call: Call | None) -> str:
    introduction = call.session.client_params if call else None
    return introduction.client_info.name if introduction else ""
