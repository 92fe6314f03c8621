"""What the packet loop needs from a model, and the ways in which a call fails."""

import re
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import one_line, shorten
from review_memory.engines.results import Usage

CALL_SECONDS = 300
FOREIGN_REPLY = "its reply is not in this API's format, so check the base URL"

_OVERFLOW = re.compile(r"context|too (?:long|large)|maximum.*tokens|max_tokens", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    text: str
    usage: Usage  # Tokens only. All zero when the server reports none.
    cut_short: bool = False


@dataclass(frozen=True)
class Limits:
    """What a `Model` may tell of itself in an attribute `limits`."""

    window: int | None = None  # Tokens of prompt and answer together.
    reasons: bool = False  # It thinks first, and that counts against the output limit.


class Model(Protocol):
    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        """Make exactly one call. A wrong key, model or address raises `ReviewMemoryError`, which ends the run."""


Connection = AbstractAsyncContextManager[Model]


class Busy(Exception):
    """A limit or an outage: the same call may work later."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Choked(Busy):
    """A crash or a timeout, which something in the packet may have caused."""


class Rejected(Exception):
    """The model will not take this packet, but may take part of it."""


class TooLarge(Rejected):
    """Packets of this size do not fit the model."""


def http_failure(engine: str, status: int, message: str, key_hint: str, retry_after: float | None = None) -> Exception:
    cause = f"HTTP {status}, {shorten(one_line(message), 200).rstrip('.')}"
    if status in (401, 402, 403):
        return ReviewMemoryError(f"{engine} refused the credentials ({cause}). {key_hint}")
    if status in (404, 405) or 300 <= status < 400:
        return ReviewMemoryError(f"{engine} was not found ({cause}). Check the model's name and the base URL.")
    if status in (408, 500, 504):
        return Choked(cause, retry_after)
    if status in (409, 429) or status >= 500:
        return Busy(cause, retry_after)
    if status == 413 or _OVERFLOW.search(message):
        return TooLarge(cause)
    return Rejected(cause)
