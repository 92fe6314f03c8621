"""What was parsed out of each file, kept from one `recall` to the next. Nothing that gives a verdict reads it."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from review_memory.core.store.files import file_signature, write_atomically
from review_memory.core.text import digest

Row = TypeVar("Row", bound=tuple[Any, ...])

_PARSERS = ("cues.py", "directives.py", "markdown.py", "passages.py", "rule_lines.py")


class ParseCache:
    """Keyed by a file's whole text and by the parsers' own files, so it is never stale. Without a folder it is off."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = folder / "parsed.json" if folder else None
        self._stored: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        self._version = ""
        if self._file:
            with suppress(OSError, ValueError, TypeError):
                parsers = Path(__file__).parent / "files"
                self._version = digest(*(file_signature((parsers / name).stat()) for name in _PARSERS))
                self._stored = dict(json.loads(self._file.read_bytes()))

    def rows(self, kind: Callable[..., Row], parse: Callable[[], Sequence[Row]], *inputs: str) -> list[Row]:
        if not self._file:
            return list(parse())
        key = digest(self._version, kind.__name__, *inputs)
        if key in self._used:
            return list(self._used[key])
        try:
            rows = [kind(*row) for row in self._stored[key]]
        except (KeyError, TypeError):
            rows = list(parse())
        self._used[key] = rows
        return rows

    def save(self) -> None:
        """It takes no lock and ignores a read-only clone."""
        if self._file and self._used.keys() != self._stored.keys():
            with suppress(OSError):
                write_atomically(self._file, json.dumps(self._used).encode(), sync=False)


NO_CACHE = ParseCache()
