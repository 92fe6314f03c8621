"""Keeping rule branches and their pull requests in step. The network is never used under the store's lock."""

from review_memory.domain.errors import ReviewMemoryError
from review_memory.pipeline.delivering.branch import Base, RuleBranch, find_base, open_branches, pushed_tip
from review_memory.pipeline.delivering.change import is_applied
from review_memory.pipeline.delivering.commits import move_branch
from review_memory.pipeline.delivering.outcomes import reopen
from review_memory.store.store import Store


def follow_pull_requests(store: Store, *, expecting: bool) -> list[str]:
    """Fetch, and withdraw the approvals of a pull request that was closed unmerged. Returns notes for the person."""
    if not expecting and not _published(store):
        return []
    from review_memory.pipeline import pull_request

    notes = list(filter(None, [pull_request.fetch(store)]))
    for branch in _published(store):
        try:
            found = pull_request.find(store, branch.name)
        except ReviewMemoryError as error:
            notes.append(f"The pull request of {branch.name} could not be checked: {error}")
            continue
        if found and found.state == "closed":
            reason = f"Its pull request was closed unmerged: {found.url}"
            # One that was accepted since and never pushed keeps its approval, and moves to a new branch.
            declined = [proposal for proposal in reversed(branch.proposals) if proposal.status != "approved"]
            notes += [f"{proposal.candidate_id}: {reopen(store, proposal, reason)}" for proposal in declined]
    return notes


def publish_branch(store: Store, base: Base, branch: RuleBranch) -> str:
    """Push, open or update the pull request, and return its address."""
    from review_memory.pipeline import pull_request

    published = pull_request.publish(store, branch.name, base.branch, branch.proposals, supersedes=branch.supersedes)
    if published.url is None:
        raise ReviewMemoryError(published.message)
    return published.url


def _published(store: Store) -> list[RuleBranch]:
    if (base := find_base(store.repo)) is None:
        return []
    with store.lock():
        _restore_deleted_branches(store, base)
        return [branch for branch in open_branches(store, base) if branch.delivery == "pull-request"]


def _restore_deleted_branches(store: Store, base: Base) -> None:
    """Tidying away a local branch must not cost its open pull request the later approvals."""
    repo = store.repo
    sent = [(each, each.delivered) for each in store.proposals.ranked("integrated")]
    for name in {event.location for each, event in sent if event and event.url and not is_applied(base.tree, each)}:
        if repo.ask("show-ref", "--verify", f"refs/heads/{name}") is None and (tip := pushed_tip(repo, name)):
            move_branch(repo, name, tip, None)
