"""Searching a tree's living code for many names at once, with `git grep`.

Nothing is fetched, and a search that fails or takes too long proves nothing.
"""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from review_memory.core.git import GitError, Repository
from review_memory.core.store.store import HOME
from review_memory.core.tree import VENDORED, ListedTree, Tree, WorkingTree
from review_memory.rules.reach import Files

NOT_OURS = re.compile(rf"(^|/)({VENDORED})/|^{re.escape(HOME)}/", re.I)
# These speak of names that are long gone. A rule must not vouch for itself, either.
_NO_SIGN_OF_LIFE = re.compile(
    r"(^|/)(\.changeset|changelog(s|\.d)?|release[-_]?notes|\.opencode/(MEMORY|reviews))/"
    r"|(^|/)(change(s|log)|history|news|release[-_]?notes|contributing)([-_][^/]*)?(\.(mdx?|rst|txt|adoc))?$"
    r"|(migrat|upgrad)[^/]*\.(mdx?|rst)$"
    r"|(^|/)(agents|claude|gemini|skill|[^/]*instructions)(\.\w+)?\.md$|\.mdc$|\.cursorrules$"
    r"|(^|/)\.(claude|cursor|agents|opencode|github)/.*\.md$",
    re.I,
)
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # A partial clone would download what it lacks.
GREP_ROW = re.compile(r"([^\0]+)\0(\d+)\0(.*)\n?")  # The file, line number and text that `git grep -nz` prints.
NAMES_A_SEARCH = 600  # PCRE limits the size of a pattern.
_MOST_TIMES_LONGER = 3  # That a search with many patterns may take.
_PATHSPEC_CHARACTERS = 24_000  # Windows limits the length of a command.
_SAMPLE, _SAMPLED_FROM = 100, 1000  # Files.
_MANY_NAMES = 30
_TOO_MANY_TO_OPEN = 50_000  # Files. Git reads its own copies of so many sooner, from a few packs.
_MOST_COMMANDS = 16  # Beyond that, searching every file is quicker than naming some.
_REST_OF_CHAIN = r"(?:(?<!\w)|(?!\w))(?:[.:/-]+\w+){0,8}\(?"  # Names may overlap, as in `db.pool.open`.

Lines = dict[str, Counter[str]]  # By name, how many lines of each file hold it.


class _Change(NamedTuple):
    blob: str  # The file as it was. All zeros if it is new.
    is_deletion: bool


class NameSearch:
    """A commit, or else the working tree. `seconds` bounds each search of it."""

    def __init__(self, repo: Repository, commit: str | None, seconds: float, checkout: Tree | None = None) -> None:
        """`checkout` lends its list of the working tree's files."""
        self.repo, self.commit, self._seconds = repo, commit, seconds
        self.ran_out_of_time = False
        self.failed = False  # A search of today's code gave no answer, for that or another reason.
        self.lacked_history = False  # A name is missing, and this clone cannot show whether it once existed.
        self._checkout = checkout or WorkingTree(repo)
        self._tip = commit or "HEAD"
        self._expected: set[str] = set()
        self._searched: dict[str, Lines | None] = {}  # By name, the result of the search that it was part of.

    @cached_property
    def paths(self) -> list[str]:
        if self.commit is None:
            deleted = {path for path, change in self._uncommitted.items() if change.is_deletion}
            off_the_disk = {path for path in deleted if not os.path.lexists(f"{self.repo.root}/{path}")}
            return [path for path in self._checkout.paths if path not in off_the_disk]
        return self._listed(self.commit)

    @cached_property
    def files(self) -> Files:
        return Files(self.paths)

    def expect(self, names: Iterable[str]) -> None:
        """Let the next search look for these too, so that `lines` needs no other for them."""
        self._expected.update(names)

    def lines(self, names: Collection[str]) -> Lines | None:
        """A name that ends in "(" is found only where it is called."""
        if any(name not in self._searched for name in names):
            new = {*names, *self._expected} - self._searched.keys()
            self._searched |= dict.fromkeys(new, self._lines(new, self.commit, self._seconds))
        lines: Lines = defaultdict(Counter)
        for name in names:
            found = self._searched[name]
            if found is None:
                self.failed = True
                return None
            if found.get(name):
                lines[name] = found[name]
        return lines

    def ignored_among(self, paths: Iterable[str]) -> set[str]:
        """Those that git's ignore rules match, tracked or not, spelled as they were given."""
        listed = self.git("check-ignore", "--no-index", "-z", "--stdin", stdin="\0".join(paths), seconds=None) or ""
        return set(filter(None, listed.split("\0")))

    def _plainly_alive(self, words: set[str]) -> set[str]:
        """Common names show in a few files. Without them, the search of all files finds little and is far quicker."""
        if not words or len(self.paths) < _SAMPLED_FROM:
            return set()
        sample = set(self.paths[:: len(self.paths) // _SAMPLE])
        return set(self._lines(words, self.commit, self._seconds, sample) or ())

    def _lines(
        self, names: Collection[str], commit: str | None, seconds: float, among: Collection[str] | None = None
    ) -> Lines | None:
        """Opening the files costs more than matching, so all the patterns go into one pass."""
        ordered = sorted(names)
        batches = [ordered[start : start + NAMES_A_SEARCH] for start in range(0, len(ordered), NAMES_A_SEARCH)]
        patterns = [rf"(?<!\w){any_of(batch)}{_REST_OF_CHAIN}" for batch in batches]
        if len(ordered) > _MANY_NAMES:  # So many begin with any letter, so PCRE is told to leap over other words.
            patterns = [rf"{pattern}|\w++(*SKIP)(*FAIL)" for pattern in patterns]
        seconds *= min(len(batches), _MOST_TIMES_LONGER)
        found = self._grep(commit, seconds, "-P", "\n".join(patterns), among)
        if found is None and not self.has_pcre:
            found = self._grep(commit, seconds, "-Fw", "\n".join(ordered), among)
        if found is None:
            return None
        places: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for path, line, text in found:
            places[text].add((path, line))
        return _count_lines(set(names), places)

    @cached_property
    def _uncommitted(self) -> dict[str, _Change]:
        return {} if self.commit else self._changes("diff-index", "HEAD")

    @cached_property
    def _unlike_head(self) -> set[str]:
        """Untracked files too."""
        if self.commit:
            return set()
        return set(self.paths).difference(self._listed(self.repo.commit("HEAD") or "")).union(self._uncommitted)

    def _changes(self, command: str, *commits: str) -> dict[str, _Change]:
        options = ("-r", "-z", "--raw", "--no-renames", "--ignore-submodules")
        listed = self.git(command, *options, *commits, "--", seconds=None)
        if listed is None and self.repo.commit(self._tip) is not None:
            self.lacked_history = True
        rows = re.findall(r":\d+ \d+ (\w+) \w+ (\w)\0([^\0]+)\0", listed or "")
        return {path: _Change(blob, status == "D") for blob, status, path in rows}

    def _listed(self, commit: str) -> list[str]:
        with suppress(GitError):
            return ListedTree(self.repo, commit).paths
        return []

    def _grep(
        self, commit: str | None, seconds: float, mode: str, pattern: str, among: Collection[str] | None
    ) -> list[tuple[str, str, str]] | None:
        """The path, line number and text of each match in living code, or only `among` these paths."""
        if commit is None and among is None and len(self.paths) > _TOO_MANY_TO_OPEN:
            committed = self._grep("HEAD", seconds, mode, pattern, None)
            if committed is not None:
                edited = self._grep(None, seconds, mode, pattern, self._unlike_head)
                unedited = [match for match in committed if match[0] not in self._unlike_head]
                return None if edited is None else unedited + edited
            if self.ran_out_of_time:
                return None
        options: tuple[str, ...] = ("-Ionz", mode, "--no-color", "--no-column", "--no-recurse-submodules")
        # Unless several patterns are bracketed, git runs each through the rest of the file again after every match.
        options += ("(", "-f", "-", ")") if mode == "-P" and "\n" in pattern else ("-f", "-")
        deadline = time.monotonic() + seconds
        matches = []
        for pathspecs in _pathspecs(among):
            left = max(deadline - time.monotonic(), 0.001)
            output = self.git("grep", *options, commit or "--untracked", "--", *pathspecs, stdin=pattern, seconds=left)
            if output is None:
                return None
            for name, rows in groupby(GREP_ROW.findall(output), key=lambda row: row[0]):
                path = name.removeprefix(f"{commit}:")
                if shows_life(path) and (among is None or path in among):
                    matches += [(path, line, text) for _, line, text in rows]
        return matches

    @cached_property
    def has_pcre(self) -> bool:
        return self.git("grep", "-P", "-e", "a", "--", ":(literal).git", seconds=None) is not None

    def git(self, *args: str, seconds: float | None, stdin: str = "") -> str | None:
        """Empty if it found nothing, and None if it failed."""
        try:
            return self.repo.run(*args, stdin=stdin.encode(), env=_OFFLINE, timeout=seconds)
        except GitError as error:
            if "gave no answer" in str(error):
                self.ran_out_of_time = True
            found_nothing = str(error).endswith("failed: exit 1")
            return "" if found_nothing else None


def shows_life(path: str) -> bool:
    return not NOT_OURS.search(path) and not _NO_SIGN_OF_LIFE.search(path)


def _pathspecs(paths: Collection[str] | None) -> list[list[str]]:
    """A list for each command. An empty one stands for every file."""
    if paths is None:
        return [[]]
    batches: list[list[str]] = []
    room = 0
    for path in sorted(paths):
        pathspec = f":(literal){path}"
        if len(pathspec) >= room:
            batches.append([])
            room = _PATHSPEC_CHARACTERS
        batches[-1].append(pathspec)
        room -= len(pathspec) + 3  # With a space and quotes.
    return batches if len(batches) <= _MOST_COMMANDS else [[]]


def any_of(names: Sequence[str]) -> str:
    """A pattern for sorted names, with common starts shared, so that 600 cost little more than one."""
    branches = []
    for first, group in groupby(filter(None, names), key=lambda name: name[0]):
        branches.append(re.escape(first) + any_of([name[1:] for name in group]))
    if not branches:
        return ""
    if "" in names:
        return f"(?:{'|'.join(branches)})?"
    return branches[0] if len(branches) == 1 else f"(?:{'|'.join(branches)})"


def _count_lines(names: set[str], places: Mapping[str, set[tuple[str, str]]]) -> Lines:
    """`places` holds the paths and line numbers of each matched text."""
    by_name: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for text, where in places.items():
        for name in names.intersection(_names_within(text)):
            by_name[name] |= where
    lines: Lines = defaultdict(Counter)
    for name, where in by_name.items():
        lines[name].update(path for path, _ in where)
    return lines


def _names_within(text: str) -> Iterator[str]:
    """A match of `os.path` is also one of `path`."""
    pieces = re.findall(r"\w+|\W", text)
    for start in range(len(pieces)):
        for end in range(start + 1, len(pieces) + 1):
            yield "".join(pieces[start:end])
