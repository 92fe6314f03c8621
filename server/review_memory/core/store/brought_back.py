"""Threads that were set aside, and that a person read and brought back."""

from collections.abc import Iterable

from review_memory.core.records.item import Comment, Item, Thread
from review_memory.core.records.record import Identified
from review_memory.core.redaction.injection import instructs_an_ai
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest

INSTRUCTS_AN_AI = "addresses an AI with instructions"
_TO_OWN_AGENT = ("correction", "failure", "rating", "learning")


class BroughtBack(Identified):
    """A person vouches for the words that they could read, so a new or edited comment is judged afresh."""

    comments: tuple[str, ...]  # Digests.


def bring_back(store: Store, item: Item) -> None:
    _ledger(store).put(BroughtBack(id=item.id, comments=digests(item.comments)))
    store.items.put(item.model_copy(update={"set_aside": None}))


def why_set_aside(store: Store, thread: Thread) -> str | None:
    own_agent = thread.source_type in _TO_OWN_AGENT
    hostile = [each for each in thread.comments if instructs_an_ai(each.text, path=thread.path, to_own_agent=own_agent)]
    if not hostile:
        return None
    vouched = _ledger(store).readable(thread.id)
    return None if vouched and set(digests(hostile)) <= set(vouched.comments) else INSTRUCTS_AN_AI


def digests(comments: Iterable[Comment]) -> tuple[str, ...]:
    return tuple(digest("comment", comment.text)[:24] for comment in comments)


def _ledger(store: Store) -> Folder[BroughtBack]:
    return store.ledger("brought-back", BroughtBack)
