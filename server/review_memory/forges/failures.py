"""What a forge's refusals mean, in words that name the next step."""

import json
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING

from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.records.record import now
from review_memory.core.text import one_line, shorten, strip_hidden

if TYPE_CHECKING:
    from httpx2 import Response

_UNSTATED_WAIT = 60
_LONGEST_WAIT = 86_400


class Refused(ReviewMemoryError):
    """The forge understood and said no, so nothing was changed."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(ReviewMemoryError):
    """No usable answer came. A write may have taken effect all the same."""


class Overloaded(Unanswered):
    """The server gave up on the request, and a smaller one may succeed."""


class HeadMoved(ReviewMemoryError):
    def __init__(self, number: int, checked: str, current: str) -> None:
        super().__init__(
            f"Pull request {number} moved from {checked[:8]} to {current[:8]}, so nothing was posted. Check it again."
        )


class RateLimited(StoppedPartWay):
    def __init__(self, host: str, wait: float | None, advice: str) -> None:
        self.wait = wait
        seconds = _UNSTATED_WAIT if wait is None else math.ceil(wait)
        back = (now() + timedelta(seconds=seconds)).astimezone()
        super().__init__(
            f"{host} has reached its rate limit. Finished work is saved; "
            f"run the command again after {back:%Y-%m-%d %H:%M:%S %Z}.{advice}"
        )


def is_rate_limit(response: "Response") -> bool:
    if response.status_code != 403:
        return response.status_code == 429
    if response.headers.get("x-ratelimit-remaining") == "0" or "retry-after" in response.headers:
        return True
    return any(words in response.text.lower() for words in ("rate limit", "abuse detection"))


def stated_wait(response: "Response") -> float | None:
    """Seconds until the limit lifts, by the server's clock, if it says."""
    headers = response.headers
    clock = _timestamp(headers.get("date", "")) or time.time()
    after = headers.get("retry-after", "")
    reset = headers.get("x-ratelimit-reset") or headers.get("ratelimit-reset", "")
    remaining = headers.get("x-ratelimit-remaining") or headers.get("ratelimit-remaining", "0")
    if after.isdecimal():
        wait = float(after)
    elif until := _timestamp(after):
        wait = until - clock
    elif reset.isdecimal() and remaining == "0":  # With quota left, the reset time is about another limit.
        wait = float(reset) - clock + 1
    else:
        return None
    return min(max(wait, 0), _LONGEST_WAIT)


def stated_reason(response: "Response", secret: str) -> str:
    """The forge's own words, fit for a terminal."""
    said = "" if response.text.lstrip().startswith("<") else response.text
    with suppress(ValueError, AttributeError, TypeError, RecursionError):
        body = json.loads(said)
        parts = [body.get("message") or body.get("error")]
        for detail in body.get("errors", []):
            parts.append(detail.get("message") if isinstance(detail, dict) else detail)
        said = ": ".join(str(part) for part in parts if part)
    said = one_line(strip_hidden(said))
    if secret:
        said = said.replace(secret, "[token]")
    return shorten(said, 200) or response.reason_phrase


@contextmanager
def documented_shape() -> Iterator[None]:
    """Around code that picks an answer apart."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Unanswered(
            f"The forge's answer is not in the documented shape ({type(error).__name__}). "
            "Check that the address is that of a GitHub, GitLab or Gitea server."
        ) from None


def _timestamp(header: str) -> float | None:
    try:
        return parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
