"""`review-memory status`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.core.text import counted
from review_memory.memory.status import Standing, project_name, status


@click.command()
@json_option
def command(as_json: bool) -> None:
    """Show what is waiting and what to do next."""
    with open_store() as store:
        standing, project = status(store), project_name(store)
    if as_json:
        print_json(standing)
    else:
        _show(standing, project)


def _show(standing: Standing, project: str) -> None:
    offline = f" ({counted(standing.labelled_offline, 'thread')} labelled offline)" if standing.labelled_offline else ""
    rows = {
        "Repository": project,
        "Evidence": f"{counted(standing.items, 'thread')}, {standing.unlabelled:,} waiting for a label",
        "Lessons": f"{standing.lessons:,}{offline}",
        "Proposals": ", ".join(f"{number:,} {name}" for name, number in standing.proposals.items()) or "none",
        "Rules": f"{standing.rules:,} approved in this checkout; `review-memory rules` also shows written ones",
    }
    if standing.conversations_waiting:
        rows["Waiting"] = f"{counted(standing.conversations_waiting, 'conversation')} not collected yet"
    for heading, text in rows.items():
        say(f"{heading:<12}{text}")
    for waiting in standing.waiting:
        say(f"\n{waiting}", "yellow")
    if standing.set_aside:
        say(
            f"\nSet aside, until a person runs `review-memory relabel` ({standing.set_aside_count:,}):",
            "yellow",
        )
        for item in standing.set_aside:
            say(f"  {item.id}  {item.reason}: {item.source_reference}")
    say(f"\nNext: {standing.next}", "bold")
