"""Keeping rule branches and their pull requests in step. The network is never used under the store's lock."""

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.records.proposal import Proposal
from review_memory.core.store.store import Store
from review_memory.deliver.authorship import require_only_ours_to_push
from review_memory.deliver.change import is_applied
from review_memory.deliver.commits import move_branch
from review_memory.deliver.open_branches import Base, RuleBranch, find_base, open_branches, pushed_tip
from review_memory.deliver.outcomes import reopen
from review_memory.forges.remote import fetch_branches


def any_in_review(store: Store) -> bool:
    """Whether a pull request may be open or due, so that the remote is worth asking."""
    base = find_base(store.repo)
    if base is None:
        return False
    return bool(_sent(store, base)) or any(each.delivery == "pull-request" for each in open_branches(store, base))


def follow_pull_requests(store: Store) -> list[str]:
    """Fetch, and withdraw the approvals of a pull request that was closed unmerged. Returns notes for the person."""
    from review_memory.deliver import pull_request

    notes = list(filter(None, [fetch_branches(store.repo)]))
    for name, proposals in _in_review(store).items():
        try:
            found = pull_request.find(store, name)
        except ReviewMemoryError as error:
            notes.append(f"The pull request of {name} could not be checked: {error}")
            continue
        if found and found.state == "closed":
            reason = f"Its pull request, {found.url}, was closed unmerged."
            notes += [f"{each.candidate_id}: {reopen(store, each, reason)}" for each in reversed(proposals)]
    return notes


def publish_branch(store: Store, base: Base, branch: RuleBranch) -> str:
    """Push, open or update the pull request, and return its address."""
    from review_memory.deliver import pull_request

    require_only_ours_to_push(base, branch)
    return pull_request.publish(
        store, branch.name, base.branch, branch.proposals, supersedes=branch.supersedes, commit=branch.tree.commit
    )


def _in_review(store: Store) -> dict[str, list[Proposal]]:
    """The unmerged proposals that a forge has seen, by branch. One that was never pushed is not among them."""
    if (base := find_base(store.repo)) is None:
        return {}
    with store.lock():
        sent = _sent(store, base)
        for name in sent:
            _restore_if_deleted(store.repo, name)
        branches = [branch for branch in open_branches(store, base) if branch.delivery == "pull-request"]
    on_a_branch = {proposal.key for branch in branches for proposal in branch.proposals}
    found = {name: [each for each in proposals if each.key not in on_a_branch] for name, proposals in sent.items()}
    found |= {branch.name: [each for each in branch.proposals if _was_pushed(branch, each)] for branch in branches}
    return {name: proposals for name, proposals in found.items() if proposals}


def _sent(store: Store, base: Base) -> dict[str, list[Proposal]]:
    sent: dict[str, list[Proposal]] = {}
    for proposal in store.proposals.ranked("integrated"):
        if (event := proposal.delivered) and event.url and not is_applied(base.tree, proposal):
            sent.setdefault(event.location, []).append(proposal)
    return sent


def _was_pushed(branch: RuleBranch, proposal: Proposal) -> bool:
    if proposal.status != "approved":
        return True
    repo = branch.tree.repo
    remote, commit = pushed_tip(repo, branch.name), branch.commit_of(proposal)
    return bool(remote and commit and repo.is_ancestor(commit, remote))


def _restore_if_deleted(repo: Repository, name: str) -> None:
    """Tidying away a local branch must not cost its open pull request the later approvals."""
    if repo.ask("show-ref", "--verify", f"refs/heads/{name}") is None and (tip := pushed_tip(repo, name)):
        move_branch(repo, name, tip, None)
