"""The rules that people wrote by hand, in instruction files and contributor guides."""

import re
from collections.abc import Iterator

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.sentences import split_sentences
from review_memory.core.store.store import Store
from review_memory.core.text import digest, one_line, strip_hidden
from review_memory.core.tree import WorkingTree
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import RuleLine, rule_lines
from review_memory.rules.view import RuleView

_GUIDE = re.compile(r"(.+/)?(contributing(\.(md|markdown|rst|txt))?|\.cursorrules)", re.IGNORECASE)
_NOT_OURS_TO_COMPARE = re.compile(r"(^|/)(node_modules|vendor|third_party|pr-review-memory)/")
_SHORTEST = 12


def instruction_files(store: Store) -> list[str]:
    """Every file that may hold a rule, tracked or not. A link and its file are both listed."""
    return [path for path in store.repo.files("*.md", "*.mdc") if kind_of(path)]


def written_rules(store: Store) -> list[RuleView]:
    """Each sentence of their paragraphs and list items. Our own lines are left to `active_rules`."""
    tree = WorkingTree(store.repo)
    guides = filter(_GUIDE.fullmatch, store.repo.files(":(icase)*contributing*", "*.cursorrules"))
    at_root = filter(kind_of, tree.names(""))  # Agents load these even where git ignores them.
    found: dict[str, RuleView] = {}
    for path in dict.fromkeys([*at_root, *instruction_files(store), *guides]):
        if not _NOT_OURS_TO_COMPARE.search(path):
            for rule in _sentences(tree, path):
                found.setdefault(rule.rule_text, rule)
    return list(found.values())


def _sentences(tree: WorkingTree, path: str) -> Iterator[RuleView]:
    try:
        source = tree.resolve(path)
    except ReviewMemoryError:
        return
    document = Document(tree.text(source))
    ours = {line.line for line in rule_lines(document.text)}
    for opening, token in zip(document.blocks, document.blocks[1:], strict=False):
        if opening.type == "paragraph_open" and token.map and token.map[0] + 1 not in ours:
            for sentence in split_sentences(one_line(strip_hidden(token.content)), openers="*"):
                if len(sentence.encode()) >= _SHORTEST and not sentence.endswith(":"):
                    line = RuleLine(digest(source, sentence)[:8], sentence, token.map[0] + 1, token.map[1])
                    yield RuleView(line.id, sentence, target=source, line=line, standing="written")
