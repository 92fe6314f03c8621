"""The part of delivery that needs the network. Nothing here moves a local branch or sets a status."""

import re
import shlex
from collections.abc import Sequence
from contextlib import closing

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.item import RULE_BRANCH_PREFIX
from review_memory.domain.proposal import Proposal
from review_memory.domain.record import Frozen
from review_memory.domain.text import one_line, shorten, strip_hidden
from review_memory.forges.credentials import find_token, how_to_sign_in
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import open_pull
from review_memory.forges.quoting import link, marker, read_marker
from review_memory.forges.site import base_remote, fork_of, locate, push_remote
from review_memory.git import GitError, Repository
from review_memory.pipeline.pull_text import is_our_title, pull_body, pull_title, with_our_part
from review_memory.store.store import Store

__all__ = ["Published", "base_remote", "can_open", "fetch", "find", "publish", "push_remote"]

_FETCH_SECONDS = 60
_PUSH_SECONDS = 120
_PASSWORD_IN_URL = re.compile(r"(?<=://)[^/\s]*@")
_RETRY = "`review-memory integrate`"


class Published(Frozen):
    url: str | None  # None if the branch is still waiting for its pull request.
    message: str


def can_open(store: Store) -> bool:
    """Whether the forge is known and there is a token for it. Every card asks, so this makes no request."""
    try:
        return find_token(locate(store.repo)) is not None
    except ReviewMemoryError:
        return False


def fetch(store: Store) -> str | None:
    """Update the remote-tracking branches. If that fails, say why."""
    repo = store.repo
    base, pushed = base_remote(repo), push_remote(repo)
    if not base or not pushed:
        return None
    # A single-branch clone would not fetch rule branches by itself.
    rules = f"+refs/heads/{RULE_BRANCH_PREFIX}*:refs/remotes/{pushed}/{RULE_BRANCH_PREFIX}*"
    quietly = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
    try:
        repo.run("fetch", *quietly, "--", base, timeout=_FETCH_SECONDS)
        repo.run("fetch", *quietly, "--prune", "--", pushed, rules, timeout=_FETCH_SECONDS)
    except GitError as error:
        return f"The remote was not fetched, so its last known state is used. {_git_said(error)}"
    return None


def find(store: Store, branch: str) -> PullRequest | None:
    """The branch's open pull request, else its latest."""
    with closing(_connect(store.repo)) as forge:
        return _find(forge, branch, fork_of(store.repo, forge.site))


def publish(
    store: Store, branch: str, base: str, proposals: Sequence[Proposal], *, supersedes: str | None = None
) -> Published:
    """Push a rule branch and open or update its one pull request. It is safe to repeat, and a refusal is no error."""
    if not branch.startswith(RULE_BRANCH_PREFIX) or branch == base:
        raise ValueError(f"{branch} is not a rule branch")
    try:
        with closing(_connect(store.repo)) as forge:
            if not forge.api.token:
                raise ReviewMemoryError(
                    f"There is no token for {forge.site.host}: {how_to_sign_in(forge.site)}, then run {_RETRY}. "
                    f"Or run `{_push_command(store.repo, branch)}` and open it yourself."
                )
            return _publish(store.repo, forge, branch, base, proposals, supersedes)
    except ReviewMemoryError as error:
        retry = "" if _RETRY in str(error) else f" {_RETRY} tries again."
        return Published(url=None, message=f"The branch {branch} is kept, without a pull request yet. {error}{retry}")


def _connect(repo: Repository) -> Forge:
    from review_memory.forges.connect import connect  # The HTTP client is slow to import, and a card needs none.

    return connect(repo)


def _find(forge: Forge, branch: str, fork: str | None) -> PullRequest | None:
    return min(forge.pulls.for_branch(branch, fork), key=lambda pull: pull.state != "open", default=None)


def _publish(
    repo: Repository, forge: Forge, branch: str, base: str, proposals: Sequence[Proposal], supersedes: str | None
) -> Published:
    fork = fork_of(repo, forge.site)
    pull = _find(forge, branch, fork)
    if pull and pull.state != "open" and _contains(repo, pull.head, f"refs/heads/{branch}"):
        return Published(url=pull.url, message=f"{pull.url} held these rules and is {pull.state}.")
    _push(repo, branch)
    title, body = pull_title(proposals), pull_body(proposals, forge.pulls.body_limit)
    if pull and pull.state == "open":
        _update(forge, pull, title, body)
        message = f"Updated {pull.url}"
    else:
        pull = open_pull(forge, branch, base, title, body, fork)
        message = f"Opened {pull.url}"
    if supersedes and supersedes != branch and (old := _find(forge, supersedes, fork)) and old.state == "open":
        _close(forge, old, pull)
        message += f" in place of {old.url}, which had come to conflict."
    return Published(url=pull.url, message=message)


def _push(repo: Repository, branch: str) -> None:
    remote, ref = push_remote(repo) or "origin", f"refs/heads/{branch}"
    tracking = f"refs/remotes/{remote}/{branch}"
    if _contains(repo, tracking, ref) and not _contains(repo, ref, tracking):
        return  # Reviewers have built on it, and there is nothing of ours to add.
    alone = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
    try:
        repo.run("push", *alone, "--", remote, f"{ref}:{ref}", timeout=_PUSH_SECONDS)
    except GitError as error:
        if "fetch first" in str(error) or "non-fast-forward" in str(error):
            raise ReviewMemoryError(f"Somebody has pushed to it meanwhile. {_RETRY} builds on their work.") from None
        raise ReviewMemoryError(
            f"{_git_said(error)} Once `{_push_command(repo, branch)}` works, run {_RETRY}. "
            "Without the right to push, make your fork `origin` and the project `upstream`."
        ) from None


def _update(forge: Forge, pull: PullRequest, title: str, body: str) -> None:
    """A title that a reviewer reworded stays, as does whatever they wrote around our part."""
    body = with_our_part(pull.body, body, forge.pulls.body_limit)
    if pull.body.replace("\r\n", "\n").strip() != body.strip():
        forge.pulls.update(pull.number, title if is_our_title(pull.title) else pull.title, body)


def _close(forge: Forge, old: PullRequest, new: PullRequest) -> None:
    if not any(read_marker(note.text, "superseded") is not None for note in forge.reviews.conversation(old.number)):
        reason = f"This came to conflict with its base. Its rules were rebuilt in {link('a new one', new.url)}."
        forge.reviews.comment(old.number, f"{marker('superseded')}\n\n{reason}")
    forge.pulls.close(old.number)


def _contains(repo: Repository, outer: str, inner: str) -> bool:
    return repo.ask("merge-base", "--is-ancestor", "--end-of-options", inner, outer) is not None


def _push_command(repo: Repository, branch: str) -> str:
    return shlex.join(["git", "push", push_remote(repo) or "origin", branch])


def _git_said(error: GitError) -> str:
    said = _PASSWORD_IN_URL.sub("", str(error))
    return shorten(one_line(strip_hidden(said)), 400).rstrip(".") + "."
