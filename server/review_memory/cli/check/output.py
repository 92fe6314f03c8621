"""A check's result on a terminal."""

from review_memory.check.results import Checked, Finding
from review_memory.cli.judging import describe_usage
from review_memory.cli.output import note, print_rows, say
from review_memory.core.text import counted, one_line, shorten

STYLES = {"clean": "green", "findings": "yellow", "skipped": "dim"}


def show_checked(checked: Checked) -> None:
    for finding in checked.findings:
        show_finding(finding)
    style = "yellow" if checked.outcome == "clean" and checked.has_gaps else STYLES.get(checked.outcome, "red")
    say(f"{checked.verdict} in {checked.change}: {checked.extent}.", style)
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


def show_finding(finding: Finding) -> None:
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
    if finding.written_at:
        say(f"  Written {one_line(finding.written_at)}", "dim")
    if finding.taught_by:  # Wrapping would break the link.
        say(f"  From    {one_line(finding.taught_by)}", "dim")
    say()
