"""Codex: what `init` gives it."""

from review_memory.clients.setup.contents import (
    CALL_SECONDS,
    SERVER,
    STDIO,
    UNGUARDED,
    Client,
    Settings,
    TomlTable,
    shipped,
)


def client() -> Client:
    server = TomlTable(("mcp_servers", SERVER), {**STDIO, "startup_timeout_sec": 30, "tool_timeout_sec": CALL_SECONDS})
    return Client(
        title="Codex",
        files=lambda: shipped("skills", ".agents/skills"),
        settings=(Settings((".codex/config.toml",), (server,), blank=""),),
        next_step="Restart Codex, trust this project, and ask it to learn from your reviews.",
        caveat=UNGUARDED.format("Codex"),
    )
