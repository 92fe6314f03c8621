"""Cursor: what `init` gives it."""

from review_memory.clients.setup.contents import MCP_SERVER, UNGUARDED, Client, Settings, shipped


def client() -> Client:
    return Client(
        title="Cursor",
        files=lambda: shipped("skills", ".cursor/skills"),
        settings=(Settings((".cursor/mcp.json",), (MCP_SERVER,)),),
        next_step="Switch the review-memory server on in Cursor's settings, and ask it to learn from your reviews.",
        caveat=UNGUARDED.format("Cursor"),
        signs=(".cursor", ".cursorrules"),
    )
