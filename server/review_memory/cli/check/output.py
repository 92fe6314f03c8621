"""A check's and a campaign's result on a terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

from review_memory.check.results import Checked, Finding
from review_memory.cli.judging import describe_usage
from review_memory.cli.output import note, print_rows, say
from review_memory.core.text import counted, one_line, shorten

if TYPE_CHECKING:
    from review_memory.check.campaign import CampaignReport

_STYLES = {"clean": "green", "findings": "yellow", "skipped": "dim"}


def show_checked(checked: Checked) -> None:
    for finding in checked.findings:
        _show_finding(finding)
    say(f"{checked.verdict} in {checked.change}: {checked.extent}.", _STYLES.get(checked.outcome, "red"))
    asides = []
    if checked.refuted:
        asides.append(f"{counted(checked.refuted, 'suspicion')} fell in the second pass.")
    if checked.linted:
        asides.append(f"{counted(checked.linted, 'finding')} left to the linter.")
    if checked.usage.calls:
        asides.append(describe_usage(checked.usage))
    if checked.cached:
        asides.append(f"{counted(checked.cached, 'answer')} from the cache.")
    if asides:
        note(" ".join(asides), "dim")
    for line in checked.notes:
        say(line)


def show_campaign(report: "CampaignReport", path: Path) -> None:
    for pull in report.pulls:
        detail = pull.reason
        if pull.findings and not detail:
            detail = counted(len(pull.findings), "finding")
        say(f"{pull.number:>6}  {pull.outcome:<10}  {one_line(detail)}".rstrip(), _STYLES.get(pull.outcome, "red"))
        if pull.outcome != "skipped":
            for finding in pull.findings:
                _show_finding(finding)
    if report.pulls or not report.blocked:
        cost = f"{describe_usage(report.usage)} {counted(report.cached, 'answer')} from the cache."
        say(f"{counted(len(report.pulls), 'open pull request')} in {report.seconds:.0f} s. {cost}")
    note(f"Report: {path}", "dim")


def _show_finding(finding: Finding) -> None:
    marks = []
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
        ("  Rule", f"{finding.rule_text} ({finding.rule})", ""),
        ("  Why", finding.reason, ""),
        ("  Fix", finding.fix, ""),
    ]
    print_rows(rows)
    if finding.taught_by:  # Wrapping would break the link.
        say(f"  From    {one_line(finding.taught_by)}", "dim")
    say()
