"""`review-memory check --all-open`."""

from pathlib import Path

from review_memory.check.request import Request
from review_memory.check.unattended.campaign import run_campaign
from review_memory.check.unattended.campaign_report import CampaignReport, report_path
from review_memory.cli.check.merge import show_merges
from review_memory.cli.check.output import STYLES, show_finding
from review_memory.cli.check.quality import show_matrix, spoken
from review_memory.cli.judging import Judging, describe_usage
from review_memory.cli.output import note, print_json, say
from review_memory.core.store.store import Store
from review_memory.core.text import counted, one_line
from review_memory.engines.choice import configured_engine


def campaign_command(
    store: Store, options: Judging, *, publish: bool, request: Request | None = None, merge: bool = False
) -> int:
    report = run_campaign(
        store,
        lambda: configured_engine(options.engine, options.concurrency),
        options.budget,
        publish=publish,
        request=request,
        merge=merge,
    )
    if options.as_json:
        print_json(report)
    else:
        show_campaign(report, report_path(store))
    if report.blocked:
        note(f"stopped: {report.blocked}", "red")
    return report.exit_code


def show_campaign(report: CampaignReport, path: Path) -> None:
    for pull in report.pulls:
        detail = pull.reason
        if pull.findings and not detail:
            detail = counted(len(pull.findings), "finding")
        row = f"{pull.number:>6}  {spoken(pull.final):<17}  {one_line(detail) or pull.outcome}"
        say(row.rstrip(), STYLES.get(pull.outcome, "red"))
        if pull.outcome != "skipped":
            for finding in pull.findings:
                show_finding(finding)
    show_merges(report.merges)
    if report.pulls or not report.blocked:
        cost = f"{describe_usage(report.usage)} {counted(report.cached, 'answer')} from the cache."
        say(f"{counted(len(report.pulls), 'open pull request')} in {report.seconds:.0f} s. {cost}")
    if report.quality and report.pulls:
        show_matrix(report.quality)
    say(f"Ended {report.ending}. {'This needs a person.' if report.needs_person else 'Nothing needs a person.'}")
    for reason in report.attention:
        if reason != report.blocked:  # That comes last, on stderr.
            say(f"  {one_line(reason)}", "yellow")
    note(f"Report: {path}", "dim")
