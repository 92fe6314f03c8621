"""What the one summary of a check says, wherever it is shown."""

from collections import Counter
from collections.abc import Iterable

from review_memory.check.results import Checked, Finding
from review_memory.core.config import SEVERITIES


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity))


def tally(checked: Checked) -> str:
    """How bad the findings are. Without lenses, the verdict says enough."""
    if not checked.findings or not checked.lenses:
        return ""
    counts = Counter(finding.severity for finding in worst_first(checked.findings))
    listed = ", ".join(f"{number:,} {severity}" for severity, number in counts.items())
    if checked.failing:
        return f"By severity: {listed}. What is {checked.fail_on} or worse fails the check."
    return f"By severity: {listed}. None is {checked.fail_on} or worse, so none fails the check."


def not_covered(checked: Checked) -> dict[str, list[str]]:
    """Paths by what became of them. A file that no rule is about is no gap."""
    paths: dict[str, set[str]] = {}
    for hunk in sorted(checked.hunks, key=lambda hunk: hunk.status != "unavailable"):
        if hunk.status == "unavailable":
            paths.setdefault("Not fully checked", set()).add(hunk.path)
        elif hunk.status == "skipped" and hunk.reason != "no rule in scope":
            paths.setdefault(f"Skipped ({hunk.reason})", set()).add(hunk.path)
    return {why: sorted(each) for why, each in paths.items()}


def checks(checked: Checked) -> str:
    """What code found out, in one line that may hold outside text."""
    states = []
    for signal in checked.signals:
        detail = f" ({signal.detail})" if signal.detail else ""
        name = "CI" if signal.name == "ci" else signal.name
        states.append(f"{name} {signal.status}{detail}")
    return f"Checks: {'; '.join(states)}." if states else ""


def further_evidence(finding: Finding) -> str:
    """Empty if it is only the quoted line again."""
    return "" if finding.evidence.split() == finding.quote.split() else finding.evidence


def other_places(finding: Finding) -> list[str]:
    places = [f"{other.path}:{other.line}" for other in finding.also if other.line != finding.line]
    return list(dict.fromkeys(places))
