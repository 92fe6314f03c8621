"""`review-memory report`."""

from pathlib import Path

import click

from review_memory.cli.output import json_option, open_store, print_json, say
from review_memory.domain.errors import UsageError
from review_memory.report.contents import contents
from review_memory.report.page import render
from review_memory.store.files import write_atomically
from review_memory.store.outputs import write_output


@click.command()
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Instead of a git-ignored file.")
@json_option
def command(output: Path | None, as_json: bool) -> None:
    """Write one self-contained HTML page about the rules, the proposals and their evidence."""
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
