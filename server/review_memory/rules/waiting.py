"""Accepted changes that no agent sees yet, because their branch is not merged into this checkout."""

import re
import textwrap

from pydantic import Field

from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Proposal, rule_id_of
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.core.text import counted

_APPROVAL = re.compile(r"^Rule-Approval: (\w+) ", re.MULTILINE)
_MOST_NAMED = 12


class WaitingBranch(Frozen):
    branch: str
    rules: tuple[str, ...]
    url: str | None = Field(description="Its pull request.")
    command: str = Field(description="For the person to run; with a pull request, once that is merged.")

    def __str__(self) -> str:
        names = ", ".join(self.rules[:_MOST_NAMED]) + (", …" if len(self.rules) > _MOST_NAMED else "")
        verb = "waits" if len(self.rules) == 1 else "wait"
        step = f"Merge {self.url}, then run" if self.url else "Run"
        which = textwrap.fill(f"{counted(len(self.rules), 'accepted rule')} {verb} on a branch: {names}.", 79)
        return f"{which}\n{step} `{self.command}`."


def waiting_branches(store: Store) -> tuple[WaitingBranch, ...]:
    """It takes no lock and no network, and one git call where no rule branch is open."""
    listed = store.repo.ask(
        "for-each-ref", "--no-merged=HEAD", "--format=%(refname)", f"refs/heads/{RULE_BRANCH_PREFIX}"
    )
    refs = (listed or "").splitlines()
    if not refs:
        return ()
    approvals = ("--no-show-signature", "--reverse", "--grep=^Rule-Approval: ", "--format=%B")
    messages = store.repo.ask("log", *approvals, *refs, "^HEAD", "--") or ""
    rules: dict[str, list[str]] = {}
    urls: dict[str, str | None] = {}
    for name in dict.fromkeys(_APPROVAL.findall(messages)):
        proposal = store.proposals.decided.readable(name)
        delivered = proposal.delivered if proposal else None
        if not proposal or not delivered or proposal.status != "integrated":
            continue
        if f"refs/heads/{delivered.location}" in refs and not _is_here(store, proposal):
            rules.setdefault(delivered.location, []).append(rule_id_of(proposal))
            urls[delivered.location] = delivered.url
    return tuple(_waiting(branch, names, urls[branch]) for branch, names in rules.items())


def _is_here(store: Store, proposal: Proposal) -> bool:
    """Judged by records, since a squash merge leaves no ancestry."""
    record = store.rules.readable(rule_id_of(proposal))
    if record is None:
        declined = store.declined.readable(rule_id_of(proposal))
        return declined is not None and declined.reason == "retired"
    if proposal.kind == "reword":
        return proposal.key in record.reworded_by
    return proposal.kind != "retire"


def _waiting(branch: str, names: list[str], url: str | None) -> WaitingBranch:
    command = "git pull" if url else f"git merge {branch}"
    return WaitingBranch(branch=branch, rules=tuple(dict.fromkeys(names)), url=url, command=command)
