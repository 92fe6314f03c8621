"""Merging on GitHub, whose check runs and statuses are two systems."""

from contextlib import suppress
from itertools import count
from urllib.parse import quote

import stamina

from review_memory.forges.api import PAGE_SIZE, Api, Json
from review_memory.forges.failures import RateLimited, Refused, Unanswered, documented_shape
from review_memory.forges.forge import PullRequest
from review_memory.forges.github.payloads import account
from review_memory.forges.github.protection import BranchRules
from review_memory.forges.github.pulls import GitHubPulls, pull_request
from review_memory.forges.merge_state import (
    Check,
    CheckState,
    MergeResult,
    MergeState,
    Method,
    StandingReview,
    unless_refused,
)
from review_memory.forges.payload import dig

_STATUSES: dict[str, CheckState] = {"success": "pass", "pending": "pending", "failure": "fail", "error": "fail"}
_CONCLUSIONS: dict[str, CheckState] = {
    "success": "pass",
    "neutral": "pass",
    "skipped": "pass",
    "failure": "fail",
    "cancelled": "fail",
    "timed_out": "fail",
    "action_required": "fail",
    "startup_failure": "fail",
}
_UNFINISHED = ("queued", "in_progress", "waiting", "requested", "pending")
# `unstable` is mergeable, though a check that is not required has not passed.
_MERGEABLE = {
    **dict.fromkeys(("clean", "has_hooks", "unstable"), True),
    **dict.fromkeys(("behind", "blocked", "dirty", "draft"), False),
}
_CAN_PUSH = {"admin": True, "write": True, "read": False, "none": False}
_METHODS: dict[Method, str] = {
    "merge": "allow_merge_commit",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase_merge",
}


class _NotYet(Exception):
    """GitHub is working on it."""


_patiently = stamina.retry(on=_NotYet, attempts=7, timeout=None, wait_initial=1, wait_max=8)


class GitHubMerges:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"

    @documented_shape()
    def checks(self, pull: PullRequest) -> tuple[Check, ...] | None:
        commit = f"{self._root}/commits/{pull.head}"
        try:
            runs = self._listed(f"{commit}/check-runs", "check_runs")
            statuses = self._listed(f"{commit}/status", "statuses")
        except Refused:
            return None
        return (*map(_check_run, runs), *map(_status, statuses))

    @documented_shape()
    def state(self, number: int) -> MergeState:
        row = self._settled(number)
        pull = pull_request(row)
        if pull.state != "open":
            return MergeState(pull=pull)
        repository = self._api.get(self._root)
        verdicts = unless_refused(lambda: self._verdicts(number))
        checks = self.checks(pull)
        rules = BranchRules(self._api, pull)
        methods = None
        if all(setting in repository for setting in _METHODS.values()):  # Only a token that can push is told.
            methods = tuple(each for each, setting in _METHODS.items() if repository[setting] and rules.allow(each))
        return MergeState(
            pull=pull,
            mergeable=row.get("mergeable") and _MERGEABLE.get(row.get("mergeable_state")),
            stacked=bool(row.get("stack")) or self._is_on_another(pull, repository["default_branch"]),
            author_can_push=self._can_push(pull.author),
            verdicts=verdicts,
            checks=checks,
            protection=rules.evaluate(checks, verdicts or ()),
            methods=methods,
        )

    @documented_shape()
    def send(self, state: MergeState, method: Method) -> MergeResult:
        path = f"{self._root}/pulls/{state.pull.number}"
        if self._api.get(path).get("stack"):
            return MergeResult(outcome="refused", reason="It has joined a stack, and would merge those below it.")
        request = {"sha": state.pull.head, "merge_method": method}
        try:
            answer = self._api.write("PUT", f"{path}/merge-async", {**request, "bypass_rules": False}, once=True)
        except Refused as refusal:
            if refusal.status == 409:
                return MergeResult(outcome="unknown", reason="An earlier request to merge it is still pending.")
            if refusal.status != 404 or state.protection.queue:
                raise
            answer = self._api.write("PUT", f"{path}/merge", request, once=True)  # Older servers have only this.
            return MergeResult(outcome="merged" if answer["merged"] else "refused", reason=answer.get("message", ""))
        if answer["status"] == "pending":
            with suppress(_NotYet, Refused, RateLimited):  # Failing to hear the outcome is no refusal.
                answer = self._finished(f"{path}/merge-async/{quote(answer['details']['uuid'], safe='')}")
        return _result(answer)

    @_patiently
    def _finished(self, request: str) -> Json:
        answer = self._api.get(request)
        if answer["status"] == "pending":
            raise _NotYet(answer)
        return answer

    def _settled(self, number: int) -> Json:
        try:
            return self._with_mergeable(number)
        except _NotYet as unsettled:
            return unsettled.args[0]

    @_patiently
    def _with_mergeable(self, number: int) -> Json:
        """GitHub starts to work `mergeable` out when it is first asked."""
        row = self._api.get(f"{self._root}/pulls/{number}")
        if row["state"] == "open" and row.get("mergeable") is None:
            raise _NotYet(row)
        return row

    def _listed(self, path: str, key: str) -> list[Json]:
        """A listing that comes inside an object."""
        rows: list[Json] = []
        for page in count(1):
            answer = self._api.get(path, per_page=PAGE_SIZE, page=page)
            rows += answer[key]
            if len(rows) >= answer["total_count"]:
                break
            if not answer[key]:
                raise Unanswered(f"{self._api.site.host} listed fewer checks than it counts. Try again in a minute.")
        return rows

    def _is_on_another(self, pull: PullRequest, default_branch: str) -> bool:
        if pull.base_branch == default_branch:
            return False
        return any(each.state == "open" for each in GitHubPulls(self._api).for_branch(pull.base_branch))

    def _verdicts(self, number: int) -> tuple[StandingReview, ...]:
        latest = {}
        for review in self._api.rows(f"{self._root}/pulls/{number}/reviews"):
            if review["state"] in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED"):
                latest[account(dig(review, "user", "login")) or review["id"]] = review
        return tuple(self._verdict(review) for review in latest.values() if review["state"] != "DISMISSED")

    def _verdict(self, review: Json) -> StandingReview:
        author = account(dig(review, "user", "login"))
        approves = review["state"] == "APPROVED"
        return StandingReview(
            author=author, approves=approves, head=review.get("commit_id"), can_push=self._can_push(author)
        )

    def _can_push(self, login: str | None) -> bool | None:
        if not login:
            return None
        path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
        return _CAN_PUSH.get(dig(unless_refused(lambda: self._api.get(path)), "permission"))


def _check_run(row: Json) -> Check:
    state = "pending" if row["status"] in _UNFINISHED else _CONCLUSIONS.get(row.get("conclusion"), "unknown")
    return Check(name=row["name"], state=state, url=row.get("html_url") or "", app=dig(row, "app", "id"))


def _status(row: Json) -> Check:
    return Check(name=row["context"], state=_STATUSES.get(row["state"], "unknown"), url=row.get("target_url") or "")


def _result(answer: Json) -> MergeResult:
    status = answer["status"]
    if status in ("merged", "enqueued"):
        return MergeResult(outcome=status)
    if status == "failed":
        return MergeResult(outcome="refused", reason=f"GitHub did not merge it: {answer['details']['message']}")
    return MergeResult(outcome="unknown", reason="GitHub accepted the request, and has not said how it ended.")
