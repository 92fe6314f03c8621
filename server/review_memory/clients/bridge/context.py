"""What the plugin does around a conversation: note that it went idle, and bring the rules that apply."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from review_memory.clients.bridge.guard import linked
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.tree import tree_at
from review_memory.journal.capture import daily_hint, record_idle
from review_memory.rules.active import active_rules
from review_memory.rules.files.loading import opencode_loads
from review_memory.rules.files.rule_lines import scoped_item
from review_memory.rules.recall import Recalled, applicable, record_use, within_budget
from review_memory.rules.scope import applies, common_folder
from review_memory.rules.view import RuleView
from review_memory.rules.written import written_rules

_CARRIED_PATHS = 200


@dataclass
class _Conversation:
    shown: set[str] = field(default_factory=set)  # Rules heard since the last compaction.
    worked_on: list[str] | None = None  # Paths touched before it, if there has been one.


_conversations: defaultdict[str, _Conversation] = defaultdict(_Conversation)
_learners: set[str] = set()  # Conversations that have called `collect`, and so need no reminder.


class ScopedRules(Frozen):
    text: str | None
    folders: list[str]  # Where the other scoped rules apply. The plugin does not ask about paths elsewhere.


def idle(store: Store, *, session: str, collected: bool = False) -> dict[str, object]:
    """Rules and links come and go between turns, so the plugin gets both afresh. `collected` is of this turn."""
    if collected:
        _learners.add(session)
    else:
        record_idle(store, "opencode", session)
    hint = None if session in _learners else daily_hint(store)
    return {"hint": hint, "carried": _carried(store, session), "linked": linked(store)}


def scoped_rules(store: Store, *, session: str, paths: list[str]) -> ScopedRules:
    shown = _conversations[session].shown
    unseen = [rule for rule in _rules(store) if rule.scope != "repository" and rule.id not in shown]
    due = record_use(store, _about(store, unseen, paths))
    shown.update(rule.id for rule in due.rules)
    shown.update(rule.id for rule in due.written)
    folders: set[str] = set()
    for rule in unseen:
        if rule.id not in shown:
            folders.update(common_folder((glob,)) for glob in rule.scope)
    return ScopedRules(text=_listed(due, "this path"), folders=sorted(folders))


def compacting(store: Store, *, session: str, paths: list[str]) -> str | None:
    """The rules for the files worked on move to the system prompt, where no summary can lose them."""
    earlier = _conversations[session].worked_on or []
    worked_on = list(dict.fromkeys([*earlier, *paths]))
    _conversations[session] = _Conversation(worked_on=worked_on[-_CARRIED_PATHS:])
    return _carried(store, session)


def _carried(store: Store, session: str) -> str | None:
    """OpenCode itself keeps the general rules of the root AGENTS.md."""
    paths = _conversations[session].worked_on
    if paths is None:
        return None
    rules = [rule for rule in _rules(store) if (rule.scope, rule.target) != ("repository", "AGENTS.md")]
    return _listed(_about(store, rules, paths), "the work so far")


def _rules(store: Store) -> list[RuleView]:
    """The approved ones, and the written ones about certain files that OpenCode has no other way to hear of."""
    tree = tree_at(store.repo, None)
    is_loaded = cache(lambda path: opencode_loads(tree, path))
    unheard = []
    for rule in written_rules(store, tree):
        if rule.scope != "repository" and not any(is_loaded(place.target) for place in (rule, *rule.copies)):
            unheard.append(rule)
    return applicable(store, among=[*active_rules(store), *unheard])


def _about(store: Store, rules: Sequence[RuleView], paths: list[str]) -> Recalled:
    about = []
    for rule in rules:
        if rule.scope == "repository" or any(applies(rule.scope, path) for path in paths):
            about.append(rule)
    return within_budget(about, store.config.rules.recall_tokens)


def _listed(recalled: Recalled, subject: str) -> str | None:
    lines = [f"- {rule.sentence}" for rule in recalled.rules]
    if lines:
        lines.insert(0, f"[review-memory] Approved rules for {subject}:")
    if recalled.written:
        lines.append(f"[review-memory] The team's written rules for {subject}:")
        lines += [f"- {scoped_item(rule.rule_text, rule.scope)} ({rule.path})" for rule in recalled.written]
    return "\n".join(lines) or None
