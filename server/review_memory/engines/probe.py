"""One tiny question, to learn whether an engine can answer at all."""

import anyio

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.text import counted, one_line, shorten
from review_memory.engines.choice import configured_engine
from review_memory.engines.model import Busy, Rejected, Reply
from review_memory.engines.run import _connect, quiet_libraries
from review_memory.engines.stage import AGENT_ENGINE

_INSTRUCTIONS = "Reply with the one word that you are asked for."
_QUESTION = "Say: ready"
_MOST_TOKENS = 2048  # A reasoning model thinks first.


def ask_once(name: str | None = None) -> str:
    """Say what came back, or raise `ReviewMemoryError` with the cause. Nothing from the repository is sent."""
    engine = configured_engine(name)
    if engine is None or engine.name in (AGENT_ENGINE, OFFLINE_ENGINE):
        raise ReviewMemoryError("No model is set. Name one with --engine claude, codex, opencode or PROVIDER:MODEL.")

    async def ask() -> Reply:
        async with _connect(engine) as model:
            return await model.ask(_INSTRUCTIONS, _QUESTION, _MOST_TOKENS)

    try:
        with quiet_libraries():
            reply = anyio.run(ask)
    except (Busy, Rejected) as failure:
        raise ReviewMemoryError(f"{engine.name} did not answer: {str(failure).rstrip('.')}.") from None
    if not reply.text.strip():
        raise ReviewMemoryError(f"{engine.name} gave an empty answer. Try another model.")
    return f'{engine.name} answered "{shorten(one_line(reply.text), 40)}" for {counted(reply.usage.tokens, "token")}'
