"""Reading afresh what a merge depends on, and merging so that a lost answer or a rerun merges once."""

from collections.abc import Callable

from review_memory.forges.api import Api
from review_memory.forges.failures import Refused, Unanswered
from review_memory.forges.forge import FilesCut, Forge, PullRequest
from review_memory.forges.gitea.merges import GiteaMerges
from review_memory.forges.github.merges import GitHubMerges
from review_memory.forges.gitlab.merges import GitLabMerges
from review_memory.forges.merge_state import ChangedFile, Check, MergeResult, Merges, MergeState, Method
from review_memory.forges.site import Kind

_MERGES: dict[Kind, Callable[[Api], Merges]] = {"github": GitHubMerges, "gitlab": GitLabMerges, "gitea": GiteaMerges}


def head_checks(forge: Forge, pull: PullRequest) -> tuple[Check, ...] | None:
    """What CI says of the head. None if the token may not read all of it."""
    return _merges(forge).checks(pull)


def merge_state(forge: Forge, number: int) -> MergeState:
    """What the token may not read stays unknown. An outage, a rate limit or a push meanwhile raises instead."""
    state = _merges(forge).state(number)
    if state.pull.state != "open":
        return state
    try:
        changes, is_cut = forge.pulls.changes(number), False
    except FilesCut as cut:
        changes, is_cut = cut.listed, True
    if _position(forge.pulls.get(number)) != _position(state.pull):
        raise Unanswered(f"Pull request {number} changed while it was being read. Run the command again.")
    files = tuple(ChangedFile(path=each.path, old_path=each.old_path) for each in changes)
    return state.model_copy(update={"files": files, "files_cut": is_cut})


def merge(forge: Forge, state: MergeState, method: Method) -> MergeResult:
    """Merge the head that `state` has just described. With any obstacle nothing is sent, whatever the token may do."""
    pull = forge.pulls.get(state.pull.number)  # No forge has a guard for the base, as it has for the head.
    if pull.state == "merged":
        return MergeResult(outcome="merged", already=True)
    obstacles = state.obstacles(method)
    if _position(pull) != _position(state.pull):
        obstacles.append("its head, base or state has changed since it was read")
    if obstacles:
        return MergeResult(outcome="refused", reason=f"Not merged: {'; '.join(obstacles)}.")
    try:
        return _merges(forge).send(state, method)
    except Refused as refusal:
        if _is_merged(forge, pull):
            return MergeResult(outcome="merged", already=True)
        return MergeResult(outcome="refused", reason=str(refusal))
    except Unanswered as error:
        if _is_merged(forge, pull):
            return MergeResult(outcome="merged")
        return MergeResult(outcome="unknown", reason=str(error))


def _merges(forge: Forge) -> Merges:
    """A new one each time, so that nothing is remembered."""
    return _MERGES[forge.site.kind](forge.api)


def _position(pull: PullRequest) -> tuple[object, ...]:
    return pull.head, pull.base_branch, pull.base, pull.state, pull.draft


def _is_merged(forge: Forge, pull: PullRequest) -> bool:
    try:
        return forge.pulls.get(pull.number).state == "merged"
    except (Refused, Unanswered):
        return False
