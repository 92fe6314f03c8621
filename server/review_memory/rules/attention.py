"""What needs attention among a repository's rules, most urgent first. It takes no model and no collected review.

A false flag costs the trust in all the others, so each test here errs towards silence.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import combinations
from typing import Literal, get_args

from review_memory.core.config import CONFIG_PATH
from review_memory.core.harness import Harness
from review_memory.core.records.rule import Match
from review_memory.core.sameness import Words, compare, wording
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest, estimate_tokens
from review_memory.core.tree import tree_at
from review_memory.core.words import stems
from review_memory.rules.active import active_rules
from review_memory.rules.ageing import Flag, flags
from review_memory.rules.codebase import Codebase, Fact
from review_memory.rules.files.generated import generator_of
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.passages import Passage, passages
from review_memory.rules.impact import written_on
from review_memory.rules.inventory import RuleFile, inventory, loaded_names
from review_memory.rules.mentions import may_be_path, mentions
from review_memory.rules.sections import Section, folder_sections, spare_sections
from review_memory.rules.today import banned_names, doubts, gone_words
from review_memory.rules.view import RuleView
from review_memory.rules.written import written_rules

Kind = Literal["still_asked", "contradicted", "gone", "over_budget", "unread", "aged", "twice", "one_folder"]

_STILL_ASKED = 2  # Occasions.
_LEAST_WORDS = 2  # Telling ones. A shorter sentence takes its meaning from where it stands.
_FILES_TRACED = 60  # Through their history.
_NAMES_FILES = re.compile(r"`|\*\.|\w/[\w*]*[./)]|\w\.[a-z]{1,4}\b")
_AREA = re.compile(
    r"(?<!\w)(c\+\+|c#|css|go|html|java|javascript|kotlin|markdown|php|python|ruby|rust|shell|sql|swift|typescript|yaml"
    r"|back-?end|front-?end|client|server|android|ios|linux|macos|windows|production|development|tests?)(?!\w)"
)
_LINK = re.compile(r"\[[^\]]*\]\([^)]*\)|https?://\S+")
_GENERAL = ("agents", "claude", "gemini")
_AGED: dict[str, Kind] = {"citation": "gone", "scope": "gone", "contradicted": "contradicted"}


@dataclass(frozen=True)
class Concern:
    kind: Kind
    path: str
    reason: str
    line: int = 0
    quote: str = ""
    weight: int = 0  # Orders those of one kind.
    # What its fix is made from.
    rules: tuple[RuleView, ...] = ()
    passage: Passage | None = None
    section: Section | None = None
    spare: tuple[Section, ...] = ()
    renames: tuple[tuple[str, str | None], ...] = ()
    other_file: str | None = None

    @property
    def id(self) -> str:
        """It survives edits elsewhere in the file."""
        about = self.section.title if self.section else self.quote
        return digest(self.kind, self.path, about, self.other_file or "")[:8]

    @property
    def may_be_settled(self) -> bool:
        """Reviewers asked for it often, but hardly since it took its present words."""
        return self.kind == "still_asked" and self.weight < _STILL_ASKED

    @property
    def location(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path

    @property
    def command(self) -> str:
        is_for_a_person = self.kind == "over_budget" and not self.spare
        return "review-memory verify" if is_for_a_person else f"review-memory rules --fix {self.id}"


def _about(rule: RuleView, kind: Kind, reason: str, weight: int = 0) -> Concern:
    return Concern(kind, rule.target, reason, rule.line.line, rule.rule_text, weight, rules=(rule,))


class Survey:
    def __init__(self, store: Store, seconds: float) -> None:
        """`seconds` bounds each search of the code."""
        self.store, self.tree = store, tree_at(store.repo, None)
        self.active, self.written = active_rules(store), written_rules(store, self.tree)
        self._statements = [*self.active, *self.written, *(copy for rule in self.written for copy in rule.copies)]
        self.files = inventory(store, self.tree, self._statements)
        self._by_path = {file.path: file for file in self.files}
        self.code = Codebase(store.repo, None, seconds, self.tree)
        self._documents: dict[str, Document] = {}

    def document(self, path: str) -> Document:
        if path not in self._documents:
            self._documents[path] = Document(self.tree.text(path))
        return self._documents[path]

    def is_unread(self, rule: RuleView) -> bool:
        files = [self._by_path.get(each.target) for each in (rule, *rule.copies)]
        return all(file and file.loaded in ("never", "linked") for file in files)

    @cached_property
    def aged(self) -> dict[str, tuple[Flag, ...]]:
        """The approved rules' flags, by id."""
        return flags(self.store, self.active, self.code)

    def concerns(self) -> list[Concern]:
        for rule in self._banning:
            self.code.expect(banned_names(rule.rule_text))
        found = [
            *self._from_reviews(),
            *self._from_flags(),
            *self._gone(),
            *self._against_code(),
            *self._over_budget(),
            *self._unread(),
            *self._pairs(),
            *self._for_one_folder(),
        ]
        found.sort(key=lambda each: (each.may_be_settled, get_args(Kind).index(each.kind), -each.weight))
        return list({each.id: each for each in found}.values())

    def _from_reviews(self) -> Iterator[Concern]:
        asked: defaultdict[str, list[Match]] = defaultdict(list)
        against: defaultdict[str, set[str]] = defaultdict(set)
        rules = {rule.id: rule for rule in [*self.active, *self.written]}
        for match in self.store.matches.all():
            if match.rule_id in rules and match.said_at > rules[match.rule_id].since:
                if match.contradicts:
                    against[match.rule_id].add(match.occasion)
                else:
                    asked[match.rule_id].append(match)
        times = {name: len({match.occasion for match in asked[name]}) for name in rules}
        often = [rule for rule in rules.values() if times[rule.id] >= _STILL_ASKED]
        worded = written_on(self.store.repo, [rule for rule in often if rule.standing == "written"])
        for rule in often:
            reason, weight = _how_often(asked[rule.id], worded.get(rule.id, rule.since))
            if self.is_unread(rule):
                reason += " No agent loads this file."
            yield _about(rule, "still_asked", reason, weight)
        for rule in rules.values():
            if rule.standing == "written" and len(against[rule.id]) > max(times[rule.id], 1):
                reason = f"Reviewers asked for the opposite in {_occasions(against[rule.id])}."
                yield _about(rule, "contradicted", reason)

    def _from_flags(self) -> Iterator[Concern]:
        for rule in self.active:
            if found := self.aged.get(rule.id):
                yield _about(rule, _AGED.get(found[0].kind, "aged"), " ".join(flag.reason for flag in found))

    @cached_property
    def _own_files(self) -> list[RuleFile]:
        """A generated file is mended in its source, and a skill may speak of any project."""
        files = [file for file in self.files if kind_of(file.path) != "skill"]
        return [file for file in files if not generator_of(self.tree, file.path)]

    def _gone(self) -> Iterator[Concern]:
        cited = list(self._cited())
        names = {name for _, _, its in cited for name in its}
        if not names:
            return
        files = [file.path for file in self._own_files[:_FILES_TRACED]]
        facts = self.code.gone(names, self.code.commits_changing(files) or ["HEAD"], files)
        for path, place, its in cited:
            gone = {name: facts[name] for name in its if name in facts}
            if gone:
                yield _naming_gone(path, place, gone)

    def _cited(self) -> Iterator[tuple[str, RuleView | Passage, list[str]]]:
        """The names that each rule needs. Agents also believe a tour, so its paths count too."""
        for file in self._own_files:
            rules = [rule for rule in self.written if rule.target == file.path]
            for rule in rules:
                own_names = [name for name in _distinct_names(rule.rule_text) if name in rule.line.item]
                yield file.path, rule, own_names  # Those of its lead-in are flagged there.
            ruled = {rule.line.line for rule in self._statements if rule.target == file.path}
            for passage in passages(self.document(file.path)) if file.tools else ():
                if passage.line not in ruled:
                    yield file.path, passage, list(filter(may_be_path, _distinct_names(passage.text)))

    @cached_property
    def _banning(self) -> list[RuleView]:
        own = {file.path for file in self._own_files}
        return [rule for rule in [*self.active, *self.written] if rule.target in own and banned_names(rule.rule_text)]

    def _against_code(self) -> Iterator[Concern]:
        found = doubts(self.code, {(rule.rule_text, rule.scope) for rule in self._banning}, {})
        for rule in self._banning:
            reasons = [doubt.text for doubt in found[rule.rule_text, rule.scope] if doubt.kind == "widespread"]
            if reasons:
                yield _about(rule, "contradicted", " ".join(reasons), weight=-1)

    def _over_budget(self) -> Iterator[Concern]:
        """The files that `verify` fails on, which include skills and generated ones."""
        config = self.store.config
        budget = config.rules.file_tokens
        for path, name in loaded_names(self.tree).items():
            tokens = estimate_tokens(self.tree.text(path))
            if tokens <= budget or not Harness(self.store.repo.root, config).covers(name):
                continue
            reason = (
                f"It has {tokens:,} tokens, over the budget of {budget:,}, so `verify` fails. "
                f"Shorten it, or raise rules.file_tokens in {CONFIG_PATH}."
            )
            ruled = [rule.line.line for rule in self._statements if rule.target in (path, name)]
            knows_its_rules = config.rules.written is not False and self._by_path.get(path) in self._own_files
            spare = spare_sections(self.document(path), ruled, budget) if knows_its_rules else []
            yield Concern("over_budget", path, reason, weight=tokens, spare=tuple(spare))

    def _unread(self) -> Iterator[Concern]:
        approved = {wording(rule.rule_text) for rule in self.active}
        unread = [rule for rule in self.written if self.is_unread(rule) and wording(rule.rule_text) not in approved]
        unread = [rule for rule in unread if not _only_points_elsewhere(rule)]
        for file in self._own_files:
            rules = [rule for rule in unread if rule.target == file.path]
            if file.loaded == "never" and rules and not kind_of(file.path):
                reason = f"No agent loads this file, the only home of {counted(len(rules), 'rule')}."
                yield Concern("unread", file.path, reason, weight=len(rules), rules=tuple(rules))

    def _pairs(self) -> Iterator[Concern]:
        """Only the same words, or their plain negation, for the same files."""
        own = {file.path for file in self._own_files}
        alike: defaultdict[tuple[Words, object], list[RuleView]] = defaultdict(list)
        for rule in self._statements:
            if rule.target in own:
                alike[wording(rule.rule_text).key, rule.scope].append(rule)
        repeats: defaultdict[tuple[str, str], list[tuple[RuleView, RuleView]]] = defaultdict(list)
        for rules in alike.values():
            rules.sort(key=lambda rule: (rule.standing != "active", kind_of(rule.target) != "agents"))
            for first, second in combinations(rules[:5], 2):
                if not _are_about_the_same(first, second):
                    continue
                words = wording(first.rule_text)
                if _are_opposite(first, second):
                    yield _about(second, "contradicted", f'{first.location} says the opposite: "{first.rule_text}"')
                elif words == wording(second.rule_text) and len(stems(first.rule_text)) >= _LEAST_WORDS:
                    repeats[first.target, second.target].append((first, second))
        for (kept, path), pairs in repeats.items():
            yield from self._twice(kept, path, pairs)

    def _twice(self, kept: str, path: str, pairs: Sequence[tuple[RuleView, RuleView]]) -> Iterator[Concern]:
        """A copy is needless only if no tool would lose the rule with it."""
        first, second = self._by_path[kept], self._by_path[path]
        if not first.tools or not second.tools or first.loaded == "on request":
            return
        if set(second.tools) <= set(first.tools):
            for original, copy in pairs:
                yield _about(copy, "twice", f"Stated twice: {original.location} says the same.")
        elif kind_of(kept) == "agents" and kind_of(path) in ("claude", "gemini"):
            reason = f"Stated twice: {kept} also has {len(pairs)} of its rules, and the copies can drift apart."
            copies = tuple(copy for _, copy in pairs)
            yield Concern("twice", path, reason, weight=len(pairs), rules=copies, other_file=kept)

    def _for_one_folder(self) -> Iterator[Concern]:
        for file in self._own_files:
            if "/" in file.path or kind_of(file.path) not in _GENERAL:
                continue
            document = self.document(file.path)
            for section in folder_sections(document, self.code.paths):
                tokens = estimate_tokens("".join(document.lines[section.start : section.end]))
                reason = f'"{section.title}" costs {tokens:,} tokens in every session, and is about {section.folder}.'
                yield Concern("one_folder", file.path, reason, section.start + 1, weight=tokens, section=section)


def _distinct_names(text: str) -> list[str]:
    """A plain word in backticks may as well be a button or a value."""
    return [each.name for each in mentions(text) if each.stance == "needed" and each.is_distinct]


def _only_points_elsewhere(rule: RuleView) -> bool:
    return bool(_LINK.search(rule.line.item)) and not re.search(r"\w", _LINK.sub("", rule.line.item))


def _are_opposite(first: RuleView, second: RuleView) -> bool:
    """Two sentences about different subjects may hold the same words."""
    one, other = wording(first.rule_text), wording(second.rule_text)
    return compare(first.rule_text, second.rule_text) == "opposite" and one.words[:1] == other.words[:1]


def _are_about_the_same(first: RuleView, second: RuleView) -> bool:
    """A heading that names files, a language or a side of the project narrows what stands under it."""
    one, other = (set(_AREA.findall(rule.heading.lower())) for rule in (first, second))
    if one and other and one.isdisjoint(other):
        return False
    return first.heading == second.heading or not _NAMES_FILES.search(f"{first.heading} {second.heading}")


def _naming_gone(path: str, place: RuleView | Passage, gone: Mapping[str, Fact]) -> Concern:
    reason = " ".join(gone_words(name, fact) for name, fact in gone.items())
    renames = tuple((name, fact.similar) for name, fact in gone.items())
    if isinstance(place, Passage):
        return Concern("gone", path, reason, place.line, place.text, passage=place, renames=renames)
    return Concern("gone", path, reason, place.line.line, place.rule_text, 1, rules=(place,), renames=renames)


def _how_often(asked: Sequence[Match], worded: datetime) -> tuple[str, int]:
    """In words, and as the number of occasions since. Older ones stay in sight: the last edit may have been slight."""
    every = {match.occasion for match in asked}
    since = {match.occasion for match in asked if match.said_at > worded}
    before = f"before it was last worded, on {worded:%Y-%m-%d}"
    if not worded.timestamp():
        reason = f"Asked for in {_occasions(every)}. This shallow clone does not show whether it was written by then."
    elif since == every:
        reason = f"Still asked for in {_occasions(since)}."
    elif len(since) >= _STILL_ASKED:
        reason = f"Still asked for in {_occasions(since)}, and in {len(every - since):,} more {before}."
    else:
        reason = f"Asked for in {_occasions(every)}, {'all but one' if since else 'all'} {before}."
    return reason, len(since)


def _occasions(occasions: set[str]) -> str:
    are_pulls = all("#" in occasion for occasion in occasions)
    return counted(len(occasions), "pull request" if are_pulls else "occasion")
