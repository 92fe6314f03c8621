"""A change laid out for judging: its hunks, the rules in scope for each, and what is left out."""

import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from review_memory.check.patch import Block, FileDiff, Line, Whole
from review_memory.check.results import REJECTED_FINDING, Coverage, Signal
from review_memory.check.risk import RISKS, Risk, risk_of
from review_memory.check.split_diff import LineRedactor, pieces
from review_memory.check.written_rules import Chooser
from review_memory.core.config import CONFIG_PATH, Config, Lens, parse_config
from review_memory.core.errors import ReviewMemoryError, UsageError, explain
from review_memory.core.records.proposal import Scope
from review_memory.core.records.rule import Rule
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.store import HOME, RULES_PATH, Store
from review_memory.core.text import digest
from review_memory.core.tree import CommitTree, Tree, WorkingTree, tree_at
from review_memory.rules.active import locate_rules
from review_memory.rules.files.kinds import home_folder, kind_of
from review_memory.rules.files.rule_lines import rule_lines
from review_memory.rules.scope import applies
from review_memory.rules.view import RuleView
from review_memory.rules.written import written_rules

_LOCK_FILES = {
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "deno.lock", "go.sum"),
    *("Cargo.lock", "Gemfile.lock", "composer.lock", "poetry.lock", "uv.lock", "Pipfile.lock", "flake.lock"),
}
_ENDINGS = (".min.js", ".min.css", ".js.map", ".css.map", "_pb2.py", "_pb2.pyi", ".pb.go", ".pb.cc", ".pb.h")
_MARK = re.compile(r"(?im)^\W*(?:@generated\b|.*\b(?:auto-?)?generated\b.*\bdo not (?:edit|modify)\b)")
_MARK_LINES = 5
_ATTRIBUTES = ("linguist-generated", "gitlab-generated")


def generated_files(tree: Tree, paths: Collection[str]) -> set[str]:
    """A name or a header counts only on a file that the tree has, so a change cannot excuse its own new file."""
    attributed = _attributed(tree, paths)
    return {path for path in paths if path in attributed or _is_record(path) or _is_marked(path, tree.text(path))}


def _is_record(path: str) -> bool:
    return posixpath.basename(path) in _LOCK_FILES or (path.startswith(f"{HOME}/") and path.endswith(".json"))


def _is_marked(path: str, text: str) -> bool:
    top = "\n".join(text[:1000].split("\n")[:_MARK_LINES])
    return bool(text) and (path.endswith(_ENDINGS) or bool(_MARK.search(top)))


def _attributed(tree: Tree, paths: Collection[str]) -> set[str]:
    inside = [path for path in paths if not re.search(r"^/|^\w:|(^|/)\.\.(/|$)|\0", path)]  # A patch may name any.
    if not inside:
        return set()
    query = ("check-attr", "-z", "--stdin", *_ATTRIBUTES)
    names = "\0".join([*inside, ""]).encode()
    if isinstance(tree, CommitTree):
        with tempfile.TemporaryDirectory() as folder:  # Before 2.40, git reads a commit's attributes only by an index.
            index = {"GIT_INDEX_FILE": str(Path(folder) / "index")}
            tree.repo.run("read-tree", tree.commit, env=index)
            answer = tree.repo.run(*query, "--cached", stdin=names, env=index)
    else:
        answer = tree.repo.run(*query, stdin=names)
    fields = answer.split("\0")  # Path, attribute and value, over and over.
    return {path for path, value in zip(fields[::3], fields[2::3], strict=False) if value in ("set", "true")}


_WHY_UNREAD = {
    "withheld": "Its diff could not be read. For a pull request, fetch its branch and use --base.",
    "unreadable": "The file could not be read. Check its permissions.",
    "unlisted": "The folder could not be read. Check its permissions, or add it to .gitignore.",
    "unmerged": "It has a merge conflict. Resolve and stage it.",
    "omitted": "The patch leaves out its lines. Check it in the working tree, or give `diff -r` the option -N.",
    "unplaced": "The path names no one file here, so its rules are unknown. Make the patch from the repository's root.",
}


class Unloaded(NamedTuple):
    """A rule that is written down but cannot be read."""

    scope: Scope
    cause: str


_Scoped = TypeVar("_Scoped", RuleView, Unloaded)


@dataclass(frozen=True)
class Standard:
    """What a change is held to. All of it comes from one tree."""

    tree: Tree
    rules: Sequence[RuleView]
    config: Config
    unloaded: Sequence[Unloaded] = ()
    lenses: tuple[Lens, ...] = ()

    @cached_property
    def demands(self) -> list[RuleView]:
        """The rules that code can break. One made only of rejected findings asks nothing of the code."""
        return [rule for rule in self.rules if not rule.evidence or _rejections(rule) < len(rule.evidence)]

    @cached_property
    def waivers(self) -> list[RuleView]:
        """The rules that say what the lenses should not report."""
        return [rule for rule in self.rules if _rejections(rule)]

    def binds(self, rule: RuleView) -> bool:
        """Whether the rule has a say in the exit code. A written one has none unless `fail_on` is lowered."""
        return rule.standing != "written" or self.config.check.fail_on in ("medium", "nit")


def _rejections(rule: RuleView) -> int:
    return sum(name.startswith(REJECTED_FINDING) for name in rule.evidence)


def standard_at(store: Store, ref: str | None) -> Standard:
    try:
        tree = tree_at(store.repo, ref)
        name = f"The base's {CONFIG_PATH}" if ref else CONFIG_PATH
        config = store.config if type(tree) is WorkingTree else parse_config(tree.read(CONFIG_PATH) or b"", name)
        records = list(tree.records(RULES_PATH, Rule, store.warnings))
        active = sorted(locate_rules(tree, records), key=lambda rule: (rule.target, rule.line.line))
        written = written_rules(store, tree, config)
        unloaded = list(_unloaded(tree, records, {rule.id for rule in active}))
    except (ReviewMemoryError, OSError) as error:  # Exit 1 would read as findings.
        raise UsageError(f"The rules cannot be loaded. {explain(error)}") from None
    return Standard(tree, [*active, *_redacted(written, config)], config, unloaded, config.check.lenses)


def _redacted(written: Sequence[RuleView], config: Config) -> list[RuleView]:
    """No card has screened these words, and they go to a model and onto a pull request."""
    redactor = Redactor(config.collect.redact)
    return [rule._replace(rule_text=redactor.clean(rule.rule_text)) for rule in written]


def _unloaded(tree: Tree, records: Sequence[Rule], active: Container[str]) -> Iterator[Unloaded]:
    for path in filter(kind_of, tree.holding("rule:")):
        folder = home_folder(path)
        folder_scope: Scope = (f"/{folder}",) if folder else "repository"
        for line in rule_lines(tree.text(path)):
            if line.id not in active:
                cause = f"Rule {line.id} in {path} has no readable record in {RULES_PATH}. Run `review-memory verify`."
                yield Unloaded(line.scope or folder_scope, cause)
    for record in records:
        if record.id not in active and "\0" in tree.text(record.target):
            cause = f"Rule {record.id} cannot be read from {record.target}. Save that file as UTF-8."
            yield Unloaded(record.scope, cause)


@dataclass(frozen=True)
class Hunk:
    id: str  # Line numbers are no part of it, so an edit further up leaves its answer in the cache.
    path: str
    lines: tuple[Line, ...]
    text: str  # One row for each of `lines`, after the heading if there is one.
    rules: tuple[RuleView, ...]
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
        self.hunks: list[Hunk] = []  # Optional ones last, else the riskiest first, and related files together.
        self.left_out: list[Coverage] = []
        self.files: list[FileDiff] = []  # All of them, judged or not. They are not redacted.
        self.signals: list[Signal] = []  # From outside, such as the head's CI results.
        self.commits: tuple[str, str] | None = None  # For a change in history: its base and its head.
        self.optional: set[str] = set()  # The ids of hunks and gaps in which nothing can fail the check.
        self.unasked: dict[str, RuleView] = {}  # Written rules that did not fit the question about some file.
        self.redactor = LineRedactor(standard.config.collect.redact)
        self._seen: Counter[str] = Counter()

    def add(self, files: Sequence[FileDiff], commit: str | None = None) -> "Change":
        self.files += files
        has_lenses = bool(self.standard.lenses)
        scoped = []
        wanted = set()
        for file in files:
            rules = _in_scope(self.standard.demands, file)
            unloaded = _in_scope(self.standard.unloaded, file)
            scoped.append((file, rules, unloaded))
            if (rules or unloaded or has_lenses) and file.unread != "binary":
                wanted.add(file.path)
        generated = generated_files(self.standard.tree, wanted)
        chooser = Chooser(self.standard.rules, files)
        for file, rules, unloaded in scoped:
            is_optional = not (unloaded or has_lenses or any(map(self.standard.binds, rules)))
            reason = _why_skipped(file, bool(rules or unloaded or has_lenses), file.path in generated)
            if reason:
                self.left_out += self._skipped(file, reason)
            elif file.unread:
                self._miss(file, _WHY_UNREAD[file.unread])
                if is_optional:
                    self.optional.add(self.left_out[-1].id)
            else:
                if unloaded:
                    self._miss(file, unloaded[0].cause)
                if rules or has_lenses:
                    self._take(file, self._affordable(chooser, rules), commit, is_optional=is_optional)
        self.hunks.sort(key=lambda hunk: (hunk.id in self.optional, RISKS.index(hunk.risk), hunk.path))
        return self

    @property
    def only_advises(self) -> bool:
        """Whether there are hunks, and nothing in them can fail the check."""
        return bool(self.hunks) and all(hunk.id in self.optional for hunk in self.hunks)

    def _affordable(self, chooser: Chooser, rules: tuple[RuleView, ...]) -> tuple[RuleView, ...]:
        chosen = chooser.choose(rules)
        asked = {rule.id for rule in chosen}
        self.unasked |= {rule.id: rule for rule in rules if rule.id not in asked}
        return chosen

    def _take(self, file: FileDiff, rules: tuple[RuleView, ...], commit: str | None, *, is_optional: bool) -> None:
        for block in self.redactor.clean_file(file).blocks:
            hunks = [self._hunk(file, piece, rules, commit) for piece in pieces(block)]
            self.hunks += hunks
            if is_optional:
                self.optional.update(hunk.id for hunk in hunks)

    def _miss(self, file: FileDiff, cause: str) -> None:
        self.left_out.append(Coverage(id=self._id(file.path), path=file.path, status="unavailable", reason=cause))

    def _hunk(self, file: FileDiff, block: Block, rules: tuple[RuleView, ...], commit: str | None) -> Hunk:
        heading = [f"@@ {block.heading}"] if block.heading else []
        text = "\n".join([*heading, *(line.sign + line.text for line in block.lines)])
        return Hunk(self._id(file.path, text), file.path, block.lines, text, rules, file.whole, commit)

    def _skipped(self, file: FileDiff, reason: str) -> Iterator[Coverage]:
        starts = [_first_changed(block) for block in file.blocks]
        for start in starts or [None]:
            yield Coverage(id=self._id(file.path), path=file.path, line=start, status="skipped", reason=reason)

    def _id(self, path: str, text: str = "") -> str:
        name = "h" + digest(path, text)[:7]
        self._seen[name] += 1
        return name if self._seen[name] == 1 else f"{name}-{self._seen[name]}"


def _first_changed(block: Block) -> int | None:
    return next((line.number for line in block.lines if line.sign != " "), None)


def _in_scope(rules: Sequence[_Scoped], file: FileDiff) -> tuple[_Scoped, ...]:
    """Any rule may be about a file whose place or name is not known."""
    is_unknown = file.unread in ("unplaced", "unlisted")
    return tuple(rule for rule in rules if is_unknown or applies(rule.scope, file.path))


def _why_skipped(file: FileDiff, in_scope: bool, generated: bool) -> str | None:
    if file.unread == "binary":
        return "binary"
    if not in_scope:
        return "no rule in scope"
    if generated:
        return "generated"
    return None if file.blocks or file.unread else "no changed lines"
