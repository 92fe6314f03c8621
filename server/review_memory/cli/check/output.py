"""A check's result on a terminal."""

from collections.abc import Container
from textwrap import dedent

from review_memory.check.results import NOT_JUDGED, Checked, Finding
from review_memory.check.summary import checks, further_evidence, not_covered, other_places, tally, worst_first
from review_memory.cli.judging import describe_usage
from review_memory.cli.output import note, print_rows, say
from review_memory.core.config import PARTS, Part
from review_memory.core.text import counted, one_line, shorten

STYLES = {"clean": "green", "findings": "yellow", "skipped": "dim"}
_MOST_PATHS = 5


def show_checked(checked: Checked, parts: Container[Part] = PARTS) -> None:
    """The summary comes last, where a terminal's reader is."""
    for finding in worst_first(checked.findings):
        show_finding(finding, parts)
    style = "yellow" if checked.outcome == "clean" and checked.has_gaps else STYLES.get(checked.outcome, "red")
    say(f"{checked.verdict} in {checked.change}: {checked.extent}.", style)
    for line in filter(None, _summary(checked, parts)):
        say(line)
    asides = []
    if checked.refuted:
        asides.append(f"{counted(checked.refuted, 'suspicion')} fell in the second pass.")
    if checked.linted:
        asides.append(f"{counted(checked.linted, 'finding')} left to the linter.")
    if checked.usage.calls and "cost" in parts:
        asides.append(describe_usage(checked.usage))
    if checked.cached:
        asides.append(f"{counted(checked.cached, 'answer')} from the cache.")
    if asides:
        note(" ".join(asides), "dim")
    for line in checked.notes:
        say(line)


def _summary(checked: Checked, parts: Container[Part]) -> list[str]:
    lines = [tally(checked)]
    if "changes" in parts and checked.summary:
        lines += ["What changed:", *(f"  {line}" for line in checked.summary.split("\n"))]
    if "coverage" in parts:
        for why, paths in not_covered(checked).items():
            if NOT_JUDGED in why and not checked.coverage["covered"]:
                continue  # The verdict and its note say it all.
            more = f" and {len(paths) - _MOST_PATHS:,} more" if len(paths) > _MOST_PATHS else ""
            lines.append(one_line(f"{why}: {', '.join(paths[:_MOST_PATHS])}{more}"))
    if "checks" in parts:
        lines.append(checks(checked))
    return lines


def show_finding(finding: Finding, parts: Container[Part] = PARTS) -> None:
    marks = [] if finding.rule else [f"{finding.severity}: {finding.lens}"]
    if finding.commit:
        marks.append(f"commit {finding.commit[:8]}")
    if finding.risk == "high":
        marks.append("high risk")
    if not finding.verified:
        marks.append("not verified")
    place = one_line(f"{finding.path}:{finding.line}")
    say(f"{place}  ({', '.join(marks)})" if marks else place, "bold")
    rows = [
        ("  Removed" if finding.removed else "  Line", shorten(finding.quote, 240), "yellow"),
        ("  Rule", f"{finding.rule_text} ({finding.rule})" if finding.rule else "", ""),
        ("  Why", finding.reason, ""),
        ("  Impact", finding.impact if "impact" in parts else "", ""),
        ("  See", further_evidence(finding) if "evidence" in parts else "", ""),
        ("  Fix", finding.fix, ""),
        ("  Write", dedent(finding.suggestion or "") if "suggestion" in parts else "", "green"),
        ("  Also at", one_line(", ".join(other_places(finding))), ""),
        ("  Doubt", finding.unverified or "", "dim"),
    ]
    print_rows(row for row in rows if row[1])
    if finding.written_at:
        say(f"  Written {one_line(finding.written_at)}", "dim")
    if finding.taught_by:  # Wrapping would break the link.
        say(f"  From    {one_line(finding.taught_by)}", "dim")
    say()
