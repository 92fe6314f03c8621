"""`review-memory serve`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--allow",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Let `collect` read this folder too, beside the repository.",
)
def command(folders: tuple[Path, ...]) -> None:
    """Run the MCP server over stdio, for the repository that holds the current folder."""
    from review_memory.mcp_server.server import build_server

    build_server(Path.cwd(), folders).run()
