"""What the packet loop needs from a model, how many tokens a call may use, and the ways in which a call fails."""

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

_THINKING_TOKENS = 4096
_USUAL_MOST_TOKENS = 16_000  # Below every common model's own limit.
_REASONER_TOKENS = 32_000  # OpenAI advises keeping 25,000 for reasoning.
_CEILING_TOKENS = 64_000
_LEAST_OUTPUT_TOKENS = 256
_SMALLEST_WINDOW = 512  # A server that reports fewer tokens is not counting them.
_WINDOWS = frozenset(2**power for power in range(11, 18))
_WORD = re.compile(r"\w+")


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


class Room:
    def __init__(self, limits: Limits) -> None:
        self.window = limits.window
        self._thinking = _THINKING_TOKENS if limits.reasons else 0
        self._least = _REASONER_TOKENS if limits.reasons else 0  # A smaller packet does not shorten reasoning.
        self._ceiling = _CEILING_TOKENS
        self._longest_read = 0  # Of prompts read whole, so that a round number below it is only chance.

    def fits(self, input_tokens: int, answer_tokens: int) -> bool:
        if self.window is None:
            return True
        return input_tokens + 2 * answer_tokens + min(self._thinking, self.window // 4) <= self.window

    def output_tokens(self, input_tokens: int, answer_tokens: int) -> int:
        wanted = max(_usual(answer_tokens), self._least)
        if self.window is None:
            return wanted
        return min(wanted, max(self.window - input_tokens, _LEAST_OUTPUT_TOKENS))

    def widen(self, too_few: int) -> None:
        self._least = min(max(self._least, 2 * too_few), self._ceiling)

    def narrow(self, refused: int, answer_tokens: int) -> bool:
        """Take back room that went beyond the usual, and say whether there was any."""
        if refused <= _usual(answer_tokens):
            return False
        self._ceiling = min(self._ceiling, refused // 2)
        self._least = min(self._least, self._ceiling)
        return True

    def notice_cut(self, instructions: str, question: str, reply: Reply) -> int | None:
        """How many tokens the server read, if its figures show that it dropped part of the prompt in silence."""
        read = reply.usage.input_tokens + reply.usage.cached_tokens
        # A word is at least one token. The instructions are left out: some servers do not count what they had cached.
        fewest_possible = min(len(_WORD.findall(question)), len(question) // 5)
        like_a_window = bool({read, read + 1} & _WINDOWS) and read > self._longest_read
        fills_a_window = like_a_window and read < len(instructions + question) / 3
        if read >= _SMALLEST_WINDOW and (read < fewest_possible or fills_a_window):
            self.window = min(self.window or read, read)
            return read
        self._longest_read = max(self._longest_read, read)
        return None


def _usual(answer_tokens: int) -> int:
    return min(_THINKING_TOKENS + 4 * answer_tokens, _USUAL_MOST_TOKENS)


def only_reasoned(reply: Reply) -> bool:
    """Whether a reply that was cut short spent its room on reasoning rather than on the answer."""
    return reply.usage.reasoning_tokens > reply.usage.output_tokens or '{"' not in "".join(reply.text.split())
