"""Holding rules against today's code: what the distiller is told, and what a proposal is warned of."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

from review_memory.core.git import Repository
from review_memory.core.records.item import LOCAL_PROJECT
from review_memory.core.records.proposal import Proposal, Scope
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest
from review_memory.core.tree import default_commit
from review_memory.rules.code_search import CodeSearch
from review_memory.rules.codebase import Codebase, Fact
from review_memory.rules.mentions import Mention, mentions
from review_memory.rules.reach import no_file_matches
from review_memory.rules.scope import applies

_WIDELY = 10  # Lines.
_SECONDS = 10.0
_NAMES_A_GROUP = 8
_PROSE = re.compile(r"\.(mdx?|mdc|rst|txt|adoc)$|(^|/)(\.[^/]*|README|LICENSE)$|^\.opencode/")

Wording = tuple[str, Scope]


class Doubt(Frozen):
    kind: Literal["gone", "scope", "widespread", "limited", "not_found", "rare"]
    text: str
    name: str = ""
    similar: str | None = None

    @property
    def is_proven(self) -> bool:
        return self.kind in ("gone", "scope", "widespread")


class Looked(Identified):
    """What is known of one commit, so that a packet or a card searches only for what is new."""

    commit: str
    facts: dict[str, Fact]
    doubts: dict[str, tuple[Doubt, ...]]


def needed_names(text: str) -> list[str]:
    """What a rule forbids is left out, since its vanishing means that the rule worked."""
    return [mention.name for mention in mentions(text) if mention.stance == "needed"]


def banned_names(text: str) -> list[str]:
    """As `doubts` looks them up."""
    return [_as_used(mention) for mention in mentions(text) if _is_countable_ban(mention)]


def doubts(code: Codebase, wordings: Iterable[Wording], facts: Mapping[str, Fact]) -> dict[Wording, list[Doubt]]:
    """`facts` covers their needed names."""
    said = {wording: mentions(wording[0]) for wording in wordings}
    mentioned = [each for its in said.values() for each in its]
    banned = {_as_used(each) for each in mentioned if _is_countable_ban(each)}
    lines = code.lines(banned) or {}
    found: dict[Wording, list[Doubt]] = {}
    for (text, scope), its in said.items():
        found[text, scope] = []
        if scope != "repository" and not code.files.match_any(scope):
            found[text, scope].append(Doubt(kind="scope", text=no_file_matches(scope)))
        for mention in its:
            if mention.stance == "needed" and mention.name in facts:
                found[text, scope] += _absent(mention, facts[mention.name])
            elif _is_countable_ban(mention):
                found[text, scope] += _widespread(mention, scope, lines.get(_as_used(mention), {}))
    return found


def gone_words(name: str, fact: Fact) -> str:
    return f"`{name}` is gone from the repository.{_hint(fact)}"


def _hint(fact: Fact) -> str:
    return f" The nearest today is `{fact.similar}`." if fact.similar else ""


def _is_countable_ban(mention: Mention) -> bool:
    return mention.stance in ("forbidden", "limited") and mention.is_distinct and "/" not in mention.name


def _as_used(mention: Mention) -> str:
    return f"{mention.name}(" if mention.is_call else mention.name


def _absent(mention: Mention, fact: Fact) -> Iterator[Doubt]:
    name = mention.name
    if fact.is_gone:
        yield Doubt(kind="gone", text=gone_words(name, fact), name=name, similar=fact.similar)
    elif not fact.files and mention.is_distinct:
        yield Doubt(kind="not_found", text=f"`{name}` was not found in the code.{_hint(fact)}", name=name)
    elif fact.files and fact.similar:
        yield Doubt(kind="rare", text=f"The code uses `{fact.similar}` far more than `{name}`.", name=name)


def _widespread(mention: Mention, scope: Scope, by_file: Mapping[str, int]) -> Iterator[Doubt]:
    counts = [count for path, count in by_file.items() if applies(scope, path) and not _PROSE.search(path)]
    if sum(counts) < _WIDELY:
        return
    use = f"`{mention.name}` is on {counted(sum(counts), 'line')} in {counted(len(counts), 'file')}"
    if mention.stance == "forbidden":
        yield Doubt(kind="widespread", text=f"{use}, though the rule forbids it.", name=mention.name)
    else:
        yield Doubt(kind="limited", text=f"{use}; the rule may forbid some of them.", name=mention.name)


def _base_commit(repo: Repository) -> str | None:
    """Every card asks, so the usual case starts no process."""
    usual = repo.tip("refs/remotes/origin/HEAD") if "upstream" not in repo.remotes else None
    return usual or default_commit(repo) or repo.tip("HEAD")


class Today:
    """The base's code. It says nothing where there is none, or of another repository's reviews."""

    def __init__(self, store: Store) -> None:
        self._repo, self._cache = store.repo, store.state("today", Looked)
        self._redact = store.config.collect.redact
        commit = _base_commit(store.repo) or ""
        self._code = Codebase(store.repo, commit, _SECONDS)
        known = self._cache.readable("base")
        if known is None or known.commit != commit:
            known = Looked(id="base", commit=commit, facts={}, doubts={})
        self._known = known

    def code_for(self, groups: Sequence[tuple[str, Sequence[Mapping[str, Any]]]]) -> list[list[dict[str, object]]]:
        """A packet's `code` for each group, which is given as its repository and its shown items."""
        names = []
        for repository, items in groups:
            names.append(_group_names(items) if self._speaks_for(repository) else [])
        facts = self._facts({name for its in names for name in its})
        code = []
        for its in names:
            code.append([_entry(name, facts[name]) for name in its if name in facts])
        return code

    def held(self, proposals: Iterable[Proposal]) -> list[Proposal]:
        """Those whose warnings change, as they now stand."""
        rules = list(filter(_words_a_rule, proposals))
        self._judge({(each.rule_text, each.scope) for each in rules if self._speaks_for(each.repository)})
        changed = []
        for proposal in rules:
            found: tuple[Doubt, ...] = ()
            if self._speaks_for(proposal.repository):
                found = self._known.doubts.get(_key((proposal.rule_text, proposal.scope)), ())
            elif not proposal.objection:  # A teammate's may bring one from a clone that has the code.
                continue
            warnings = (*(doubt.text for doubt in found), *_objection(proposal))
            outdated = any(doubt.is_proven for doubt in found)
            if (warnings, outdated) != (proposal.warnings, proposal.outdated):
                changed.append(proposal.model_copy(update={"warnings": warnings, "outdated": outdated}))
        return changed

    def can_search(self, repository: str) -> bool:
        return self._speaks_for(repository) and self._has_code()

    @cached_property
    def search(self) -> CodeSearch:
        return CodeSearch(self._code, self._known.commit, self._redact)

    def _speaks_for(self, repository: str) -> bool:
        projects = (self._repo.project, repository)
        names = {project.rpartition("/")[2].casefold() for project in projects}  # A fork has another owner.
        return bool(self._known.commit) and (len(names) == 1 or LOCAL_PROJECT in projects)

    def _has_code(self) -> bool:
        return not all(map(_PROSE.search, self._code.paths))

    def _facts(self, names: set[str]) -> Mapping[str, Fact]:
        new = names - self._known.facts.keys()
        if new and self._has_code():
            self._known.facts.update(self._code.facts(new))
            self._cache.put(self._known)
        return self._known.facts

    def _judge(self, wordings: set[Wording]) -> None:
        new = [wording for wording in wordings if _key(wording) not in self._known.doubts]
        if not new or not self._has_code():
            return
        facts = self._facts({name for text, _ in new for name in needed_names(text)})
        for wording, found in doubts(self._code, new, facts).items():
            self._known.doubts[_key(wording)] = tuple(found)
        self._cache.put(self._known)


def looked_at_again(store: Store, proposal: Proposal) -> Proposal:
    """For its card, since the code or its words may have changed."""
    changed = Today(store).held([proposal]) if _words_a_rule(proposal) else []
    if not changed:
        return proposal
    with store.lock():
        if store.proposals.get(proposal.key) == proposal:
            store.proposals.put(changed[0])
    return changed[0]


def _objection(proposal: Proposal) -> Iterator[str]:
    said = proposal.objection
    if said and (said.rule_text, said.scope) == (proposal.rule_text, proposal.scope):
        yield said.warning


def _words_a_rule(proposal: Proposal) -> bool:
    return proposal.is_open and proposal.kind in ("add", "replace", "reword")


def _key(wording: Wording) -> str:
    return digest(repr(wording))[:16]


def _group_names(items: Sequence[Mapping[str, Any]]) -> list[str]:
    """The commonest in its lessons, and then the files where they were taught."""
    counts: Counter[str] = Counter()
    for item in items:
        counts.update(mention.name for mention in mentions(item["lesson"]))
    names = [name for name, _ in counts.most_common(_NAMES_A_GROUP)]
    paths = Counter(item["path"] for item in items if re.fullmatch(r"[\w.-]*[./][\w./-]+", item.get("path", "")))
    return list(dict.fromkeys([*names, *(path for path, _ in paths.most_common(2))]))


def _entry(name: str, fact: Fact) -> dict[str, object]:
    entry: dict[str, object] = {"name": name, "files": fact.files}
    if fact.similar:
        entry["similar"] = fact.similar
    if fact.is_gone:
        entry["gone"] = True
    return entry
