"""Making a file's diff fit to send: redacted line for line, and in pieces of a bounded size."""

import json
import re
import zlib
from collections.abc import Iterator

from review_memory.check.patch import Block, FileDiff, Line
from review_memory.core.redaction.redactor import RowRedactor

_LEAST_BYTES, _MOST_BYTES = 2000, 8000
_LINES_A_CUT = 64
_PART = re.compile(r".{1,1000}\Z|.{500,999}[\s;,]|.{1000}")  # A name that is cut in two cannot be seen or quoted.
_CONTEXT = 3


class LineRedactor(RowRedactor):
    def clean_file(self, file: FileDiff) -> FileDiff:
        rows = []
        for block in file.blocks:
            rows += [block.heading, *(line.text for line in block.lines)]
        text = "\n".join(rows).replace("\r", " ")
        cleaned = iter(self.clean(text).split("\n"))
        blocks = []
        for block in file.blocks:
            heading = next(cleaned)
            lines = [Line(line.sign, line.number, next(cleaned)) for line in block.lines]
            blocks.append(Block(heading, tuple(lines)))
        return file._replace(blocks=tuple(blocks))


def pieces(block: Block) -> Iterator[Block]:
    """Each piece holds a changed line, and repeats the end of the one before as context."""
    short_lines = []
    for line in block.lines:
        short_lines += _parts(line)
    before: list[Line] = []
    for lines in _cut(short_lines):
        if any(line.sign != " " for line in lines):
            yield Block(block.heading, (*before, *lines))
        before = [Line(" ", line.number, line.text[-200:]) for line in lines[-_CONTEXT:] if line.sign != "-"]


def _parts(line: Line) -> list[Line]:
    parts = _PART.findall(line.text)
    return [line._replace(text=part) for part in parts] if len(parts) > 1 else [line]


def _cut(lines: list[Line]) -> Iterator[list[Line]]:
    """A line's content decides on a cut, not its place, so an inserted line leaves later pieces in the cache."""
    sizes = [len(json.dumps(line.text)) + 1 for line in lines]
    start = size = 0
    if sum(sizes) > _MOST_BYTES:
        for end, line in enumerate(lines, 1):
            size += sizes[end - 1]
            chosen = zlib.crc32(line.text.encode()) % _LINES_A_CUT == 1  # A blank line gives 0.
            if size >= _MOST_BYTES or (chosen and size >= _LEAST_BYTES):
                yield lines[start:end]
                start, size = end, 0
    yield lines[start:]
