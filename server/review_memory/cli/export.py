"""`review-memory export`"""

from pathlib import Path

import click

from review_memory.cli.output import json_option, note, open_store, print_json, say
from review_memory.domain.text import counted
from review_memory.pipeline.collecting.export import export


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@json_option
def command(file: Path, as_json: bool) -> None:
    """Write review threads, their labels and open proposals to FILE, for teammates to `collect`.

    A name that ends in .gz is packed. Notes, conversations with agents, internal notes and decisions stay here.
    """
    with open_store() as store:
        exported = export(store, file)
    if as_json:
        print_json(exported)
        return
    threads, labels = counted(exported.items, "thread"), counted(exported.labels, "label")
    say(f"Wrote {threads}, {labels} and {counted(exported.proposals, 'proposal')} to {file}.")
    if exported.withheld:
        say(f"Kept back {counted(exported.withheld, 'item')}: private, or set aside.", "dim")
    note(f"A teammate runs: review-memory collect {file.name}", "dim")
