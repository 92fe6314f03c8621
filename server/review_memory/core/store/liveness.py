"""Telling whether a process lives, by a lock that the system releases however it ends."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


def is_held(lock: Path) -> bool:
    """Whether a living process holds this lock. A dead one's is cleared away."""
    try:
        with FileLock(lock, blocking=False):
            pass
    except Timeout:
        return True
    with suppress(OSError):
        lock.unlink()
    return False
