"""A Markdown file as lines that join back into the very same bytes."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.markdown import Frontmatter, markdown, split_frontmatter

if TYPE_CHECKING:
    from markdown_it.token import Token

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LINE_OPENING = re.compile(r"(?<![^\r\n])[ \t\xa0>]*(?:(?:[-+*]|\d{1,9}[.)]|#{1,6})[ \xa0]+)?")


def decode_text(content: bytes, name: str) -> str:
    """Strict UTF-8, since guessing an encoding would rewrite bytes that are not ours."""
    try:
        if b"\0" not in content:
            return content.decode()
        position = content.index(b"\0")
    except UnicodeDecodeError as error:
        position = error.start
    line = content.count(b"\n", 0, position) + 1
    raise ReviewMemoryError(f"{name} is not UTF-8 text (line {line}). Save it as UTF-8, or choose another target.")


def is_blank(line: str) -> bool:
    return not line.strip(" \t\r\n")


@lru_cache(maxsize=256)  # One command reads a file for its rules, its paths and its generator's notice.
def _blocks(text: str) -> "list[Token]":
    return markdown(inline=False).parse(text)


@dataclass(frozen=True)
class Document:
    text: str

    @property
    def bom(self) -> str:
        return "\ufeff" if self.text.startswith("\ufeff") else ""

    @cached_property
    def lines(self) -> list[str]:
        return _LINE.findall(self.text.removeprefix(self.bom))

    @cached_property
    def _frontmatter(self) -> Frontmatter | None:
        return split_frontmatter(self.text.removeprefix(self.bom))

    @property
    def header(self) -> str | None:
        return self._frontmatter.header if self._frontmatter else None

    @cached_property
    def body_start(self) -> int:
        """The index of the first line after the frontmatter."""
        if self.header is None:
            return 0
        return len(_LINE.findall(self.header)) + 2

    @property
    def body(self) -> str:
        return "".join(self.lines[self.body_start :])

    @cached_property
    def blocks(self) -> "list[Token]":
        """Block tokens, whose `map` indexes `lines`."""
        body = self.body
        if "\xa0" in body:  # Pasted text has no-break spaces around its bullets, and agents read a list all the same.
            body = _LINE_OPENING.sub(lambda opening: opening[0].replace("\xa0", " "), body)
        return _blocks("\n" * self.body_start + body)

    def spliced(self, start: int, end: int, new: list[str]) -> str:
        """Put `new`, given without line ends, in place of some lines. A missing final newline stays missing."""
        lines = list(self.lines)
        newline = self._newline_before(start)
        unended = end == len(lines) > 0 and not lines[-1].endswith(("\r", "\n"))
        if unended:
            lines[-1] += newline
        lines[start:end] = [line + newline for line in new]
        if unended and lines:
            lines[-1] = lines[-1].rstrip("\r\n")
        return self.bom + "".join(lines)

    def _newline_before(self, index: int) -> str:
        """A file may mix line ends, so the nearest one is followed."""
        for line in reversed(self.lines[: max(index, 1)]):
            words = line.rstrip("\r\n")
            if words != line:
                return line[len(words) :]
        return "\n"
