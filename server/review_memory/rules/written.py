"""The rules that people wrote by hand. They count where they stand, with no approval, marker or copy."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence

from review_memory.core.config import Config
from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.tree import Tree, tree_at
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import Directive, RuleLine, rule_lines
from review_memory.rules.parse_cache import NO_CACHE, ParseCache
from review_memory.rules.view import RuleView
from review_memory.rules.written_files import Source, sources
from review_memory.rules.written_ids import bare_words, ids_of

_RST_UNDERLINE = re.compile(r"(?m)^([~^\"'`+#*])\1{2,}(?=\r?$)")


class WrittenRule(Frozen):
    id: str
    rule_text: str
    path: str
    line: int
    end_line: int
    scope: Scope
    complaints: int  # The occasions on which reviewers asked for it all the same.


def instruction_files(store: Store) -> list[str]:
    """Every file that may hold an approved rule, tracked or not. A link and its file are both listed."""
    return [path for path in store.repo.files("*.md", "*.mdc") if kind_of(path)]


def written_rules(
    store: Store, tree: Tree | None = None, config: Config | None = None, parsed: ParseCache = NO_CACHE
) -> list[RuleView]:
    """Those of the checkout, or of `tree` under its `config`. A rule that is stated again lists that in `copies`."""
    tree = tree or tree_at(store.repo, None)
    recorded = set(tree.names(RULES_PATH))
    found: dict[str, RuleView] = {}
    for source in sources(tree, config or store.config, store.warnings):
        for rule in rules_in(source, recorded, parsed):
            wording = bare_words(rule.rule_text)
            if wording in found and found[wording].scope not in ("repository", rule.scope):
                wording += f" {bare_words(' '.join(rule.scope))}"  # The same words, about other files.
            if wording in found:
                found[wording] = found[wording]._replace(copies=(*found[wording].copies, rule))
            else:
                found[wording] = rule
    return list(map(_named, found.values(), ids_of(store, list(found))))


def rules_in(source: Source, recorded: Container[str] = (), parsed: ParseCache = NO_CACHE) -> Iterator[RuleView]:
    """They have no ids yet."""
    text = source.text
    if source.path.endswith(".rst"):  # Near enough to Markdown, but for these.
        text = _RST_UNDERLINE.sub("---", text)
    lines = parsed.rows(RuleLine, lambda: rule_lines(text), text)
    marked = frozenset(line.line for line in lines if _is_ours(line.id, recorded))
    for found in parsed.rows(Directive, lambda: _directives(text, marked), text, str(sorted(marked))):
        yield RuleView(
            "",
            found.text,
            source.scope,
            target=source.path,
            line=RuleLine("", found.words, found.line, found.last_line),
            standing="written",
            heading=found.heading,
            guarded=source.guarded,
        )


def _directives(text: str, marked: frozenset[int]) -> list[Directive]:
    from review_memory.rules.files.directives import directives  # Its patterns are slow to compile.

    return directives(Document(text), skip=marked)


def _is_ours(marker: str, recorded: Container[str]) -> bool:
    """Approved, or posing as approved. Other tools number their own lines with such markers too."""
    return f"{marker}.json" in recorded or not (marker.isdigit() and len(marker) < 8)


def _named(rule: RuleView, name: str) -> RuleView:
    copies = tuple(_named(copy, name) for copy in rule.copies)
    return rule._replace(id=name, line=rule.line._replace(id=name), copies=copies)


def find_written(store: Store, rule_id: str) -> RuleView | None:
    return next((rule for rule in written_rules(store) if rule.id == rule_id), None)


def complaints(store: Store) -> dict[str, int]:
    """By rule id, the occasions on which somebody asked for what the rule says. It writes nothing."""
    occasions = defaultdict(set)
    if (store.reviews_dir / "matches").is_dir():
        for match in store.matches.all():
            if not match.contradicts:
                occasions[match.rule_id].add(match.occasion)
    return {rule_id: len(each) for rule_id, each in occasions.items()}


def as_written(rules: Sequence[RuleView], counts: dict[str, int]) -> list[WrittenRule]:
    """What JSON output shows of them. `counts` comes from `complaints`."""
    return [
        WrittenRule(
            id=rule.id,
            rule_text=rule.rule_text,
            path=rule.target,
            line=rule.line.line,
            end_line=rule.line.last_line,
            scope=rule.scope,
            complaints=counts.get(rule.id, 0),
        )
        for rule in rules
    ]
