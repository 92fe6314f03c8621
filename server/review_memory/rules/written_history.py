"""Finding a written rule by an id that it had, or has in another clone, because of a light edit.

This parses old versions of whole files, which is too slow for listing rules. It runs only for an id that is unknown.
"""

import re
from collections.abc import Iterator, Sequence

from review_memory.core.git import GitError, Repository
from review_memory.core.store.store import Store
from review_memory.rules.view import RuleView
from review_memory.rules.written import bare_words, edited_from, first_id, rules_in, written_rules
from review_memory.rules.written_files import Source

_ID = re.compile(r"[0-9a-f]{8}")
_MOST_COMMITS = 100
_SECONDS = 10
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # A partial clone would fetch old versions.


def find_by_any_id(store: Store, rule_id: str) -> RuleView | None:
    """The rule comes with the id that it has here."""
    if not _ID.fullmatch(rule_id):
        return None
    rules = written_rules(store)
    for rule in rules:
        if rule.id == rule_id:
            return rule
    for wording, rule in _wordings(store.repo, rules):
        if first_id(wording) == rule_id:
            return rule
    return None


def _wordings(repo: Repository, rules: Sequence[RuleView]) -> Iterator[tuple[str, RuleView]]:
    """Each rule's words today, then those from which they came by light edits."""
    became = {bare_words(rule.rule_text): rule for rule in rules}
    yield from became.items()
    today = set(became)
    later: dict[str, set[str]] = {}
    for source in _versions(repo, sorted({rule.target for rule in rules})):
        then = {bare_words(rule.rule_text) for rule in rules_in(source)}
        after = later.get(source.path, today)
        gone = {wording: set(wording.split()) for wording in sorted(then - after - became.keys())}
        for wording in sorted((after - then) & became.keys()):
            earlier = edited_from(wording, gone)
            if earlier:
                del gone[earlier]
                became[earlier] = became[wording]
                yield earlier, became[earlier]
        later[source.path] = then


def _versions(repo: Repository, paths: Sequence[str]) -> Iterator[Source]:
    """The newest first, as far back as this clone has them."""
    if not paths:
        return
    options = ("--first-parent", "-m", "--root", "--raw", "-z", "--no-renames", "--no-abbrev", "--format=")
    pathspecs = [f":(literal){path}" for path in paths]
    try:
        log = repo.run("log", *options, f"-{_MOST_COMMITS}", "--", *pathspecs, env=_OFFLINE, timeout=_SECONDS)
        for blob, path in re.findall(r" ([0-9a-f]+) [AMT]\0([^\0]+)", log):
            content = repo.output("cat-file", "blob", blob, env=_OFFLINE)
            yield Source(path, content.decode(errors="replace"), "repository", guarded=False)
    except GitError:
        return
