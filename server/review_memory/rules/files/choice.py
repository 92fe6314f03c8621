"""Where a rule may go, and where it should."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Scope
from review_memory.core.store.store import Store
from review_memory.core.text import HIDDEN
from review_memory.core.tree import Tree, WorkingTree
from review_memory.rules.files.frontmatter import file_scope, frontmatter_problems, new_header
from review_memory.rules.files.generated import generator_of
from review_memory.rules.files.kinds import ALLOWED, kind_of
from review_memory.rules.files.loading import exists, folders_above, tools_missing
from review_memory.rules.files.markdown import decode_text
from review_memory.rules.scope import common_folder, explicit_globs

_GENERAL_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md")
_SCOPED_FILES = (".claude/rules/{}.md", ".cursor/rules/{}.mdc", ".github/instructions/{}.instructions.md")
_NEXT_STEP = re.compile(r"\b(?:then|finally|afterwards)\b|(?<!\S)\(?[2-9][.)] |→|->", re.IGNORECASE)
_NOT_PORTABLE = re.compile(r'[<>:"|?*`\n\r\t]|[. ]/|[^/]{200}')


def check_target(store: Store, path: str) -> str:
    """The path in its stored form, or an error that says why it cannot take a rule."""
    target = target_name(store, path)
    read_target(WorkingTree(store.repo), target)
    return target


def normal_path(path: str) -> str:
    return posixpath.normpath(path.strip().replace("\\", "/"))


def target_name(store: Store, path: str) -> str:
    """Relative to the root, with forward slashes, and of a kind that may hold a rule."""
    root, name = store.repo.root, normal_path(path)
    if HIDDEN.search(name):
        raise ReviewMemoryError(f"The target {path!a} holds a hidden character. Type it again without.")
    if Path(name).is_absolute():
        absolute = Path(name).parent.resolve() / Path(name).name
        if absolute.parent.is_relative_to(root):
            name = absolute.relative_to(root).as_posix()
    if _NOT_PORTABLE.search(name.replace("../", "")):
        raise ReviewMemoryError(f"{path!r} is not a path that every system can hold. Give one like docs/AGENTS.md.")
    real = Path(WorkingTree(store.repo).resolve(name))
    if not kind_of(name):
        raise ReviewMemoryError(f"{name} cannot hold a rule. Choose {ALLOWED}.")
    if (root / real).is_dir() or any((root / each).is_file() for each in real.parents):
        raise ReviewMemoryError(f"{name} is a folder, or lies under a file. Choose another target.")
    if any((root / each / ".git").exists() for each in real.parents[:-1]):
        raise ReviewMemoryError(f"{name} belongs to another repository. Run review-memory there instead.")
    return name


def read_target(tree: Tree, target: str) -> str | None:
    """The text of a file that is fit to take a rule, or None for one that may be created."""
    real = tree.resolve(target)
    if not real.endswith((".md", ".mdc")):
        raise ReviewMemoryError(f"{target} is a link to {real}, which is not Markdown. Choose another target.")
    content = tree.content(real)
    text = None if content is None else decode_text(content, real)
    page = new_header(target, "New", "repository") if text is None else text
    problems = frontmatter_problems(target, page)
    if problems:
        raise ReviewMemoryError(f"{target}: {problems[0]}. Correct that, or choose another target.")
    return text


def suggest_target(store: Store, scope: Scope, labels: Sequence[Label], rule_text: str = "") -> str:
    """The narrowest file that every tool in use would load, or else the general one that the most would.

    A generated file gives way to its source.
    """
    tree = WorkingTree(store.repo)
    for path in _narrow_targets(tree, scope, labels, rule_text):
        if _is_usable(store, path) and not tools_missing(tree, path) and not generator_of(tree, path):
            return path
    general = (*_GENERAL_FILES, ".claude/CLAUDE.md", ".github/copilot-instructions.md")
    usable = [path for path in general if (path == "AGENTS.md" or exists(tree, path)) and _is_usable(store, path)]
    best = min(usable, key=lambda path: (len(tools_missing(tree, path)), not exists(tree, path)), default="AGENTS.md")
    generator = generator_of(tree, best)
    if generator and generator.source and _is_usable(store, generator.source):
        return generator.source
    return best


def _narrow_targets(tree: Tree, scope: Scope, labels: Sequence[Label], rule_text: str) -> Iterator[str]:
    if "workflow" in labels and len(_NEXT_STEP.findall(rule_text)) >= 2:
        yield from (f"{home}/skills/{_slug(rule_text, 'workflow')}/SKILL.md" for home in (".agents", ".claude"))
    if scope == "repository":
        return
    globs = explicit_globs(scope)
    name = _slug(" ".join(globs), "scoped")
    for pattern in _SCOPED_FILES:
        path = pattern.format(name)
        in_use = exists(tree, posixpath.dirname(path)) or (path.startswith(".claude") and exists(tree, "CLAUDE.md"))
        if in_use and (not exists(tree, path) or file_scope(path, tree.text(path)) == globs):
            yield path
    for folder in folders_above(common_folder(scope))[:-1]:
        yield from (folder + name for name in _GENERAL_FILES if exists(tree, folder + name))


def _slug(text: str, fallback: str) -> str:
    words = dict.fromkeys(re.findall(r"[a-z0-9]+", text.lower()))
    telling = [word for word in words if word not in ("a", "an", "the", "to", "then", "first")]
    return "-".join(telling[:4])[:48].strip("-") or fallback


def _is_usable(store: Store, path: str) -> bool:
    try:
        check_target(store, path)
    except ReviewMemoryError:
        return False
    return True
