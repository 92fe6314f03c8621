"""Looking names and paths up in the code: where each is, what it may be called now, and whether it ever existed.

One search serves all the names of a question. Nothing is fetched, and a search that fails or takes too long proves
nothing.
"""

import posixpath
import re
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import groupby, product

from review_memory.core.git import GitError, Repository
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import HOME
from review_memory.core.tree import VENDORED, ListedTree
from review_memory.rules.mentions import may_be_path
from review_memory.rules.reach import Files, present_files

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
_NAMES_A_SEARCH = 600  # PCRE limits the size of a pattern.
_MOST_TIMES_LONGER = 3  # That a search with many patterns may take.
_MOST_COMMITS = 20_000
_SNAPSHOTS = (0.5, 0.25, 0.75, 0.12, 1.0, 0.06, 0.37, 0.62, 0.87, 0.03, 0.18, 0.01, 0.0)  # How far back, in turn.
_SNAPSHOT_SECONDS = 4.0
_TELLING = 8  # Letters.
_OUTNUMBERS = 5
_PART = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z][a-z\d]*|\d+")
_REST_OF_CHAIN = r"(?:(?<!\w)|(?!\w))(?:[.:/-]+\w+){0,8}\(?"  # Names may overlap, as in `db.pool.open`.
_ENDING = re.compile(r"(?:\.[\w-]+)+")  # Such as .test.ts
_QUALIFIER = re.compile(r"\.|::")

Lines = dict[str, Counter[str]]  # By name, how many lines of each file hold it.


class Fact(Frozen):
    files: int  # Those that hold the name, or that the path stands for.
    similar: str | None = None
    existed: bool = False  # History shows it. False proves nothing.

    @property
    def is_gone(self) -> bool:
        return self.existed and not self.files


class Codebase:
    """A commit, or else the working tree. `seconds` bounds each search of it, and each look into its history."""

    def __init__(self, repo: Repository, commit: str | None, seconds: float) -> None:
        self.repo, self.commit, self._seconds = repo, commit, seconds
        self.ran_out_of_time = False

    @cached_property
    def paths(self) -> list[str]:
        if self.commit is None:
            return present_files(self.repo)
        with suppress(GitError):
            return ListedTree(self.repo, self.commit).paths
        return []

    @cached_property
    def files(self) -> Files:
        return Files(self.paths)

    def facts(self, names: Collection[str]) -> dict[str, Fact]:
        """A name that could not be looked up is left out."""
        return self._with_nearest(self._facts(names, ()))

    def gone(self, names: Collection[str], written_at: Sequence[str]) -> dict[str, Fact]:
        """Quicker, given the commits that are likeliest to have held them."""
        facts = self._facts(names, written_at) if names else {}
        return self._with_nearest({name: fact for name, fact in facts.items() if fact.is_gone})

    def _with_nearest(self, facts: dict[str, Fact]) -> dict[str, Fact]:
        nearest = self._nearest([name for name, fact in facts.items() if not fact.files])
        return facts | {name: facts[name].model_copy(update={"similar": near}) for name, near in nearest.items()}

    def _facts(self, names: Collection[str], written_at: Sequence[str]) -> dict[str, Fact]:
        as_path = _paths_among(names, self.paths)
        facts = {name: Fact(files=count) for name, count in as_path.items()}
        others = {name for name in names if name not in as_path}
        lines = self.lines(others | set(map(_member, others)) | set(map(_in_other_case, others)))
        were_paths = self._were_paths(set(filter(may_be_path, others)))
        for name in were_paths:
            is_made_or_read = "/" not in name and (lines is None or lines[name])  # Such as a user's config.json.
            if not is_made_or_read:
                facts[name] = Fact(files=0, existed=True, similar=self._moved_to(name))
        if lines is None:
            return facts
        missing = set()
        for name in others - facts.keys():
            facts[name] = Fact(files=len(lines[name] or lines[_member(name)]), similar=_successor(name, lines))
            if not facts[name].files and "/" not in name:
                missing.add(name)
        for name in self._were_names(missing, written_at):
            facts[name] = Fact(files=0, existed=True)
        return facts

    def lines(self, names: Collection[str]) -> Lines | None:
        """A name that ends in "(" is found only where it is called."""
        return self._lines(names, self.commit, self._seconds)

    def commits_changing(self, paths: Sequence[str]) -> list[str]:
        """The newest first."""
        walk = ("rev-list", "--first-parent", "-100", self.commit or "HEAD", "--")
        return (self.git(*walk, *(f":(literal){path}" for path in paths), seconds=self._seconds) or "").split()

    def _lines(self, names: Collection[str], commit: str | None, seconds: float) -> Lines | None:
        """Opening the files costs more than matching, so all the patterns go into one pass."""
        ordered = sorted(names)
        if not ordered:
            return defaultdict(Counter)
        batches = [ordered[start : start + _NAMES_A_SEARCH] for start in range(0, len(ordered), _NAMES_A_SEARCH)]
        patterns = [rf"(?<!\w){_any_of(batch)}{_REST_OF_CHAIN}" for batch in batches]
        seconds *= min(len(batches), _MOST_TIMES_LONGER)
        found = self._grep(commit, seconds, "-P", "\n".join(patterns))
        if found is None and not self.has_pcre:
            found = self._grep(commit, seconds, "-Fw", "\n".join(ordered))
        if found is None:
            return None
        places: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
        for path, line, text in found:
            places[text].add((path, line))
        return _count_lines(set(names), places)

    def _nearest(self, names: Collection[str]) -> dict[str, str]:
        """Among the living names that share a name's start or end, the one that is spelled most like it."""
        plain = [name for name in names if not may_be_path(name)]
        pieces = sorted({piece for name in plain for piece in _ends(name)})[:_NAMES_A_SEARCH]
        if not pieces:
            return {}
        pattern = _any_of(pieces).replace("_", "_?")
        found = self._grep(self.commit, self._seconds, "-Pi", rf"(?<!\w)(?:{pattern}\w*|\w+?_{pattern}(?!\w))")
        spellings = {text for _, _, text in found or ()}
        living = {_folded(text): text for text in sorted(spellings)}
        nearest = {}
        for name in plain:
            ends = [_folded(piece) for piece in _ends(name)]
            candidates = []
            for folded, spelling in living.items():
                if any(end in folded for end in ends) and _may_be_renamed(name, spelling):
                    candidates.append(folded)
            for close in get_close_matches(_folded(name), candidates, n=1, cutoff=0.6):
                nearest[name] = living[close]
        return nearest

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

    def _were_paths(self, names: set[str]) -> set[str]:
        """Build output that was once committed is ignored now, and not gone."""
        were_here = set(_paths_among(names, self._deleted)) if names else set()
        if not were_here:
            return set()
        homes = {"", *(path.removesuffix(".gitignore") for path in self.paths if path.endswith("/.gitignore"))}
        for parent in {f"/{posixpath.dirname(_relative(name))}/" for name in were_here}:
            homes.update(path[: path.index(parent) + 1] for path in self.paths if parent in path)
        asked = {home + _relative(name) + end: name for home, name, end in product(homes, were_here, ("", "/"))}
        ignored = self.git("check-ignore", "--no-index", "-z", "--stdin", stdin="\0".join(asked), seconds=None) or ""
        return were_here - {asked.get(path) for path in ignored.split("\0")}

    @cached_property
    def _deleted(self) -> list[str]:
        deletions = ("-z", "--name-only", "--no-renames", "--diff-filter=D")
        history = ("--first-parent", "-m", "--no-show-signature", "--format=", f"-{_MOST_COMMITS}")
        listed = self.git("log", *deletions, *history, self.commit or "HEAD", "--", seconds=self._seconds) or ""
        if self.commit is None:
            listed += "\0" + (self.git("diff", *deletions, "HEAD", "--", seconds=self._seconds) or "")
        return [path for path in set(listed.split("\0")) if path and not NOT_OURS.search(path)]

    def _were_names(self, names: set[str], written_at: Sequence[str]) -> set[str]:
        """Searching every change would take minutes, so a few older trees stand for the history."""
        existed: set[str] = set()
        deadline = time.monotonic() + (self._seconds if written_at else min(self._seconds, _SNAPSHOT_SECONDS))
        for commit in dict.fromkeys(written_at or self._snapshots()) if names else ():
            left = deadline - time.monotonic()
            if existed == names:
                break
            if left <= 0:
                self.ran_out_of_time = True
                break
            existed.update(self._lines(names - existed, commit, left) or ())
        return existed

    def _snapshots(self) -> list[str]:
        walk = ("rev-list", "--first-parent", f"-{_MOST_COMMITS}", self.commit or "HEAD", "--")
        commits = (self.git(*walk, seconds=self._seconds) or "").split()
        older = commits[1:] if self.commit else commits
        if len(older) <= len(_SNAPSHOTS):
            return older
        return [older[round(share * (len(older) - 1))] for share in _SNAPSHOTS]

    def _grep(self, commit: str | None, seconds: float, mode: str, pattern: str) -> list[tuple[str, str, str]] | None:
        """The path, line number and text of each match in living code."""
        options: tuple[str, ...] = ("-Ionz", mode, "--no-color", "--no-column", "--no-recurse-submodules")
        # Unless several patterns are bracketed, git runs each through the rest of the file again after every match.
        options += ("(", "-f", "-", ")") if mode == "-P" and "\n" in pattern else ("-f", "-")
        output = self.git("grep", *options, commit or "--untracked", "--", stdin=pattern, seconds=seconds)
        if output is None:
            return None
        matches = []
        for name, rows in groupby(re.findall(r"([^\0]+)\0(\d+)\0(.*)\n?", output), key=lambda row: row[0]):
            path = name.removeprefix(f"{commit}:")
            if not NOT_OURS.search(path) and not _NO_SIGN_OF_LIFE.search(path):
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
            self.ran_out_of_time |= "gave no answer" in str(error)
            found_nothing = str(error).endswith("failed: exit 1")
            return "" if found_nothing else None


def _any_of(names: Sequence[str]) -> str:
    """A pattern for sorted names, with common starts shared, so that 600 cost little more than one."""
    branches = []
    for first, group in groupby(filter(None, names), key=lambda name: name[0]):
        branches.append(re.escape(first) + _any_of([name[1:] for name in group]))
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


def _parts(name: str) -> list[str]:
    return [part.lower() for part in _PART.findall(name)]


def _may_be_renamed(old: str, new: str) -> bool:
    """Another case, one part more, or another prefix before a telling rest. A shared prefix alone says nothing."""
    before, after = _parts(old), _parts(new)
    if _folded(old) == _folded(new):
        return True
    if len(before) > 1 and any(before == after[:place] + after[place + 1 :] for place in range(len(after))):
        return True
    rest, is_plain_word = before[1:], len(after) == 1 and new.isalpha()
    return len("".join(rest)) >= _TELLING and not is_plain_word and rest in (after, after[1:])


def _ends(name: str) -> list[str]:
    parts = _parts(name)
    pieces = ("_".join(some) for some in (parts, parts[1:], parts[:-1]))
    return [piece for piece in pieces if len(piece) >= 5]


def _folded(name: str) -> str:
    return name.lower().replace("_", "")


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
