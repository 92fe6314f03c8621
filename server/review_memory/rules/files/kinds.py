"""The kinds of file that may hold a rule."""

import re
from typing import Literal

TargetKind = Literal["agents", "claude", "gemini", "copilot", "claude-rule", "cursor-rule", "copilot-rule", "skill"]

_PATTERNS: dict[TargetKind, str] = {
    "claude-rule": r"(.+/)?\.claude/rules/.+\.md",
    "cursor-rule": r"(.+/)?\.cursor/rules/.+\.mdc",
    "copilot-rule": r"\.github/instructions/.+\.instructions\.md",
    "copilot": r"\.github/copilot-instructions\.md",
    "agents": r"(.+/)?AGENTS\.md",
    "claude": r"(.+/)?CLAUDE\.md",
    "gemini": r"(.+/)?GEMINI\.md",
    "skill": r".+/SKILL\.md",
}
WITH_HEADER: tuple[TargetKind, ...] = ("claude-rule", "cursor-rule", "copilot-rule", "skill")
ALLOWED = (
    "AGENTS.md, CLAUDE.md or GEMINI.md in any folder, NAME/SKILL.md, .claude/rules/NAME.md, .cursor/rules/NAME.mdc, "
    ".github/copilot-instructions.md or .github/instructions/NAME.instructions.md"
)


def kind_of(path: str) -> TargetKind | None:
    return next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, path)), None)


def home_folder(path: str) -> str:
    """The folder that a file speaks for, with a final slash. The root is empty."""
    folder = path[: path.rfind("/") + 1]
    return re.sub(r"(?<![^/])\.(claude|cursor|gemini|github|agents|opencode|codex|ruler)/.*", "", folder)
