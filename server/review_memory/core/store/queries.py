"""Every question that is put to the index about items and labels."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from review_memory.core.records.item import FROM_PULLS, Item
from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.store import Store

_AMONG = "IN (SELECT value FROM json_each(?))"  # One parameter, however long the list.
_FROM_PULLS = f"source_type IN ({', '.join(map(repr, FROM_PULLS))})"
_LESSONS = "labels WHERE has_lesson AND confidence >= ?"
_UNLABELLED = (
    "items LEFT JOIN labels USING (id) "
    "WHERE set_aside IS NULL AND (labels.id IS NULL OR labels.revision != items.revision)"
)
_USABLE = "items LEFT JOIN labels USING (id) WHERE set_aside IS NULL"
_DRAFT = f"engine = '{OFFLINE_ENGINE}'"
_CHANGED = "labels.revision != items.revision"
_FIRST_PAGE = 1000


class LabelledThread(NamedTuple):
    id: str
    occasion: str
    repository: str
    said_at: datetime


def count_unlabelled(store: Store) -> int:
    """Threads with no label, or with one from before their latest reply."""
    return store.index.count(_UNLABELLED)


def count_labelled_offline(store: Store) -> int:
    return store.index.count(f"labels WHERE {_DRAFT}")


def count_lessons(store: Store) -> int:
    return store.index.count(_LESSONS, [store.config.label.confidence_floor])


def count_by_status(store: Store) -> dict[str, int]:
    return dict(store.index.query("SELECT status, count(*) FROM proposals GROUP BY status"))


def lesson_ids(store: Store, floor: float) -> list[str]:
    return store.index.column(f"SELECT id FROM {_LESSONS} ORDER BY id", [floor])


def count_labelled_by_model(store: Store) -> int:
    return store.index.count(f"labels WHERE NOT {_DRAFT}")


def surest_lesson_ids(store: Store, limit: int = -1, least: float = 0) -> list[str]:
    """Of a model's or a person's lessons."""
    floor = max(store.config.label.confidence_floor, least)
    query = f"SELECT id FROM {_LESSONS} AND NOT {_DRAFT} ORDER BY confidence DESC, id LIMIT ?"
    return store.index.column(query, [floor, limit])


def policy_lesson_ids(store: Store) -> list[str]:
    """Of the lessons that a model took for somebody's standing rule."""
    query = f"SELECT id FROM {_LESSONS} AND policy AND NOT {_DRAFT} ORDER BY id"
    return store.index.column(query, [store.config.label.confidence_floor])


def lesson_versions(store: Store) -> dict[str, str]:
    """By id, a text that changes whenever a lesson's label or thread does."""
    query = (
        "SELECT id, labels.signature || items.signature FROM items JOIN labels USING (id) "
        "WHERE has_lesson AND confidence >= ?"
    )
    return dict(store.index.query(query, [store.config.label.confidence_floor]))


def lesson_signatures(store: Store) -> dict[str, str]:
    """Of the labels that hold a lesson, however unsure."""
    return dict(store.index.query("SELECT id, signature FROM labels WHERE has_lesson"))


def count_to_label(store: Store, engine: str) -> int:
    return store.index.count(_queued(engine))


def ids_to_label(store: Store, engine: str) -> Iterator[str]:
    """The most promising first. A packet needs only the head of the queue, which is found without sorting the rest."""
    query = f"SELECT id FROM {_queued(engine)} ORDER BY promise DESC, said_at DESC, id LIMIT ?"
    head = store.index.column(query, [_FIRST_PAGE])
    yield from head
    if len(head) == _FIRST_PAGE:
        given = set(head)
        yield from (key for key in store.index.column(query, [-1]) if key not in given)


def _queued(engine: str) -> str:
    """A model redoes the offline engine's labels. The offline engine redoes only its own."""
    joiner = "AND" if engine == OFFLINE_ENGINE else "OR"
    return f"{_USABLE} AND (engine IS NULL OR ({_DRAFT} {joiner} {_CHANGED}))"


def stored_ids(store: Store, ids: Iterable[str]) -> list[str]:
    """Those of `ids` that name an item."""
    return store.index.column(f"SELECT id FROM items WHERE id {_AMONG}", [json.dumps(list(ids))])


def ids_on_occasions(store: Store, occasions: Iterable[str]) -> list[str]:
    return store.index.column(f"SELECT id FROM items WHERE occasion {_AMONG}", [json.dumps(list(occasions))])


def items_of_project(store: Store, project: str) -> Iterator[Item]:
    return store.items.select("WHERE repository = ?", [project])


def items_with_occasion_containing(store: Store, text: str) -> Iterator[Item]:
    """In order of arrival."""
    return store.items.select("WHERE instr(occasion, ?) ORDER BY rowid", [text])


def review_threads(store: Store) -> Iterator[Item]:
    return store.items.select("WHERE source_type = 'review_thread'")


def set_aside_items(store: Store) -> Iterator[Item]:
    return store.items.select("WHERE set_aside IS NOT NULL ORDER BY id")


def newest_set_aside(store: Store, limit: int) -> Iterator[Item]:
    return store.items.select("WHERE set_aside IS NOT NULL ORDER BY said_at DESC LIMIT ?", [limit])


def count_set_aside(store: Store) -> int:
    return store.index.count("items WHERE set_aside IS NOT NULL")


def reviewed_projects(store: Store) -> set[str]:
    """The projects that any item from a pull request belongs to."""
    return set(store.index.column(f"SELECT DISTINCT repository FROM items WHERE {_FROM_PULLS}"))


def pull_thread_revisions(store: Store) -> dict[str, str]:
    """By id, of the items from pull requests that are not set aside."""
    return dict(store.index.query(f"SELECT id, revision FROM items WHERE set_aside IS NULL AND {_FROM_PULLS}"))


def labelled_pull_threads(store: Store) -> list[LabelledThread]:
    """The newest first."""
    rows = store.index.query(
        "SELECT id, occasion, repository, said_at FROM items JOIN labels USING (id) "
        f"WHERE {_FROM_PULLS} ORDER BY said_at DESC"
    )
    return _threads(rows)


def unlabelled_occasions(store: Store) -> set[str]:
    """Those with a thread that has never been labelled."""
    return set(store.index.column(f"SELECT DISTINCT occasion FROM {_USABLE} AND labels.id IS NULL"))


def first_pull_threads(store: Store) -> list[LabelledThread]:
    """The first thread of each pull request, whether or not it has a label."""
    rows = store.index.query(
        "SELECT id, occasion, repository, min(said_at) FROM items "
        f"WHERE set_aside IS NULL AND {_FROM_PULLS} GROUP BY occasion"
    )
    return _threads(rows)


def _threads(rows: Iterable[tuple[str, str, str, float]]) -> list[LabelledThread]:
    return [
        LabelledThread(key, occasion, repository, datetime.fromtimestamp(said_at, UTC))
        for key, occasion, repository, said_at in rows
    ]
