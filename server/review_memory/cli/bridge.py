"""`review-memory bridge`: what the editor plugins start."""

import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import click

from review_memory.bridge.loop import serve


@click.command()
def command() -> None:
    """Answer an editor plugin's requests, as JSON lines, until standard input closes."""
    replies = sys.stdout.buffer
    with redirect_stdout(sys.stderr), suppress(BrokenPipeError):  # A stray print must not pass for a reply.
        serve(sys.stdin.buffer, replies, Path.cwd())
