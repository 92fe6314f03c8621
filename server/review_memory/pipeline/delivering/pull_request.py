"""The part of delivery that needs the network. Nothing here moves a local branch or sets a status."""

from collections.abc import Sequence
from contextlib import closing

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.item import RULE_BRANCH_PREFIX
from review_memory.domain.proposal import Proposal
from review_memory.forges.credentials import how_to_sign_in, sign_in
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import open_pull
from review_memory.forges.quoting import link, marker, read_marker
from review_memory.forges.remote import RETRY, push_command, push_rule_branch
from review_memory.forges.site import fork_of
from review_memory.git import Repository
from review_memory.pipeline.delivering.pull_text import is_our_title, pull_body, pull_title, with_our_part
from review_memory.store.store import Store


def can_open(store: Store) -> bool:
    """Whether the forge is known and there is a token for it. Every card asks, so this makes no request."""
    try:
        return sign_in(store.repo)[1] is not None
    except ReviewMemoryError:
        return False


def find(store: Store, branch: str) -> PullRequest | None:
    """The branch's open pull request, else its latest."""
    with closing(_connect(store.repo)) as forge:
        return _find(forge, branch, fork_of(store.repo, forge.site))


def publish(
    store: Store,
    branch: str,
    base: str,
    proposals: Sequence[Proposal],
    *,
    supersedes: str | None = None,
    commit: str | None = None,
) -> str:
    """Push a rule branch, open or update its one pull request, and return the address. It is safe to repeat."""
    if not branch.startswith(RULE_BRANCH_PREFIX) or branch == base:
        raise ValueError(f"{branch} is not a rule branch")
    try:
        with closing(_connect(store.repo)) as forge:
            if not forge.api.token:
                raise ReviewMemoryError(
                    f"There is no token for {forge.site.host}: {how_to_sign_in(forge.site)}, then run {RETRY}. "
                    f"Or run `{push_command(store.repo, branch)}` and open it yourself."
                )
            return _publish(store.repo, forge, branch, base, proposals, supersedes, commit)
    except ReviewMemoryError as error:
        retry = "" if RETRY in str(error) else f" {RETRY} tries again."
        raise ReviewMemoryError(f"The branch {branch} is kept, without a pull request yet. {error}{retry}") from None


def _connect(repo: Repository) -> Forge:
    from review_memory.forges.connect import connect  # The HTTP client is slow to import, and a card needs none.

    return connect(repo)


def _find(forge: Forge, branch: str, fork: str | None) -> PullRequest | None:
    return min(forge.pulls.for_branch(branch, fork), key=lambda pull: pull.state != "open", default=None)


def _publish(
    repo: Repository,
    forge: Forge,
    branch: str,
    base: str,
    proposals: Sequence[Proposal],
    supersedes: str | None,
    commit: str | None,
) -> str:
    fork = fork_of(repo, forge.site)
    pull = _find(forge, branch, fork)
    if pull and pull.state != "open" and repo.is_ancestor(f"refs/heads/{branch}", pull.head):
        return pull.url  # It held these very commits, so they get no second one.
    push_rule_branch(repo, branch, commit)
    title, body = pull_title(proposals), pull_body(proposals, forge.pulls.body_limit)
    if pull and pull.state == "open":
        _update(forge, pull, title, body)
    else:
        pull = open_pull(forge, branch, base, title, body, fork)
    if supersedes and supersedes != branch and (old := _find(forge, supersedes, fork)) and old.state == "open":
        _close(forge, old, pull)
    return pull.url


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
