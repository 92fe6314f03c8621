"""Fetching and pushing, with the person's own git credentials and under a time limit."""

import re
import shlex

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import GitError, Repository
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.forges.site import base_remote, push_remote

_QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_ASK_SECONDS = 10
_FETCH_SECONDS = 60
_PUSH_SECONDS = 120
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
RETRY = "`review-memory integrate`"


def fetch_branches(repo: Repository) -> str | None:
    """Update the remote-tracking branches. If that fails, say why."""
    base, pushed = base_remote(repo), push_remote(repo)
    if not base or not pushed:
        return None
    # A single-branch clone would not fetch rule branches by itself.
    rules = f"+refs/heads/{RULE_BRANCH_PREFIX}*:refs/remotes/{pushed}/{RULE_BRANCH_PREFIX}*"
    try:
        repo.run("fetch", *_QUIETLY, "--", base, timeout=_FETCH_SECONDS)
        repo.run("fetch", *_QUIETLY, "--prune", "--", pushed, rules, timeout=_FETCH_SECONDS)
    except GitError as error:
        return f"The remote was not fetched, so its last known state is used. {_git_said(error)}"
    return None


def fetch_ref(repo: Repository, refspec: str) -> bool:
    """Fetch one ref from where reviews happen, and say whether it came."""
    try:
        repo.run("fetch", *_QUIETLY, "--", base_remote(repo) or "origin", refspec, timeout=_FETCH_SECONDS)
    except GitError:
        return False
    return True


def list_refs(repo: Repository, remote: str, pattern: str) -> str:
    """What the remote holds now, as `git ls-remote --symref` prints it."""
    try:
        return repo.run("ls-remote", "--symref", "--", remote, pattern, timeout=_ASK_SECONDS)
    except GitError as error:
        raise ReviewMemoryError(_git_said(error)) from None


def push_rule_branch(repo: Repository, branch: str, commit: str | None = None) -> None:
    """Push this one branch, as far as `commit`, and never by force."""
    remote, ref = push_remote(repo) or "origin", f"refs/heads/{branch}"
    tracking = f"refs/remotes/{remote}/{branch}"
    if repo.is_ancestor(ref, tracking) and not repo.is_ancestor(tracking, ref):
        return  # Reviewers have built on it, and there is nothing of ours to add.
    alone = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    try:
        repo.run("push", *alone, "--", remote, f"{commit or ref}:{ref}", timeout=_PUSH_SECONDS)
    except GitError as error:
        if "fetch first" in str(error) or "non-fast-forward" in str(error):
            raise ReviewMemoryError(f"Somebody has pushed to it meanwhile. {RETRY} builds on their work.") from None
        raise ReviewMemoryError(
            f"{_git_said(error)} Once `{push_command(repo, branch)}` works, run {RETRY}. "
            "Without the right to push, make your fork `origin` and the project `upstream`."
        ) from None


def push_command(repo: Repository, branch: str) -> str:
    return shlex.join(["git", "push", push_remote(repo) or "origin", branch])


def _git_said(error: GitError) -> str:
    said = _PASSWORD_IN_URL.sub("", str(error))
    return shorten(one_line(strip_hidden(said)), 400).rstrip(".") + "."
