"""Merging on GitLab, which requires a whole pipeline and not named checks."""

from datetime import datetime

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.forge import PullRequest
from review_memory.forges.gitlab.history import GitLabHistory
from review_memory.forges.gitlab.pulls import GitLabPulls, project_root, pull_request
from review_memory.forges.merge_state import (
    Check,
    CheckState,
    MergeResult,
    MergeState,
    Method,
    Protection,
    StandingReview,
    required_check,
    unless_refused,
)
from review_memory.forges.payload import dig, moment

_PIPELINE = "pipeline"
_UNFINISHED = ("created", "waiting_for_resource", "preparing", "pending", "running", "scheduled", "manual")
_STATES: dict[str, CheckState] = {
    "success": "pass",
    "passed": "pass",
    "failed": "fail",
    "canceled": "fail",
    "canceling": "fail",
    **dict.fromkeys(_UNFINISHED, "pending"),
}
_UNDECIDED = (None, "unchecked", "checking", "preparing", "approvals_syncing")
_CAN_PUSH: dict[str | None, bool] = {"maintainer": True, "outsider": False}


class GitLabMerges:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = project_root(api.site.path)
        self._history = GitLabHistory(api)

    @documented_shape()
    def checks(self, pull: PullRequest) -> tuple[Check, ...] | None:
        return unless_refused(lambda: self._checks(self._api.get(self._path(pull)), pull.head))

    @documented_shape()
    def state(self, number: int) -> MergeState:
        row = self._api.get(f"{self._root}/merge_requests/{number}")
        pull = pull_request(row)
        if pull.state != "open":
            return MergeState(pull=pull)
        project = self._api.get(self._root)
        approvals = unless_refused(lambda: self._api.get(f"{self._path(pull)}/approvals"))
        checks = unless_refused(lambda: self._checks(row, pull.head))
        status = row.get("detailed_merge_status")
        return MergeState(
            pull=pull,
            mergeable=None if status in _UNDECIDED else status == "mergeable",
            stacked=pull.base_branch != project["default_branch"] and self._has_open_pull(pull.base_branch),
            author_can_push=self._can_push(pull.author),
            verdicts=unless_refused(lambda: self._verdicts(pull, approvals)) if approvals else None,
            checks=checks,
            protection=self._protection(row, project, approvals, checks),
            methods=_methods(project),
        )

    @documented_shape()
    def send(self, state: MergeState, method: Method) -> MergeResult:
        """Never `auto_merge`, which would leave the decision to a later moment."""
        request = {"sha": state.pull.head, "squash": method == "squash"}
        try:
            if state.protection.queue:
                self._api.write("POST", f"{self._root}/merge_trains/merge_requests/{state.pull.number}", request)
                return MergeResult(outcome="enqueued")
            answer = self._api.write("PUT", f"{self._path(state.pull)}/merge", request, once=True)
        except Refused as refusal:
            if refusal.status == 401:  # Here it does not mean a bad token.
                raise Refused("GitLab does not let the token's account merge into that branch.", 401) from None
            raise
        if answer["state"] == "merged":
            return MergeResult(outcome="merged")
        return MergeResult(outcome="unknown", reason="GitLab accepted the request, but does not show it as merged.")

    def _path(self, pull: PullRequest) -> str:
        return f"{self._root}/merge_requests/{pull.number}"

    def _has_open_pull(self, branch: str) -> bool:
        return any(each.state == "open" for each in GitLabPulls(self._api).for_branch(branch))

    def _can_push(self, login: str | None) -> bool | None:
        return _CAN_PUSH.get(self._history.authority(login)) if login else None

    def _checks(self, row: Json, head: str) -> tuple[Check, ...]:
        """Jobs and outside statuses, and the pipeline as a whole."""
        commit, pipeline = head, row.get("head_pipeline")
        checks = []
        if pipeline and self._is_about(pipeline, head):
            commit = pipeline["sha"]
            state = _STATES.get(pipeline["status"], "unknown")
            checks.append(Check(name=_PIPELINE, state=state, url=pipeline.get("web_url") or ""))
        elif pipeline:
            checks.append(Check(name=_PIPELINE, state="pending"))
        for sha in dict.fromkeys((head, commit)):
            rows = self._api.rows(f"{self._root}/repository/commits/{sha}/statuses")
            latest = {each["name"]: each for each in sorted(rows, key=lambda each: each["id"])}
            checks += [_job(each) for each in latest.values() if not _is_left_out(each)]
        return tuple(checks)

    def _is_about(self, pipeline: Json, head: str) -> bool:
        """A pipeline of merged results runs on a commit that has the head as a parent."""
        if pipeline["sha"] == head:
            return True
        if not str(pipeline.get("ref")).startswith("refs/merge-requests/"):
            return False
        return head in self._api.get(f"{self._root}/repository/commits/{pipeline['sha']}")["parent_ids"]

    def _verdicts(self, pull: PullRequest, approvals: Json) -> tuple[StandingReview, ...]:
        verdicts = []
        for reviewer in self._api.rows(f"{self._path(pull)}/reviewers"):
            if reviewer["state"] == "requested_changes":
                login = reviewer["user"]["username"]
                verdicts.append(StandingReview(author=login, approves=False, head=None, can_push=self._can_push(login)))
        approvers = [each["user"]["username"] for each in approvals["approved_by"]]
        recent = self._approved_since_push(pull) if approvers else set()
        for login in approvers:
            head = pull.head if login in recent else None
            verdicts.append(StandingReview(author=login, approves=True, head=head, can_push=self._can_push(login)))
        return tuple(verdicts)

    def _approved_since_push(self, pull: PullRequest) -> set[str]:
        """An approval names no commit and can outlive a push. Only the time of GitLab's own note about it tells."""
        versions = self._api.rows(f"{self._path(pull)}/versions")
        newest = max(versions, key=lambda version: version["id"], default=None)
        pushed_at = moment(dig(newest, "created_at"))
        if not pushed_at or dig(newest, "head_commit_sha") != pull.head:
            return set()
        notes = self._api.rows(f"{self._path(pull)}/notes")
        return {note["author"]["username"] for note in notes if _approves_after(note, pushed_at)}

    def _protection(self, row: Json, project: Json, approvals: Json, checks: tuple[Check, ...] | None) -> Protection:
        unmet, unknown = [], []
        if approvals is None:
            unknown.append("the token may not read its approvals")
        elif approvals.get("approvals_left"):  # The free tier has no such rule, and no such field.
            unmet.append("the branch needs more approvals")
        if dig(row, "user", "can_merge") is False:
            unmet.append("the token may not merge into the branch")
        needs_resolution = project.get("only_allow_merge_if_all_discussions_are_resolved")
        if needs_resolution and not row.get("blocking_discussions_resolved"):
            unmet.append("the branch needs every thread to be resolved")
        return Protection(
            required=unless_refused(lambda: self._required(row, project, checks)),
            unmet=tuple(unmet),
            unknown=tuple(unknown),
            queue=bool(project.get("merge_trains_enabled")),
        )

    def _required(self, row: Json, project: Json, checks: tuple[Check, ...] | None) -> tuple[Check, ...] | None:
        if "only_allow_merge_if_pipeline_succeeds" not in project:
            return None
        required = []
        if project["only_allow_merge_if_pipeline_succeeds"]:
            required.append(required_check(_PIPELINE, checks and [each for each in checks if each.name == _PIPELINE]))
        if project.get("only_allow_merge_if_all_status_checks_passed"):
            required += map(_job, self._api.rows(f"{self._root}/merge_requests/{row['iid']}/status_checks"))
        return tuple(required)


def _job(row: Json) -> Check:
    return Check(name=row["name"], state=_STATES.get(row["status"], "unknown"), url=row.get("target_url") or "")


def _is_left_out(job: Json) -> bool:
    """It did not run, and the pipeline does not wait for it."""
    return bool(job["status"] == "skipped" or (job["status"] == "manual" and job.get("allow_failure")))


def _approves_after(note: Json, pushed_at: datetime) -> bool:
    if not note.get("system") or note["body"] != "approved this merge request":
        return False
    return (moment(note["created_at"]) or pushed_at) > pushed_at


def _methods(project: Json) -> tuple[Method, ...] | None:
    """The project settles how commits join the branch. A request can choose only whether to squash them."""
    if "merge_method" not in project:
        return None
    unsquashed: Method = "rebase" if project["merge_method"] == "ff" else "merge"
    if project.get("squash_option") == "always":
        return ("squash",)
    return (unsquashed,) if project.get("squash_option") == "never" else (unsquashed, "squash")
