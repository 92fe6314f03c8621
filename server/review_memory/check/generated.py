"""Which files a tool wrote. The marks are read from the same tree as the rules."""

import posixpath
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from review_memory.store.store import HOME
from review_memory.targets.tree import CommitTree, Tree

_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "deno.lock", "go.sum"),
    *("Cargo.lock", "Gemfile.lock", "composer.lock", "poetry.lock", "uv.lock", "Pipfile.lock", "flake.lock"),
}
_ENDINGS = (".min.js", ".min.css", ".js.map", ".css.map", "_pb2.py", "_pb2.pyi", ".pb.go", ".pb.cc", ".pb.h")
_MARK = re.compile(r"(?im)^\W*(?:@generated\b|.*\b(?:auto-?)?generated\b.*\bdo not (?:edit|modify)\b)")
_MARK_LINES = 5
_ATTRIBUTES = ("linguist-generated", "gitlab-generated")


def generated_files(tree: Tree, paths: Collection[str]) -> set[str]:
    """A name or a header counts only on a file that the tree has, so a change cannot excuse its own new file."""
    attributed = _attributed(tree, paths)
    return {path for path in paths if path in attributed or _is_record(path) or _is_marked(path, tree.text(path))}


def _is_record(path: str) -> bool:
    return posixpath.basename(path) in _LOCK_FILES or (path.startswith(f"{HOME}/") and path.endswith(".json"))


def _is_marked(path: str, text: str) -> bool:
    top = "\n".join(text[:1000].split("\n")[:_MARK_LINES])
    return bool(text) and (path.endswith(_ENDINGS) or bool(_MARK.search(top)))


def _attributed(tree: Tree, paths: Collection[str]) -> set[str]:
    inside = [path for path in paths if not re.search(r"^/|^\w:|(^|/)\.\.(/|$)|\0", path)]  # A patch may name any.
    if not inside:
        return set()
    query, names = ("check-attr", "-z", "--stdin", *_ATTRIBUTES), "\0".join([*inside, ""]).encode()
    if isinstance(tree, CommitTree):
        with tempfile.TemporaryDirectory() as folder:  # Before 2.40, git reads a commit's attributes only by an index.
            index = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            tree.repo.run("read-tree", tree.commit, env=index)
            answer = tree.repo.run(*query, "--cached", stdin=names, env=index)
    else:
        answer = tree.repo.run(*query, stdin=names)
    fields = answer.split("\0")
    return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}
