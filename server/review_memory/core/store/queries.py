"""The figures that `status`, the report and the journal must agree on."""

from review_memory.core.store.store import Store

_UNLABELLED = (
    "items LEFT JOIN labels USING (id) "
    "WHERE set_aside IS NULL AND (labels.id IS NULL OR labels.revision != items.revision)"
)


def count_unlabelled(store: Store) -> int:
    """Threads with no label, or with one from before their latest reply."""
    return store.index.count(_UNLABELLED)


def count_lessons(store: Store) -> int:
    return store.index.count("labels WHERE has_lesson AND confidence >= ?", [store.config.label.confidence_floor])


def count_by_status(store: Store) -> dict[str, int]:
    return dict(store.index.query("SELECT status, count(*) FROM proposals GROUP BY status"))
