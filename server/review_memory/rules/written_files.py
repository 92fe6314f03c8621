"""The files whose hand-written rules count, each read from a place that an agent cannot change unseen.

The guard watches instruction files and their imports, so those count as they stand. Any other, such as CONTRIBUTING,
counts only as the default branch has it.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from review_memory.core.config import Config
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import GitError
from review_memory.core.harness import import_names, is_prose
from review_memory.core.records.proposal import Scope
from review_memory.core.tree import VENDORED, ListedTree, Tree, WorkingTree, default_commit
from review_memory.rules.files.frontmatter import file_scope
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.scope import applies
from review_memory.rules.unwatched import out_of_view

_OTHER_INSTRUCTIONS = re.compile(
    r"(.+/)?((AGENTS\.override|AGENT|QWEN)\.md|\.(cursor|windsurf|cline)rules|\.(clinerules|windsurf/rules)/.+\.md"
    r"|\.gemini/styleguide\.md)"
)
_GUIDE = re.compile(r"(.+/)?contributing(\.(md|markdown|rst|txt))?", re.IGNORECASE)
_GUIDE_FOLDER = re.compile(r"(?<![^/])(docs?|\.github|\.gitlab|\.gitea)/.*")
_NOT_THE_TEAMS = re.compile(
    rf"(^|/)({VENDORED}|__pycache__|\.DS_Store|pr-review-memory|\.opencode/MEMORY|\.agent-memory"
    r"|\.clinerules/(workflows|hooks|skills)"
    r"|\.(opencode|claude|agents|cursor|codex|gemini|github)/(skills?|commands?|agents?|prompts))/",
    re.IGNORECASE,
)
# A project's own code may live in these, so only a guide, or a folder with its own licence, is taken for a copy there.
_OFTEN_COPIES = re.compile(r"(^|/)(deps|depends|extern|externals?|subprojects|fixtures|testdata)/")
_LICENCE = re.compile(r"licen[cs]e|copying", re.IGNORECASE)
_GUARDS_ITS_IMPORTS = ("agents", "claude", "gemini", "claude-rule")
_IMPORT_HOPS = 4


class Source(NamedTuple):
    path: str  # The real file, behind any link.
    text: str
    scope: Scope
    guarded: bool  # If not, `text` is the default branch's.


def sources(tree: Tree, config: Config, warnings: list[str]) -> list[Source]:
    """Each real file once: instruction files from the root down, then their imports, then guides."""
    if config.rules.written is False:
        return []
    named = _named_globs(config)
    settled = _settled_tree(tree)
    found: dict[str, Source] = {}
    instructions = [path for path in _paths(tree) if is_instruction_file(path) and not _is_licensed_copy(tree, path)]
    unwatched = _unwatched(tree, settled, instructions, warnings)
    for path in sorted(instructions, key=lambda path: (home_folder(path).count("/"), not kind_of(path), path)):
        holder = settled if path in unwatched else tree
        if holder:
            _take(found, holder, path, None, guarded=path not in unwatched)
    watched_importers = set(_real_paths(tree, (path for path in instructions if kind_of(path) in _GUARDS_ITS_IMPORTS)))
    for source in list(found.values()):
        is_watched = source.guarded and source.path in watched_importers
        _take_imports(found, tree if is_watched else None, settled, source)
    if settled:
        for path in settled.paths:
            if _is_guide(path) or (named and applies(named, path) and is_prose(path)):
                _take(found, settled, path, _guide_scope(path), guarded=False)
    settled_paths = settled.paths if settled else ()
    for glob in named:
        if not any(applies((glob,), path) for path in [*found, *settled_paths]):
            warning = f"[rules] written names {glob[1:]}, which the default branch lacks. It counts once it is merged."
            if warning not in warnings:
                warnings.append(warning)
    vendored = _marked_vendored(settled or tree, [path for path in found if "/" in path])
    return [source for source in found.values() if source.path not in vendored]


def is_instruction_file(path: str) -> bool:
    return kind_of(path) not in (None, "skill") or bool(_OTHER_INSTRUCTIONS.fullmatch(path))


def uncounted_guides(tree: Tree, config: Config) -> str | None:
    """Why a guide at the root, which a person would expect to count, does not."""
    guides = [] if config.rules.written is False else list(filter(_is_guide, tree.names("")))
    settled = _settled_tree(tree) if guides else None
    missing = [path for path in guides if tree.text(path) and not (settled and path in settled.paths)]
    if not missing:
        return None
    if settled or not tree.repo.remotes:
        return f"{missing[0]} counts once it is on the default branch."
    return f"{missing[0]} counts once the default branch is known: git remote set-head origin --auto"


def could_be_source(path: str, config: Config) -> bool:
    """By its name alone, whether or not it exists."""
    named = _named_globs(config)
    return is_instruction_file(path) or _is_guide(path) or bool(named and applies(named, path))


def _named_globs(config: Config) -> tuple[str, ...]:
    globs = () if isinstance(config.rules.written, bool) else config.rules.written
    return tuple(f"/{glob.removeprefix('./').lstrip('/')}" for glob in globs)


def _is_guide(path: str) -> bool:
    return "contributing" in path.lower() and bool(_GUIDE.fullmatch(path)) and not _OFTEN_COPIES.search(path)


def _is_licensed_copy(tree: Tree, path: str) -> bool:
    shelf = _OFTEN_COPIES.search(path)
    if not shelf:
        return False
    folders = path[shelf.end() :].split("/")[:-1]
    for depth in range(1, len(folders) + 1):
        if any(map(_LICENCE.match, tree.names(path[: shelf.end()] + "/".join(folders[:depth])))):
            return True
    return False


def _unwatched(tree: Tree, settled: Tree | None, paths: Sequence[str], warnings: list[str]) -> set[str]:
    ignored = _in_ignored_folders(tree, paths)
    missed = out_of_view(tree.repo, paths) if tree.commit == "HEAD" else set()
    for path in sorted(missed - ignored):
        warning = (
            f"{path} counts only as the default branch has it, because the guard could not watch its folder. "
            "Merge it, or read it and save it yourself."
        )
        if tree.text(path) != (settled.text(path) if settled else "") and warning not in warnings:
            warnings.append(warning)
    return ignored | missed


def _in_ignored_folders(tree: Tree, paths: Sequence[str]) -> set[str]:
    """The guard does not look there, and `git add --force` would list such a file all the same."""
    homes = {path: f"./{home_folder(path)}" for path in paths if home_folder(path)}
    if not homes or tree.commit != "HEAD":
        return set()
    asked = b"\0".join(os.fsencode(home.rstrip("/")) for home in set(homes.values()))
    try:
        ignored = tree.repo.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked).split("\0")
    except GitError:  # It exits 1 when nothing is ignored.
        return set()
    return {path for path, home in homes.items() if home.rstrip("/") in ignored}


def _guide_scope(path: str) -> Scope:
    folder = _GUIDE_FOLDER.sub("", path[: path.rfind("/") + 1]) if _GUIDE.fullmatch(path) else ""
    return (f"{folder}**",) if folder else "repository"


def _real_paths(tree: Tree, paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        with suppress(ReviewMemoryError):
            yield tree.resolve(path)


def _take(found: dict[str, Source], tree: Tree, path: str, scope: Scope | None, *, guarded: bool) -> Source | None:
    try:
        real = tree.resolve(path)
        if real in found or _NOT_THE_TEAMS.search(path) or _NOT_THE_TEAMS.search(real) or kind_of(real) == "skill":
            return None
        text = _decoded(tree.content(real) or b"")
    except (ReviewMemoryError, OSError):
        return None
    if not text:
        return None
    folder = re.sub(r"(?<![^/])\.(clinerules|windsurf)/.*", "", home_folder(path))
    everything: Scope = (f"{folder}**",) if folder else "repository"
    declared = file_scope(path, text) if kind_of(path) else None
    found[real] = Source(real, text, scope or declared or everything, guarded)
    return found[real]


def _decoded(content: bytes) -> str:
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # As Windows PowerShell writes.
    text = content.decode("utf-16" if is_wide else "utf-8", errors="replace")
    is_binary = text.count("\ufffd") * 5 > len(text)
    return "" if is_binary else text.replace("\0", "")


def _take_imports(
    found: dict[str, Source], watched: Tree | None, settled: Tree | None, importer: Source, hops: int = _IMPORT_HOPS
) -> None:
    """`watched` is the tree in question, if the guard follows this file's imports."""
    for name in import_names(importer.text) if hops else ():
        path = posixpath.normpath(posixpath.join(posixpath.dirname(importer.path), name))
        # Until a file of that name is made, the guard takes "@alice" for a person.
        its_watched = watched if posixpath.splitext(path)[1] else None
        holder = its_watched or settled
        if not holder or not is_prose(path):
            continue
        imported = _take(found, holder, path, importer.scope, guarded=bool(its_watched))
        if imported:
            _take_imports(found, its_watched, settled, imported, hops - 1)


def _marked_vendored(tree: Tree, paths: Sequence[str]) -> set[str]:
    """Git would ask the checkout, where nothing guards the marks. A mark for a kind of file only tunes statistics."""
    marked: set[str] = set()
    for line in tree.text(".gitattributes").splitlines() if paths else ():
        glob, *attributes = line.split() or [""]
        if glob.startswith("#") or glob.removeprefix("**/").startswith("*"):
            continue
        if {"linguist-vendored", "linguist-vendored=true"} & set(attributes):
            marked.update(path for path in paths if applies((glob,), path))
        elif {"-linguist-vendored", "linguist-vendored=false"} & set(attributes):
            marked.difference_update(path for path in paths if applies((glob,), path))
    return marked


def _paths(tree: Tree) -> list[str]:
    at_root = tree.names("")  # Agents load these even where git ignores them.
    listed = [path for path in tree.paths if path.endswith((".md", ".mdc", "rules"))]
    return list(dict.fromkeys([*at_root, *listed]))


def _settled_tree(tree: Tree) -> ListedTree | None:
    """The default branch, or the commit in question if that branch has passed through it."""
    repo = tree.repo
    default = default_commit(repo)
    if isinstance(tree, WorkingTree) or tree.commit == "HEAD":
        return ListedTree(repo, default) if default else None
    if default:
        return ListedTree(repo, tree.commit if repo.is_ancestor(tree.commit, default) else default)
    # CI fetches a pull request's base as a bare commit. The checkout's own commit vouches for nothing.
    return None if tree.commit == repo.commit("HEAD") else ListedTree(repo, tree.commit)
