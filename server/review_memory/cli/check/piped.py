"""Reading a patch from stdin, without hanging on a pipe that nobody writes to."""

import os
import queue
import re
import sys
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from review_memory.check.patch import decode
from review_memory.core.text import without_colour

WAIT_SECONDS = 5

_DIFF = re.compile(r"(?m)@@ -\d|^diff |^\*{15}|^\d+(?:,\d+)?[acd]\d+(?:,\d+)?\r?$|^Binary files |^Only in .*: ")
_INSTEAD = "so the working tree was checked. `review-memory check -` waits for a patch."


class Piped(NamedTuple):
    patch: bytes | None = None
    note: str | None = None  # Why what was piped, if anything, is not what gets checked.


def read_piped() -> Piped:
    """Agents' shells and hooks leave a pipe open and idle, so only a patch that has begun is waited for to its end."""
    try:
        if sys.stdin.isatty():
            return Piped()
        descriptor = sys.stdin.fileno()
    except (OSError, ValueError, AttributeError):
        return Piped()
    chunks: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_pump, args=(descriptor, chunks), daemon=True).start()  # Windows cannot `select` a pipe.
    content, deadline = b"", time.monotonic() + WAIT_SECONDS
    while not _DIFF.search(without_colour(decode(content))):
        try:
            chunk = chunks.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            return Piped(note=f"No patch came on stdin in {WAIT_SECONDS} seconds, {_INSTEAD}")
        if not chunk:
            return Piped(note=f"What came on stdin is no patch, {_INSTEAD}" if content.strip() else None)
        content += chunk
        if time.monotonic() > deadline + 1:  # An endless stream of something else.
            return Piped(note=f"What came on stdin is no patch, {_INSTEAD}")
    return Piped(b"".join([content, *iter(chunks.get, b"")]))


def _pump(descriptor: int, chunks: "queue.SimpleQueue[bytes]") -> None:
    with suppress(OSError):
        while chunk := os.read(descriptor, 1 << 16):
            chunks.put(chunk)
    chunks.put(b"")
