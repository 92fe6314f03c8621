"""The file that `export` writes for teammates: JSON Lines, one record a line under a key that names its kind."""

from collections.abc import Iterator

from review_memory.domain.item import Found, Item, Thread
from review_memory.domain.labeling import Labeling
from review_memory.domain.proposal import Proposal
from review_memory.domain.record import FORMAT
from review_memory.sources.decoding import Unreadable
from review_memory.sources.payload import Payload, Place

Judgment = Labeling | Proposal

_TAG = "review_memory"


def recognises(record: Payload) -> bool:
    return _TAG in record


def read(record: Payload, _: Place) -> Iterator[Found | Judgment]:
    if record[_TAG] > FORMAT:
        raise Unreadable(f"has format {record[_TAG]}, and this release reads {FORMAT}. Upgrade review-memory.")
    yield from ()
