"""Calling a model politely: within the budget, with back-off, fewer calls at once under strain, and a breaker."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
import stamina

from review_memory.core.text import counted, estimate_tokens, one_line, shorten
from review_memory.engines.model import Busy, Limits, Model, Rejected, Reply
from review_memory.engines.results import Budget, Usage

_ATTEMPTS = 3
_FAILURES_TO_OPEN = 5
_COOL_DOWN_SECONDS = 8.0
_LONGEST_WAIT_SECONDS = 120.0

stamina.instrumentation.set_on_retry_hooks([])  # Retries are reported in the usage, not logged over the progress bar.


class Halted(Exception):
    """No further call may start. `Caller.halted` says why."""


class Caller:
    def __init__(self, model: Model, concurrency: int, budget: Budget) -> None:
        self.usage = Usage()
        self.halted: str | None = None
        self.warnings: list[str] = []
        self.limits: Limits = getattr(model, "limits", Limits())
        self._model, self._concurrency, self._budget = model, concurrency, budget
        self._slots = anyio.CapacityLimiter(concurrency)
        self._failures = 0  # In a row.
        self._reserved = 0

    @property
    def width(self) -> int:
        return int(self._slots.total_tokens)

    @property
    def tokens_free(self) -> int:
        return self._budget.tokens - self.usage.tokens - self._reserved

    def reserve(self, tokens: int) -> None:
        """Set aside the most that a call can cost, so that calls in flight cannot pass the cap together."""
        self._reserved += tokens

    def release(self, tokens: int) -> None:
        self._reserved -= tokens

    def halt(self, reason: str) -> None:
        self.halted = self.halted or reason

    async def call(self, instructions: str, question: str, most_tokens: int, *, again: bool, once: bool) -> Reply:
        """Ask, retrying a busy model unless `once`. `again` says that these tasks were asked before."""
        tries = 1 if once else _ATTEMPTS
        async for attempt in stamina.retry_context(self._back_off, tries, timeout=None, wait_initial=2, wait_jitter=2):
            with attempt:
                reply = await self._attempt(instructions, question, most_tokens, again=again or attempt.num > 1)
        return reply

    def _back_off(self, error: BaseException) -> bool | float:
        """Whether to retry, or how long to wait first. The jitter keeps calls from coming back together."""
        if not isinstance(error, Busy):
            return False
        if error.retry_after:
            return error.retry_after + random.random()
        return True

    async def _attempt(self, instructions: str, question: str, most_tokens: int, *, again: bool) -> Reply:
        async with self._slots:
            probing = self._failures >= _FAILURES_TO_OPEN
            if probing and not self.halted and not stamina.is_testing():
                await anyio.sleep(_COOL_DOWN_SECONDS)
            if self.usage.calls >= self._budget.calls:
                self.halt(f"The cap of {counted(self._budget.calls, 'call')} is reached (--max-calls).")
            if self.halted:
                raise Halted
            self.usage += Usage(calls=1, retries=again)
            with self._watching(probing=probing):
                reply = await self._model.ask(instructions, question, most_tokens)
        spent = reply.usage
        if not spent.tokens:
            spent = Usage(
                input_tokens=estimate_tokens(instructions + question), output_tokens=estimate_tokens(reply.text)
            )
        self.usage += spent
        if again:
            self.usage += Usage(retry_tokens=spent.tokens)
        return reply

    @contextmanager
    def _watching(self, *, probing: bool) -> Iterator[None]:
        """Halve the calls at once on each failure and add one on each success. An open breaker lets one through."""
        try:
            yield
        except Busy as busy:
            self._failures += 1
            self._slots.total_tokens = 1 if self._failures >= _FAILURES_TO_OPEN else max(1, self.width // 2)
            cause = shorten(one_line(str(busy)), 250)
            if (busy.retry_after or 0) > _LONGEST_WAIT_SECONDS:
                self.halt(f"The model asks for a pause of {busy.retry_after:.0f} seconds: {cause}.")
            elif probing:
                self.halt(f"The model keeps failing: {cause}.")
            if self.halted:
                raise Halted from None
            raise
        except Rejected:
            self._failures = 0  # It answered, so it is up.
            raise
        self._failures = 0
        self._slots.total_tokens = min(self._concurrency, self.width + 1)
