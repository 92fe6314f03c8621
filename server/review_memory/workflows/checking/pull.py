"""Checking a pull request, and publishing the result on it."""

from collections.abc import Sequence

from review_memory.check.change import Change, Standard
from review_memory.check.pull import pull_diff
from review_memory.check.results import Checked, Finding
from review_memory.check.review import Review
from review_memory.domain.text import counted, shorten
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import Remark, find_summary, post_review, put_summary
from review_memory.forges.quoting import code, link, prose
from review_memory.store.store import Store
from review_memory.workflows.checking.feedback import record_feedback
from review_memory.workflows.checking.request import Request
from review_memory.workflows.checking.subject import Subject

_TITLE = "**Rule check: "
_MOST_LISTED = 50


def pull_subject(store: Store, forge: Forge, pull: PullRequest, standard: Standard, request: Request) -> Subject:
    files = pull_diff(store.repo, forge, pull, standard.tree.commit)
    change = Change(f"pull request {pull.number} at {pull.head[:8]}", standard).add(files)

    def conclude(checked: Checked) -> list[str]:
        notes = [_publish(forge, pull, checked)] if request.publish else []
        outcomes = record_feedback(store, forge, pull, (change, checked))
        listed = ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items()))
        return [*notes, f"Findings on the pull request: {listed}."] if outcomes else notes

    return Subject(request, Review(store, change, request.lints, request.limit), conclude)


def is_published(forge: Forge, pull: PullRequest) -> bool:
    """Whether a complete check of this head is on the pull request. A fresh CI machine has no other record."""
    summary = find_summary(forge, pull.number)
    return summary is not None and summary.head == pull.head and f"\n{_TITLE}Incomplete" not in summary.note.text


def _publish(forge: Forge, pull: PullRequest, checked: Checked) -> str:
    """The summary goes last, because it marks the head as done."""
    remarks = [_remark(finding) for finding in checked.findings if finding.verified]
    reviewed = post_review(forge, pull.number, pull.head, remarks)
    summary = put_summary(forge, pull.number, pull.head, _summary(checked, pull, reviewed.off_diff))
    return f"Posted {counted(len(reviewed.posted), 'new comment')}. The summary: {summary.note.url}"


def _remark(finding: Finding) -> Remark:
    taught = f", from {link('this review', finding.taught_by)}" if finding.taught_by else ""
    paragraphs = (
        f"**{prose(finding.rule_text)}**",
        *_explained(finding),
        f"Rule {code(finding.rule)}{taught}. React with 👍 if this is right, or 👎 if it is not.",
    )
    text = "\n\n".join(paragraphs)
    return Remark(id=finding.id, rule_id=finding.rule, path=finding.path, line=finding.line, text=text)


def _explained(finding: Finding) -> tuple[str, ...]:
    quote = f"{'Removed: ' if finding.removed else ''}{code(shorten(finding.quote, 200))}"
    return quote, prose(finding.reason), f"Fix: {prose(finding.fix)}"


def _summary(checked: Checked, pull: PullRequest, off_diff: Sequence[str]) -> str:
    """Causes of failure stay in the log: they can name the machine's paths and a provider's account."""
    missed = sorted({hunk.path for hunk in checked.hunks if hunk.status == "unavailable"})
    findings = sorted(checked.findings, key=lambda finding: finding.id not in off_diff)
    rows = [_row(finding, finding.id in off_diff) for finding in findings[:_MOST_LISTED]]
    rows += [f"- and {len(findings) - _MOST_LISTED:,} more"] if len(findings) > _MOST_LISTED else []
    parts = [f"{_TITLE}{checked.verdict}** at {code(pull.head[:8])}: {checked.extent}.", "\n".join(rows)]
    parts += [f"Not fully checked: {', '.join(map(code, missed[:_MOST_LISTED]))}"] if missed else []
    return "\n\n".join(filter(None, parts))


def _row(finding: Finding, in_full: bool) -> str:
    row = f"- {code(f'{finding.path}:{finding.line}')}: {prose(finding.rule_text)}"
    if not finding.verified:
        return f"{row} (not verified)"
    return " ".join([row, *_explained(finding)]) if in_full else row
