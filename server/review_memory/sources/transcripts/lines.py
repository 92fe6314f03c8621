"""Logs of one JSON object a line, which their client may still be writing, or have compressed or left torn."""

import codecs
import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TextIO, cast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LOG_SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.gz")
CUT_SHORT = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)

_DECODER = json.JSONDecoder(strict=False)
_PADDING = re.compile(r"[\s\0\ufeff]*")  # A crash leaves zeros where the disk had not been written.
_OBJECT = re.compile(r'\{\s*"')
_MOST_FAILURES = 200  # In one line. A tear spoils only the few objects that enclose it.
_LONGEST_LINE = 128 * 1024**2


def open_text(path: Path) -> TextIO:
    """Codex compresses its older logs, and PowerShell's `>` saves an export as UTF-16."""
    with _unpacked(path) as file:
        wide = file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    return io.TextIOWrapper(_unpacked(path), encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def _unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\x28\xb5\x2f\xfd":
        return cast(IO[bytes], zstd.ZstdFile(path))
    if magic.startswith(b"\x1f\x8b"):
        return cast(IO[bytes], gzip.GzipFile(path))
    return path.open("rb")


def log_name(path: Path) -> str:
    """The same before and after the log is compressed."""
    return Path(path.name.removesuffix(".zst").removesuffix(".gz")).stem


def lines(path: Path) -> Iterator[str]:
    with open_text(path) as file:
        while line := file.readline(_LONGEST_LINE):
            if not line.isspace():
                yield line


def records(path: Path) -> Iterator[dict[str, Any] | None]:
    """Every whole record, and None for each stretch that is not one."""
    try:
        for line in lines(path):
            yield from _records_in(line)
    except CUT_SHORT:
        yield None


def _records_in(line: str) -> Iterator[dict[str, Any] | None]:
    """A client that was killed in mid-line appends its next record to the stump."""
    read_to = search_from = failures = 0
    while failures < _MOST_FAILURES:
        opening = _OBJECT.search(line, search_from)
        if not opening:
            break
        try:
            found, search_from = _DECODER.raw_decode(line, opening.start())
        except (ValueError, RecursionError):
            search_from, failures = opening.end() - 1, failures + 1
            continue
        after_damage = not _PADDING.fullmatch(line, read_to, opening.start())
        if after_damage and not _stands_alone(found, line, opening.start(), search_from):
            continue
        if after_damage:
            yield None
        yield found
        read_to = search_from
    if not _PADDING.fullmatch(line, read_to):
        yield None


def _stands_alone(found: dict[str, Any], line: str, start: int, end: int) -> bool:
    """Whether this is a record, and not a part of the torn one, such as a subagent's message."""
    may_be_nested = line[max(0, start - 2) : start].rstrip().endswith((":", ",", "["))
    return "type" in found and "timestamp" in found and (not may_be_nested or line.startswith("\n", end))
