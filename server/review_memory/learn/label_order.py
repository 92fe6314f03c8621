"""Which threads to label next. A rule needs a second occasion, so look where one is likely."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice

from review_memory.core.records.item import FROM_PULLS, Item, promise
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.records.record import Identified
from review_memory.core.store.queries import count_labelled_by_model, ids_to_label, surest_lesson_ids
from review_memory.core.store.store import Store
from review_memory.core.words import stems

FIRST_ROUND = 150  # These go by promise alone, to find lessons to look for.
_ONE_PACKET = 40  # So few are all labelled at once, in any order.
_MOST_CANDIDATES = 1000  # The head of the queue, which is found without sorting the rest.
_MOST_LESSONS = 400
_THREAD = 2000
_EARLY = 600
_PROMISE_SHARE = 0.02  # Enough to keep an author's aside behind a reviewer's request.


class LabelOrder(Identified):
    """The head of the queue, as it was ranked when the store held so many labels and items."""

    labelled: int
    items: int
    best_first: tuple[str, ...]

    def holds(self, labelled: int, items: int) -> bool:
        """Ranking takes a moment, and new lessons change it less and less."""
        growth = 1.2 if self.labelled < _EARLY else 3
        return items == self.items and self.labelled <= labelled < self.labelled * growth


def label_order(store: Store, engine: str) -> Iterator[str]:
    """Every id that is due, the most useful first."""
    by_promise = ids_to_label(store, engine)
    labelled = count_labelled_by_model(store)
    if engine == OFFLINE_ENGINE or labelled < FIRST_ROUND:
        return by_promise
    head = list(islice(by_promise, _MOST_CANDIDATES))
    if len(head) <= _ONE_PACKET:
        return iter(head)
    places = {name: place for place, name in enumerate(_ranked(store, head, labelled))}
    head.sort(key=lambda name: places.get(name, len(places)))
    return chain(head, by_promise)


def _ranked(store: Store, candidates: Sequence[str], labelled: int) -> tuple[str, ...]:
    saved, items = store.state("label-order", LabelOrder), store.items.count()
    order = saved.readable("model")
    if not order or not order.holds(labelled, items):
        best_first = _by_resemblance(store, list(store.items.many(candidates)))
        order = LabelOrder(id="model", labelled=labelled, items=items, best_first=best_first)
        saved.put_many([order])
    return order.best_first


def _by_resemblance(store: Store, candidates: Sequence[Item]) -> tuple[str, ...]:
    """What a person said here stays first. A thread counts by the surest like lesson of another pull request."""
    import numpy as np

    from review_memory.learn.clustering import tfidf

    taught, documents, confidences = [], [], []
    for labeling in store.labels.many(surest_lesson_ids(store, _MOST_LESSONS)):
        if item := store.items.readable(labeling.id):
            taught.append(item)
            documents.append(stems(labeling.lesson) + _thread_stems(item))
            confidences.append(labeling.confidence)
    if not taught or not candidates:
        return ()
    rows = tfidf([*documents, *map(_thread_stems, candidates)])
    likeness = (rows[len(taught) :] @ rows[: len(taught)].T).toarray() * confidences
    likeness *= np.not_equal.outer([item.occasion for item in candidates], [item.occasion for item in taught])
    likeness *= np.equal.outer([item.repository for item in candidates], [item.repository for item in taught])
    scores = likeness.max(axis=1) + [_PROMISE_SHARE * promise(item) for item in candidates]
    scores += [item.source_type not in FROM_PULLS for item in candidates]
    return tuple(candidates[number].id for number in np.argsort(-scores, kind="stable"))


def _thread_stems(item: Item) -> list[str]:
    return stems(" ".join(comment.text for comment in item.comments)[:_THREAD])
