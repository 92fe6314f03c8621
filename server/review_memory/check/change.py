"""A change laid out for judging: its hunks, the rules in scope for each, and what is left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from review_memory.check.generated import generated_files
from review_memory.check.patch import Block, FileDiff, Line, Whole
from review_memory.check.pieces import LineRedactor, pieces
from review_memory.check.results import Coverage
from review_memory.check.risk import RISKS, Risk, risk_of
from review_memory.config import CONFIG_PATH, Config, parse_config
from review_memory.domain.proposal import Scope
from review_memory.domain.text import digest
from review_memory.store.store import Store
from review_memory.targets.active import ActiveRule, active_rules
from review_memory.targets.scope import applies
from review_memory.targets.tree import CommitTree, Tree, WorkingTree


class Criterion(NamedTuple):
    """An active rule, or a proposal on trial."""

    id: str
    text: str
    scope: Scope
    taught_by: str | None = None


@dataclass(frozen=True)
class Standard:
    """What a change is held to. All of it comes from one tree."""

    tree: Tree
    rules: Sequence[Criterion]
    config: Config


def standard_at(store: Store, ref: str | None) -> Standard:
    if ref is None:
        return Standard(WorkingTree(store.repo), list(map(_criterion, active_rules(store))), store.config)
    tree = CommitTree(store.repo, ref)
    config = parse_config(tree.read(CONFIG_PATH) or b"", f"The base's {CONFIG_PATH}")
    return Standard(tree, list(map(_criterion, active_rules(store, tree.commit))), config)


def _criterion(rule: ActiveRule) -> Criterion:
    urls = (link.url for link in rule.record.evidence if link.url)
    return Criterion(rule.id, rule.rule_text, rule.scope, next(urls, None))


@dataclass(frozen=True)
class Hunk:
    id: str  # Line numbers are no part of it, so an edit further up leaves its answer in the cache.
    path: str
    lines: tuple[Line, ...]
    text: str  # One row for each of `lines`, after the heading if there is one.
    rules: tuple[Criterion, ...]
    whole: Whole | None
    commit: str | None = None

    @property
    def shown(self) -> dict[str, str]:
        """A piece of a long new file has context lines, and would pass for an edit."""
        return {"path": self.path, "text": self.text} | ({"file": self.whole} if self.whole else {})

    @cached_property
    def changed(self) -> list[Line]:
        return [line for line in self.lines if line.sign != " "]

    @cached_property
    def risk(self) -> Risk:
        return risk_of(self.path, "\n".join(line.text for line in self.changed))


class Change:
    def __init__(self, name: str, standard: Standard) -> None:
        self.name, self.standard = name, standard
        self.hunks: list[Hunk] = []  # The riskiest first, then by path, which keeps related files in one packet.
        self.left_out: list[Coverage] = []
        self.redactor = LineRedactor(standard.config.collect.redact)
        self._seen: Counter[str] = Counter()

    def add(self, files: Sequence[FileDiff], commit: str | None = None) -> "Change":
        scoped = [(file, tuple(r for r in self.standard.rules if applies(r.scope, file.path))) for file in files]
        wanted = {file.path for file, rules in scoped if rules and file.unread != "binary"}
        generated = generated_files(self.standard.tree, wanted)
        for file, rules in scoped:
            if reason := _why_skipped(file, bool(rules), file.path in generated):
                self.left_out += self._skipped(file, reason)
            elif file.unread:
                reason = "Its diff could not be read. For a pull request, fetch its branch and use --base."
                self.left_out.append(Coverage(id=self._id(file.path), path=file.path, reason=reason))
            else:
                blocks = self.redactor.clean_file(file).blocks
                self.hunks += [self._hunk(file, part, rules, commit) for each in blocks for part in pieces(each)]
        self.hunks.sort(key=lambda hunk: (RISKS.index(hunk.risk), hunk.path))
        return self

    def _hunk(self, file: FileDiff, block: Block, rules: tuple[Criterion, ...], commit: str | None) -> Hunk:
        heading = [f"@@ {block.heading}"] if block.heading else []
        text = "\n".join([*heading, *(line.sign + line.text for line in block.lines)])
        return Hunk(self._id(file.path, text), file.path, block.lines, text, rules, file.whole, commit)

    def _skipped(self, file: FileDiff, reason: str) -> Iterator[Coverage]:
        starts = [next((line.number for line in block.lines if line.sign != " "), None) for block in file.blocks]
        for start in starts or [None]:
            yield Coverage(id=self._id(file.path), path=file.path, line=start, status="skipped", reason=reason)

    def _id(self, path: str, text: str = "") -> str:
        name = "h" + digest(path, text)[:7]
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name}-{self._seen[name]}"


def _why_skipped(file: FileDiff, in_scope: bool, generated: bool) -> str | None:
    if file.unread == "binary":
        return "binary"
    if not in_scope:
        return "no rule in scope"
    if generated:
        return "generated"
    return None if file.blocks or file.unread else "no changed lines"
