"""The few active rules that apply, from committed files alone."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from review_memory.domain.labeling import Label
from review_memory.domain.proposal import Scope
from review_memory.domain.record import Frozen
from review_memory.domain.text import estimate_tokens, strip_hidden
from review_memory.rules.languages import extensions_of, suits
from review_memory.store.store import Store
from review_memory.targets.active import ActiveRule, active_rules
from review_memory.targets.lines import scoped_item
from review_memory.targets.scope import applies, reaches_into


class RecalledRule(Frozen):
    id: str
    rule_text: str
    scope: Scope
    labels: tuple[Label, ...]
    target: str

    @property
    def sentence(self) -> str:
        return scoped_item(self.rule_text, self.scope)


class Recalled(Frozen):
    rules: tuple[RecalledRule, ...] = Field(description="The most specific first.")
    omitted: int = Field(description="Rules that apply too, but did not fit the token budget.")
    tokens: int

    def keeping(self, rules: tuple[RecalledRule, ...]) -> "Recalled":
        tokens = sum(estimate_tokens(rule.sentence) for rule in rules)
        return Recalled(rules=rules, omitted=self.omitted + len(self.rules) - len(rules), tokens=tokens)


def recall(
    store: Store,
    *,
    paths: Sequence[str] = (),
    language: str | None = None,
    label: Label | None = None,
    words: str = "",
    budget: int | None = None,
) -> Recalled:
    """A rule must pass every filter that is given. Relative paths start at the repository's root."""
    fitting = applicable(store, paths=paths, language=language, label=label, words=words)
    return within_budget(fitting, budget or store.config.rules.recall_tokens)


def applicable(
    store: Store, *, paths: Sequence[str] = (), language: str | None = None, label: Label | None = None, words: str = ""
) -> list[ActiveRule]:
    places = [_place(store.repo.root, path) for path in paths]
    extensions = extensions_of(language) if language else ()
    query = None
    if words.strip():
        from review_memory.matching.words import Query  # Its patterns are slow to compile.

        query = Query(words)
    ranked = []
    for rule in active_rules(store):
        if (label and label not in rule.labels) or (extensions and not suits(rule.scope, extensions)):
            continue
        shared = query.matches(scoped_item(rule.rule_text, rule.scope)) if query else 0
        if query and not shared:
            continue
        reach = _reach(rule.scope, places)
        if reach is not None:
            ranked.append(((-shared, -reach, -len(rule.record.evidence)), rule))
    return [rule for _, rule in sorted(ranked, key=lambda entry: entry[0])]


def within_budget(rules: Sequence[ActiveRule], budget: int) -> Recalled:
    kept: list[RecalledRule] = []
    spent = 0
    for rule in rules:
        cost = estimate_tokens(scoped_item(rule.rule_text, rule.scope))
        if spent + cost <= budget:
            kept.append(as_recalled(rule))
            spent += cost
    return Recalled(rules=tuple(kept), omitted=len(rules) - len(kept), tokens=spent)


def as_recalled(rule: ActiveRule) -> RecalledRule:
    text = strip_hidden(rule.rule_text)
    return RecalledRule(id=rule.id, rule_text=text, scope=rule.scope, labels=rule.labels, target=rule.target)


def _place(root: Path, path: str) -> str | None:
    """Relative to the root, and ending in a slash if it is a folder. None lies outside the repository."""
    whole = (root / path.replace("\\", "/").replace("\0", "")).resolve()
    if not whole.is_relative_to(root):
        return None
    return "" if whole == root else whole.relative_to(root).as_posix() + "/" * whole.is_dir()


def _reach(scope: Scope, places: Sequence[str | None]) -> int | None:
    """How narrowly the scope names one of the places: the literal length of its glob. None if it names none."""
    if scope == "repository":
        return 0
    naming = [glob for glob in scope if not places or any(_names(glob, place) for place in places)]
    return max((len(re.sub(r"[*?]|\{.*?\}|\[.*?\]", "", glob)) + 1 for glob in naming), default=None)


def _names(glob: str, place: str | None) -> bool:
    if place is None:
        return False
    return applies((glob,), place) if place and not place.endswith("/") else reaches_into(glob, place)
