"""Publishing a check's result on its pull request."""

from review_memory.check.pulls import wording
from review_memory.check.pulls.repeats import said_by_people, said_by_us
from review_memory.check.results import Checked
from review_memory.check.run import Run, RunKey
from review_memory.core.config import Check
from review_memory.core.errors import explain
from review_memory.core.text import counted
from review_memory.forges.failures import RateLimited, Refused, Unanswered
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import find_summary, inline_threads, post_review, put_summary


def is_published(forge: Forge, pull: PullRequest, inputs: RunKey) -> bool:
    """Whether this very check is on the pull request, complete. A fresh CI machine has no other record."""
    summary = find_summary(forge, pull.number)
    return summary is not None and summary.run == inputs.digest


def publish(forge: Forge, pull: PullRequest, run: Run, settings: Check | None = None) -> Checked:
    """The run's result, with what became of publishing it. It never raises, so the findings can still be shown."""
    try:
        return _post(forge, pull, run, settings or Check())
    except Exception as error:  # noqa: BLE001 - not even a bug may cost the findings
        cause = explain(error) or f"review-memory hit a bug ({type(error).__name__})."
        return run.result.model_copy(update={"unpublished": str(cause), "rate_limited": isinstance(error, RateLimited)})


def _post(forge: Forge, pull: PullRequest, run: Run, settings: Check) -> Checked:
    """The summary goes last, because it marks the check as done."""
    checked = run.result
    due = [finding for finding in checked.findings if finding.verified and finding.reaches(settings.inline)]
    inline: set[str] = set()
    raised: dict[str, str] = {}

    def summarise(key: str = "") -> str:
        text = wording.summary(checked, pull.head, run.usage, settings.parts, inline, raised)
        return put_summary(forge, pull.number, pull.head, text, key).note.url

    try:
        ours, theirs = inline_threads(forge, pull.number)
        inline.update(said_by_us(checked, ours))
        unsaid = [finding for finding in due if finding.id not in inline]
        raised.update(said_by_people(unsaid, theirs))
        remarks = [wording.remark(finding, settings.parts) for finding in unsaid if finding.id not in raised]
        posted = post_review(forge, pull.number, pull.head, remarks).posted if remarks else ()
    except (Refused, Unanswered) as error:
        cause = f"{error} The findings are in the summary instead: {summarise()}"
        return checked.model_copy(update={"unpublished": cause})
    inline.update(posted)
    url = summarise("" if checked.has_gaps else run.inputs.digest)
    return checked.noting(f"Posted {counted(len(posted), 'new comment')}. The summary: {url}")
