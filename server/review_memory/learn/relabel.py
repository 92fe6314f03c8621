"""A person's correction of a label. It lives in the ledger and outranks every engine."""

from collections.abc import Sequence

from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.item import Item
from review_memory.core.records.labeling import NOISE, PERSON, Label, LabelEvidence, Labeling
from review_memory.core.records.record import now
from review_memory.core.store.brought_back import bring_back
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.journal.events import record_event


def relabel(
    store: Store, item_id: str, labels: Sequence[Label], lesson: str | None = None, *, vouched: Item | None = None
) -> Labeling:
    """Replace an item's labels. Its lesson stays unless another is given.

    `vouched` is the set-aside item that a person at a terminal asked to bring back.
    """
    if "noise" in labels and (lesson or set(labels) != {"noise"}):
        raise UsageError("`noise` stands alone: it takes no other label and no lesson.")
    if lesson:
        from review_memory.core.redaction.redactor import Redactor

        lesson = one_line(Redactor(store.config.collect.redact).clean(strip_hidden(lesson)))
    with store.lock():
        item = _require(store, item_id)
        correction = Labeling(id=item.id, revision=item.revision, labels=(NOISE,), engine=PERSON, labeled_at=now())
        if "noise" not in labels:
            if item.set_aside and item != vouched:
                raise ReviewMemoryError(
                    f"Item {item.id} is set aside ({item.set_aside}) and cannot be evidence. "
                    "A person can bring it back by running `review-memory relabel` in a terminal."
                )
            earlier = store.labels.readable(item.id) or correction
            correction = correction.model_copy(update=_lasting(item, earlier, labels, lesson))
            if item.set_aside:
                bring_back(store, item)
        store.corrections.put(correction)
        store.labels.put(correction)
        record_event(store, "relabel", item=item.id, labels=list(labels))
    return correction


def restore_corrections(store: Store) -> None:
    """Apply the ledger again: `git clean` removes labels, and a new reply must not undo a person's word."""
    behind = []
    for correction in store.corrections.all():
        item = store.items.readable(correction.id)
        if not item:
            continue
        current = correction.model_copy(update={"revision": item.revision})
        if store.labels.readable(item.id) != current:
            behind.append(current)
    store.labels.put_many(behind)


def _require(store: Store, item_id: str) -> Item:
    if item := store.items.get(item_id):
        return item
    raise ReviewMemoryError(
        f"There is no item {item_id!r}. `review-memory show PROPOSAL` lists the ids of a proposal's evidence."
    )


def _lasting(item: Item, earlier: Labeling, labels: Sequence[Label], lesson: str | None) -> dict[str, object]:
    lesson = lesson or earlier.lesson
    if not lesson:
        raise UsageError(f'Item {item.id} has no lesson yet. Say what it teaches with --lesson "One sentence."')
    first_words = item.comments[0].text if item.comments else item.raw_text
    opening = shorten(one_line(first_words), 200)
    quote = next((label.evidence for label in earlier.labels if label.evidence), opening)
    return {
        "labels": tuple(LabelEvidence(label=name, evidence=quote) for name in dict.fromkeys(labels)),
        "lesson": lesson,
        "confidence": 1.0,
        "policy": earlier.policy,
    }
