"""The names that a rule cites, and that have left the repository since it landed."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from review_memory.core.git import Repository
from review_memory.core.store.store import HOME
from review_memory.rules.impact import landings

_NOT_THE_RULES = (".", f":!{HOME}", ":!*.md", ":!*.mdc")
_MOST_PATTERNS = 200  # Git tries each on every line, and Windows limits the length of a command.
_RUN = re.compile(r"[\w./:-]{3,}")
_PIECE = re.compile(r"\w+|\W")


def gone_names(repo: Repository, cited: Mapping[str, Sequence[str]], files: Sequence[str]) -> dict[str, list[str]]:
    """By rule id. Gone means here when the rule landed and not now: a library's name may never have been here."""
    names = {name for each in cited.values() for name in each}
    names -= _paths_among(names, files)
    unused = names - _in_text(repo, names, "--untracked")
    doubtful = unused | set(filter(_may_be_path, names))
    landed = landings(repo) if doubtful else {}
    by_commit: defaultdict[str, list[str]] = defaultdict(list)
    for rule_id, each in cited.items():
        if doubtful.intersection(each):
            by_commit[landed[rule_id].commit if rule_id in landed else "HEAD"].append(rule_id)
    gone: dict[str, list[str]] = {}
    for commit, rule_ids in by_commit.items():
        asked = {name for rule_id in rule_ids for name in cited[rule_id]} & doubtful
        were_here = _in_text(repo, asked & unused, commit) | _paths_at(repo, set(filter(_may_be_path, asked)), commit)
        gone |= {rule_id: [name for name in cited[rule_id] if name in were_here] for rule_id in rule_ids}
    return gone


def _may_be_path(name: str) -> bool:
    return "/" in name or "." in name


def _paths_at(repo: Repository, names: set[str], commit: str) -> set[str]:
    listing = repo.ask("ls-tree", "-rz", "--name-only", commit) if names else None
    return _paths_among(names, listing.split("\0")) if listing else set()


def _paths_among(names: set[str], files: Sequence[str]) -> set[str]:
    """The names that are a file or a folder, at any depth."""
    parts = {name: name.removeprefix("./").strip("/").split("/") for name in names}
    return _found_in(parts, (path.split("/") for path in files))


def _in_text(repo: Repository, names: set[str], where: str) -> set[str]:
    """The names that stand as whole words in some file. One search serves them all."""
    if not names:
        return set()
    patterns = [f"-e{name}" for name in names] if len(names) <= _MOST_PATTERNS else ["-e", ""]
    lines = repo.ask("grep", "-hIF", "--no-color", *patterns, where, "--", *_NOT_THE_RULES) or ""
    runs = {run[0] for run in _RUN.finditer(lines)}
    return _found_in({name: _PIECE.findall(name) for name in names}, map(_PIECE.findall, runs))


def _found_in(wanted: Mapping[str, list[str]], sequences: Iterable[list[str]]) -> set[str]:
    """The names whose parts follow one another in some sequence."""
    if not wanted:
        return set()
    lengths: defaultdict[str, set[int]] = defaultdict(set)
    for parts in wanted.values():
        lengths[parts[0]].add(len(parts))
    seen = set()
    for sequence in sequences:
        for start, first in enumerate(sequence):
            for length in lengths.get(first, ()):
                seen.add(tuple(sequence[start : start + length]))
    return {name for name, parts in wanted.items() if tuple(parts) in seen}
