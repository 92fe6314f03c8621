"""Putting approvals on a rule branch, one commit each, and rebuilding it when the base has moved.

A person may commit there too. We push only our own commits, and never rewrite theirs.
"""

import re
from collections.abc import Sequence
from contextlib import suppress

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Delivered, Proposal, rule_id_of
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH, Store
from review_memory.core.text import shorten, strip_hidden
from review_memory.core.tree import Changes, CommitTree, Overlay, Tree
from review_memory.deliver.change import NeedsNewCard, delivery_changes
from review_memory.deliver.citing import commit_message
from review_memory.deliver.commits import SEAL, commit_changes, move_branch, would_conflict
from review_memory.deliver.open_branches import (
    Base,
    RuleBranch,
    approval_stamp,
    approval_trailer,
    needs_rebuild,
    pushed_tip,
    rule_commits,
    stands_on,
)
from review_memory.deliver.outcomes import reopen
from review_memory.forges.remote import RETRY, list_refs, push_command
from review_memory.forges.site import push_remote
from review_memory.rules.active import find_rule

_SEALED_TREE = re.compile(rf"^{SEAL} ([0-9a-f]+)\.$", re.MULTILINE)


def starting_tree(store: Store, base: Base, branch: RuleBranch | None, proposal: Proposal) -> Tree:
    """What `stack` would put this proposal on, worked out without writing."""
    if branch is None:
        return base.tree
    if _takes(store, base, branch, proposal):
        return branch.tree
    tree: Tree = base.tree
    for earlier in branch.proposals:
        with suppress(NeedsNewCard):
            tree = Overlay(tree, _replayed(store, tree, branch, earlier))
    return tree


def stack(store: Store, base: Base, branch: RuleBranch | None, proposal: Proposal) -> list[str]:
    """Commit on the open branch, or on a new one. Returns notes for the person."""
    if branch is None:
        tip = _commit(base.tree, delivery_changes(store, base.tree, proposal), proposal, 1)
        move_branch(store.repo, _new_name(store.repo, proposal), tip.commit, None)
    elif _takes(store, base, branch, proposal):
        require_no_unpushed_work(base, branch)
        tip = _commit(branch.tree, delivery_changes(store, branch.tree, proposal), proposal, branch.build)
        move_branch(store.repo, branch.name, tip.commit, branch.tree.commit)
    else:
        return rebuild(store, base, branch, [proposal])
    return []


def rebuild(store: Store, base: Base, branch: RuleBranch, more: Sequence[Proposal] = ()) -> list[str]:
    """Commit the unmerged rules again on the base. A branch that others may have seen or added to is left as it is."""
    require_no_unpushed_work(base, branch)
    tip, kept, notes = _replay(store, base.tree, branch, branch.proposals, branch.build + 1)
    for proposal in more:
        tip = _commit(tip, delivery_changes(store, tip, proposal), proposal, branch.build + 1)
    proposals = [*kept, *more]
    if not proposals:
        return notes
    if _is_shared(store.repo, base, branch):
        name = _new_name(store.repo, proposals[0])
        move_branch(store.repo, name, tip.commit, None)
        return [*notes, f"{name} replaces {branch.name}, which no longer fitted {base.name}."]
    move_branch(store.repo, branch.name, tip.commit, branch.tree.commit)
    return [*notes, f"Rebuilt {branch.name} on {base.name}."]


def catch_up(store: Store, base: Base, branch: RuleBranch) -> list[str]:
    """Build on what reviewers pushed, so that the next push needs no force."""
    repo, local = store.repo, branch.tree.commit
    remote = pushed_tip(repo, branch.name)
    if not remote or repo.is_ancestor(remote, local):
        return []
    there = {commit.approval for commit in rule_commits(base, remote)}
    here = {commit.approval for commit in branch.commits}
    if there.isdisjoint(here) and not repo.is_ancestor(local, remote):
        return rebuild(store, base, branch)  # A teammate's branch has the same name.
    if others_commits(branch, "--cherry-pick", "--right-only", f"{remote}...{local}"):
        raise ReviewMemoryError(f"{branch.name} and its remote each have commits of their own. Merge them by hand.")
    unpushed = [proposal for proposal in branch.proposals if approval_stamp(proposal) not in there]
    tip, _, notes = _replay(store, CommitTree(repo, remote), branch, unpushed, branch.build)
    move_branch(repo, branch.name, tip.commit, local)
    return notes


def _takes(store: Store, base: Base, branch: RuleBranch, proposal: Proposal) -> bool:
    if needs_rebuild(base, branch):
        return False
    if stands_on(base, branch.commits):
        return True
    if store.repo.ask_once("merge-base", base.tree.commit, branch.tree.commit) == base.tree.commit:
        return True  # Somebody has merged the base into it.
    try:
        return not would_conflict(base.tree, branch.tree, delivery_changes(store, branch.tree, proposal))
    except ReviewMemoryError:
        return False  # Its target or its rule may have reached the base since.


def _replay(
    store: Store, tip: CommitTree, branch: RuleBranch, proposals: Sequence[Proposal], build: int
) -> tuple[CommitTree, list[Proposal], list[str]]:
    kept, notes = [], []
    for proposal in proposals:
        try:
            tip = _commit(tip, _replayed(store, tip, branch, proposal), proposal, build)
            kept.append(proposal)
        except NeedsNewCard as error:
            if proposal.status != "retired":
                notes.append(f"{proposal.candidate_id}: {reopen(store, proposal, str(error))}")
    return tip, kept, notes


def _replayed(store: Store, tree: Tree, branch: RuleBranch, proposal: Proposal) -> Changes:
    """The same change on another tree, keeping what reviewers did to the rule on the branch."""
    rule_id = rule_id_of(proposal)
    later = branch.proposals[branch.proposals.index(proposal) + 1 :]
    if proposal.kind == "retire" or any(each.rule_id == rule_id for each in later):
        return delivery_changes(store, tree, proposal)
    rule = find_rule(branch.tree, rule_id)
    if rule is None:
        raise NeedsNewCard(f"Its line was removed from {branch.name}.")
    return delivery_changes(store, tree, proposal, rule.line)


def _commit(parent: CommitTree, changes: Changes, proposal: Proposal, build: int) -> CommitTree:
    return commit_changes(parent, changes, commit_message(proposal), trailer=approval_trailer(proposal, build))


def _is_shared(repo: Repository, base: Base, branch: RuleBranch) -> bool:
    return bool(
        pushed_tip(repo, branch.name)
        or any(branch.name in _published_as(proposal) for proposal in branch.proposals)
        or others_commits(branch, f"{base.tree.commit}..{branch.tree.commit}")
    )


def _published_as(proposal: Proposal) -> set[str]:
    return {event.location for event in proposal.history if isinstance(event, Delivered) and event.url}


def _new_name(repo: Repository, proposal: Proposal) -> str:
    """Never one that had a pull request, which the forge would find again."""
    published = _published_as(proposal)
    first = RULE_BRANCH_PREFIX + proposal.candidate_id
    name, number = first, 1
    while name in published or repo.tip(f"refs/heads/{name}") or pushed_tip(repo, name):
        number += 1
        name = f"{first}-{number}"
    return name


def others_commits(branch: RuleBranch, *revisions: str) -> list[str]:
    """Those in the range that we did not make, each as its short hash and subject. An amended one is not ours.

    The range names commits by hash only, since git's answer is kept.
    """
    log = branch.tree.repo.run_once("log", "-z", "--no-show-signature", "--format=%H %T %P%n%B", *revisions, "--")
    approved = {each.commit for each in branch.commits}
    found = []
    for entry in filter(None, log.split("\0")):
        header, _, message = entry.partition("\n")
        commit, tree, *parents = header.split()
        if commit not in approved or len(parents) != 1 or not _is_intact(branch, commit, tree, message):
            subject = strip_hidden(message.partition("\n")[0])
            found.append(f'{commit[:8]} "{shorten(subject, 50)}"')
    return found


def unpushed_work(base: Base, branch: RuleBranch) -> list[str]:
    """What a person added to a branch that we would push. What lies under our first commit, a rebuild leaves out."""
    if branch.delivery != "pull-request":
        return []
    repo = base.tree.repo
    pushed = repo.tip(f"refs/remotes/{push_remote(repo)}/{branch.name}")
    seen = (base.tree.commit, f"{branch.commits[0].commit}^@", pushed)
    return others_commits(branch, branch.tree.commit, "--not", *filter(None, seen))


def require_no_unpushed_work(base: Base, branch: RuleBranch) -> None:
    commits = unpushed_work(base, branch)
    if commits:
        raise _not_ours(branch, commits)


def require_only_ours_to_push(base: Base, branch: RuleBranch) -> None:
    """The last check before a push. It trusts no remote-tracking branch but the base, which was just confirmed."""
    repo, outgoing = base.tree.repo, (branch.tree.commit, "--not", base.tree.commit)
    if not others_commits(branch, *outgoing):
        return
    listed = list_refs(repo, push_remote(repo) or "origin", f"refs/heads/{branch.name}").split()
    there = [listed[0]] if listed and repo.commit(listed[0]) else []
    commits = others_commits(branch, *outgoing, *there)
    if commits:
        raise _not_ours(branch, commits)


def _is_intact(branch: RuleBranch, commit: str, tree: str, message: str) -> bool:
    sealed = _SEALED_TREE.findall(message)
    if sealed:
        return sealed == [tree]
    # Older releases sealed nothing. Their commits change only records, and lines of rules.
    diff = ("diff-tree", "-r", "-z", "--no-commit-id", "--name-only", "--no-renames")
    changed = set(branch.tree.repo.run(*diff, commit).split("\0"))
    with_rules = set(branch.tree.repo.run(*diff, "-G<!-- rule:", commit).split("\0"))
    return all(path.startswith((RULES_PATH, DECLINED_PATH)) for path in changed - with_rules - {""})


def _not_ours(branch: RuleBranch, commits: list[str]) -> ReviewMemoryError:
    more = f" and {len(commits) - 1} more" if len(commits) > 1 else ""
    return ReviewMemoryError(
        f"Nothing was pushed, because {branch.name} holds {commits[0]}{more}, which review-memory did not make. "
        f"Run `{push_command(branch.tree.repo, branch.name)}` yourself, or move that work to another branch. "
        f"Then run {RETRY}."
    )
