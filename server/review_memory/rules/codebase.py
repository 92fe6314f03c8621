"""Looking names and paths up in the code: where each is, what it may be called now, and whether it ever existed."""

import posixpath
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise, product

from review_memory.core.records.record import Frozen
from review_memory.rules.mentions import may_be_path
from review_memory.rules.name_search import NAMES_A_SEARCH, NOT_OURS, Lines, NameSearch, any_of, shows_life
from review_memory.rules.renames import ends, nearest_names

_PICTURE = re.compile(r"\.(svg|png|jpe?g|gif|webp|ico|icns|pdf|mp4|woff2?|ttf|otf)$", re.I)
_MOST_COMMITS = 20_000
_MOST_TREES = 5  # Of those in which names were first written.
_MOST_STRIDES = 150  # In which a long history is crossed, when the commits that matter most are known.
_SNAPSHOTS = (0.5, 0.25, 0.75, 0.12, 1.0, 0.06, 0.37, 0.62, 0.87, 0.03, 0.18, 0.01, 0.0)  # How far back, in turn.
_SNAPSHOT_SECONDS = 4.0
_OUTNUMBERS = 5
_ENDING = re.compile(r"(?:_[^\W_]+)?(?:\.[\w-]+)+")  # Such as .test.ts or _test.go
_QUALIFIER = re.compile(r"\.|::")


class Fact(Frozen):
    files: int  # Those that hold the name, or that the path stands for.
    similar: str | None = None
    existed: bool = False  # History shows it. False proves nothing.

    @property
    def is_gone(self) -> bool:
        return self.existed and not self.files


class Codebase(NameSearch):
    """`seconds` also bounds each look into its history."""

    def facts(self, names: Collection[str]) -> dict[str, Fact]:
        """A name that could not be looked up is left out."""
        as_path = _paths_among(names, self.paths)
        facts = {name: Fact(files=count) for name, count in as_path.items()}
        others = {name for name in names if name not in as_path}
        lines = self.lines(others | set(map(_member, others)) | set(map(_in_other_case, others)))
        facts |= self._gone_paths(others, lines, ())
        if lines is None:
            return facts
        others -= facts.keys()
        for name in others:
            facts[name] = Fact(files=len(lines[name] or lines[_member(name)]), similar=_successor(name, lines))
        facts |= {name: fact for name, fact in self._as_affixes(others).items() if fact.files > facts[name].files}
        missing = {name for name in others if not facts[name].files}
        existed, _ = self._were_names({name for name in missing if "/" not in name}, ())
        nearest = self._nearest(missing)
        return facts | {name: Fact(files=0, existed=name in existed, similar=nearest.get(name)) for name in missing}

    def gone(self, names: Collection[str], written_at: Sequence[str], files: Sequence[str] = ()) -> dict[str, Fact]:
        """Quicker, given the commits that are likeliest to have held them. With `files`, these are their commits."""
        others = set(names) - _paths_among(names, self.paths).keys()
        words = {name for name in others if "/" not in name}
        sought = words | set(map(_member, words))
        alive = self._plainly_alive(sought)
        lines = self.lines(sought - alive)
        with ThreadPoolExecutor(1) as beside:  # Each waits for git, which walks history on one core.
            paths = beside.submit(self._gone_paths, others - alive, lines, written_at)
            if lines is None:
                return paths.result()
            alive.update(name for name in sought if lines[name])
            missing = {name for name in words if alive.isdisjoint((name, _member(name)))}
            trees = self._first_mentions(missing, written_at, files) if missing and files else written_at
            existed, changed = self._were_names(missing, trees)
            existed -= self._as_affixes(existed).keys()
            nearest = self._nearest(existed, among=changed) if existed else {}
            return {name: Fact(files=0, existed=True, similar=nearest.get(name)) for name in existed} | paths.result()

    def commits_changing(self, paths: Sequence[str]) -> list[str]:
        """The newest first."""
        walk = ("rev-list", "--first-parent", "-100", self._tip, "--")
        return (self.git(*walk, *(f":(literal){path}" for path in paths), seconds=self._seconds) or "").split()

    def _as_affixes(self, names: Collection[str]) -> dict[str, Fact]:
        """A rule may speak of the `_load` functions, or of the prefix `LIB_`."""
        patterns = {name: rf"\B{name}\b" for name in names if re.fullmatch(r"_[^\W_]\w*", name)}
        patterns |= {name: rf"\b{name}\B" for name in names if re.fullmatch(r"[^\W_]\w*_", name)}
        found = self._grep(self.commit, self._seconds, "-P", "|".join(patterns.values()), None) if patterns else None
        files = Counter(text for _, text in {(path, text) for path, _, text in found or ()})
        return {name: Fact(files=count) for name, count in files.items()}

    def _nearest(self, names: Collection[str], among: set[str] | None = None) -> dict[str, str]:
        """A new name came with a change, so `among` may hold the files that changed. Those not committed count too."""
        plain = [name for name in names if not may_be_path(name)]
        pieces = sorted({piece for name in plain for piece in ends(name)})[:NAMES_A_SEARCH]
        if not pieces:
            return {}
        if among is not None:
            among = among | self._unlike_head
        any_piece = any_of(pieces).replace("_", "_?")
        pattern = rf"(?<!\w)(?:{any_piece}\w*|\w+?_{any_piece}(?!\w))"
        found = self._grep(self.commit, self._seconds, "-Pi", pattern, among)
        return nearest_names(plain, {text for _, _, text in found or ()})

    def _gone_paths(self, names: set[str], lines: Lines | None, written_at: Sequence[str]) -> dict[str, Fact]:
        """A bare file name that the code mentions is made or read by it, such as a user's config.json."""
        paths = set()
        for name in filter(may_be_path, names):
            if "/" in name or (lines is not None and not lines[name]):
                paths.add(name)
        were_here = set(_paths_among(paths, self._deleted(written_at))) if paths else set()
        if were_here != paths and self._is_shallow:
            self.lacked_history = True
        gone = were_here - self._ignored(were_here) if were_here else set()
        return {name: Fact(files=0, existed=True, similar=self._moved_to(name)) for name in gone}

    def _moved_to(self, path: str) -> str | None:
        """The one file or folder that has its name now."""
        name = posixpath.basename(path.rstrip("/"))
        homes = set()
        for each in self.paths:
            if name in each and not NOT_OURS.search(each):
                parts = each.split("/")
                if name in parts:
                    homes.add("/".join(parts[: parts.index(name) + 1]))
        if _relative(path).count("/") > 1:  # Unrelated files share names too, so its folder must have come along.
            ending = "/".join(_relative(path).split("/")[-2:])
            homes = {home for home in homes if f"/{home}".endswith(f"/{ending}")}
        return homes.pop() if len(homes) == 1 else None

    def _ignored(self, names: set[str]) -> set[str]:
        """Build output that was once committed is ignored now, and not gone."""
        homes = {"", *(path.removesuffix(".gitignore") for path in self.paths if path.endswith("/.gitignore"))}
        for parent in {f"/{posixpath.dirname(_relative(name))}/" for name in names}:
            homes.update(path[: path.index(parent) + 1] for path in self.paths if parent in path)
        asked = {home + _relative(name) + end: name for home, name, end in product(homes, names, ("", "/"))}
        return {asked[path] for path in self.ignored_among(asked) if path in asked}

    def _deleted(self, written_at: Sequence[str]) -> list[str]:
        """Given `written_at`, it strides from one of those to the next, and misses files that lived only in between."""
        stride = len(self._history) // _MOST_STRIDES + 1 if written_at else 1
        wanted = {*written_at, *self._history[::stride], *self._history[-1:]}
        stops = [commit for commit in self._history if commit in wanted]
        steps = "".join(f"{newer} {older}\n" for newer, older in pairwise(stops))
        deletions = ("--stdin", "--no-commit-id", "-r", "-z", "--name-only", "--no-renames", "--diff-filter=D")
        listed = self.git("diff-tree", *deletions, stdin=steps, seconds=self._seconds)
        if listed is None and not self.ran_out_of_time:
            self.lacked_history = True
        deleted = set((listed or "").split("\0"))
        deleted.update(path for path, change in self._uncommitted.items() if change.is_deletion)
        return [path for path in deleted if path and not NOT_OURS.search(path)]

    def _were_names(self, names: set[str], written_at: Sequence[str]) -> tuple[set[str], set[str]]:
        """Those that history shows, and the files that have changed since.

        Searching every change would take minutes, so a few older trees stand for it. No file of today holds these
        names, so only a file's other versions are searched, each once.
        """
        existed: set[str] = set()
        changed: set[str] = set()
        seen = {"0" * 40, "0" * 64}  # A file that is new has no older version.
        deadline = time.monotonic() + (self._seconds if written_at else min(self._seconds, _SNAPSHOT_SECONDS))
        for commit in dict.fromkeys(written_at or self._snapshots()) if names else ():
            if existed == names:
                break
            if time.monotonic() >= deadline:
                self.ran_out_of_time = True
                break
            changes = self._uncommitted | self._changes("diff-tree", commit, self._tip)
            unseen = {path: change.blob for path, change in changes.items() if change.blob not in seen}
            older = {path for path in unseen if shows_life(path) and not _PICTURE.search(path)}
            seen.update(unseen[path] for path in older)
            found = self._lines(names - existed, commit, deadline - time.monotonic(), older)
            if found is None and not self.ran_out_of_time:
                self.lacked_history = True
            if found:
                existed.update(found)
                changed.update(changes)
        if existed != names and self._is_shallow:
            self.lacked_history = True
        return existed, changed

    def _first_mentions(self, names: set[str], commits: Sequence[str], files: Sequence[str]) -> list[str]:
        """A few of these commits, which come newest first: a name was likeliest to be alive when it was written."""
        options = ("-Fwoz", "--no-color", "--no-column", "--no-line-number", "--no-recurse-submodules", "-f", "-")
        where = (*commits, "--", *(f":(literal){path}" for path in files))
        found = self.git("grep", *options, *where, stdin="\n".join(names), seconds=self._seconds)
        oldest = {name: commit for commit, name in re.findall(r"(?m)^(\w+):[^\0]*\0(.*)", found or "")}
        firsts = {oldest.get(name, commits[0]) for name in names} if found else commits
        ordered = [commit for commit in commits if commit in firsts]
        if len(ordered) <= _MOST_TREES:
            return ordered
        return [ordered[place * (len(ordered) - 1) // (_MOST_TREES - 1)] for place in range(_MOST_TREES)]

    def _snapshots(self) -> list[str]:
        older = self._history[1:] if self.commit else self._history
        if len(older) <= len(_SNAPSHOTS):
            return older
        return [older[round(share * (len(older) - 1))] for share in _SNAPSHOTS]

    @cached_property
    def _history(self) -> list[str]:
        walk = ("rev-list", "--first-parent", f"-{_MOST_COMMITS}", self._tip, "--")
        return (self.git(*walk, seconds=self._seconds) or "").split()

    @cached_property
    def _is_shallow(self) -> bool:
        return (self.repo.common_dir / "shallow").exists()


def _member(name: str) -> str:
    """Code seldom spells out `Class.method`. A file's extension is no member."""
    last = _QUALIFIER.split(name)[-1]
    is_extension = len(last) <= 4 and last.islower() and not name[0].isupper() and "::" not in name
    return name if "/" in name or is_extension or not last else last


def _in_other_case(name: str) -> str:
    return name.upper() if name.islower() and re.fullmatch(r"\w+_\w+", name) else name


def _successor(name: str, lines: Lines) -> str | None:
    """A function that a macro now wraps is not gone, but hardly any code uses it."""
    other = _in_other_case(name)
    uses = lines[name].total()
    return other if uses and lines[other].total() >= _OUTNUMBERS * uses else None


def _relative(name: str) -> str:
    return re.sub(r"^(?:\.{0,2}/)+", "", name).rstrip("/")


def _paths_among(names: Iterable[str], paths: Iterable[str]) -> Counter[str]:
    """How many files each name stands for, as a file or a folder at any depth, or as the end of a file's name."""
    by_last: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
    for name in filter(may_be_path, names):
        by_last[posixpath.basename(_relative(name))].append((name, f"/{_relative(name)}/"))
    path_names = [name for its in by_last.values() for name, _ in its]
    endings = tuple(filter(_ENDING.fullmatch, path_names))
    counts: Counter[str] = Counter()
    for path in paths if by_last else ():
        if path.endswith(endings):
            counts.update(each for each in endings if path.endswith(each) and posixpath.basename(path) != each)
        for part in by_last.keys() & path.split("/"):
            counts.update(name for name, inner in by_last[part] if inner in f"/{path}/")
    return counts
