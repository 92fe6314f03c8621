"""Files and blocks that another tool rewrites, where a rule would be lost."""

import posixpath
import re
from typing import NamedTuple

from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.core.tree import Tree
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document

_MARKER = re.compile(
    r"<!--(.*?)(?:-->|$)"
    r"|\[[^\]]*\]: *(?:#|<>) +[(\"'](.*)"  # A link definition used as a comment.
    r"|<(/?\w+[-_][\w-]+)>$"
    r"|#+ *((?:BEGIN|START|END|>>>|<<<)(?!\w).*)"
)
_OPENS = re.compile(r"(?<![a-z])(?:begins?|starts?)(?![a-z])|>>>|\[\[\[cog")
_CLOSES = re.compile(r"(?<![a-z])(?:ends?|stop)(?![a-z])|<<<|^/")
_NOT_A_NAME = {"begin", "begins", "start", "starts", "end", "ends", "stop", "of"}

_HEADER_LINES = 12
_COMMENT = re.compile(r"<!--(.*?)-->", re.DOTALL)
_IN_A_COMMENT = re.compile(r"generated|do(?: not|n't) (?:edit|modify)|\b(?:managed|synced) (?:by|from)", re.IGNORECASE)
# Prose also tells agents about other generated files, so it must be about this one.
_IN_PROSE = re.compile(
    r"\bthis (?:file|document) (?:is|was|has been) (?:\w+[ -]?)?(?:generated|managed by|synced from)"
    r"|\bdo(?: not|n't) (?:\w+ )?(?:edit|modify) this file"
    r"|^\W*(?:code |auto(?:matically)?[ -]?)?generated(?: file)?(?: (?:by|from|with)\b|\W*$|\W+do not edit)"
    r"|^\W*do not edit(?: manually| by hand| directly)?\s*(?:[^\w\s`]|$)",
    re.IGNORECASE,
)
_PATH = re.compile(r"[\w./-]+\.mdc?\b")
# Tools that write every agent's file from a folder of their own, not always with a header.
_SOURCE_FOLDERS = {".ruler": "Ruler", ".rulesync/rules": "rulesync", ".ai-rulez": "ai-rulez"}


class Generator(NamedTuple):
    sign: str  # Why the file is taken for generated.
    source: str | None  # The file that it is made from, where that may hold a rule.


def managed_blocks(document: Document) -> list[range]:
    """The line indexes from each opening marker up to its closing one."""
    code = [range(*token.map) for token in document.blocks if token.map and token.type in ("fence", "code_block")]
    opened: list[tuple[int, str]] = []
    blocks = []
    for index, line in enumerate(document.lines):
        found = _MARKER.match(line.strip())
        if not found or any(index in lines for lines in code):
            continue
        words = "".join(found.groups("")).strip().lower()
        start = _opening(opened, words) if _CLOSES.search(words) else None
        if start is None:
            opened.append((index, words))
        else:
            blocks.append(range(opened.pop(start)[0], index))
    return blocks


def generator_of(tree: Tree, path: str) -> Generator | None:
    if is_source(path):
        return None
    text = tree.text(path)
    if not text:
        return None
    document = Document(text)
    if notice := _notice(document):
        return Generator(f'it says "{shorten(one_line(strip_hidden(notice)), 40)}"', _source(tree, path, document))
    if _is_marked_generated(tree, path):
        return Generator(".gitattributes says so", None)
    for folder, tool in _SOURCE_FOLDERS.items():
        if tree.names(folder) and not managed_blocks(document):
            return Generator(f"{tool} writes such files from {folder}/", None)
    return None


def is_source(path: str) -> bool:
    return any(f"/{folder}/" in f"/{path}" for folder in _SOURCE_FOLDERS)


def _opening(opened: list[tuple[int, str]], closing: str) -> int | None:
    """The latest marker of the same name, else the latest that says that it begins something."""
    latest_first = list(reversed(range(len(opened))))
    named = [place for place in latest_first if _name(opened[place][1]) == _name(closing)]
    beginning = [place for place in latest_first if _OPENS.search(opened[place][1])]
    both = [place for place in named if place in beginning]
    return next(iter(both or named or beginning), None)


def _name(marker: str) -> str:
    return next((word for word in re.findall(r"[a-z0-9]+", marker) if word not in _NOT_A_NAME), "")


def _notice(document: Document) -> str | None:
    """What the top of the file says about being generated. A block's notice speaks only for that block."""
    inside: set[int] = set()
    for block in managed_blocks(document):
        inside.update(block, [block.stop])
    top = [line for index, line in enumerate(document.lines) if line.strip() and index not in inside]
    top = top[: document.body_start + _HEADER_LINES]
    comments = [comment.strip() for comment in _COMMENT.findall("".join(top))]
    notices = [*filter(_IN_A_COMMENT.search, comments), *filter(_IN_PROSE.search, top)]
    return next(iter(notices), None)


def _source(tree: Tree, path: str, document: Document) -> str | None:
    top = "".join(document.lines[: document.body_start + _HEADER_LINES])
    notices = [*_COMMENT.findall(top), _notice(document) or ""]
    names = map(posixpath.normpath, _PATH.findall(" ".join(notices)))
    return next((name for name in names if name != path and kind_of(name) and tree.text(name)), None)


def _is_marked_generated(tree: Tree, path: str) -> bool:
    if "linguist-generated" not in tree.text(".gitattributes"):
        return False
    return (tree.repo.ask("check-attr", "linguist-generated", "--", path) or "").endswith((": set", ": true"))
