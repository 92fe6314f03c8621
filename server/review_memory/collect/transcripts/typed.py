"""Telling what a person typed from what a client, a command or this tool put in their message."""

import json
import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from review_memory.collect.transcripts import codex
from review_memory.core.markdown import without_frontmatter
from review_memory.core.text import one_line

OUR_OPENING = "[review-memory]"

_OURS = re.compile(rf"^[ \t]*{re.escape(OUR_OPENING)}.*", re.DOTALL | re.MULTILINE)
_RULE_MARK = re.compile(r"<!-- rule:[\w.-]+ -->")
_CLIENT_TAGS = (
    r"system-reminder|ide_\w+|(?:local-)?command-\w+|bash-\w+|user-memory-input|user-prompt-submit-hook|task-notification|teammate-message"
    r"|environment_context|user_instructions|user_shell_command|user_action|turn_aborted|subagent_notification|skill"
)
# One that is never closed runs to the end. Only a tag at the start of a line, or after another, is the client's.
_CLIENT_BLOCK = re.compile(
    rf"(?:^|(?<=>))[ \t]*<({_CLIENT_TAGS})(?: [^>\n]*)?>.*?(?:</\1>|\Z)", re.DOTALL | re.MULTILINE
)
_PLACEHOLDER = re.compile(r"!`[^`]*`|\$[A-Z][A-Z_]*|\$\d+")
_JSON_TEMPLATE = re.compile(r'"template"\s*:\s*("(?:[^"\\]|\\.)*+")')
_SHORTEST_TEMPLATE = 12  # Fewer fixed characters than this could as well have been typed.
# The clients' own /init and /review are on no disk.
_BUILT_IN = (
    "Create or update `AGENTS.md` for this repository.$1",
    "Please analyze this codebase and create an AGENTS.md file$1",
    "You are a code reviewer.$1",
    "Generate a file named AGENTS.md that serves as a contributor guide$1",
    "$1Base directory for this skill: $2",
)


def without_ours(text: str) -> str:
    """Drop our own prompts and approved rules, so that a rule never becomes evidence for itself."""
    return "\n".join(line for line in _OURS.sub("", text).split("\n") if not _RULE_MARK.search(line)).strip()


class Typed:
    """OpenCode and Codex store an expanded command like a typed message, so it is compared with the templates."""

    def __init__(self, roots: Collection[Path]) -> None:
        found = list(_templates(roots))
        self._names = {"rate", "review-memory", "remember", "rules", "check-rules", *(name for name, _ in found)}
        texts = {*_BUILT_IN, *(text for _, text in found)}
        self._templates: list[list[str]] = []
        for text in texts:
            pieces = [one_line(piece) for piece in _PLACEHOLDER.split(text)]
            if len("".join(pieces)) >= _SHORTEST_TEMPLATE:
                self._templates.append(pieces)

    def words(self, text: str) -> str:
        """The person's own part of a message, which may be nothing."""
        text = without_ours(_CLIENT_BLOCK.sub("", text.replace("\r\n", "\n")))
        return "" if self._is_command(text) else text

    def _is_command(self, text: str) -> bool:
        slash = re.match(r"/([\w:-]+)(\s|$)", text)
        if slash and (not slash[2] or slash[1] in self._names):
            return True
        flat, opening = one_line(text), one_line(text.partition("\n\n")[0])
        return any(_fills(pieces, flat, opening) for pieces in self._templates)


def _fills(pieces: list[str], text: str, first_paragraph: str) -> bool:
    if not text.startswith(pieces[0]):
        return False
    if len(pieces) == 1:  # Arguments follow as a new paragraph. A sentence that only starts alike was typed.
        return len(first_paragraph) <= len(pieces[0])
    position = 0
    for piece in pieces:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return True


def _templates(roots: Collection[Path]) -> Iterator[tuple[str, str]]:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "opencode"
    homes = [config, *(root / name for root in roots for name in (".opencode", ".claude", ".agents"))]
    if extra := os.environ.get("OPENCODE_CONFIG_DIR"):
        homes.append(Path(extra))
    pages = list(codex.home().glob("prompts/*.md"))
    for home in homes:
        pages += home.glob("command*/**/*.md")
        pages += home.glob("skill*/*/SKILL.md")
    settings: list[Path] = []
    for folder in (*homes, *roots):
        settings += folder.glob("opencode.json*")
    for path in pages:
        with suppress(OSError):
            yield path.stem, without_frontmatter(path.read_text("utf-8-sig", "replace"))
    for path in settings:
        with suppress(OSError, ValueError):
            for found in _JSON_TEMPLATE.finditer(path.read_text("utf-8-sig", "replace")):
                yield "", json.loads(found[1])
