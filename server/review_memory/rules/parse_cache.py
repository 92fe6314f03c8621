"""What was parsed out of each file, kept from one `recall` to the next. Nothing that gives a verdict reads it."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from review_memory.core.store.files import file_signature, write_atomically
from review_memory.core.text import digest
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import Directive, RuleLine, marker

Row = TypeVar("Row", RuleLine, Directive)

_PARSERS = ("cues.py", "directives.py", "markdown.py", "passages.py", "rule_lines.py", "walkthroughs.py")
_NO_WORDS = re.compile(r"<!--.*?-->|\[(?:[xX]|![A-Z]+)\]|[\W\d]", re.DOTALL)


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

    def rows(self, kind: type[Row], parse: Callable[[], Sequence[Row]], text: str, *inputs: str) -> list[Row]:
        if not self._file:
            return list(parse())
        key = digest(self._version, kind.__name__, text, *inputs)
        if key in self._used:
            return list(self._used[key])
        document = Document(text)
        try:
            rows = [kind(*row) for row in self._stored[key]]
            is_sound = all(_stands_in(document, row) for row in rows)
        except (KeyError, TypeError, AttributeError):
            is_sound = False
        if not is_sound:
            self._stored.pop(key, None)
            rows = list(parse())
        self._used[key] = rows
        return rows

    def save(self) -> None:
        """It takes no lock and ignores a read-only clone."""
        if self._file and self._used.keys() != self._stored.keys():
            with suppress(OSError):
                write_atomically(self._file, json.dumps(self._used).encode(), sync=False)


def _stands_in(document: Document, row: RuleLine | Directive) -> bool:
    """The guard does not watch this cache, so it is believed only as far as the file bears it out."""
    lines = "".join(document.lines[row.line - 1 : row.last_line])
    if isinstance(row, RuleLine):
        return lines == f"- {row.item} {marker(row.id)}\n" or (row.id in lines and _say_the_same(lines, row.item))
    borrowed = row.lead_in.replace("\uff1a", " ").replace(":", " ").split()
    return all(word in document.text for word in borrowed) and _say_the_same(lines, row.words)


def _say_the_same(lines: str, words: str) -> bool:
    return _NO_WORDS.sub("", lines) == _NO_WORDS.sub("", words)


NO_CACHE = ParseCache()
