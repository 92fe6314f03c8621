"""`review-memory memory`."""

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.journal import JOURNAL_PATH
from review_memory.core.store.search_index import discard_search_index
from review_memory.core.text import counted
from review_memory.journal.events import KEPT_DAYS, archive
from review_memory.journal.pages import rebuild
from review_memory.journal.search import MOST_RESULTS, search


@click.group("memory")
def command() -> None:
    """Search, archive or rebuild the journal in .opencode/MEMORY."""


@command.command("search", context_settings={"ignore_unknown_options": True})  # A word may be a flag.
@click.argument("words", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, MOST_RESULTS), default=10, show_default=True, help="Results to show.")
@json_option
def search_command(words: tuple[str, ...], limit: int, as_json: bool) -> None:
    """Find evidence, lessons and handoffs that hold all the WORDS."""
    with open_store() as store:
        found = search(store, " ".join(words), limit)
    if as_json:
        print_json(found)
        return
    for hit in found.results:
        is_page = hit.location.startswith(JOURNAL_PATH)
        say(f"{hit.kind}  {hit.title}" if is_page else f"{hit.kind} {hit.id}  {hit.title}", "bold")
        say(f"  {hit.excerpt}")
        say(f"  {hit.location}\n", "dim")
    if not found.results:
        say("Nothing holds all of those words.")


@command.command("archive")
@json_option
def archive_command(as_json: bool) -> None:
    """Gzip what is over 90 days old. It stays searchable."""
    with open_store() as store:
        done = archive(store)
    if as_json:
        print_json(done)
    elif done.archived:
        say(f"Compressed {counted(done.archived, 'file')} over {KEPT_DAYS} days old.")
    else:
        say(f"Nothing over {KEPT_DAYS} days old is left to compress.")


@command.command("rebuild")
@json_option
def rebuild_command(as_json: bool) -> None:
    """Write the derived pages again from RAW and the store."""
    with open_store() as store, store.lock():
        if not store.config.journal:
            raise ReviewMemoryError("The journal is off. Remove `journal = false` from .agent-memory/config.toml.")
        written = rebuild(store)
        discard_search_index(store)
    if as_json:
        print_json({"pages": written})
    else:
        say(f"Rebuilt {counted(written, 'page')} in {JOURNAL_PATH}.")
