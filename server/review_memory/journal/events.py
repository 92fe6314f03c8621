"""The raw event log, from which the rest of the journal is derived, and compressing what is old."""

import json
import re
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

from review_memory.core.records.journal import is_our_page
from review_memory.core.records.record import FORMAT, Frozen, now
from review_memory.core.store.store import Store
from review_memory.core.text import json_objects
from review_memory.journal.folder import (
    append_line,
    archived,
    best_effort,
    journal_dir,
    pages,
    prepare,
    read_plain,
    write_plain,
)

RAW_FILES = "RAW/????-??-??-events.jsonl"
KEPT_DAYS = 90

_DATED = re.compile(r"/(\d{4})-?(\d\d)-?(\d\d)")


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


class Archived(Frozen):
    archived: int
    bytes_saved: int


def archive(store: Store) -> Archived:
    """Another tool's files stay as they are, since it could not read them compressed."""
    journal = journal_dir(store)
    cutoff = now().date() - timedelta(days=KEPT_DAYS)
    saved = []
    with store.lock():
        logs = event_logs(store)
        for path in (*logs, *pages(journal)):
            if path.suffix == ".gz" or not _before(journal, path, cutoff):
                continue
            if path in logs or is_our_page(path.read_bytes()):
                saved.append(_compress(path))
    return Archived(archived=len(saved), bytes_saved=sum(saved))


def _before(journal: Path, path: Path, cutoff: date) -> bool:
    """By the date in its name: a copy or a rebuild changes a file's own time."""
    dated = _DATED.search(path.relative_to(journal).as_posix())
    return dated is not None and "-".join(dated.groups()) < cutoff.isoformat()


def _compress(path: Path) -> int:
    content, target = path.read_bytes(), archived(path)
    earlier = read_plain(target) if path.suffix == ".jsonl" and target.exists() else b""
    write_plain(target, earlier if earlier.endswith(content) else earlier + content, sync=True)
    path.unlink()
    return len(content) - target.stat().st_size
