"""`review-memory collect`"""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import wraps
from typing import Any

import click

from review_memory.cli.output import json_option, note, note_failure, open_store, print_json, progress_bar, say
from review_memory.collect.run import Collected, CollectOptions, PartlyCollected
from review_memory.core.records.record import now
from review_memory.core.text import counted
from review_memory.memory.intake import collect


def _since(_context: click.Context, _option: click.Parameter, value: str | None) -> datetime | None:
    if value is None:
        return None
    if age := re.fullmatch(r"(\d{1,4})([dw])", value):
        return now() - timedelta(days=int(age[1]) * (7 if age[2] == "w" else 1))
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        raise click.BadParameter("give a date such as 2026-01-31, or an age such as 90d or 12w.") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def collect_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add --since, --pr and --limit to a command, which receives them as `options: CollectOptions`."""

    @click.option("--since", metavar="WHEN", callback=_since, help="From a forge: only since 2026-01-31, or 90d.")
    @click.option("--pr", "prs", type=click.IntRange(1), multiple=True, metavar="N", help="From a forge: only this PR.")
    @click.option("--limit", type=click.IntRange(1), metavar="N", help="From a forge: the newest N threads.")
    @wraps(function)
    def with_options(since: datetime | None, prs: tuple[int, ...], limit: int | None, **others: Any) -> None:
        function(options=CollectOptions(since=since, prs=prs, limit=limit), **others)

    return with_options


def show_collected(collected: Collected) -> None:
    new = counted(collected.new, "new thread")
    say(f"Collected {new}; {collected.updated:,} updated, {collected.unchanged:,} unchanged.")
    for title, counts in (("Skipped", collected.skipped), ("Redacted", collected.redacted)):
        if counts:
            ranked = sorted(counts.items(), key=lambda entry: -entry[1])
            say(f"{title}: {', '.join(f'{name} {count:,}'.replace('_', ' ') for name, count in ranked)}.", "dim")
    if collected.set_aside:
        threads = counted(collected.set_aside, "thread")
        say(f"Set aside {threads} for giving an AI instructions. `review-memory status` lists them.", "yellow")
    for sentence in collected.notes:
        note(sentence)


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--text", metavar="NOTE", help="Collect this note.")
@collect_options
@json_option
def command(sources: tuple[str, ...], text: str | None, options: CollectOptions, as_json: bool) -> None:
    """Read review threads, conversations or a note into the inbox. No model is used.

    \b
    A SOURCE is one of:
      github, gitlab, gitea    this clone's project, live
      a PR or MR URL           that pull request, live
      opencode, claude, codex, gemini
                               your corrections to that agent in this repository
      a file, a folder or -    a forge's JSON export, CSV, notes, a transcript or a teammate's export
    """
    with open_store() as store:
        try:
            with progress_bar("Collecting") as progress:
                collected = collect(store, sources, text=text, options=options, progress=progress)
        except PartlyCollected as partly:
            if as_json:
                print_json(partly.collected.model_dump() | {"error": str(partly)})
            elif partly.collected != Collected():
                show_collected(partly.collected)
            note_failure(partly, partly.exit_code)
            raise click.exceptions.Exit(partly.exit_code) from None
    if as_json:
        print_json(collected)
        return
    show_collected(collected)
    if collected.new or collected.updated:
        note("Next: review-memory label", "dim")
