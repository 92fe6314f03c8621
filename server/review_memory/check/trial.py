"""Running a proposed rule over changes that were already merged, so that a noisy one shows before approval."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from review_memory.check.change import Change, Standard
from review_memory.check.git_diff import git_diff
from review_memory.check.results import Checked
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Proposal, Trial
from review_memory.core.store.store import Store
from review_memory.core.tree import CommitTree
from review_memory.deliver.open_branches import find_base
from review_memory.rules.scope import applies
from review_memory.rules.view import RuleView

_CHANGES = 20
_LOOKED_AT = 200
_MOST_LINES = 2000  # A larger change is an import or a reformatting, and would take the whole budget.
_REVIEW_LASTS = timedelta(days=14)
_PULL_NUMBER = re.compile(r"(?m)\AMerge (?:pull request )?\S*#(\d+)|\A.*\([#!](\d+)\)$|^See merge request \S*!(\d+)")


class Merged(NamedTuple):
    commit: str
    parent: str
    at: datetime
    pull: str | None


def trial_change(store: Store, proposal: Proposal, base: str | None) -> Change:
    if not base:
        found = find_base(store.repo)
        base = found.tree.commit if found else "HEAD"
    rule = RuleView(proposal.key, proposal.rule_text, proposal.scope, standing="proposed")
    return _recent_changes(store, proposal, Standard(CommitTree(store.repo, base), [rule], store.config))


def _recent_changes(store: Store, proposal: Proposal, standard: Standard) -> Change:
    """All in one, so that small changes share packets."""
    change = Change(f"recent changes, for proposal {proposal.key}", standard)
    for merged in _history(store, standard.tree.commit):
        files = git_diff(store.repo, merged.parent, merged.commit)
        if not _is_evidence(store, proposal, merged, {file.path for file in files}):
            in_scope = [file for file in files if applies(proposal.scope, file.path)]
            if sum(len(file.lines) for file in in_scope) <= _MOST_LINES:
                change.add(in_scope, merged.commit)
        if len({hunk.commit for hunk in change.hunks}) == _CHANGES:
            break
    return change


def triable(store: Store, key: str) -> Proposal:
    proposal = store.proposals.require(key)
    if proposal.kind in ("edit", "retire") or not proposal.is_open:
        raise ReviewMemoryError(f"{key} is not a proposed rule that is still open. See `review-memory proposals`.")
    return proposal


def _history(store: Store, base: str) -> Iterator[Merged]:
    """Each step of the branch itself: a merge, a squash or a direct commit."""
    options = ("--first-parent", "--min-parents=1", "--no-show-signature", f"--max-count={_LOOKED_AT}")
    log = store.repo.run("log", "-z", *options, "--format=%H %ct %P%n%B", base, "--")
    for record in filter(None, log.split("\0")):
        facts, _, message = record.partition("\n")
        commit, seconds, parent, *_ = facts.split()
        named = _PULL_NUMBER.search(message)
        pull = named[named.lastindex or 0] if named else None
        yield Merged(commit, parent, datetime.fromtimestamp(int(seconds), UTC), pull)


def _is_evidence(store: Store, proposal: Proposal, merged: Merged, paths: set[str]) -> bool:
    """A rebased commit names no pull request, so it goes by the file that was commented on, and the time."""
    if merged.pull:
        return any(citation.occasion.endswith(f"#{merged.pull}") for citation in proposal.evidence)
    items = store.items.many(proposal.evidence_refs)
    return any(item.path in paths and timedelta() <= merged.at - item.said_at <= _REVIEW_LASTS for item in items)


def keep_trial(store: Store, proposal: Proposal, change: Change, checked: Checked) -> list[str]:
    missed = {hunk.id for hunk in checked.hunks if hunk.status == "unavailable"}
    unjudged = {hunk.commit for hunk in change.hunks if hunk.id in missed}
    judged = {hunk.commit for hunk in change.hunks} - unjudged
    if not judged:
        return [] if unjudged else ["No recent change, apart from its evidence, touches its scope."]
    flagged = [finding.commit for finding in checked.findings if finding.commit in judged]
    trial = Trial(
        rule_text=proposal.rule_text,
        scope=proposal.scope,
        changes=len(judged),
        flagged=len(set(flagged)),
        findings=len(flagged),
        unjudged=len(unjudged),
    )
    with store.lock():  # A person may have decided on it meanwhile.
        store.proposals.put(store.proposals.require(proposal.key).model_copy(update={"trial": trial}))
    return [f"The rule {trial}. Its card now says so: `review-memory review {proposal.key}`."]
