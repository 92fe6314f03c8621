"""Signs that a rule has aged. Silence is not one: a rule that is obeyed draws no comments."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from review_memory.core.git import Repository
from review_memory.core.records.proposal import scope_words
from review_memory.core.records.record import Frozen, now
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.rules.codebase import Codebase
from review_memory.rules.impact import landings
from review_memory.rules.reach import Files
from review_memory.rules.today import gone_words, needed_names
from review_memory.rules.view import RuleView

_LEAST_REJECTIONS = 3
_SECONDS = 5.0


class Flag(Frozen):
    kind: Literal["scope", "citation", "contradicted", "review_date", "findings_rejected"]
    reason: str


def flags(store: Store, rules: Sequence[RuleView], code: Codebase | None = None) -> dict[str, tuple[Flag, ...]]:
    """By rule id. A flag only informs: removing a rule takes a proposal and a person."""
    if not rules:
        return {}
    signs = _Signs(store, rules, code or Codebase(store.repo, None, _SECONDS))
    return {rule.id: tuple(signs.of(rule)) for rule in rules}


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
    def __init__(self, store: Store, rules: Sequence[RuleView], code: Codebase) -> None:
        self._files = code.files
        in_use = [rule for rule in rules if self._files.match_any(rule.scope)]
        self._lost = lost_globs(store.repo, in_use, self._files)
        self._gone = gone_names(code, rules)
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
        for reason in self._gone.get(rule.id, ()):
            yield Flag(kind="citation", reason=reason)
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


def gone_names(code: Codebase, rules: Sequence[RuleView]) -> dict[str, list[str]]:
    """By rule id, a sentence on each. Gone means here when a rule landed: a library's name may never have been."""
    needed = {rule.id: needed_names(rule.rule_text) for rule in rules}
    names = {name for its in needed.values() for name in its}
    if not names:
        return {}
    landed = landings(code.repo)
    commits = [landed[rule.id].commit for rule in rules if needed[rule.id] and rule.id in landed]
    gone = {name: gone_words(name, fact) for name, fact in code.gone(names, ["HEAD", *commits]).items()}
    by_rule = {}
    for rule_id, its in needed.items():
        by_rule[rule_id] = [gone[name] for name in its if name in gone]
    return by_rule
