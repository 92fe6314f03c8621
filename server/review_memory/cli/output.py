"""Printing, failures included. All goes out as plain text, so outside text is never markup or an escape code."""

import json
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click
from pydantic_core import to_jsonable_python

from review_memory.core.errors import DamagedRecord, StoppedPartWay, explain
from review_memory.core.store.store import Store
from review_memory.core.text import is_web_link, strip_hidden
from review_memory.memory.scrub_due import scrub_before_use

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

_READ_NO_EVIDENCE = ("recall", "rules", "verify", "init")

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def plain(text: str, style: str = "") -> "Text":
    from rich.text import Text

    return Text(_harmless(text), style=style)


def say(text: str = "", style: str = "") -> None:
    _print(text, style, stderr=False)


def note(text: str, style: str = "") -> None:
    """Progress, hints and warnings go to stderr, so that stdout stays one JSON object."""
    _print(text, style, stderr=True)


def note_failure(message: object, exit_code: int) -> None:
    note(f"{'stopped' if exit_code == StoppedPartWay.exit_code else 'error'}: {message}", "red")


def _print(text: str, style: str, *, stderr: bool) -> None:
    stream = sys.stderr if stderr else sys.stdout
    if style and stream.isatty():
        console(stderr=stderr).print(plain(text, style), soft_wrap=True)
    else:  # Importing rich is a sixth of a quick command's time.
        print(_harmless(text), file=stream, flush=True)


def _harmless(text: str) -> str:
    return strip_hidden(text).replace("\r", "")


def print_rows(rows: Iterable[tuple[str, str, str]], indent: int = 10) -> None:
    """Print (heading, text, style) rows, with each text wrapped beside its heading.

    Each call has a fixed cost, so pass a whole list in one.
    """
    from rich.segment import Segment, Segments

    screen = console()
    width = max(screen.width - indent, 20)
    heading_style = screen.get_style("cyan")
    segments = []
    for heading, text, style in rows:
        text_style = heading_style + screen.get_style(style) if style else heading_style
        margin = _harmless(heading.ljust(indent))
        for line in _wrapped(text, screen, width):
            segments += [Segment(margin, heading_style), Segment(line, text_style), Segment.line()]
            margin = " " * indent
    screen.print(Segments(segments), soft_wrap=True)


def _wrapped(text: str, screen: "Console", width: int) -> list[str]:
    is_link = " " not in text and is_web_link(text)  # Cut in two, it could be neither clicked nor copied.
    if (is_link or len(text) <= width) and text.isascii() and text.isprintable():  # Rich is slow even for what fits.
        return [text.rstrip()]
    return [line.plain.rstrip() for line in plain(text).wrap(screen, width)]


def print_json(result: object) -> None:
    click.echo(json.dumps(to_jsonable_python(result), indent=1))


@contextmanager
def open_store(*, load_config: bool = True, dry_run: bool = False) -> Iterator[Store]:
    """The current repository's store, or a copy for a dry run. Whatever it had to skip is reported on the way out."""
    with Store.open() as store:
        if load_config:
            _ = store.config  # A bad setting stops the command before it has done anything.
        try:
            if dry_run:
                from review_memory.core.store.scratch import scratch_copy

                with scratch_copy(store) as copy:
                    yield copy
            else:
                context = click.get_current_context(silent=True)
                if load_config and context and context.info_name not in _READ_NO_EVIDENCE:
                    scrub_before_use(store)
                yield store
        except DamagedRecord as error:
            store.warnings[:] = [each for each in store.warnings if each != str(error)]  # It is said as the error.
            raise
        finally:
            for warning in store.warnings:
                note(f"warning: {warning}", "yellow")


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `report(done, total)`, which draws on a terminal and is silent elsewhere."""
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    screen = console(stderr=True)
    columns = (TextColumn(description, markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def report_failure(error: Exception) -> int:
    if isinstance(error, click.exceptions.NoArgsIsHelpError):
        click.echo(error.format_message())
        return 0
    if isinstance(error, click.ClickException):
        error.show()
        return _with_json(error.format_message(), error.exit_code)
    if isinstance(error, click.Abort):
        message, code = "Interrupted. Finished work is saved; run the command again to carry on.", 3
    elif expected := explain(error):
        message, code = str(expected), expected.exit_code
    else:
        message, code = _log_bug(error), 1
    note_failure(message, code)
    return _with_json(message, code)


def _with_json(message: str, code: int) -> int:
    if "--json" in sys.argv[1:]:
        print_json({"error": message})
    return code


def _log_bug(error: Exception) -> str:
    message = f"review-memory hit a bug ({type(error).__name__})."
    try:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", errors="replace", prefix="review-memory-", suffix=".log", delete=False
        ) as log:
            traceback.print_exception(error, file=log)
    except OSError:
        return message
    return f"{message} Please report it, with {log.name}."
