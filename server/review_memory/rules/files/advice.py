"""What a person should know about a target before approving a rule for it."""

from collections.abc import Iterator
from functools import cache, partial

from review_memory.core.records.proposal import Scope
from review_memory.core.records.rule import Rule
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.text import estimate_tokens
from review_memory.core.tree import Overlay, Tree, WorkingTree
from review_memory.rules.active import locate_rules
from review_memory.rules.files.frontmatter import file_scope
from review_memory.rules.files.generated import generator_of, is_source, managed_blocks
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.files.loading import (
    CLAUDE_CODE,
    CODEX,
    CODEX_OVERRIDE,
    codex_chain_bytes,
    codex_file,
    exists,
    folders_above,
    hiding_claude_file,
    tools_missing,
)
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import rule_lines
from review_memory.rules.reach import Files, scope_warnings
from review_memory.rules.scope import covers
from review_memory.rules.written import instruction_files

COPILOT_REVIEW_CHARACTERS = 4000


def target_warnings(store: Store, after: Tree, target: str, rule_id: str, scope: Scope) -> list[str]:
    """`after` already holds the rule."""
    # Which tools are in use shows on disk, ignored files such as CLAUDE.local.md included.
    here = Overlay(WorkingTree(store.repo), {after.resolve(target): after.read(target)})
    return [
        *scope_warnings(store.repo, scope),
        *_rewritten(after, target, rule_id),
        *_not_loaded(here, target),
        *_out_of_reach(after, target, scope),
        *_cut_off(store, after, target, rule_id),
        *_over_budget(store, after, target, rule_id),
    ]


def _rewritten(tree: Tree, target: str, rule_id: str) -> Iterator[str]:
    text = tree.text(target)
    ours = [line.line - 1 for line in rule_lines(text) if line.id == rule_id]
    if generator := generator_of(tree, target):
        step = f"Retarget to {generator.source}." if generator.source else "Copy its line to the source too."
        yield f"{target} looks generated ({generator.sign}), so the rule would be lost. {step}"
        return
    for block in managed_blocks(Document(text)):
        if any(index in block for index in ours):
            yield f"The rule lies between another tool's markers in {target}, which that tool may rewrite."
            return


def _not_loaded(tree: Tree, target: str) -> Iterator[str]:
    if is_source(target):
        yield f"Agents see this once you generate their files from {target} again."
        return
    missing = tools_missing(tree, target)
    override = home_folder(target) + CODEX_OVERRIDE
    if kind_of(target) == "agents" and exists(tree, override) and tree.text(override) != tree.text(target):
        missing = [name for name in missing if name != CODEX]
        yield f"{override} hides {target} from Codex."
    if hiding := hiding_claude_file(tree, target):
        missing.remove(CLAUDE_CODE)
        yield f"{hiding} hides {target} from Claude Code. Accepting also proposes importing it there."
    if missing:
        yield f"{' and '.join(missing)} would not load {target}."
    claude, disk = f"{home_folder(target)}CLAUDE.md", WorkingTree(tree.repo)
    if kind_of(target) == "agents" and exists(disk, claude) and not exists(disk, target):
        yield f"Creating {target} hides {claude} from OpenCode."


def _out_of_reach(tree: Tree, target: str, scope: Scope) -> Iterator[str]:
    reach = file_scope(target, tree.text(target))
    if reach is None and kind_of(target) != "skill":
        yield f"{target} is loaded only on request: its frontmatter names no files."
    elif reach is not None and not covers(reach, scope):
        yield f"{target} is loaded only for {', '.join(reach)}, which is narrower than the rule."


def _cut_off(store: Store, tree: Tree, target: str, rule_id: str) -> Iterator[str]:
    if kind_of(target) in ("copilot", "copilot-rule"):
        if tree.text(target).find(f"rule:{rule_id}") > COPILOT_REVIEW_CHARACTERS:
            yield f"Copilot's code review may read only the first {COPILOT_REVIEW_CHARACTERS:,} characters of {target}."
        return
    size, deepest = _longest_codex_chain(store, tree, target, rule_id)
    limit = codex_chain_bytes(tree)
    if size > limit:
        reads = f"Codex reads {limit / 1024:.0f} KiB of AGENTS.md files"
        yield f"{reads}, and the chain to {deepest} is {size / 1024:.1f} KiB."


def _longest_codex_chain(store: Store, tree: Tree, target: str, rule_id: str) -> tuple[int, str]:
    """The bytes and the deepest file of the longest chain, from a folder up to the root, that holds the rule."""
    file_in = cache(partial(codex_file, tree))
    text_of = cache(tree.text)
    longest = (0, "")
    for path in {target, "AGENTS.md", *instruction_files(store)}:
        if kind_of(path) != "agents":
            continue
        found = [file_in(folder) for folder in folders_above(home_folder(path))]
        chain = [file for file in found if file]
        texts = [text_of(file) for file in chain]
        if any(f"rule:{rule_id}" in text for text in texts):  # The target may be reached by a link.
            size = sum(len(text.encode()) for text in texts)
            longest = max(longest, (size, chain[0]))
    return longest


def _over_budget(store: Store, tree: Tree, target: str, rule_id: str) -> Iterator[str]:
    budget = store.config.rules.file_tokens
    if estimate_tokens(tree.text(target)) <= budget:
        return
    rules = locate_rules(tree, tree.records(RULES_PATH, Rule, store.warnings))
    names = {target, tree.resolve(target)}
    others = [rule for rule in rules if rule.id != rule_id and rule.target in names]
    files = Files(store.repo.files() if others else [])
    scopes = {rule.scope for rule in others}
    in_use = {scope: files.match_any(scope) for scope in scopes}
    # First what matches no file, then the least evidence for the most words.
    others.sort(key=lambda rule: (in_use[rule.scope], len(rule.evidence) / len(rule.line.item)))
    weakest = ", ".join(rule.id for rule in others[:3])
    advice = f"Consider `review-memory retire` for {weakest}." if others else "Shorten it, or choose a narrower target."
    yield f"{target} is over its budget of {budget:,} tokens, which fails `verify`. {advice}"
