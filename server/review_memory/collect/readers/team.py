"""The file that `export` writes for teammates: JSON Lines, one record a line under a key that names its kind."""

import json
from collections.abc import Iterator

from review_memory.collect.readers.decoding import Unreadable
from review_memory.core.records.item import FROM_PULLS, Found, Skip, Thread, render_dialogue
from review_memory.core.records.labeling import Labeling
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import FORMAT, Frozen
from review_memory.forges.payload import Payload, Place


class Distilled(Frozen):
    """The lessons that a model has already weighed, as item id to lesson key."""

    lessons: dict[str, str]
    checked: tuple[str, ...] = ()  # The items that it compared with an active rule.


class AsExported(Frozen):
    """The words that the file's labels were given for. This clone may redact more of them."""

    id: str
    text: str


Judgment = Labeling | Proposal | Distilled | AsExported


_TAG = "review_memory"
_ITEM_ID = frozenset("0123456789abcdef")


def shared_line(record: Thread | Judgment) -> bytes:
    """An item goes without its `raw_text`, which the importer renders again."""
    kind = "thread" if isinstance(record, Thread) else type(record).__name__.lower()
    fields = record.model_dump(mode="json", include=set(Thread.model_fields) if kind == "thread" else None)
    return json.dumps({_TAG: FORMAT, kind: fields}, ensure_ascii=False).encode() + b"\n"


def recognises(record: Payload) -> bool:
    return isinstance(record.get(_TAG), int)


def read(record: Payload, _: Place) -> Iterator[Found | Judgment]:
    if record[_TAG] > FORMAT:
        raise Unreadable(f"has format {record[_TAG]}, and this release reads {FORMAT}. Upgrade review-memory.")
    if "thread" in record:
        thread = _thread(Thread.model_validate(record["thread"]))
        yield thread
        if isinstance(thread, Thread):
            yield AsExported(id=thread.id, text=render_dialogue(thread.comments))
    elif "labeling" in record:
        yield Labeling.model_validate(record["labeling"])
    elif "proposal" in record:
        yield Proposal.model_validate(record["proposal"])
    elif "distilled" in record:
        yield Distilled.model_validate(record["distilled"])


def is_item_id(name: str) -> bool:
    return 0 < len(name) <= 64 and _ITEM_ID.issuperset(name)


def _thread(thread: Thread) -> Thread | Skip:
    if not (is_item_id(thread.id) and thread.comments):
        raise ValueError("not an item")
    # A file must not be able to speak as the person at this machine.
    from_forge = thread.source_type in FROM_PULLS and all(each.role != "person" for each in thread.comments)
    return thread.model_copy(update={"format": FORMAT}) if from_forge else Skip(reason="not_from_a_forge")
