"""Turning any failure into a message and an exit code."""

import sys
import tempfile
import traceback

import click

from review_memory.cli.output import note_failure, print_json
from review_memory.domain.errors import explain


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
