"""Keeping a list small enough that no client cuts it short."""

from collections.abc import Iterable
from typing import TypeVar

from review_memory.domain.record import Frozen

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
