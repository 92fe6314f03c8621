"""The raw event log, from which the rest of the journal is derived."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from review_memory.domain.json_lines import json_objects
from review_memory.domain.record import FORMAT, now
from review_memory.journal.folder import append_line, best_effort, journal_dir, prepare, read_plain
from review_memory.store.store import Store

RAW_FILES = "RAW/????-??-??-events.jsonl"


def record_event(store: Store, kind: str, **facts: object) -> None:
    """Append one event, without the store's lock. Pass ids, paths and counts, never evidence text."""
    if not store.config.journal:
        return
    at = now()
    line = json.dumps({"format": FORMAT, "timestamp": at.isoformat(), "event": kind, **facts}, default=str)
    with best_effort(store):
        append_line(prepare(store) / "RAW" / f"{at:%Y-%m-%d}-events.jsonl", line)


def event_logs(store: Store) -> list[Path]:
    """Every day's log, archived or not, oldest first."""
    journal = journal_dir(store)
    return sorted([*journal.glob(RAW_FILES), *journal.glob(f"{RAW_FILES}.gz")])


def read_events(log: Path) -> Iterator[dict[str, Any]]:
    """Our events in one log. A torn line, or another tool's, is passed over."""
    return (event for event in json_objects(read_plain(log).splitlines()) if isinstance(event.get("event"), str))
