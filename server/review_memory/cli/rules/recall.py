"""`review-memory recall`."""

from pathlib import Path
from typing import get_args

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.core.records.labeling import Label
from review_memory.core.text import counted
from review_memory.rules.files.rule_lines import marker, scoped_item
from review_memory.rules.recall import recall, record_use


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1)
@click.option("--language", help="Leave out rules that are scoped to other languages.")
@click.option("--label", type=click.Choice([label for label in get_args(Label) if label != "noise"]))
@click.option("--words", default="", help="Only rules that mention some of these words.")
@click.option("--budget", type=click.IntRange(1), metavar="TOKENS", help="Instead of rules.recall_tokens.")
@json_option
def command(
    paths: tuple[str, ...], language: str | None, label: Label | None, words: str, budget: int | None, as_json: bool
) -> None:
    """Show the approved and written rules that apply, the most specific first, within a token budget."""
    here = [str(Path.cwd() / path) for path in paths]
    with open_store() as store:
        found = recall(store, paths=here, language=language, label=label, words=words, budget=budget)
        record_use(store, found)
    if as_json:
        print_json(found)
        return
    for rule in found.rules:
        say(f"- {rule.sentence} {marker(rule.id)}")
    for each in found.written:
        say(f"- {scoped_item(each.rule_text, each.scope)} ({each.path}:{each.line}, {each.id})")
    omitted = found.omitted + found.written_omitted
    if omitted:
        note(f"{counted(omitted, 'more rule')} did not fit the budget. Name a path or --words, or raise --budget.")
    elif not found.rules and not found.written:
        note("No active rule applies.")
    for waiting in found.waiting:
        note(str(waiting), "yellow")
