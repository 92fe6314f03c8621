"""Consent is a person's answer to a card that we wrote: bound to one exact change, good once and for minutes."""

import os
import secrets
import sys
from datetime import timedelta
from typing import TextIO

from pydantic import AwareDatetime

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.proposal import Channel, Delivery
from review_memory.core.records.record import Frozen, Identified, now
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest

LIFETIME = timedelta(minutes=10)

# Coding agents set these for the commands that they run.
_AGENT_SHELL_VARIABLES = (
    "REVIEW_MEMORY_AGENT_SHELL",
    "AGENT",
    "AI_AGENT",
    "OPENCODE",
    "OPENCODE_SESSION_ID",
    "CLAUDECODE",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CURSOR_AGENT",
    "GEMINI_CLI",
)


class Shown(Frozen):
    """What a card put before the person."""

    proposal: str
    channel: Channel
    digest: str
    delivery: Delivery
    fingerprint: str | None  # Of the target. None when the card said that the change cannot be made.
    quoted: tuple[str, ...]


class _Request(Identified):
    shown: Shown
    expires_at: AwareDatetime


def agent_shell_marker() -> str | None:
    """The variable which shows that a coding agent started this process."""
    return next((name for name in _AGENT_SHELL_VARIABLES if os.environ.get(name)), None)


def require_person(action: str = "This") -> None:
    marker = agent_shell_marker()
    if marker:
        raise ReviewMemoryError(
            f"{action} needs a person, and this is a coding agent's shell ({marker} is set). "
            "Ask the person to run the command in a terminal of their own."
        )
    if not (_is_terminal(sys.stdin) and _is_terminal(sys.stdout)):
        raise ReviewMemoryError(f"{action} needs a person at a terminal. Run it in one, with no pipe or redirection.")


def _is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty()


def open_request(store: Store, shown: Shown) -> str:
    """Return the secret that answers this card. Only its hash is stored, so reading the store reveals none."""
    secret = secrets.token_hex(16)
    with store.lock():
        requests = _requests(store)
        requests.delete(*(request.id for request in requests.all() if request.expires_at < now()))
        requests.put(_Request(id=digest(secret), shown=shown, expires_at=now() + LIFETIME))
    return secret


def redeem(store: Store, secret: str) -> Shown | None:
    """Use a request up. None means that it is unknown, already answered or expired."""
    with store.lock():
        request = _requests(store).get(digest(secret))
        _requests(store).delete(digest(secret))
    if request is None or request.expires_at < now():
        return None
    return request.shown


def _requests(store: Store) -> Folder[_Request]:
    return store.state("consent", _Request)
