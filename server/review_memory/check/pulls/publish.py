"""Publishing a check's result on its pull request."""

from collections.abc import Container

from review_memory.check.results import Checked, Finding
from review_memory.check.run import Run, RunKey
from review_memory.core.errors import explain
from review_memory.core.text import counted, shorten
from review_memory.forges.failures import RateLimited, Refused, Unanswered
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import Remark, find_summary, post_review, put_summary
from review_memory.forges.quoting import code, link, prose

_TITLE = "**Rule check: "
_MOST_LISTED = 50


def is_published(forge: Forge, pull: PullRequest, inputs: RunKey) -> bool:
    """Whether this very check is on the pull request, complete. A fresh CI machine has no other record."""
    summary = find_summary(forge, pull.number)
    return summary is not None and summary.run == inputs.digest


def publish(forge: Forge, pull: PullRequest, run: Run) -> Checked:
    """The run's result, with what became of publishing it. It never raises, so the findings can still be shown."""
    try:
        return _post(forge, pull, run)
    except Exception as error:  # noqa: BLE001 - not even a bug may cost the findings
        cause = explain(error) or f"review-memory hit a bug ({type(error).__name__})."
        return run.result.model_copy(update={"unpublished": str(cause), "rate_limited": isinstance(error, RateLimited)})


def _post(forge: Forge, pull: PullRequest, run: Run) -> Checked:
    """The summary goes last, because it marks the check as done."""
    checked = run.result
    remarks = [_remark(finding) for finding in checked.findings if finding.verified]
    try:
        reviewed = post_review(forge, pull.number, pull.head, remarks)
    except (Refused, Unanswered) as error:
        text = _summary(checked, pull, in_full={remark.id for remark in remarks})
        url = put_summary(forge, pull.number, pull.head, text).note.url
        return checked.model_copy(update={"unpublished": f"{error} The findings are in the summary instead: {url}"})
    key = "" if checked.has_gaps else run.inputs.digest
    summary = put_summary(forge, pull.number, pull.head, _summary(checked, pull, reviewed.off_diff), key)
    return checked.noting(f"Posted {counted(len(reviewed.posted), 'new comment')}. The summary: {summary.note.url}")


def _remark(finding: Finding) -> Remark:
    taught = f", from {link('this review', finding.taught_by)}" if finding.taught_by else ""
    if finding.written_at:
        taught = f", written at {code(finding.written_at)}"
    paragraphs = (
        f"**{prose(finding.rule_text)}**",
        *_explained(finding),
        f"Rule {code(finding.topic)}{taught}. React with 👍 if this is right, or 👎 if it is not.",
    )
    text = "\n\n".join(paragraphs)
    return Remark(id=finding.id, rule_id=finding.topic, path=finding.path, line=finding.line, text=text)


def _explained(finding: Finding) -> tuple[str, ...]:
    quote = code(shorten(finding.quote, 200))
    if finding.removed:
        quote = f"Removed: {quote}"
    return quote, prose(finding.reason), f"Fix: {prose(finding.fix)}"


def _summary(checked: Checked, pull: PullRequest, in_full: Container[str]) -> str:
    """Causes of failure stay in the log: they can name the machine's paths and a provider's account."""
    missed = sorted({hunk.path for hunk in checked.hunks if hunk.status == "unavailable"})
    findings = sorted(checked.findings, key=lambda finding: finding.id not in in_full)
    rows = [_row(finding, finding.id in in_full) for finding in findings[:_MOST_LISTED]]
    if len(findings) > _MOST_LISTED:
        rows.append(f"- and {len(findings) - _MOST_LISTED:,} more")
    parts = [f"{_TITLE}{checked.verdict}** at {code(pull.head[:8])}: {checked.extent}."]
    if rows:
        parts.append("\n".join(rows))
    if missed:
        parts.append(f"Not fully checked: {', '.join(map(code, missed[:_MOST_LISTED]))}")
    return "\n\n".join(parts)


def _row(finding: Finding, in_full: bool) -> str:
    row = f"- {code(f'{finding.path}:{finding.line}')}: {prose(finding.rule_text)}"
    if not finding.verified:
        return f"{row} (not verified)"
    return " ".join([row, *_explained(finding)]) if in_full else row
