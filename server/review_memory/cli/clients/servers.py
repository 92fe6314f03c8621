"""`review-memory serve` and `bridge`: what an agent, its plugin or its hook starts."""

import json
import os
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path

import click

from review_memory.core.errors import ReviewMemoryError


@click.command()
@click.option(
    "--allow",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Let `collect` read this folder too, beside the repository.",
)
def serve_command(folders: tuple[Path, ...]) -> None:
    """Run the MCP server over stdio, for the repository that holds the current folder."""
    _require_streams()
    from review_memory.mcp_server.server import build_server

    build_server(Path.cwd(), folders).run()


@click.command()
@click.option("--claude-hook", is_flag=True, help="Answer one Claude Code hook payload instead.")
@click.option("--hook", type=click.Choice(["claude", "codex", "gemini"]), help="The same, for this client.")
def bridge_command(claude_hook: bool, hook: str | None) -> None:
    """Answer an editor plugin's requests, as JSON lines, until standard input closes."""
    _require_streams()
    if claude_hook or hook:
        _answer_hook(hook or "claude")
    else:
        _serve()


def _require_streams() -> None:
    if sys.stdin is None or sys.stdout is None:
        raise ReviewMemoryError(
            "Standard input or output is closed, and this command talks over both. "
            "A coding agent starts it; `review-memory doctor` tries it for you."
        )


def _serve() -> None:
    from review_memory.clients.bridge.loop import serve

    replies = sys.stdout.buffer
    with redirect_stdout(sys.stderr), suppress(BrokenPipeError):  # A stray print must not pass for a reply.
        serve(sys.stdin.buffer, replies, Path.cwd())


def _answer_hook(client: str) -> None:
    from review_memory.clients.hook_protocol import DIALECTS, answer

    project = os.environ.get("CLAUDE_PROJECT_DIR") if client == "claude" else None
    reply = answer(DIALECTS[client], sys.stdin.buffer.read(), Path(project) if project else None)
    if reply:
        click.echo(json.dumps(reply))
