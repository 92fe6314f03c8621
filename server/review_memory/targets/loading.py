"""Which agent tools a repository uses, and which files each of them would load."""

import posixpath
import re
from collections.abc import Callable
from typing import NamedTuple

from review_memory.domain.errors import ReviewMemoryError
from review_memory.targets.kinds import home_folder, kind_of
from review_memory.targets.tree import Tree

CLAUDE_CODE = "Claude Code"

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_IMPORT = re.compile(r"(?<!\S)@(\S+\.mdc?)\b")
_CODE = re.compile(r"(`+).*?\1", re.DOTALL)
_IMPORT_HOPS = 4


class Tool(NamedTuple):
    name: str
    signs: tuple[str, ...]  # Paths whose presence shows that it is in use.
    loads: Callable[[Tree, str], bool]


def tools_missing(tree: Tree, path: str) -> list[str]:
    """The tools in use here that would not load this file, under its own name or through a link."""
    names = {path, *(name for name in _neighbours(path) if _same_file(tree, name, path))}
    tools = [tool for tool in _TOOLS if any(exists(tree, sign) for sign in tool.signs)]
    if exists(tree, "AGENTS.md") and not {"OpenCode", "Codex"} & {tool.name for tool in tools}:
        tools.append(_UNNAMED)
    return [tool.name for tool in tools if not any(tool.loads(tree, name) for name in names)]


def hiding_claude_file(tree: Tree, path: str) -> str | None:
    """The CLAUDE.md that keeps Claude Code from this AGENTS.md, and could import it."""
    beside = (home_folder(path) + name for name in _CLAUDE_FILES[:2])
    hidden = kind_of(path) == "agents" and CLAUDE_CODE in tools_missing(tree, path)
    return next((name for name in beside if exists(tree, name)), None) if hidden else None


def exists(tree: Tree, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return name in tree.names(folder)


def folders_above(folder: str) -> list[str]:
    """From this folder up to the root, each with a final slash."""
    return [*(folder[: found.end()] for found in reversed(list(re.finditer("/", folder)))), ""]


def _neighbours(path: str) -> list[str]:
    names = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md")
    return [home_folder(path) + name for name in names]


def _same_file(tree: Tree, one: str, other: str) -> bool:
    try:
        return tree.resolve(one) == tree.resolve(other)
    except ReviewMemoryError:
        return False


def _imports(tree: Tree, importer: str, path: str, hops: int = _IMPORT_HOPS) -> bool:
    names = _IMPORT.findall(_CODE.sub("", tree.text(importer).removeprefix("\ufeff")))
    files = {posixpath.normpath(posixpath.join(posixpath.dirname(importer), name)) for name in names}
    return path in files or (hops > 1 and any(_imports(tree, file, path, hops - 1) for file in files))


def _is_skill(path: str, *homes: str) -> bool:
    return kind_of(path) == "skill" and path.startswith(tuple(f"{home}/skill" for home in homes))


def _claude_loads(tree: Tree, path: str) -> bool:
    own = [folder + name for folder in folders_above(home_folder(path)) for name in _CLAUDE_FILES]
    if kind_of(path) in ("claude", "claude-rule") or _is_skill(path, ".claude"):
        return True
    if kind_of(path) == "agents" and not any(exists(tree, name) for name in own):
        return True
    return any(_imports(tree, name, path) for name in own)


def _opencode_loads(tree: Tree, path: str) -> bool:
    if kind_of(path) == "claude":  # Version 1 falls back on it, until an AGENTS.md appears.
        return ".claude/" not in path and not exists(tree, f"{home_folder(path)}AGENTS.md")
    return kind_of(path) == "agents" or _is_skill(path, ".opencode", ".claude", ".agents")


def _codex_loads(_: Tree, path: str) -> bool:
    return path == "AGENTS.md" or _is_skill(path, ".agents")  # It never looks below the folder it starts in.


def _gemini_loads(tree: Tree, path: str) -> bool:
    if kind_of(path) == "agents" and '"AGENTS.md"' in tree.text(".gemini/settings.json"):
        return True
    own = [f"{folder}GEMINI.md" for folder in folders_above(home_folder(path))]
    return kind_of(path) == "gemini" or any(_imports(tree, name, path) for name in own)


def _reads(*kinds: str, skills: tuple[str, ...]) -> Callable[[Tree, str], bool]:
    return lambda _, path: kind_of(path) in kinds or _is_skill(path, *skills)


_TOOLS = (
    Tool(CLAUDE_CODE, (".claude", *_CLAUDE_FILES), _claude_loads),
    Tool(
        "OpenCode",
        ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/plugins", ".opencode/commands"),
        _opencode_loads,
    ),
    Tool("Codex", (".codex",), _codex_loads),
    Tool("Cursor", (".cursor", ".cursorrules"), _reads("agents", "cursor-rule", skills=(".agents", ".cursor"))),
    Tool(
        "Copilot",
        (".github/copilot-instructions.md", ".github/instructions"),
        _reads("agents", "copilot", "copilot-rule", skills=(".agents", ".github", ".claude")),
    ),
    Tool("Gemini CLI", ("GEMINI.md", ".gemini"), _gemini_loads),
)
_UNNAMED = Tool("Tools that read AGENTS.md", (), _reads("agents", skills=(".agents",)))
