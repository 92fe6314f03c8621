"""What the plugin does around a conversation: note that it went idle, and bring the rules that apply."""

from review_memory.journal.capture import daily_hint, record_idle
from review_memory.store.store import Store


def idle(store: Store, *, session: str) -> dict[str, str | None]:
    record_idle(store, "opencode", session)
    return {"hint": daily_hint(store)}
