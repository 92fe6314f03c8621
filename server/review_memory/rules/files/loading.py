"""Which agent tools a repository uses, and which files each of them would load."""

import posixpath
import re
import tomllib
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, NamedTuple

from review_memory.core import jsonc
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.tree import Tree
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.scope import applies

CLAUDE_CODE = "Claude Code"
CODEX = "Codex"
CODEX_OVERRIDE = "AGENTS.override.md"

_CLAUDE_FILES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_OPENCODE_SETTINGS = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_CODEX_CHAIN_BYTES = 32 * 1024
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
    missing = []
    for tool in _tools_in_use(tree):
        if not any(tool.loads(tree, name) for name in names):
            missing.append(tool.name)
    if "OpenCode" in missing:  # That already speaks for both versions.
        return [name for name in missing if name != "OpenCode 2"]
    return missing


def tools_loading(tree: Tree, path: str) -> list[str]:
    """Every known tool that would load this file, in use here or not."""
    names = {path, *(name for name in _neighbours(path) if _same_file(tree, name, path))}
    loading = []
    for tool in _TOOLS:
        if any(tool.loads(tree, name) for name in names):
            loading.append(tool.name)
    return loading


def _tools_in_use(tree: Tree) -> list[Tool]:
    tools = []
    for tool in _TOOLS:
        if any(exists(tree, sign) for sign in tool.signs):
            tools.append(tool)
    has_its_reader = any(tool.name in ("OpenCode", CODEX) for tool in tools)
    if exists(tree, "AGENTS.md") and not has_its_reader:
        tools.append(_UNNAMED)
    return tools


def opencode_loads(tree: Tree, path: str) -> bool:
    """Whether either version would, under the file's own name or through a link."""
    above = _in_folders_above(path, ("AGENTS.md", "CLAUDE.md"))
    names = {path, *(name for name in above if _same_file(tree, name, path))}
    return any(_opencode_loads(tree, name) for name in names)


def hiding_claude_file(tree: Tree, path: str) -> str | None:
    """The CLAUDE.md that keeps Claude Code from this AGENTS.md, and could import it."""
    if kind_of(path) != "agents" or CLAUDE_CODE not in tools_missing(tree, path):
        return None
    beside = (home_folder(path) + name for name in _CLAUDE_FILES[:2])
    return next((name for name in beside if exists(tree, name)), None)


def codex_file(tree: Tree, folder: str) -> str | None:
    """The one file that Codex reads in a folder."""
    fallbacks = _texts(_codex_settings(tree).get("project_doc_fallback_filenames"))
    paths = [folder + name for name in (CODEX_OVERRIDE, "AGENTS.md", *fallbacks)]
    return next((path for path in paths if exists(tree, path)), None)


def codex_chain_bytes(tree: Tree) -> int:
    limit = _codex_settings(tree).get("project_doc_max_bytes")
    return limit if isinstance(limit, int) else _CODEX_CHAIN_BYTES


def exists(tree: Tree, path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return name in tree.names(folder)


def folders_above(folder: str) -> list[str]:
    """From this folder up to the root, each with a final slash."""
    downwards = [folder[: slash.end()] for slash in re.finditer("/", folder)]
    return [*reversed(downwards), ""]


def _in_folders_above(path: str, names: Sequence[str]) -> list[str]:
    return [folder + name for folder, name in product(folders_above(home_folder(path)), names)]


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
    return kind_of(path) == "skill" and path.startswith(tuple(f"{home}/skills/" for home in homes))


def _setting(tree: Tree, path: str, *keys: str) -> list[str]:
    """A file that cannot be read sets nothing."""
    try:
        value = jsonc.loads(tree.text(path).removeprefix("\ufeff"))
    except (ReviewMemoryError, ValueError):
        return []
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return _texts(value)


def _texts(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str) and each]


def _opencode_setting(tree: Tree, *keys: str) -> list[str]:
    values = []
    for file in _OPENCODE_SETTINGS:
        values += _setting(tree, file, *keys)
    return values


def _codex_settings(tree: Tree) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.text(".codex/config.toml"))
    except tomllib.TOMLDecodeError:
        return {}


def _claude_loads(tree: Tree, path: str) -> bool:
    own = _in_folders_above(path, _CLAUDE_FILES)
    if kind_of(path) in ("claude", "claude-rule") or _is_skill(path, ".claude"):
        return True
    if kind_of(path) == "agents" and not any(exists(tree, name) for name in own):
        return True
    return any(_imports(tree, name, path) for name in own)


def _opencode_loads(tree: Tree, path: str) -> bool:
    """In either version. Version 1 falls back on CLAUDE.md, until an AGENTS.md appears."""
    if kind_of(path) == "claude" and ".claude/" not in path and not exists(tree, f"{home_folder(path)}AGENTS.md"):
        return True
    return _opencode_2_loads(tree, path)


def _opencode_2_loads(tree: Tree, path: str) -> bool:
    if kind_of(path) == "agents" or _is_skill(path, ".opencode", ".claude", ".agents"):
        return True
    globs = _opencode_setting(tree, "instructions")
    if kind_of(path) == "skill":
        globs += _opencode_setting(tree, "skills", "paths")
        globs.append(".opencode/skill")
    return applies(tuple(f"/{posixpath.normpath(glob)}" for glob in globs), path)


def _codex_loads(tree: Tree, path: str) -> bool:
    """It never looks below the folder that it starts in."""
    return path == codex_file(tree, "") or _is_skill(path, ".agents", ".codex")


def _gemini_loads(tree: Tree, path: str) -> bool:
    file = ".gemini/settings.json"
    names = _setting(tree, file, "context", "fileName") or _setting(tree, file, "contextFileName") or ["GEMINI.md"]
    own = _in_folders_above(path, names)
    return path in own or _is_skill(path, ".gemini", ".agents") or any(_imports(tree, name, path) for name in own)


def _reads(*kinds: str, skills: tuple[str, ...]) -> Callable[[Tree, str], bool]:
    return lambda _, path: kind_of(path) in kinds or _is_skill(path, *skills)


_OPENCODE_SIGNS = (*_OPENCODE_SETTINGS, ".opencode/plugins", ".opencode/commands")
_TOOLS = (
    Tool(CLAUDE_CODE, (".claude", *_CLAUDE_FILES), _claude_loads),
    Tool("OpenCode", _OPENCODE_SIGNS, _opencode_loads),
    Tool("OpenCode 2", _OPENCODE_SIGNS, _opencode_2_loads),
    Tool(CODEX, (".codex", CODEX_OVERRIDE), _codex_loads),
    Tool(
        "Cursor", (".cursor", ".cursorrules"), _reads("agents", "cursor-rule", skills=(".agents", ".cursor", ".claude"))
    ),
    Tool(
        "Copilot",
        (".github/copilot-instructions.md", ".github/instructions"),
        _reads("agents", "copilot", "copilot-rule", skills=(".agents", ".github", ".claude")),
    ),
    Tool("Gemini CLI", ("GEMINI.md", ".gemini"), _gemini_loads),
)
_UNNAMED = Tool("Tools that read AGENTS.md", (), _reads("agents", skills=(".agents",)))
