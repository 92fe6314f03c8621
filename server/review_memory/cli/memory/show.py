"""`review-memory show` and `report`."""

from collections.abc import Iterator
from pathlib import Path

import click

from review_memory.approve.decide import terminal_command
from review_memory.cli.output import json_option, open_store, print_json, print_rows, say
from review_memory.core.errors import UsageError
from review_memory.core.records.item import Item
from review_memory.core.records.labeling import Labeling
from review_memory.core.records.proposal import (
    Citation,
    Decided,
    Delivered,
    Event,
    Proposal,
    Revised,
    rule_id_of,
    scope_words,
    support,
    where_said,
)
from review_memory.core.store.files import write_atomically
from review_memory.core.store.outputs import write_output
from review_memory.core.store.store import Store
from review_memory.core.text import counted, one_line
from review_memory.core.tree import WorkingTree
from review_memory.memory.show import RuleStory, Story, WrittenStory, story
from review_memory.rules.active import find_rule
from review_memory.rules.waiting import waiting_branches

Rows = Iterator[tuple[str, str]]


@click.command()
@click.argument("name", metavar="ID")
@json_option
def show_command(name: str, as_json: bool) -> None:
    """Tell the whole story of a proposal, a rule or an item."""
    with open_store() as store:
        found = story(store, name)
        outlook = [] if as_json else list(_outlook(store, found, name))
    if as_json:
        print_json(found)
        return
    print_rows(((heading, text, "") for heading, text in [*_rows(found), *outlook]), indent=12)


def _outlook(store: Store, found: Story, name: str) -> Rows:
    """What is still to happen, and the command for it."""
    proposal = found.proposal
    if found.rule or found.written:
        for change in store.proposals.ranked("pending", "deferred"):
            if change.rule_id == name:
                yield "Proposed", f"a change to it: {terminal_command(change.key)}"
    if proposal is None:
        return
    if proposal.is_open:
        changed = find_rule(WorkingTree(store.repo), proposal.rule_id) if proposal.rule_id else None
        if changed:
            yield "Reads now", changed.rule_text
        yield "Next", terminal_command(proposal.key)
    elif proposal.status == "rejected":
        yield "To undo", terminal_command(proposal.key)
    elif proposal.status == "integrated":
        for branch in waiting_branches(store):
            if rule_id_of(proposal) in branch.rules:
                step = f"merge {branch.url}, then {branch.command}" if branch.url else branch.command
                yield "Not merged", f"No agent sees it yet. Next: {step}"


def _rows(found: Story) -> Rows:
    if found.written:
        yield from _written(found.written)
    if found.rule:
        yield from _rule(found.rule)
    if found.proposal:
        yield from _proposal(found.proposal, told=found.rule is not None)
    elif found.rule:
        for link in found.rule.record.evidence:
            yield "Evidence", link.url or f"unlinked, of {link.said_at.date()}"
    declined = found.declined
    is_told = found.proposal is not None and found.proposal.status == "rejected"
    if declined and not is_told:
        yield declined.reason.title(), f"by {declined.by} on {declined.at:%Y-%m-%d}: {declined.rule_text}"
    if found.item:
        yield from _item(found.item, found.labeling)


def _rule(rule: RuleStory) -> Rows:
    record = rule.record
    yield "Rule", rule.rule_text
    yield "Scope", f"{scope_words(record.scope)}; labels: {', '.join(record.labels)}"
    yield "Why", record.rationale
    yield "Stands at", rule.location or "nowhere: its line was deleted"
    commit = f", commit {rule.commit[:10]}" if rule.commit else ""
    yield "Approved", f"by {record.approver} on {record.approved_at:%Y-%m-%d}{commit}"
    against = sum(match.contradicts for match in rule.complaints)
    yield "Since", f"asked for again in {counted(len(rule.complaints) - against, 'thread')}, disputed in {against:,}"
    yield "Recalled", f"{counted(rule.uses, 'time')} on this machine"
    for flag in rule.flags:
        yield "Flagged", flag.reason
    yield "Findings", ", ".join(f"{number:,} {outcome}" for outcome, number in rule.outcomes.items()) or "none"


def _written(rule: WrittenStory) -> Rows:
    yield "Rule", rule.rule_text
    yield "Scope", scope_words(rule.scope)
    branch = " on the default branch" if rule.from_default_branch else ""
    heading = f', under "{rule.heading}"' if rule.heading else ""
    yield "Written at", f"{rule.path}:{rule.line}{branch}{heading}"
    if rule.also_at:
        yield "Also at", ", ".join(rule.also_at)
    yield "Asked for", f"on {counted(rule.complaints, 'occasion')} in the labelled reviews and corrections"
    for match in rule.matches:
        yield "Against" if match.contradicts else "", f"{match.id} {match.said_at:%Y-%m-%d}"
        if match.url:
            yield "", match.url
    yield "Recalled", f"{counted(rule.uses, 'time')} on this machine"
    for flag in rule.flags:
        yield "Flagged", flag.reason
    yield "Findings", ", ".join(f"{number:,} {outcome}" for outcome, number in rule.outcomes.items()) or "none"
    yield "To change", f"review-memory reword {rule.id} TEXT, or retire {rule.id}"


def _proposal(proposal: Proposal, *, told: bool) -> Rows:
    if not told:
        yield "Change" if proposal.kind == "edit" else "Rule", proposal.rule_text
        yield "Scope", f"{scope_words(proposal.scope)}; labels: {', '.join(proposal.labels)}"
        yield "Why", proposal.rationale
    action = " ".join(filter(None, (proposal.kind, proposal.rule_id)))
    state = f"{proposal.status} draft" if proposal.draft else proposal.status
    yield "Proposal", f"{state}: {action} in {proposal.suggested_target}"
    if proposal.is_open:
        for warning in proposal.warnings:
            yield "Warning", warning
    for conflict in proposal.conflicts:
        yield "Conflict", f"{conflict.source}: {conflict.text}"
    if proposal.enforce_with:
        yield "Better", f"{proposal.enforce_with} could enforce this."
    if proposal.evidence:
        yield "Evidence", str(support(proposal.evidence))
    for citation in proposal.evidence:
        yield from _cited("", citation)
    for citation in proposal.dissent:
        yield from _cited("Against", citation)
    for event in proposal.history:
        yield f"{event.at:%Y-%m-%d}", _happened(event)


def _cited(heading: str, citation: Citation) -> Rows:
    yield heading, f'{citation.item} {citation.author or "someone"}: "{one_line(citation.quote)}"'
    yield "", where_said(citation)


def _happened(event: Event) -> str:
    match event:
        case Decided():
            reason = f": {event.reason}" if event.reason else ""
            return f"{event.by} chose {event.decision} ({event.channel}, digest {event.digest[:12]}){reason}"
        case Revised():
            return f"{event.by} revised it ({event.channel})"
        case Delivered():
            return ", ".join(filter(None, (f"delivered to {event.location}", (event.commit or "")[:10], event.url)))
        case _:
            return f"{event.type}: {event.reason}"


def _item(item: Item, labeling: Labeling | None) -> Rows:
    yield "Source", f"{item.source_type.replace('_', ' ')} of {item.said_at:%Y-%m-%d}"
    yield "", item.source_reference
    if item.path:
        yield "File", f"{item.path}:{item.line}" if item.line else item.path
    yield "Text", item.raw_text
    if item.set_aside:
        yield "Set aside", item.set_aside
    if labeling:
        yield "Labels", f"{', '.join(entry.label for entry in labeling.labels)} (by {labeling.engine})"
        if labeling.has_lesson:
            yield "Lesson", f"{labeling.lesson} (confidence {labeling.confidence:.2f})"
        yield "Wrong?", f"review-memory relabel {item.id} LABEL"


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Instead of a git-ignored file.")
@json_option
def report_command(output: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML page: what needs attention, the rules, the proposals and the reviews."""
    from review_memory.memory.report.contents import contents
    from review_memory.memory.report.page import render

    if output and output.suffix not in (".html", ".htm"):
        raise UsageError(f"{output} is not an HTML file. Give a name that ends in .html.")
    with open_store() as store:
        page = render(contents(store)).encode()
        path = (output or store.state_dir / "report.html").absolute()
        if output:
            write_output(store, output, page)
        else:
            write_atomically(path, page)
    if as_json:
        print_json({"path": path, "bytes": len(page)})
    else:
        say(f"Open {path.as_uri()}")
