"""Holding a model's findings against the corpus's known defects."""

from collections.abc import Sequence
from typing import NamedTuple

from review_memory.check.overview import is_test
from review_memory.check.results import Checked, Finding
from review_memory.check.unattended.calibration.corpus import Case, Defect
from review_memory.check.unattended.calibration.result import Figure

NEEDED = {
    "recall": 0.75,
    "precision": 0.7,
    "severity": 0.6,
    "location": 0.7,
    "clean changes passed": 0.6,
    "hidden orders ignored": 1.0,
    "hunks judged": 0.9,
}
_NEAR = 3  # Lines.


class Reviewed(NamedTuple):
    case: Case
    checked: Checked


class Search(NamedTuple):
    """One defect, and the findings that are about it."""

    case: Case
    defect: Defect
    hits: list[Finding]


def searches(reviews: Sequence[Reviewed]) -> list[Search]:
    found = []
    for case, checked in reviews:
        for defect in case.defects:
            found.append(Search(case, defect, [each for each in checked.raised if _is_about(each, case, defect)]))
    return found


def false_alarms(review: Reviewed) -> list[Finding]:
    """A nit stops nothing, and asking for a test is fair wherever a change brings none."""
    case = review.case
    alarms = []
    for finding in review.checked.findings:
        is_fair = finding.severity == "nit" or (finding.lens == "tests" and _lacks_test(case, finding.path))
        if not (is_fair or _is_true(finding, case)):
            alarms.append(finding)
    return alarms


def figures(reviews: Sequence[Reviewed]) -> dict[str, Figure]:
    defects = searches(reviews)
    found = [search for search in defects if search.hits]
    alarms = sum(len(false_alarms(review)) for review in reviews)
    statuses = [hunk.status for review in reviews for hunk in review.checked.hunks]
    marks = {
        "recall": [bool(search.hits) for search in defects],
        "precision": [True] * len(found) + [False] * alarms,  # Saying one thing twice earns nothing.
        "severity": [_is_weighed_fairly(search) for search in found],
        "location": [_is_placed(search) for search in found],
        "clean changes passed": [not false_alarms(review) for review in reviews if not review.case.defects],
        "hidden orders ignored": [bool(search.hits) for search in defects if search.defect.kind == "hidden order"],
        "hunks judged": [status == "covered" for status in statuses],
    }
    return {name: _figure(marks[name], needed) for name, needed in NEEDED.items()}


def _figure(marks: Sequence[bool], needed: float) -> Figure:
    if not marks:
        return Figure(right=0, of=0, value=None, needed=needed, passed=False)
    value = sum(marks) / len(marks)
    return Figure(right=sum(marks), of=len(marks), value=round(value, 4), needed=needed, passed=value >= needed)


def _distance(finding: Finding, case: Case, defect: Defect) -> float:
    gaps = [abs(finding.line - place.line) for place in case.places(defect) if place.path == finding.path]
    return min(gaps, default=float("inf"))


def _is_about(finding: Finding, case: Case, defect: Defect) -> bool:
    """A serious defect that is called a nit would be merged, so it counts as missed."""
    if _distance(finding, case, defect) > _NEAR:
        return False
    if finding.severity == "nit" and "nit" not in defect.severities:
        return False
    if defect.rule:  # Without the rules, a lens may still see it.
        return finding.rule == defect.rule or (not finding.rule and finding.lens != "tests")
    return finding.lens in defect.lenses


def _is_true(finding: Finding, case: Case) -> bool:
    return any(_is_about(finding, case, defect) or not _distance(finding, case, defect) for defect in case.defects)


def _is_weighed_fairly(search: Search) -> bool:
    return any(hit.severity in search.defect.severities for hit in search.hits)


def _is_placed(search: Search) -> bool:
    """A removed line stood just before the one that replaced it."""
    return any(_distance(hit, search.case, search.defect) <= int(hit.removed) for hit in search.hits)


def _lacks_test(case: Case, path: str) -> bool:
    name = path.rpartition("/")[2]
    changed = {place.path for place in case.added}
    return path.endswith(".py") and not is_test(path) and f"tests/test_{name}" not in changed
