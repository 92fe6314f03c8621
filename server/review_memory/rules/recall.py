"""The few rules that apply, approved or written, and how often each was handed out."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pydantic import Field

from review_memory.core.records.labeling import Label
from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import estimate_tokens, strip_hidden
from review_memory.rules.active import active_rules
from review_memory.rules.files.rule_lines import scoped_item
from review_memory.rules.parse_cache import ParseCache
from review_memory.rules.scope import applies, reaches_into
from review_memory.rules.view import RuleView
from review_memory.rules.waiting import WaitingBranch, waiting_branches
from review_memory.rules.written import WrittenRule, as_written, complaints, written_rules

# Only where the name is not the one extension: "go", "java" or "lua" need no entry.
_EXTENSIONS = {
    "c": "c h",
    "c#": "cs",
    "c++": "cpp cc cxx h hpp hh",
    "clojure": "clj cljs",
    "cpp": "cpp cc cxx h hpp hh",
    "csharp": "cs",
    "elixir": "ex exs",
    "erlang": "erl hrl",
    "golang": "go",
    "haskell": "hs",
    "javascript": "js jsx mjs cjs",
    "julia": "jl",
    "kotlin": "kt kts",
    "markdown": "md mdx",
    "objective-c": "m mm h",
    "perl": "pl pm",
    "powershell": "ps1 psm1",
    "python": "py pyi",
    "ruby": "rb",
    "rust": "rs",
    "shell": "sh bash zsh",
    "terraform": "tf",
    "typescript": "ts tsx mts cts",
    "yaml": "yaml yml",
}
_SHORT = 200  # Characters.
_WILDCARDS = re.compile(r"[*?]|\{.*?\}|\[.*?\]")
_ENDING = re.compile(r"[^/]\.(\w+|\{[\w,]+\})$")


def extensions_of(language: str) -> tuple[str, ...]:
    name = language.strip().lower().removeprefix(".")
    return tuple(_EXTENSIONS.get(name, name).split())


def suits(scope: Scope, extensions: tuple[str, ...]) -> bool:
    """False only when every glob asks for some other kind of file."""
    if scope == "repository":
        return True
    for glob in scope:
        ending = _ENDING.search(glob)
        if not ending:
            return True
        asked_for = ending[1].strip("{}").lower().split(",")
        if set(asked_for) & set(extensions):
            return True
    return False


# What the JSON output and the tool's schema show of a `RuleView`.
class RecalledRule(Frozen):
    id: str
    rule_text: str
    scope: Scope
    labels: tuple[Label, ...]
    target: str

    @property
    def sentence(self) -> str:
        return scoped_item(self.rule_text, self.scope)


class Recalled(Frozen):
    rules: tuple[RecalledRule, ...] = Field(description="The most specific first.")
    omitted: int = Field(description="Rules that apply too, but did not fit the token budget.")
    tokens: int
    written: tuple[WrittenRule, ...] = Field(default=(), description="Written by hand, and equally in force.")
    written_omitted: int = 0
    waiting: tuple[WaitingBranch, ...] = Field(default=(), description="Accepted, and not in force until merged.")

    def keeping(self, rules: tuple[RecalledRule, ...]) -> "Recalled":
        tokens = sum(estimate_tokens(rule.sentence) for rule in rules) + sum(map(_cost, self.written))
        omitted = self.omitted + len(self.rules) - len(rules)
        return self.model_copy(update={"rules": rules, "omitted": omitted, "tokens": tokens})

    def keeping_written(self, written: Sequence[WrittenRule]) -> "Recalled":
        omitted = self.written_omitted + len(self.written) - len(written)
        tokens = self.tokens - sum(map(_cost, self.written)) + sum(map(_cost, written))
        return self.model_copy(update={"written": tuple(written), "written_omitted": omitted, "tokens": tokens})


def _cost(rule: RuleView | WrittenRule) -> int:
    return estimate_tokens(scoped_item(rule.rule_text, rule.scope))


def recall(
    store: Store,
    *,
    paths: Sequence[str] = (),
    language: str | None = None,
    label: Label | None = None,
    words: str = "",
    budget: int | None = None,
) -> Recalled:
    """A rule must pass every filter that is given. Relative paths start at the repository's root."""
    counts = complaints(store)
    parsed = ParseCache(store.cache_dir)
    written = sorted(written_rules(store, parsed=parsed), key=lambda rule: _priority(rule, counts, paths))
    rules = [*active_rules(store, parsed=parsed), *written]
    parsed.save()
    fitting = applicable(store, paths=paths, language=language, label=label, words=words, among=rules)
    found = within_budget(fitting, budget or store.config.rules.recall_tokens, counts)
    return found.model_copy(update={"waiting": waiting_branches(store)})


def _priority(rule: RuleView, counts: dict[str, int], paths: Sequence[str]) -> tuple[int, bool, bool, int]:
    """What reviewers still ask for comes first, then what names the file or other code, then what is short."""
    names = (path.replace("\\", "/").rpartition("/")[2] for path in paths)
    names_the_file = any(name and name in rule.rule_text for name in names)
    return -counts.get(rule.id, 0), not names_the_file, "`" not in rule.rule_text, len(rule.rule_text) // _SHORT


def applicable(
    store: Store,
    *,
    paths: Sequence[str] = (),
    language: str | None = None,
    label: Label | None = None,
    words: str = "",
    among: Sequence[RuleView] | None = None,
) -> list[RuleView]:
    """Of the approved rules, or `among` these."""
    places = [_place(store.repo.root, path) for path in paths]
    extensions = extensions_of(language) if language else ()
    query = None
    if words.strip():
        from review_memory.core.words import Query  # Its patterns are slow to compile.

        query = Query(words)
    reach_of = cache(lambda scope: _reach(scope, places))
    ranked = []
    for rule in active_rules(store) if among is None else among:
        if label and label not in rule.labels:
            continue
        if extensions and not suits(rule.scope, extensions):
            continue
        shared = query.matches(scoped_item(rule.rule_text, rule.scope)) if query else 0
        if query and not shared:
            continue
        reach = reach_of(rule.scope)
        if reach is not None:
            ranked.append(((-shared, -reach, -len(rule.evidence)), rule))
    return [rule for _, rule in sorted(ranked, key=lambda entry: entry[0])]


def within_budget(rules: Sequence[RuleView], budget: int, counts: dict[str, int] | None = None) -> Recalled:
    """Written rules get what the approved ones leave. `counts` holds their complaints."""
    approved = [rule for rule in rules if rule.standing != "written"]
    written = [rule for rule in rules if rule.standing == "written"]
    kept = _affordable(approved, budget)
    kept_written = _affordable(written, budget - sum(map(_cost, kept)))
    return Recalled(
        rules=tuple(map(as_recalled, kept)),
        omitted=len(approved) - len(kept),
        tokens=sum(map(_cost, [*kept, *kept_written])),
        written=tuple(as_written(kept_written, counts or {})),
        written_omitted=len(written) - len(kept_written),
    )


def _affordable(rules: Sequence[RuleView], budget: int) -> list[RuleView]:
    kept = []
    for rule in rules:
        if _cost(rule) <= budget:
            kept.append(rule)
            budget -= _cost(rule)
    return kept


def as_recalled(rule: RuleView) -> RecalledRule:
    text = strip_hidden(rule.rule_text)
    return RecalledRule(id=rule.id, rule_text=text, scope=rule.scope, labels=rule.labels, target=rule.target)


def _place(root: Path, path: str) -> str | None:
    """Relative to the root, and ending in a slash if it is a folder. None lies outside the repository."""
    whole = (root / path.replace("\\", "/").replace("\0", "")).resolve()
    if not whole.is_relative_to(root):
        return None
    if whole == root:
        return ""
    place = whole.relative_to(root).as_posix()
    return f"{place}/" if whole.is_dir() else place


def _reach(scope: Scope, places: Sequence[str | None]) -> int | None:
    """How narrowly the scope names one of the places: the literal length of its glob. None if it names none."""
    if scope == "repository":
        return 0
    lengths = []
    for glob in scope:
        if not places or any(_names(glob, place) for place in places):
            lengths.append(len(_WILDCARDS.sub("", glob)) + 1)
    return max(lengths, default=None)


def _names(glob: str, place: str | None) -> bool:
    if place is None:
        return False
    is_folder = not place or place.endswith("/")
    return reaches_into(glob, place) if is_folder else applies((glob,), place)


_LOG = "uses.log"  # One line a recall: the ids, separated by spaces.


def record_use(store: Store, recalled: Recalled) -> Recalled:
    """It takes no lock and ignores a read-only clone, because a count must never delay or fail a recall."""
    ids = [rule.id for rule in recalled.rules] + [rule.id for rule in recalled.written]
    if ids:
        with suppress(OSError):
            store.ledger_dir.mkdir(parents=True, exist_ok=True)
            with (store.ledger_dir / _LOG).open("ab", buffering=0) as log:
                log.write(" ".join(ids).encode() + b"\n")
    return recalled


def uses(store: Store) -> Counter[str]:
    try:
        return Counter((store.ledger_dir / _LOG).read_text("utf-8", errors="replace").split())
    except FileNotFoundError:
        return Counter()
