"""A GitHub branch's rulesets and classic protection. An administrator's token can pass both, so we evaluate them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused
from review_memory.forges.forge import PullRequest
from review_memory.forges.github.details import Details
from review_memory.forges.merge_state import (
    Check,
    Method,
    Protection,
    StandingReview,
    approvals_at,
    missing_approvals,
    required_check,
    unless_refused,
)
from review_memory.forges.payload import dig

_NOT_ABOUT_MERGING = (
    "creation",
    "deletion",
    "non_fast_forward",
    "branch_name_pattern",
    "tag_name_pattern",
    "copilot_code_review",
)
_DECISION = """query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewDecision } } }"""
_CLASSIC = """query($owner: String!, $name: String!, $ref: String!) {
  repository(owner: $owner, name: $name) { ref(qualifiedName: $ref) { refUpdateRule {
    requiredApprovingReviewCount requiresCodeOwnerReviews requiresConversationResolution
    requiresLinearHistory requiresSignatures } } } }"""


@dataclass
class _Demands:
    """Of both systems together."""

    checks: list[tuple[str, int | None]] = field(default_factory=list)  # Each name, and the app that must report it.
    all_checks_known: bool = True
    up_to_date: bool = False
    approvals: int = 0
    named_reviewers: bool = False  # Code owners, a team, or somebody other than the last to push.
    resolved_threads: bool = False
    methods: set[str] = field(default_factory=lambda: {"merge", "squash", "rebase"})
    queue: bool = False
    others: list[str] = field(default_factory=list)


class BranchRules:
    def __init__(self, api: Api, pull: PullRequest) -> None:
        self._api, self._pull = api, pull
        self._root = f"/repos/{api.site.path}"
        self._branch = quote(pull.base_branch, safe="")
        self._demands = _Demands()
        self._read_rulesets()
        self._read_classic()

    def allow(self, method: Method) -> bool:
        return method in self._demands.methods

    def evaluate(self, checks: Sequence[Check] | None, verdicts: Sequence[StandingReview]) -> Protection:
        demands = self._demands
        unmet = missing_approvals(demands.approvals, approvals_at(self._pull, verdicts))
        unknown = [f"the branch has the rule {name}, which we cannot evaluate" for name in demands.others]
        if not demands.all_checks_known:
            unknown.append("the token may not read all of the branch's protection")
        questions = (
            (demands.up_to_date and not demands.queue, self._is_up_to_date, "to be up to date with it"),
            (demands.named_reviewers, self._is_approved, "the approval of particular reviewers"),
            (demands.resolved_threads, self._is_resolved, "every thread to be resolved"),
        )
        for is_demanded, ask, need in questions:
            answer = unless_refused(ask) if is_demanded else True
            if answer is None:
                unknown.append(f"the branch needs {need}, and GitHub did not say whether that holds")
            elif not answer:
                unmet.append(f"the branch needs {need}")
        required = tuple(_required(name, app, checks) for name, app in dict.fromkeys(demands.checks))
        return Protection(
            required=required if demands.all_checks_known else None,
            unmet=tuple(unmet),
            unknown=tuple(unknown),
            queue=demands.queue,
        )

    def _read_rulesets(self) -> None:
        try:
            rules = list(self._api.rows(f"{self._root}/rules/branches/{self._branch}"))
        except Refused as refusal:
            if "Upgrade to GitHub" not in str(refusal):  # A plan without rulesets.
                self._demands.all_checks_known = False
            return
        for rule in rules:
            self._add_rule(rule["type"], rule.get("parameters") or {})

    def _add_rule(self, kind: str, settings: Json) -> None:
        demands = self._demands
        if kind == "required_status_checks":
            demands.checks += [(each["context"], each.get("integration_id")) for each in settings[kind]]
            demands.up_to_date |= settings["strict_required_status_checks_policy"]
        elif kind == "pull_request":
            demands.approvals = max(demands.approvals, settings["required_approving_review_count"])
            named = ("require_code_owner_review", "require_last_push_approval", "required_reviewers")
            demands.named_reviewers |= any(map(settings.get, named))
            demands.resolved_threads |= settings["required_review_thread_resolution"]
            demands.methods &= set(settings.get("allowed_merge_methods") or demands.methods)
        elif kind == "required_linear_history":
            demands.methods.discard("merge")
        elif kind == "merge_queue":
            demands.queue = True
        elif kind not in _NOT_ABOUT_MERGING:
            demands.others.append(kind)

    def _read_classic(self) -> None:
        """Any reader sees the required checks, and only an administrator all the rest."""
        path = f"{self._root}/branches/{self._branch}"
        branch = unless_refused(lambda: self._api.get(path))
        if branch and (not branch["protected"] or dig(branch, "protection", "enabled") is False):
            return
        whole = unless_refused(lambda: self._api.get(f"{path}/protection"))
        self._add_classic_checks(dig(whole or dig(branch, "protection"), "required_status_checks") or {})
        if whole is not None:
            self._add_classic(whole)
            return
        ref = f"refs/heads/{self._pull.base_branch}"
        enforced = dig(unless_refused(lambda: self._query(_CLASSIC, ref=ref)), "ref", "refUpdateRule")
        if enforced and dig(branch, "protection"):
            self._add_enforced(enforced)
        else:
            self._demands.all_checks_known = False

    def _add_classic_checks(self, settings: Json) -> None:
        apps = {each["context"]: each.get("app_id") for each in settings.get("checks") or ()}
        for name in (*(settings.get("contexts") or ()), *apps):
            self._demands.checks.append((name, None if apps.get(name) == -1 else apps.get(name)))  # -1 is any app.
        self._demands.up_to_date |= bool(settings.get("strict"))

    def _add_classic(self, protection: Json) -> None:
        demands = self._demands
        reviews = protection.get("required_pull_request_reviews") or {}
        demands.approvals = max(demands.approvals, reviews.get("required_approving_review_count") or 0)
        demands.named_reviewers |= any(map(reviews.get, ("require_code_owner_reviews", "require_last_push_approval")))
        demands.resolved_threads |= bool(dig(protection, "required_conversation_resolution", "enabled"))
        for name in ("required_linear_history", "required_signatures", "lock_branch"):
            if dig(protection, name, "enabled"):
                self._add_rule(name, {})

    def _add_enforced(self, rule: Json) -> None:
        demands = self._demands
        demands.approvals = max(demands.approvals, rule["requiredApprovingReviewCount"] or 0)
        demands.named_reviewers |= rule["requiresCodeOwnerReviews"]
        demands.resolved_threads |= rule["requiresConversationResolution"]
        if rule["requiresLinearHistory"]:
            self._add_rule("required_linear_history", {})
        if rule["requiresSignatures"]:
            self._add_rule("required_signatures", {})

    def _is_up_to_date(self) -> bool | None:
        comparison = self._api.get(f"{self._root}/compare/{self._branch}...{self._pull.head}", per_page=1)
        return bool(comparison["behind_by"] == 0)

    def _is_approved(self) -> bool | None:
        decision = dig(self._query(_DECISION, number=self._pull.number), "pullRequest", "reviewDecision")
        return None if decision is None else bool(decision == "APPROVED")

    def _is_resolved(self) -> bool | None:
        detail = Details(self._api).of(self._pull.number)
        return all(detail.resolved.values()) if detail else None

    def _query(self, text: str, **variables: object) -> Json:
        owner, _, name = self._api.site.path.partition("/")
        return self._api.query(text, {"owner": owner, "name": name, **variables})["repository"]


def _required(name: str, app: int | None, checks: Sequence[Check] | None) -> Check:
    """Anybody who can push can set a status, so one is no proof that the named app checked."""
    if checks is None:
        return required_check(name, None)
    named = [check for check in checks if check.name == name]
    if app is None or any(check.app == app for check in named):
        return required_check(name, named)
    may_be_the_apps = any(check.app is None for check in named)
    return Check(name=name, state="unknown" if may_be_the_apps else "pending")
