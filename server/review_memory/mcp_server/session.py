"""Running one tool call's work: on a thread, with its own store, and with the client kept informed."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import anyio
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

from review_memory.domain.errors import explain
from review_memory.store.store import Store

T = TypeVar("T")
Call = Context[Any, Any]

_HEARTBEAT_SECONDS = 5  # Clients give up on a silent call after as little as 60.


@dataclass(frozen=True)
class Session:
    folder: Path
    allowed: tuple[Path, ...] = ()  # Folders outside the repository that the person let `collect` read.

    async def run(self, call: Call, work: Callable[[Store], T]) -> T:
        try:
            async with heartbeat(call):
                return await anyio.to_thread.run_sync(self._with_store, work)
        except Exception as error:
            if expected := explain(error):
                raise ToolError(str(expected)) from None  # The SDK hides any other exception's text from the model.
            raise

    def _with_store(self, work: Callable[[Store], T]) -> T:
        with Store.open(self.folder) as store:
            _ = store.config
            try:
                return work(store)
            finally:
                for warning in store.warnings:
                    logging.getLogger("review-memory").warning(warning)


@asynccontextmanager
async def heartbeat(call: Call) -> AsyncIterator[None]:
    async def beat() -> None:
        for number in count(1):
            await call.report_progress(number, message="Working")
            await anyio.sleep(_HEARTBEAT_SECONDS)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(beat)
        yield
        tasks.cancel_scope.cancel()
