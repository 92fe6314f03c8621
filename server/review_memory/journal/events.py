"""The raw event log, from which the rest of the journal is derived."""

import json
from pathlib import Path

from review_memory.domain.record import FORMAT, now
from review_memory.store.files import make_ignored_folder
from review_memory.store.store import Store

JOURNAL_PATH = ".opencode/MEMORY"


def journal_dir(store: Store) -> Path:
    return store.repo.main_root / JOURNAL_PATH


def record_event(store: Store, kind: str, **facts: object) -> None:
    """Append one event. Pass ids, paths and counts, never evidence text."""
    if not store.config.journal:
        return
    at = now()
    raw = make_ignored_folder(journal_dir(store)) / "RAW"
    raw.mkdir(exist_ok=True)
    line = json.dumps({"format": FORMAT, "timestamp": at.isoformat(), "event": kind, **facts})
    with (raw / f"{at:%Y-%m-%d}-events.jsonl").open("ab", buffering=0) as log:
        log.write(line.encode() + b"\n")
