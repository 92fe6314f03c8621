"""Telling our commits from a person's. We push only our own, and never rewrite theirs."""

import re

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.store import DECLINED_PATH, RULES_PATH
from review_memory.core.text import shorten, strip_hidden
from review_memory.deliver.base import Base
from review_memory.deliver.commits import SEAL
from review_memory.deliver.open_branches import RuleBranch
from review_memory.forges.remote import RETRY, list_refs, push_command
from review_memory.forges.site import push_remote

_SEALED_TREE = re.compile(rf"^{SEAL} ([0-9a-f]+)\.$", re.MULTILINE)


def others_commits(branch: RuleBranch, *revisions: str) -> list[str]:
    """Those in the range that we did not make, each as its short hash and subject. An amended one is not ours."""
    log = branch.tree.repo.run("log", "-z", "--no-show-signature", "--format=%H %T %P%n%B", *revisions, "--")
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
    if commits := unpushed_work(base, branch):
        raise _not_ours(branch, commits)


def require_only_ours_to_push(base: Base, branch: RuleBranch) -> None:
    """The last check before a push. It trusts no remote-tracking branch but the base, which was just confirmed."""
    repo, outgoing = base.tree.repo, (branch.tree.commit, "--not", base.tree.commit)
    if not others_commits(branch, *outgoing):
        return
    there = list_refs(repo, push_remote(repo) or "origin", f"refs/heads/{branch.name}").split()[:1]
    if commits := others_commits(branch, *outgoing, *filter(repo.commit, there)):
        raise _not_ours(branch, commits)


def _is_intact(branch: RuleBranch, commit: str, tree: str, message: str) -> bool:
    if sealed := _SEALED_TREE.findall(message):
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
