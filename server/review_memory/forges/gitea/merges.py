"""Merging on Gitea. It holds even an administrator to a branch's protection, unless asked to force."""

import time
from fnmatch import fnmatchcase
from urllib.parse import quote

import stamina

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.forge import PullRequest
from review_memory.forges.gitea.access import Access
from review_memory.forges.gitea.pulls import GiteaPulls, pull_request, submitted_reviews
from review_memory.forges.github.payloads import account
from review_memory.forges.merge_state import (
    Check,
    CheckState,
    MergeResult,
    MergeState,
    Method,
    Protection,
    StandingReview,
    missing_approvals,
    required_check,
    unless_refused,
)
from review_memory.forges.payload import dig

_PAUSES = (0.5, 1, 2)
_STATES: dict[str, CheckState] = {
    "success": "pass",
    "skipped": "pass",
    "pending": "pending",
    "failure": "fail",
    "error": "fail",
    "warning": "fail",
}
_METHODS: dict[Method, str] = {"merge": "allow_merge_commits", "squash": "allow_squash_merge", "rebase": "allow_rebase"}


def _is_still_checking(error: BaseException) -> bool:
    return isinstance(error, Refused) and error.status == 405 and "try again later" in str(error)


class GiteaMerges:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"
        self._access = Access(api)

    @documented_shape()
    def checks(self, pull: PullRequest) -> tuple[Check, ...] | None:
        rows = unless_refused(lambda: list(self._api.rows(f"{self._root}/statuses/{pull.head}", sort="oldest")))
        if rows is None:
            return None
        latest = {row["context"]: row for row in sorted(rows, key=lambda row: row["id"])}
        return tuple(
            Check(name=name, state=_STATES.get(row["status"], "unknown"), url=row.get("target_url") or "")
            for name, row in latest.items()
        )

    @documented_shape()
    def state(self, number: int) -> MergeState:
        row = self._settled(number)
        pull = pull_request(row)
        if pull.state != "open":
            return MergeState(pull=pull)
        repository = self._api.get(self._root)
        reviews = unless_refused(lambda: _standing(submitted_reviews(self._api, number)))
        checks = self.checks(pull)
        return MergeState(
            pull=pull,
            mergeable=row.get("mergeable"),
            stacked=pull.base_branch != repository["default_branch"] and self._has_open_pull(pull.base_branch),
            author_can_push=self._can_push(pull.author),
            verdicts=None if reviews is None else tuple(map(self._verdict, reviews)),
            checks=checks,
            protection=self._protection(row, reviews or [], checks),
            methods=tuple(method for method, setting in _METHODS.items() if repository.get(setting)),
        )

    @stamina.retry(on=_is_still_checking, attempts=5, timeout=None, wait_initial=0.5, wait_jitter=0.1)
    def send(self, state: MergeState, method: Method) -> MergeResult:
        path = f"{self._root}/pulls/{state.pull.number}"
        self._api.command("POST", f"{path}/merge", {"Do": method, "head_commit_id": state.pull.head})
        if dig(self._api.get(path), "merged"):
            return MergeResult(outcome="merged")
        return MergeResult(outcome="unknown", reason="Gitea accepted the request, but does not show it as merged.")

    def _settled(self, number: int) -> Json:
        """After each push to either branch, Gitea calls it unmergeable until it has looked for conflicts."""
        path = f"{self._root}/pulls/{number}"
        row = self._api.get(path)
        for seconds in _PAUSES:
            if row["mergeable"] or row.get("draft") or row["state"] != "open":
                break
            time.sleep(seconds)
            row = self._api.get(path)
        return row

    def _has_open_pull(self, branch: str) -> bool:
        return any(each.head_branch == branch and not each.from_fork for each in GiteaPulls(self._api).open())

    def _can_push(self, login: str | None) -> bool | None:
        return unless_refused(lambda: self._access.can_push(login)) if login else None

    def _verdict(self, review: Json) -> StandingReview:
        author = account(dig(review, "user", "login"))
        approves = review["state"] == "APPROVED"
        head = review.get("commit_id") or None
        return StandingReview(author=author, approves=approves, head=head, can_push=self._can_push(author))

    def _protection(self, row: Json, reviews: list[Json], checks: tuple[Check, ...] | None) -> Protection:
        """Only an administrator can read more than checks and approvals. For anybody else, Gitea applies the rest."""
        branch = unless_refused(lambda: self._api.get(f"{self._root}/branches/{quote(row['base']['ref'])}"))
        if branch is None:
            return Protection(required=None, unknown=("the token may not read the branch's protection",))
        unmet = [] if branch["user_can_merge"] else ["the token may not merge into the branch"]
        if not branch["protected"]:
            return Protection(unmet=tuple(unmet))
        approvals = [each for each in reviews if each["state"] == "APPROVED" and each["official"]]
        at_head = sum(each["commit_id"] == row["head"]["sha"] for each in approvals)
        unmet += missing_approvals(branch["required_approvals"], at_head)
        unknown = []
        name = quote(branch.get("effective_branch_protection_name") or "", safe="")
        if name:
            rule = self._api.get(f"{self._root}/branch_protections/{name}")
            if rule["block_on_outdated_branch"] and row["merge_base"] != branch["commit"]["id"]:
                unmet.append("it is behind the branch, which must be merged into it first")
            if rule["require_signed_commits"]:
                unknown.append("the branch requires signed commits, which we cannot evaluate")
        return Protection(required=_required(branch, checks), unmet=tuple(unmet), unknown=tuple(unknown))


def _standing(reviews: list[Json]) -> list[Json]:
    latest = {}
    for review in sorted(reviews, key=lambda review: review["id"]):
        if review["state"] in ("APPROVED", "REQUEST_CHANGES"):
            latest[account(dig(review, "user", "login")) or review["id"]] = review
    return [review for review in latest.values() if not review["dismissed"]]


def _required(branch: Json, checks: tuple[Check, ...] | None) -> tuple[Check, ...]:
    """Each required name is a glob, and naming none requires all."""
    if not branch["enable_status_check"]:
        return ()
    required = []
    for pattern in branch["status_check_contexts"] or ["*"]:
        matching = checks and [check for check in checks if fnmatchcase(check.name, pattern)]
        required.append(required_check(pattern, matching))
    return tuple(required)
