"""The rules that people wrote by hand. They count where they stand, with no approval, marker or copy.

An id comes from a rule's words alone, so it is the same in every clone and wherever the rule moves. A clone also
remembers the wordings that it has seen, so that a lightly edited rule keeps its id there, and with it its complaints.
"""

import json
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from review_memory.core.config import Config
from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Frozen
from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.text import digest
from review_memory.core.tree import Tree, tree_at
from review_memory.rules.files.kinds import kind_of
from review_memory.rules.files.markdown import Document
from review_memory.rules.files.rule_lines import Directive, RuleLine, rule_lines
from review_memory.rules.parse_cache import NO_CACHE, ParseCache
from review_memory.rules.view import RuleView
from review_memory.rules.written_files import Source, sources

_RST_UNDERLINE = re.compile(r"(?m)^([~^\"'`+#*])\1{2,}(?=\r?$)")

_FILE = "written-ids.json"  # The id of each wording, oldest first.
_TOKEN = re.compile(r"[\u3040-\u9fff]|[^\W_]+|[<>=!+&|?]+(?=.)")
_NEGATIONS = frozenset("not no never don avoid without 不 禁 勿".split())  # noqa: SIM905
_LIGHT_EDIT = 0.75  # The share of words that stay, in order.
_REMEMBERED = 5000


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


def bare_words(text: str) -> str:
    """Without case, emphasis, punctuation and wrapping."""
    return " ".join(_TOKEN.findall(text.casefold()))


def first_id(wording: str) -> str:
    return digest("written", wording)[:8]


def ids_of(store: Store, wordings: Sequence[str]) -> list[str]:
    """One for each of these distinct results of `bare_words`, which are all the rules of one tree."""
    known = _remembered(store)
    ids: dict[str, str] = {}
    taken: set[str] = set()
    present = set(wordings)
    for wording, name in known.items():
        if wording in present and name not in taken:
            ids[wording] = name
            taken.add(name)
    new = [wording for wording in wordings if wording not in ids]
    gone = {wording: set(wording.split()) for wording, name in known.items() if name not in taken}
    for wording in new:
        earlier = edited_from(wording, gone)
        name = known[earlier] if earlier else first_id(wording)
        while name in taken:
            name = first_id(name + wording)
        gone.pop(earlier, None)
        ids[wording] = name
        taken.add(name)
    if new:
        _remember(store, {wording: name for wording, name in known.items() if wording not in ids} | ids)
    return [ids[wording] for wording in wordings]


def reserve(store: Store, wording: str, name: str) -> None:
    """Let a rule keep its id when it takes these words, however far they are from its old ones."""
    known = _remembered(store)
    if wording not in known:
        _remember(store, known | {wording: name})


def edited_from(wording: str, gone: dict[str, set[str]]) -> str:
    """The closest wording that is no longer there, or nothing. Turning a rule round is no light edit."""
    from difflib import SequenceMatcher

    words = set(wording.split())
    best, closest = _LIGHT_EDIT, ""
    for earlier, its_words in gone.items():
        if len(words & its_words) * 2 < len(words) or bool(words & _NEGATIONS) != bool(its_words & _NEGATIONS):
            continue
        likeness = SequenceMatcher(None, earlier.split(), wording.split(), autojunk=False).ratio()
        is_swap = words == its_words and not words.isdisjoint(("not", "over", "instead", "than", "before", "after"))
        if likeness >= best and not is_swap:
            best, closest = likeness, earlier
    return closest


def _remembered(store: Store) -> dict[str, str]:
    try:
        known = json.loads((store.ledger_dir / _FILE).read_bytes())
    except (OSError, ValueError):
        return {}
    is_sound = isinstance(known, dict) and all(isinstance(name, str) for name in known.values())
    return known if is_sound else {}


def _remember(store: Store, known: dict[str, str]) -> None:
    """It takes no lock and ignores a read-only clone, because reading rules must never wait or fail."""
    with suppress(OSError):
        write_atomically(
            store.ledger_dir / _FILE, json.dumps(dict(list(known.items())[-_REMEMBERED:])).encode(), sync=False
        )
