"""Signs that a rule has aged. Silence is not one: a rule that is obeyed draws no comments."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Literal

from review_memory.domain.record import Frozen, now
from review_memory.domain.support import scope_words
from review_memory.domain.text import counted
from review_memory.matching.similarity import warned_against
from review_memory.matching.words import whole_stems
from review_memory.rules.history import Landing, landings
from review_memory.store.store import HOME, Store
from review_memory.targets.active import ActiveRule
from review_memory.targets.scope import applies

_LEAST_REJECTIONS = 3
_CITED = re.compile(r"`([\w./:-]{3,})(?:\([^`]*\))?`")
_NOT_THE_RULES = (".", f":!{HOME}", ":!*.md", ":!*.mdc")


class Flag(Frozen):
    kind: Literal["scope", "citation", "contradicted", "review_date", "findings_rejected"]
    reason: str


def flags(store: Store, rules: Sequence[ActiveRule]) -> dict[str, tuple[Flag, ...]]:
    """By rule id. A flag only informs: removing a rule takes a proposal and a person."""
    signs = _Signs(store, rules)
    return {rule.id: tuple(signs.of(rule)) for rule in rules}


def _needed_names(text: str) -> list[str]:
    """What a rule forbids is left out, since its vanishing means that the rule worked."""
    forbidden = warned_against(text)
    return [name for name in dict.fromkeys(_CITED.findall(text)) if not forbidden.intersection(whole_stems(name))]


class _Signs:
    def __init__(self, store: Store, rules: Sequence[ActiveRule]) -> None:
        self._repo, self._rules = store.repo, rules
        self._listings: dict[str, str] = {}
        self._against = [match for match in store.matches.all() if match.contradicts] if rules else []
        self._outcomes = Counter((entry.rule_id, entry.outcome) for entry in store.feedback.all())

    def of(self, rule: ActiveRule) -> Iterator[Flag]:
        if rule.scope != "repository" and not any(applies(rule.scope, path) for path in self._files):
            yield Flag(kind="scope", reason=f"No file matches {scope_words(rule.scope)}.")
        for name in _needed_names(rule.rule_text):
            if self._is_gone(name, rule):
                yield Flag(kind="citation", reason=f"`{name}` is gone from the repository.")
        if newer := [m for m in self._against if m.rule_id == rule.id and m.said_at > rule.record.approved_at]:
            where = max(newer, key=lambda match: match.said_at)
            reason = f"Newer evidence says the opposite ({counted(len(newer), 'thread')}): {where.url or where.id}"
            yield Flag(kind="contradicted", reason=reason)
        if (due := rule.record.review_by) and due < now().date():
            yield Flag(kind="review_date", reason=f"Its review date, {due}, has passed.")
        rejected = self._outcomes[rule.id, "rejected"]
        upheld = self._outcomes[rule.id, "accepted"] + self._outcomes[rule.id, "fixed"]
        if rejected >= _LEAST_REJECTIONS and rejected > upheld:
            yield Flag(
                kind="findings_rejected", reason=f"People rejected {rejected} of its {rejected + upheld} findings."
            )

    def _is_gone(self, name: str, rule: ActiveRule) -> bool:
        """Gone means here when the rule landed and not now. A name from a library may never have been here."""
        if _is_path(name, self._listing):
            return False
        then = self._landings[rule.id].commit if rule.id in self._landings else "HEAD"
        if ("/" in name or "." in name) and _is_path(name, self._listing_at(then)):
            return True
        return name not in self._names_in_use and self._occurs(name, then) and not self._occurs(name)

    def _occurs(self, name: str, *commit: str) -> bool:
        where = commit or ("--untracked",)
        return self._repo.ask("grep", "-qIFw", "-e", name, *where, "--", *_NOT_THE_RULES) is not None

    @cached_property
    def _names_in_use(self) -> set[str]:
        """One search settles nearly all names. It misses those that overlap, which are then searched for alone."""
        names = sorted({name for rule in self._rules for name in _needed_names(rule.rule_text)})
        found: set[str] = set()
        for start in range(0, len(names), 200):  # Windows limits the length of a command.
            patterns = [f"-e{name}" for name in names[start : start + 200]]
            options = ("-ohIFw", "--no-color", "--no-line-number", "--no-column", "--untracked")
            found.update((self._repo.ask("grep", *options, *patterns, "--", *_NOT_THE_RULES) or "").split())
        return found

    @cached_property
    def _files(self) -> list[str]:
        deleted = set(self._repo.run("ls-files", "-z", "--deleted").split("\0"))
        return [path for path in self._repo.files() if path not in deleted]

    @cached_property
    def _listing(self) -> str:
        return _searchable("\0".join(self._files))

    @cached_property
    def _landings(self) -> dict[str, Landing]:
        return landings(self._repo)

    def _listing_at(self, commit: str) -> str:
        if commit not in self._listings:
            self._listings[commit] = _searchable(self._repo.ask("ls-tree", "-rz", "--name-only", commit) or "")
        return self._listings[commit]


def _searchable(paths: str) -> str:
    """Put a slash at both ends of each of some paths that are separated by NUL."""
    return f"/{paths}/".replace("\0", "/\0/")


def _is_path(name: str, listing: str) -> bool:
    """Whether the name is a file or a folder, at any depth."""
    return f"/{name.removeprefix('./').strip('/')}/" in listing
