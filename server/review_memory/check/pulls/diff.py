"""A pull request's diff and its base. Nothing of it is checked out or run."""

from contextlib import suppress

from review_memory.check.change import Change, Standard
from review_memory.check.git_diff import fork_point, git_diff
from review_memory.check.patch import FileDiff, has_binary_name, parse_hunks
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.git import Repository
from review_memory.core.store.store import Store
from review_memory.forges.failures import HeadMoved
from review_memory.forges.forge import FileChange, Forge, PullRequest
from review_memory.forges.remote import fetch_ref
from review_memory.forges.site import base_remote

_HEAD_REFS = {"github": "refs/pull/{}/head", "gitlab": "refs/merge-requests/{}/head", "gitea": "refs/pull/{}/head"}


def base_commit(store: Store, pull: PullRequest) -> str:
    """The tip of the branch that it would join, so that the newest rules count."""
    repo, branch = store.repo, pull.base_branch
    tracking = f"refs/remotes/{base_remote(repo)}/{branch}"
    fetched = fetch_ref(repo, f"+refs/heads/{branch}:{tracking}")
    commit = repo.commit(tracking) or repo.commit(pull.base)
    if not commit:
        raise StoppedPartWay(f"The rules come from the branch {branch}, which is not here. Fetch it first.")
    if not fetched:
        store.warnings.append(f"The branch {branch} could not be fetched, so its last known rules are used.")
    return commit


def pull_change(forge: Forge, pull: PullRequest, standard: Standard) -> Change:
    files = pull_diff(standard.tree.repo, forge, pull, standard.tree.commit)
    return Change(f"pull request {pull.number} at {pull.head[:8]}", standard).add(files)


def pull_diff(repo: Repository, forge: Forge, pull: PullRequest, base: str) -> list[FileDiff]:
    """What the forge withholds as too large or binary comes from git."""
    try:
        files = list(map(_file, forge.pulls.changes(pull.number)))
    except StoppedPartWay:
        raise
    except ReviewMemoryError:
        if whole := _from_git(repo, forge, pull, base):
            return whole
        raise
    head = forge.pulls.get(pull.number).head
    if head != pull.head:
        raise HeadMoved(pull.number, pull.head, head)
    if any(file.unread == "withheld" for file in files):
        from_git = {file.path: file for file in _from_git(repo, forge, pull, base)}
        for place, file in enumerate(files):
            if file.unread and file.path in from_git:
                files[place] = from_git[file.path]
    return files


def _file(change: FileChange) -> FileDiff:
    if change.patch is None or "\0" in change.patch:
        return FileDiff(change.path, unread="binary" if has_binary_name(change.path) else "withheld")
    try:
        return parse_hunks(change.path, change.patch)
    except ReviewMemoryError:  # A forge may cut a long patch short.
        return FileDiff(change.path, unread="withheld")


def fetch_head(repo: Repository, forge: Forge, pull: PullRequest) -> None:
    if not repo.commit(pull.head):
        fetch_ref(repo, _HEAD_REFS[forge.site.kind].format(pull.number))


def _from_git(repo: Repository, forge: Forge, pull: PullRequest, base: str) -> list[FileDiff]:
    fetch_head(repo, forge, pull)
    with suppress(ReviewMemoryError):
        if head := repo.commit(pull.head):
            return git_diff(repo, fork_point(repo, base, head), head)
    return []
