"""The rules in open rule pull requests, kept so that a teammate's idea is not proposed again."""

import re
from collections.abc import Iterator
from contextlib import suppress

from review_memory.core.errors import DamagedRecord
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.record import Identified
from review_memory.core.records.rule import Rule
from review_memory.core.store.folder import decode
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.text import digest
from review_memory.forges.authority import Authorities
from review_memory.forges.failures import Refused
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.site import is_own_project

_RECORD = re.compile(rf"{re.escape(RULES_PATH)}/([A-Za-z0-9][\w-]{{0,63}})\.json", re.ASCII)


class Fresh(Identified):
    """Present while no rule pull request of this project has changed since the last look."""


def mark_open_rules_stale(store: Store, forge: Forge) -> None:
    store.state("open-rules-fresh", Fresh).delete(_key(forge))


def refresh_open_rules(store: Store, forge: Forge, authorities: Authorities) -> None:
    fresh = store.state("open-rules-fresh", Fresh)
    if any(fresh.many([_key(forge)])) or not is_own_project(store.repo, forge.site):
        return
    pulls = [pull for pull in forge.pulls.open() if pull.head_branch.startswith(RULE_BRANCH_PREFIX)]
    # Anybody can open a pull request from a fork, and must not be able to silence an idea that way.
    trusted = [pull for pull in pulls if not pull.from_fork or authorities.of(pull.author) != "outsider"]
    rules: dict[str, Rule] = {}
    for pull in trusted:
        rules |= {rule.id: rule for rule in _rules_in(forge, pull)}
    with store.lock():
        folder = store.state("open-rules", Rule)
        folder.put_many(rules.values())
        folder.delete(*(set(folder.keys()) - rules.keys()))
        fresh.put(Fresh(id=_key(forge)))


def _rules_in(forge: Forge, pull: PullRequest) -> Iterator[Rule]:
    with suppress(Refused):
        for change in forge.pulls.changes(pull.number):
            name = _RECORD.fullmatch(change.path)
            if change.status != "added" or not change.patch or not name:
                continue
            added = "\n".join(line[1:] for line in change.patch.split("\n") if line.startswith("+"))
            try:
                rule = decode(Rule, added.encode("utf-8", "replace"), change.path)
            except DamagedRecord:
                continue
            if rule.id == name[1]:
                yield rule


def _key(forge: Forge) -> str:
    return digest(forge.site.project)[:16]
