"""A person's explicit rating of the agent's work."""

from review_memory.collect.ingest import ingest
from review_memory.core.errors import UsageError
from review_memory.core.records.journal import LOW_RATING, Rating
from review_memory.core.records.record import Frozen, now
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.journal.capture import waiting_conversations
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh
from review_memory.journal.ratings import ratings

_SAME_SITTING_SECONDS = 3600


class Rated(Frozen):
    rating: int
    item: str | None  # The evidence that it became.
    message: str


def rate(store: Store, rating: int, reason: str = "", session_id: str | None = None) -> Rated:
    """Record a rating from 1 to 10. A low one with a reason is also evidence."""
    if not 1 <= rating <= 10:
        raise UsageError(f"A rating runs from 1 (bad) to 10 (good), so {rating} is not one. Try `rate 3 REASON`.")
    at = now()
    session_id = session_id or _latest_conversation(store)
    reason = Redactor(store.config.collect.redact).clean(reason).strip()
    # A call that is retried, or made by a plugin that is loaded twice, counts once. So do the same words on one day.
    period = f"{at:%Y-%m-%d}" if reason else f"{at:%Y-%m-%d %H:%M}"
    key = digest("rating", period, session_id or "", str(rating), reason)[:10]
    given = Rating(id=key, at=at, rating=rating, reason=reason, author=store.repo.person, session_id=session_id)
    with store.lock():
        record_event(store, "rated", id=key, rating=rating, session_id=session_id)
        thread = given.as_evidence(store.repo.project)
        refused = thread is None or bool(ingest(store, [thread]).skipped)
        if thread and refused:
            given = given.model_copy(update={"reason": ""})
        ratings(store).put(given)
    refresh(store)
    message = f"Rated {rating}/10."
    if not refused:
        message += f" The reason is now evidence ({key})."
    elif thread:
        message += " The reason was not kept: collect passes over it, as it does once you or it are forgotten."
    elif rating <= LOW_RATING:
        message += " With a reason, a low rating becomes evidence."
    return Rated(rating=rating, item=None if refused else key, message=message)


def _latest_conversation(store: Store) -> str | None:
    """A rating and a correction in one conversation must not count as two occasions."""
    for conversation in reversed(waiting_conversations(store)):
        if (now() - conversation.at).total_seconds() < _SAME_SITTING_SECONDS:
            return conversation.session_id
    return None
