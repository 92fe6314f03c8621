"""Compressing old logs and pages where they are. Search and rebuild read them as before."""

import re
from datetime import date, timedelta
from pathlib import Path

from review_memory.domain.journal import is_our_page
from review_memory.domain.record import Frozen, now
from review_memory.journal.events import event_logs
from review_memory.journal.folder import archived, journal_dir, pages, read_plain, write_plain
from review_memory.store.store import Store

KEPT_DAYS = 90

_DATED = re.compile(r"/(\d{4})-?(\d\d)-?(\d\d)")


class Archived(Frozen):
    archived: int
    bytes_saved: int


def archive(store: Store) -> Archived:
    """Another tool's files stay as they are, since it could not read them compressed."""
    journal, cutoff = journal_dir(store), now().date() - timedelta(days=KEPT_DAYS)
    with store.lock():
        logs = event_logs(store)
        old = (path for path in (*logs, *pages(journal)) if path.suffix != ".gz" and _before(journal, path, cutoff))
        saved = [_compress(path) for path in old if path in logs or is_our_page(path.read_bytes())]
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
