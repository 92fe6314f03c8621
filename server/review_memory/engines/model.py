"""What the packet loop needs from a model, and the ways in which a call fails."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from review_memory.engines.results import Usage

CALL_SECONDS = 300


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage  # Tokens only. All zero when the server reports none.
    cut_short: bool = False


class Model(Protocol):
    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        """Make exactly one call. A wrong key, model or address raises `ReviewMemoryError`, which ends the run."""


Connection = AbstractAsyncContextManager[Model]


class Busy(Exception):
    """A limit, a timeout or a server error: the same call may work later."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Rejected(Exception):
    """The model will not take this packet, but may take part of it."""


class TooLarge(Rejected):
    pass
