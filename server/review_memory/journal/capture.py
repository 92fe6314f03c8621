"""Noting that a conversation went idle. Nothing here reads its text or waits for the store's lock."""

from datetime import datetime

from pydantic import AwareDatetime

from review_memory.core.records.record import Identified, now
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest
from review_memory.journal.events import record_event
from review_memory.journal.folder import best_effort


class Captured(Identified):
    client: str
    session_id: str
    at: AwareDatetime


def _captures(store: Store) -> Folder[Captured]:
    return store.state("captured", Captured)


def record_idle(store: Store, client: str, session_id: str) -> None:
    capture = Captured(id=digest(client, session_id)[:16], client=client, session_id=session_id, at=now())
    with best_effort(store):
        if _captures(store).readable(capture.id) != capture:  # A plugin that is loaded twice reports twice.
            record_event(store, "captured", client=client, session_id=session_id)
            _captures(store).put_many([capture])


def waiting_conversations(store: Store) -> list[Captured]:
    """Conversations that went idle since they were last collected, oldest first."""
    return sorted(_captures(store).all(), key=lambda capture: capture.at)


def mark_collected(store: Store, client: str, started: datetime) -> None:
    done = (each for each in waiting_conversations(store) if each.client == client and each.at <= started)
    _captures(store).delete(*(capture.id for capture in done))


def daily_hint(store: Store) -> str | None:
    """A line for the person while conversations wait, given to one caller a day."""
    with best_effort(store):
        waiting = len(_captures(store).keys())
        if waiting and _claim_today(store):
            return f"review-memory: {counted(waiting, 'conversation')} to learn from. Run /review-memory when it suits."
    return None


def _claim_today(store: Store) -> bool:
    today = store.state_dir / f"hinted-{now().astimezone():%Y-%m-%d}"
    try:
        today.touch(exist_ok=False)
    except FileExistsError:
        return False
    for earlier in set(store.state_dir.glob("hinted-*")) - {today}:
        earlier.unlink(missing_ok=True)
    return True
