"""The branch that rules are built on: the remote's own default branch, whose name git keeps in `REMOTE/HEAD`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.tree import CommitTree
from review_memory.forges.remote import fetch_ref, list_refs
from review_memory.forges.site import base_remote

_DEFAULT = re.compile(r"^ref: refs/heads/(\S+)\tHEAD$", re.MULTILINE)
_HEAD = re.compile(r"^([0-9a-f]+)\tHEAD$", re.MULTILINE)
_BRANCH = re.compile(r"^([0-9a-f]+)\trefs/heads/(\S+)$", re.MULTILINE)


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
