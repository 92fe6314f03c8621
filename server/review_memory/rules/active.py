"""The rules in force: those whose line and record are both in a tree."""

from collections.abc import Iterable, Iterator
from functools import cache

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Scope
from review_memory.core.records.rule import Rule
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.tree import Tree, tree_at
from review_memory.rules.files.frontmatter import file_scope
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.rule_lines import RuleLine, item_digest, rule_lines
from review_memory.rules.parse_cache import NO_CACHE, ParseCache
from review_memory.rules.scope import explicit_globs
from review_memory.rules.view import RuleView


def active_rules(store: Store, ref: str | None = None, parsed: ParseCache = NO_CACHE) -> list[RuleView]:
    """The rules of the checked-out tree, or of a commit, in the order of their files and lines."""
    tree = tree_at(store.repo, ref)
    found = locate_rules(tree, tree.records(RULES_PATH, Rule, store.warnings), parsed)
    return sorted(found, key=lambda rule: (rule.target, rule.line.line))


def find_rule(tree: Tree, rule_id: str) -> RuleView | None:
    record = tree.record(RULES_PATH, Rule, rule_id)
    return next(locate_rules(tree, [record]), None) if record else None


def locate_rules(tree: Tree, records: Iterable[Rule], parsed: ParseCache = NO_CACHE) -> Iterator[RuleView]:
    """Pair each record with its line, which a person may have moved to another instruction file."""

    @cache
    def lines(path: str) -> dict[str, RuleLine]:
        text = tree.text(path)
        return {line.id: line for line in reversed(parsed.rows(RuleLine, lambda: rule_lines(text), text))}

    @cache
    def everywhere() -> dict[str, str]:
        paths: dict[str, str] = {}
        for path in filter(kind_of, tree.holding("rule:")):
            paths |= dict.fromkeys(lines(path), path)
        return paths

    @cache
    def reach(path: str) -> Scope | None:
        return file_scope(path, tree.text(path))

    for record in records:
        path = record.target if record.id in lines(record.target) else everywhere().get(record.id)
        if not path:
            continue
        line = lines(path)[record.id]
        stated = line.scope
        scope = stated or record.scope
        if not stated and scope != "repository":
            scope = _implied_scope(record, reach(path))
        evidence = tuple(link.item for link in record.evidence)
        yield RuleView(record.id, line.rule_text, scope, record.labels, path, line, record, evidence=evidence)


def _implied_scope(record: Rule, reach: Scope | None) -> Scope:
    """A rule that left its scope to its file follows that file, when its folder moves or its header changes."""
    if reach is None or reach in ("repository", record.scope):
        return record.scope
    if item_digest(record.rule_text) != record.digest:  # Its line stated a scope when it was approved.
        return record.scope
    try:
        return record.scope if explicit_globs(reach) == explicit_globs(record.scope) else reach
    except ReviewMemoryError:
        return record.scope
