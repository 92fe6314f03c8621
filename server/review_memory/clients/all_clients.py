"""Every client, by the name that `init --client` takes."""

from review_memory.clients import claude, codex, cursor, gemini, opencode

CLIENTS = {
    "opencode": opencode.client(),
    "claude": claude.client(),
    "cursor": cursor.client(),
    "codex": codex.client(),
    "gemini": gemini.client(),
}
