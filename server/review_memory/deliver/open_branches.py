"""The base, and the rule branches that are still open on it.

The base is the remote's own default branch, whose name git keeps in `REMOTE/HEAD`. Git is the record of the branches
too: each of our commits names its approval in a trailer. A run that was killed between moving a branch and noting it
in the store is therefore recognised by the next.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Delivery, Proposal, rule_id_of
from review_memory.core.store.store import RULES_PATH, Store
from review_memory.core.text import digest
from review_memory.core.tree import CommitTree
from review_memory.deliver.change import is_applied, record_path
from review_memory.deliver.commits import would_conflict
from review_memory.forges.remote import fetch_ref, list_refs
from review_memory.forges.site import base_remote

_DEFAULT = re.compile(r"^ref: refs/heads/(\S+)\tHEAD$", re.MULTILINE)
_HEAD = re.compile(r"^([0-9a-f]+)\tHEAD$", re.MULTILINE)
_BRANCH = re.compile(r"^([0-9a-f]+)\trefs/heads/(\S+)$", re.MULTILINE)
_TRAILER = re.compile(r"^Rule-Approval: (\S+) ([0-9a-f]+) (\d{1,9})$", re.MULTILINE)


class Base(NamedTuple):
    name: str  # As the card shows it: origin/main.
    branch: str  # As a forge knows it: main.
    tree: CommitTree
    named: bool = False  # By the remote. Any other base is a stand-in, and nothing is pushed on it.


def find_base(repo: Repository) -> Base | None:
    """The remote's last answer, else a stand-in. It never uses the network.

    None before the first commit, and on a detached HEAD with no branch to go by.
    """
    remote = base_remote(repo)
    branch = _last_answer(repo, remote) if remote else None
    if branch:
        return Base(f"{remote}/{branch}", branch, CommitTree(repo, f"refs/remotes/{remote}/{branch}"), named=True)
    return _stand_in(repo)


def ask_remote(repo: Repository, *, again: bool) -> str | None:
    """Learn the default branch and fetch it, or say why that failed. Without `again`, the last answer will do."""
    remote = base_remote(repo)
    if remote is None:
        return "This clone has no remote. Add one with `git remote add origin URL`."
    known = _last_answer(repo, remote)
    if known and not again:
        return None
    try:
        branch, commit = _default_branch(repo, remote, known)
        tracking = f"refs/remotes/{remote}/{branch}"
        if repo.tip(tracking) != commit and not fetch_ref(repo, f"+refs/heads/{branch}:{tracking}"):
            return f"{branch} could not be fetched from {remote}. See what `git fetch {remote}` says."
        if branch != known:
            repo.run("symbolic-ref", f"refs/remotes/{remote}/HEAD", tracking)
    except ReviewMemoryError as error:
        return f"{remote} did not name its default branch. {error}"
    return None


def _last_answer(repo: Repository, remote: str) -> str | None:
    home = f"refs/remotes/{remote}/"
    ref = _points_to(repo, f"{home}HEAD")
    if not ref.startswith(home) or ref.startswith(home + RULE_BRANCH_PREFIX) or not repo.tip(ref):
        return None
    return ref.removeprefix(home)


def _points_to(repo: Repository, name: str) -> str:
    """Outside a reftable, a symbolic ref is a file of one line."""
    if (repo.common_dir / "reftable").is_dir():
        return repo.ask("symbolic-ref", "--quiet", name) or ""
    try:
        return (repo.common_dir / name).read_bytes().decode(errors="surrogateescape").removeprefix("ref: ").strip()
    except OSError:
        return ""


def _default_branch(repo: Repository, remote: str, known: str | None) -> tuple[str, str]:
    """Its name and its commit."""
    answer = list_refs(repo, remote, "HEAD")
    default, head = _DEFAULT.search(answer), _HEAD.search(answer)
    if default and head and not default[1].startswith(RULE_BRANCH_PREFIX):
        return default[1], head[1]
    # A bare repository's HEAD may name a branch that nobody ever pushed.
    listed = _BRANCH.findall(list_refs(repo, remote, "refs/heads/*"))
    branches = {name: commit for commit, name in listed if not name.startswith(RULE_BRANCH_PREFIX)}
    if known and known in branches:
        return known, branches[known]
    if len(branches) == 1:
        return branches.popitem()
    if branches:
        raise ReviewMemoryError(f"Name it with `git remote set-head {remote} BRANCH`.")
    raise ReviewMemoryError("It has no branch yet. Push one first.")


def _stand_in(repo: Repository) -> Base | None:
    """For reading, and for a local branch. What a remote has seen comes before what it has not."""
    for ref in _stand_in_refs(repo):
        if ref and f"/{RULE_BRANCH_PREFIX}" not in ref and repo.tip(ref):
            name = ref.split("/", 2)[2]
            branch = name.partition("/")[2] if ref.startswith("refs/remotes/") else name
            return Base(name, branch, CommitTree(repo, ref))
    return None


def _stand_in_refs(repo: Repository) -> Iterator[str | None]:
    for remote in repo.remotes:
        yield from (f"refs/remotes/{remote}/main", f"refs/remotes/{remote}/master")
    if repo.remotes:
        yield repo.ask("rev-parse", "--symbolic-full-name", "@{upstream}")
    yield from ("refs/heads/main", "refs/heads/master")
    yield repo.ask("symbolic-ref", "--quiet", "HEAD")


class RuleCommit(NamedTuple):
    commit: str
    proposal: str
    approval: str
    build: int  # Rises with each rebuild, so the newest branch that holds an approval owns it.


class RuleBranch(NamedTuple):
    name: str
    tree: CommitTree
    delivery: Delivery
    commits: tuple[RuleCommit, ...]  # Ours that the base lacks by ancestry, oldest first.
    proposals: tuple[Proposal, ...]  # Those still approved and not merged, oldest first.
    supersedes: str | None  # The branch that this one was rebuilt from.

    @property
    def build(self) -> int:
        return max(commit.build for commit in self.commits)

    def commit_of(self, proposal: Proposal) -> str | None:
        return next((each.commit for each in self.commits if each.approval == approval_stamp(proposal)), None)


def approval_stamp(proposal: Proposal) -> str | None:
    """Names one approval, so that a commit made for an earlier one never passes for it. None without consent."""
    approval = proposal.approval
    stands = proposal.status in ("approved", "integrated", "retired")
    if not (stands and approval and approval.digest == proposal.change_digest(approval.delivery)):
        return None
    decisions = sum(event.type == "decided" for event in proposal.history)
    return digest(approval.digest, approval.at.isoformat(), str(decisions))[:12]


def approval_trailer(proposal: Proposal, build: int) -> str:
    return f"Rule-Approval: {proposal.candidate_id} {approval_stamp(proposal)} {build}\n"


def rule_commits(base: Base, tip: str) -> tuple[RuleCommit, ...]:
    span = f"{base.tree.commit}..{tip}"
    log = base.tree.repo.run_once("log", "-z", "--reverse", "--no-show-signature", "--format=%H%n%B", span, "--")
    commits = []
    for entry in log.split("\0"):
        commit, _, message = entry.partition("\n")
        for name, stamp, build in _TRAILER.findall(message):
            commits.append(RuleCommit(commit, name, stamp, int(build)))
    return tuple(commits)


def open_branches(store: Store, base: Base) -> list[RuleBranch]:
    """Local rule branches with an approval of ours that is not merged yet. A teammate's branch is never one."""
    listed = store.repo.run(
        "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", f"refs/heads/{RULE_BRANCH_PREFIX}"
    )
    tips = dict(line.split(" ") for line in listed.splitlines())
    commits = {name: rule_commits(base, tip) for name, tip in tips.items()}
    holders = _holders(commits)
    branches = (_open_branch(store, base, name, tip, commits[name], holders) for name, tip in tips.items())
    return list(filter(None, branches))


def _holders(commits: dict[str, tuple[RuleCommit, ...]]) -> dict[str, list[str]]:
    """For each approval, the branches that hold a commit of it. The newest build comes first, and owns it."""
    builds = []
    for name, held in commits.items():
        builds += [(commit.build, name, commit.approval) for commit in held]
    holders: dict[str, list[str]] = {}
    for _, name, stamp in sorted(builds, reverse=True):
        holders.setdefault(stamp, []).append(name)
    return holders


def open_branch(store: Store, base: Base, delivery: Delivery) -> RuleBranch | None:
    """A rule approved for a local branch never shares one with rules that get pushed."""
    return next((branch for branch in open_branches(store, base) if branch.delivery == delivery), None)


def _is_merged(base: Base, proposal: Proposal, tip: str) -> bool:
    """Also true for a rule that was merged and then reverted, which must not come back."""
    if is_applied(base.tree, proposal):
        return True
    if proposal.kind not in ("add", "replace") or stands_on(base, rule_commits(base, tip)):
        return False
    newer_in_base = ("rev-list", "-1", base.tree.commit, f"^{tip}")
    if base.tree.repo.ask_once(*newer_in_base, "--full-history", "--", RULES_PATH) == "":
        return False  # No record was touched, which is one answer for all the rules of a branch.
    return bool(base.tree.repo.ask_once(*newer_in_base, "--", record_path(rule_id_of(proposal))))


def stands_on(base: Base, commits: tuple[RuleCommit, ...]) -> bool:
    """Whether the base has stayed where the first of these commits found it."""
    if not commits:
        return False
    second_line = base.tree.repo.object_content(commits[0].commit).split(b"\n")[1]
    return second_line == f"parent {base.tree.commit}".encode()


def needs_rebuild(base: Base, branch: RuleBranch) -> bool:
    """It conflicts, holds a change that was squash-merged or lost its consent, or stands on rewritten history."""
    if len(branch.proposals) < len({commit.approval for commit in branch.commits}):
        return True
    if stands_on(base, branch.commits):
        return False
    built_on = f"{branch.commits[0].commit}^"
    if base.tree.repo.ask_once("merge-base", "--is-ancestor", built_on, base.tree.commit) is None:
        return True
    return would_conflict(base.tree, branch.tree, {})


def pushed_tip(repo: Repository, name: str) -> str | None:
    """The branch as a remote last showed it."""
    remotes = sorted(repo.remotes, key=lambda remote: remote != "origin")
    tips = (repo.tip(f"refs/remotes/{remote}/{name}") for remote in remotes)
    return next(filter(None, tips), None)


def _open_branch(
    store: Store, base: Base, name: str, tip: str, commits: tuple[RuleCommit, ...], holders: dict[str, list[str]]
) -> RuleBranch | None:
    owned = {commit.approval: commit.proposal for commit in commits if holders[commit.approval][0] == name}
    proposals = []
    for proposal in store.proposals.many(dict.fromkeys(owned.values())):
        if approval_stamp(proposal) in owned and not _is_merged(base, proposal, tip):
            proposals.append(proposal)
    approval = proposals[0].approval if proposals else None
    if approval is None:
        return None
    older = _rebuilt_from(name, owned, holders)
    return RuleBranch(name, CommitTree(store.repo, tip), approval.delivery, commits, tuple(proposals), older)


def _rebuilt_from(name: str, stamps: Iterable[str], holders: dict[str, list[str]]) -> str | None:
    for stamp in stamps:
        for holder in holders[stamp]:
            if holder != name:
                return holder
    return None
