"""The one Markdown parser, and the one way to part a page from its frontmatter."""

import re
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONTMATTER = re.compile(
    r"(?P<opening>---[^\S\r\n]*(?>\r\n|\r|\n))"
    r"(?P<header>.*?)"
    r"(?<=[\r\n])(?P<closing>---[^\S\r\n]*(?:\r\n|\r|\n|\Z))",
    re.DOTALL,
)


class Frontmatter(NamedTuple):
    """The parts keep their line ends, so they join back into the page."""

    opening: str
    header: str
    closing: str
    body: str


def split_frontmatter(page: str) -> Frontmatter | None:
    """None unless the page begins with a line of `---` that a later one closes."""
    found = _FRONTMATTER.match(page)
    if found is None:
        return None
    return Frontmatter(found["opening"], found["header"], found["closing"], page[found.end() :])


def without_frontmatter(page: str) -> str:
    parts = split_frontmatter(page)
    return parts.body if parts else page


@cache
def markdown(*, inline: bool, definitions: bool = True) -> "MarkdownIt":
    """With `definitions`, a link definition is a token too: it renders as nothing, yet an agent reads it."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"inline_definitions": definitions}).enable("table")
    return parser if inline else parser.disable("inline")
