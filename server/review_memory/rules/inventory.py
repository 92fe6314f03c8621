"""The files that hold a repository's rules: what each costs, and which tools load it."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import estimate_tokens
from review_memory.core.tree import Tree
from review_memory.rules.files.frontmatter import file_scope
from review_memory.rules.files.generated import is_source
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.files.loading import tools_loading
from review_memory.rules.view import RuleView
from review_memory.rules.written_files import Source, sources

# "linked": no tool loads it, but a file that one loads tells the agent of it.
Loading = Literal["always", "for some files", "on request", "linked", "source", "never"]

_ORDER: tuple[Loading, ...] = ("always", "never", "linked", "for some files", "on request", "source")
_OWN_READERS = {
    ".cursorrules": "Cursor",
    ".windsurf": "Windsurf",
    ".clinerules": "Cline",
    "QWEN.md": "Qwen Code",
    "AGENT.md": "Amp",
    "AGENTS.override.md": "Codex",
    ".gemini/styleguide.md": "Gemini Code Assist",
}


class RuleFile(Frozen):
    path: str
    rules: int
    tokens: int
    tools: tuple[str, ...]
    loaded: Loading
    linked_from: str | None = None


def inventory(store: Store, tree: Tree, rules: Sequence[RuleView]) -> list[RuleFile]:
    """Those that every session pays for come first. A link counts as its file."""
    counts: Counter[str] = Counter()
    for target, count in Counter(rule.target for rule in rules).items():
        counts[_real(tree, target)] += count
    found = {source.path: source for source in sources(tree, store.config, store.warnings)}
    for path in counts.keys() - found.keys():
        found[path] = Source(path, tree.text(path), "repository", guarded=True)
    links = loaded_names(tree)
    files = []
    for path, source in found.items():
        name = path if kind_of(path) else links.get(path, path)
        files.append(_described(tree, source, name, counts[path]))
    loaded = {file.path: found[file.path].text for file in files if file.tools}
    for place, file in enumerate(files):
        if not file.tools and file.loaded != "source":
            files[place] = _with_link(file, loaded)
    return sorted(files, key=lambda file: (_ORDER.index(file.loaded), -file.tokens, file.path))


def loaded_names(tree: Tree) -> dict[str, str]:
    """Each real instruction file or skill, with a name that an agent loads it by."""
    return {_real(tree, name): name for name in tree.paths if name.endswith((".md", ".mdc")) and kind_of(name)}


def _real(tree: Tree, path: str) -> str:
    try:
        return tree.resolve(path)
    except ReviewMemoryError:
        return path


def _described(tree: Tree, source: Source, name: str, rules: int) -> RuleFile:
    """`name` is the one under which tools know it."""
    tools = tools_loading(tree, name) or [tool for sign, tool in _OWN_READERS.items() if f"/{sign}" in f"/{name}"]
    if "OpenCode" in tools and "OpenCode 2" not in tools:
        tools[tools.index("OpenCode")] = "OpenCode 1"
    known = tuple(tool for tool in tools if tool != "OpenCode 2")
    loaded = _loading(name, source, known)
    return RuleFile(path=source.path, rules=rules, tokens=estimate_tokens(source.text), tools=known, loaded=loaded)


def _loading(path: str, source: Source, tools: Sequence[str]) -> Loading:
    if not tools:
        return "source" if is_source(path) else "never"
    scope = file_scope(path, source.text) if kind_of(path) else source.scope
    if scope is None:
        return "on request"
    return "always" if scope == "repository" else "for some files"


def _with_link(file: RuleFile, loaded: dict[str, str]) -> RuleFile:
    for path, text in loaded.items():
        is_near = file.path.startswith(home_folder(path)) and "/" not in file.path.removeprefix(home_folder(path))
        if file.path in text or (is_near and posixpath.basename(file.path) in text):
            return file.model_copy(update={"loaded": "linked", "linked_from": path})
    return file


def session_tokens(files: Sequence[RuleFile]) -> dict[str, int]:
    """What each tool loads before any work, the dearest first."""
    tokens: Counter[str] = Counter()
    for file in files:
        if file.loaded == "always":
            tokens.update(dict.fromkeys(file.tools, file.tokens))
    return dict(tokens.most_common())
