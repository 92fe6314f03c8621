"""The sections that an instruction file could do without: those about one folder, and those that hold no rule."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from review_memory.core.harness import import_names
from review_memory.core.text import estimate_tokens, one_line
from review_memory.rules.files.loading import folders_above
from review_memory.rules.files.markdown import Document
from review_memory.rules.mentions import mentions

_LARGE = 400  # Tokens.
_WORTH_A_POINTER = 100  # Tokens.
_ROOMY = 0.85  # Of a budget. It leaves room for a pointer, and for the next rules.
_LEAST_PATHS = 3
_MOST_OF_THE_PATHS = 0.85
_SMALL_FOLDER = 0.3  # Of the repository's files. Nearly all work happens in a larger one, so moving saves nothing.
_FOR_EVERY_CHANGE = re.compile(r"(^|/)(\.[^/]+|tests?|specs?|__tests__|scripts?|tools|bin|docs?|src|lib)/$")
_RELATIVE_LINK = re.compile(r"(?<=\]\()(?![a-z]+:|[#/])[^)\s]+(?=\))")


class Section(NamedTuple):
    title: str
    start: int
    end: int
    depth: int
    folder: str = ""  # With a final slash.


def folder_sections(document: Document, paths: Sequence[str]) -> Iterator[Section]:
    """Large sections whose paths nearly all lie in one folder. Of nested ones, the outermost."""
    if estimate_tokens(document.text) < _LARGE:
        return
    sizes: Counter[str] = Counter()
    for home, count in Counter(path[: path.rfind("/") + 1] for path in paths).items():
        sizes.update(dict.fromkeys(folders_above(home), count))
    known = set(paths)
    covered = 0
    for section in _sections(document):
        text = "".join(document.lines[section.start : section.end])
        is_most_of_the_file = 4 * len(text) > 3 * len(document.text)
        if section.start < covered or estimate_tokens(text) < _LARGE or is_most_of_the_file or "<!--" in text:
            continue
        named = {mention.name.removeprefix("./").rstrip("/") for mention in mentions(text)}
        cited = [f"{name}/" for name in named if sizes[f"{name}/"]] + [name for name in named if name in known]
        in_title = [f"{each.name.removeprefix('./').rstrip('/')}/" for each in mentions(section.title)]
        folder = next((name for name in in_title if sizes[name]), None)
        folder = folder or _their_folder([path for path in cited if "/" in path], section.title)
        if folder and sizes[folder] <= _SMALL_FOLDER * len(paths) + 1:
            covered = section.end
            yield section._replace(folder=folder)


def spare_sections(document: Document, ruled: Collection[int], budget: int) -> list[Section]:
    """Enough that hold no rule to bring the file within its budget, chapters first. `ruled` are lines, from 1."""
    sizes: dict[Section, int] = {}
    covered = 0
    for section in _sections(document):
        text = "".join(document.lines[section.start : section.end])
        must_stay = any(section.start < line <= section.end for line in ruled) or "<!--" in text or import_names(text)
        if section.start >= covered and not must_stay and _WORTH_A_POINTER <= estimate_tokens(text) <= _ROOMY * budget:
            sizes[section] = estimate_tokens(text)
            covered = section.end
    excess = estimate_tokens(document.text) - _ROOMY * budget
    chosen, moved = [], 0
    for section in sorted(sizes, key=lambda each: (each.depth, -sizes[each])):
        if moved < excess and moved + sizes[section] <= _ROOMY * budget:  # Their new file has the same budget.
            chosen.append(section)
            moved += sizes[section]
    return sorted(chosen, key=lambda section: section.start)


def _their_folder(cited: Sequence[str], title: str) -> str | None:
    """The deepest that holds most of them. Its name in the title stands in for some of the paths."""
    holding: Counter[str] = Counter()
    for path in cited:
        holding.update(folders_above(path[: path.rfind("/") + 1])[:-1])
    for folder in sorted(holding, key=len, reverse=True):
        is_named = re.search(rf"(?<!\w){re.escape(folder.split('/')[-2])}(?!\w)", title, re.IGNORECASE)
        is_enough = is_named or (holding[folder] >= _LEAST_PATHS and not _FOR_EVERY_CHANGE.search(folder))
        if is_enough and holding[folder] >= _MOST_OF_THE_PATHS * len(cited):
            return folder
    return None


def _sections(document: Document) -> Iterator[Section]:
    headings = []
    for opening, token in pairwise(document.blocks):
        if opening.type == "heading_open" and opening.level == 0 and opening.map:
            headings.append((int(opening.tag[1]), opening.map[0], token.content))
    for place, (depth, start, title) in enumerate(headings):
        ends = (line for other, line, _ in headings[place + 1 :] if other <= depth)
        yield Section(one_line(title), start, next(ends, len(document.lines)), depth)


def moved_lines(document: Document, section: Section, source: str, target: str) -> list[str]:
    """Without line ends, and with links that still lead where they did."""
    lines = [line.rstrip("\r\n") for line in document.lines[section.start : section.end]]
    return relinked("\n".join(lines).rstrip(), source, target).split("\n")


def relinked(text: str, source: str, target: str) -> str:
    def from_target(link: re.Match[str]) -> str:
        whole = posixpath.join(posixpath.dirname(source), link[0])
        return posixpath.relpath(whole, posixpath.dirname(target) or ".")

    return _RELATIVE_LINK.sub(from_target, text)
