"""Signs that a rule has aged. Silence is not one: a rule that is obeyed draws no comments."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Literal

from review_memory.core.git import Repository
from review_memory.core.records.proposal import scope_words
from review_memory.core.records.record import Frozen, now
from review_memory.core.similarity import warned_against
from review_memory.core.store.store import HOME, Store
from review_memory.core.text import counted
from review_memory.core.words import whole_stems
from review_memory.rules.impact import landings
from review_memory.rules.reach import Files, present_files
from review_memory.rules.view import RuleView

_LEAST_REJECTIONS = 3
_CITED = re.compile(r"`([\w./:-]{3,})(?:\([^`]*\))?`")
_NOT_THE_RULES = (".", f":!{HOME}", ":!*.md", ":!*.mdc")
_MOST_PATTERNS = 200  # Git tries each on every line, and Windows limits the length of a command.
_RUN = re.compile(r"[\w./:-]{3,}")
_PIECE = re.compile(r"\w+|\W")


class Flag(Frozen):
    kind: Literal["scope", "citation", "contradicted", "review_date", "findings_rejected"]
    reason: str


def flags(store: Store, rules: Sequence[RuleView]) -> dict[str, tuple[Flag, ...]]:
    """By rule id. A flag only informs: removing a rule takes a proposal and a person."""
    if not rules:
        return {}
    signs = _Signs(store, rules)
    return {rule.id: tuple(signs.of(rule)) for rule in rules}


def _needed_names(text: str) -> list[str]:
    """What a rule forbids is left out, since its vanishing means that the rule worked."""
    if not _CITED.search(text):
        return []
    forbidden = warned_against(text)
    return [name for name in dict.fromkeys(_CITED.findall(text)) if not forbidden.intersection(whole_stems(name))]


def lost_globs(repo: Repository, rules: Sequence[RuleView], files: Files, base: str = "HEAD") -> dict[str, list[str]]:
    """By rule id, the globs whose files have all moved or gone. One that is meant for files to come is not lost."""
    idle = [rule for rule in rules if files.unmatched(rule.scope)]
    if not idle:
        return {}
    since = min(rule.since for rule in idle).isoformat()
    deletions = ("-z", "--name-only", "--no-renames", "--diff-filter=D")
    committed = repo.ask("log", *deletions, "--first-parent", "--no-show-signature", "--format=", f"--since={since}")
    recent = repo.ask("diff", *deletions, base, "--")
    gone = Files(f"{committed or ''}\0{recent or ''}".split("\0"))
    return {rule.id: list(filter(gone.match, files.unmatched(rule.scope))) for rule in idle}


class _Signs:
    def __init__(self, store: Store, rules: Sequence[RuleView]) -> None:
        present = present_files(store.repo)
        self._files = Files(present)
        in_use = [rule for rule in rules if self._files.match_any(rule.scope)]
        self._lost = lost_globs(store.repo, in_use, self._files)
        self._gone = gone_names(store.repo, {rule.id: _needed_names(rule.rule_text) for rule in rules}, present)
        self._outcomes = Counter((entry.rule_id, entry.outcome) for entry in store.feedback.all())
        self._against = defaultdict(list)
        for match in store.matches.all():
            if match.contradicts:
                self._against[match.rule_id].append(match)

    def of(self, rule: RuleView) -> Iterator[Flag]:
        if not self._files.match_any(rule.scope):
            yield Flag(kind="scope", reason=f"No file matches {scope_words(rule.scope)}.")
        elif lost := self._lost.get(rule.id):
            yield Flag(kind="scope", reason=f"No file matches {', '.join(lost)} any more.")
        for name in self._gone.get(rule.id, ()):
            yield Flag(kind="citation", reason=f"`{name}` is gone from the repository.")
        newer = [match for match in self._against[rule.id] if match.said_at > rule.since]
        if newer:
            where = max(newer, key=lambda match: match.said_at)
            reason = f"Newer evidence says the opposite ({counted(len(newer), 'thread')}): {where.url or where.id}"
            yield Flag(kind="contradicted", reason=reason)
        due = rule.record.review_by if rule.record else None
        if due and due < now().date():
            yield Flag(kind="review_date", reason=f"Its review date, {due}, has passed.")
        rejected = self._outcomes[rule.id, "rejected"]
        upheld = self._outcomes[rule.id, "accepted"] + self._outcomes[rule.id, "fixed"]
        if rejected >= _LEAST_REJECTIONS and rejected > upheld:
            yield Flag(
                kind="findings_rejected", reason=f"People rejected {rejected} of its {rejected + upheld} findings."
            )


def gone_names(repo: Repository, cited: Mapping[str, Sequence[str]], files: Sequence[str]) -> dict[str, list[str]]:
    """By rule id. Gone means here when the rule landed and not now: a library's name may never have been here."""
    names = {name for each in cited.values() for name in each}
    names -= _paths_among(names, files)
    unused = names - _in_text(repo, names, "--untracked")
    doubtful = unused | set(filter(_may_be_path, names))
    landed = landings(repo) if doubtful else {}
    by_commit: defaultdict[str, list[str]] = defaultdict(list)
    for rule_id, its_names in cited.items():
        if doubtful.intersection(its_names):
            commit = landed[rule_id].commit if rule_id in landed else "HEAD"
            by_commit[commit].append(rule_id)

    gone: dict[str, list[str]] = {}
    for commit, rule_ids in by_commit.items():
        asked = doubtful & {name for rule_id in rule_ids for name in cited[rule_id]}
        were_here = _in_text(repo, asked & unused, commit)
        were_here |= _paths_at(repo, set(filter(_may_be_path, asked)), commit)
        for rule_id in rule_ids:
            gone[rule_id] = [name for name in cited[rule_id] if name in were_here]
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
