"""What every derived page shares: its header, its name, and outside text that stays text."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

from review_memory.domain.journal import PAGE_OPENING
from review_memory.domain.text import one_line, strip_hidden

Pages = dict[str, str]  # Text by path within the journal.

_SLUG_CHARACTERS = 40


def slug(title: str, key: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", title.casefold()))
    return f"{words[:_SLUG_CHARACTERS].strip('-')}-{key}".lstrip("-")


def key_of(path: Path) -> str:
    """The key that `slug` put in a page's name, or in its folder's."""
    name = path.parent.name if path.parent.parent.name == "WORK" else path.name
    return re.split(r"[-_]", name.partition(".")[0])[-1]


def page(title: str, facts: dict[str, object], sections: dict[str, str]) -> str:
    """Sections with nothing in them are left out."""
    header = "".join(f"{name}: {json.dumps(value, default=str)}\n" for name, value in facts.items())
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    return strip_hidden(f"{PAGE_OPENING}{header}---\n\n# {inline(title)}\n{body}")


def inline(text: str) -> str:
    """One line in which no tag or image can load. Code spans are shown as they are."""
    return re.sub(r"(?<![\\`])(`[^`]+`)(?!`)|([\\`<\[])", lambda found: found[1] or f"\\{found[2]}", one_line(text))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)


def fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", text))])
    return f"{fence}text\n{text}\n{fence}" if text else ""
