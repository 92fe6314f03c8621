"""Logs of one JSON object a line, which their client may still be writing."""

import codecs
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """PowerShell's `>` saves an export as UTF-16."""
    with path.open("rb") as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        yield from (line for line in file if not line.isspace())
