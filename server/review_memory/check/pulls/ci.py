"""What CI says of a pull request's head."""

import os

from review_memory.check.results import Signal
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import counted, one_line, shorten
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.merge_state import Check
from review_memory.forges.merging import head_checks


def ci_signal(forge: Forge, pull: PullRequest) -> Signal:
    """It passes only if something reported, and all of that passed."""
    try:
        reported = head_checks(forge, pull)
    except ReviewMemoryError:
        reported = None
    if reported is None:
        return Signal(name="ci", status="unavailable", detail="its results could not be read")
    checks = [check for check in reported if not _is_this_job(check)]
    failed = [check.name for check in checks if check.state == "fail"]
    waiting = sum(check.state != "pass" for check in checks)
    if failed:
        return Signal(name="ci", status="fail", detail=shorten(one_line(", ".join(failed)), 200))
    if waiting:
        return Signal(name="ci", status="unavailable", detail=f"no result yet from {counted(waiting, 'check')}")
    if not checks:
        return Signal(name="ci", status="unavailable", detail="nothing has reported")
    return Signal(name="ci", status="pass")


def _is_this_job(check: Check) -> bool:
    """The job that runs the review cannot have ended."""
    return check.state == "pending" and check.name in (os.environ.get("GITHUB_JOB"), os.environ.get("CI_JOB_NAME"))
