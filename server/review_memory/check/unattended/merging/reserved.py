"""The files that only a person may merge a change to: those that steer agents, reviews or this policy.

The base's tree decides. A change could widen the set only by touching a file that is in it already.
"""

import posixpath
import tempfile
from collections.abc import Iterator
from pathlib import Path

from review_memory.core.config import Config
from review_memory.core.harness import Harness, import_names, is_prose, settings_paths
from review_memory.core.store.store import HOME
from review_memory.core.tree import LINK, CommitTree, ListedTree
from review_memory.rules.written_files import could_be_source, sources

_OURS = (f"{HOME}/", ".opencode/memory/")
_ANYWHERE = {".gitattributes": "decides what a review skips", "codeowners": "decides who must review"}
_MOST_LINKS = 16


class Reserved:
    """Case never matters, since it does not on every disk."""

    def __init__(self, base: CommitTree, config: Config) -> None:
        self._base, self._config = base, config
        self._harness = _harness_at(base, config)
        self._modes = {path: item.mode for path, item in ListedTree(base.repo, base.commit).entries().items()}
        skills = [path.casefold() for path in self._modes if path.casefold().endswith("/skill.md")]
        self._skill_folders = set(map(posixpath.dirname, skills))
        self._reached: set[str] = set()  # Through an import or a link.
        self._linked: set[str] = set()  # Whatever lies below one of these is reached too.
        self._follow_all()

    def why(self, path: str) -> str | None:
        """A clause to put after the path, or None if it is an ordinary file."""
        named = self._why_by_name(path)
        if named:
            return named
        folded = path.casefold()
        is_in_the_way = any(each.startswith(f"{folded}/") for each in self._reached)
        if folded in self._reached or is_in_the_way or self._is_behind_link(path):
            return "is imported or linked by a file that steers agents or reviews"
        return None

    def _why_by_name(self, path: str) -> str | None:
        folded = path.casefold()
        if f"{folded}/".startswith(_OURS):
            return "holds review-memory's settings or records"
        # The guard leaves out a plugin's node_modules for speed, but an agent runs what is there.
        if any(map(self._harness.covers, _with_folders(path))) or self._harness.leads_to_named(path):
            return "steers agents"
        if not self._skill_folders.isdisjoint(_with_folders(folded)):
            return "is part of a skill"
        if could_be_source(path, self._config) or could_be_source(folded, self._config):
            return "is a file that written rules come from"
        return _ANYWHERE.get(posixpath.basename(folded))

    def _is_behind_link(self, path: str) -> bool:
        return "." in self._linked or not self._linked.isdisjoint(_with_folders(path.casefold()))

    def _follow_all(self) -> None:
        leading = [path for path, mode in self._modes.items() if mode == LINK or is_prose(path)]
        waiting = {path for path in leading if self._why_by_name(path)}
        waiting |= {source.path for source in sources(self._base, self._config, [])}
        seen: set[str] = set()
        while waiting:
            seen |= waiting
            found: set[str] = set()
            for path in waiting:
                found.update(self._follow(path, is_listed=path in self._modes))
            found.update(filter(self._is_behind_link, leading))
            waiting = found - seen

    def _follow(self, path: str, *, is_listed: bool) -> Iterator[str]:
        """Reserve it and each link on the way to its real file. Yields what it imports, which need not exist yet."""
        self._reached.add(path.casefold())
        real = path
        for _ in range(_MOST_LINKS):
            link = next((each for each in _with_folders(real) if self._base.link(each) is not None), None)
            if link is None:
                break
            target = posixpath.join(posixpath.dirname(link), self._base.link(link) or "")
            real = posixpath.normpath(target + real.removeprefix(link))
            self._reached.update((link.casefold(), real.casefold()))
            if is_listed:
                self._linked.add(real.casefold())
        if is_prose(path) or is_prose(real):
            for name in import_names(self._base.text(path).replace("\0", " ")):
                for importer in (path, real):
                    yield posixpath.normpath(posixpath.join(posixpath.dirname(importer), name))


def _with_folders(path: str) -> list[str]:
    """`a/b/c` gives `a`, `a/b` and itself."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def _harness_at(tree: CommitTree, config: Config) -> Harness:
    """`Harness` reads its lists from a folder, and the checkout's may be the change's own."""
    with tempfile.TemporaryDirectory() as folder:
        for name in settings_paths():
            file = Path(folder, name)
            file.parent.mkdir(exist_ok=True)
            file.write_text(tree.text(name), encoding="utf-8")
        return Harness(Path(folder), config)
