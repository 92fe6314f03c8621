"""What the plugin does around a conversation: note that it went idle, and bring the rules that apply."""

from collections.abc import Sequence

from review_memory.domain.record import Frozen
from review_memory.journal.capture import daily_hint, record_idle
from review_memory.rules.recall import applicable, within_budget
from review_memory.rules.uses import record_use
from review_memory.store.store import Store
from review_memory.targets.active import ActiveRule
from review_memory.targets.scope import applies, common_folder


class Touched(Frozen):
    rules: dict[str, str]  # A list item for each id.
    folders: list[str]  # Where the other scoped rules apply. The plugin does not ask about paths elsewhere.


def idle(store: Store, *, session: str) -> dict[str, str | None]:
    record_idle(store, "opencode", session)
    return {"hint": daily_hint(store)}


def scoped_rules(store: Store, *, paths: list[str], shown: set[str]) -> Touched:
    unseen = [rule for rule in applicable(store) if rule.scope != "repository" and rule.id not in shown]
    recalled = within_budget(_about(unseen, paths), store.config.rules.recall_tokens)
    due = {rule.id: f"- {rule.sentence}" for rule in record_use(store, recalled).rules}
    folders = {common_folder((glob,)) for rule in unseen if rule.id not in due for glob in rule.scope}
    return Touched(rules=due, folders=sorted(folders))


def carried_rules(store: Store, *, paths: list[str]) -> dict[str, str | None]:
    """What must outlast a compaction. OpenCode itself keeps the general rules of the root AGENTS.md."""
    rules = [rule for rule in applicable(store) if (rule.scope, rule.target) != ("repository", "AGENTS.md")]
    recalled = within_budget(_about(rules, paths), store.config.rules.recall_tokens)
    lines = ["[review-memory] Approved rules for the work so far:", *(f"- {rule.sentence}" for rule in recalled.rules)]
    return {"text": "\n".join(lines) if recalled.rules else None}


def _about(rules: Sequence[ActiveRule], paths: list[str]) -> list[ActiveRule]:
    return [rule for rule in rules if rule.scope == "repository" or any(applies(rule.scope, path) for path in paths)]
