"""Keeping the derived pages in step with RAW and the store. Only what changed is read and written."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from review_memory.core.records.record import Frozen
from review_memory.core.store.files import write_atomically
from review_memory.core.store.folder import Folder, R
from review_memory.core.store.queries import count_by_status, count_unlabelled, set_aside_items
from review_memory.core.store.store import Store
from review_memory.journal.capture import waiting_conversations
from review_memory.journal.events import event_logs
from review_memory.journal.folder import best_effort, journal_dir, pages, prepare, remove_page, signature_of, write_page
from review_memory.journal.layout import PHASES, Pages, handoff_pages, handoffs, key_of, proposal_pages, security_pages
from review_memory.journal.ratings import list_ratings

# PAI's own STATE files, current-work.json above all, are live: ours have names of their own.
STATE_FILE = "STATE/review-memory.json"
_CONTENTS_FILE = "STATE/review-memory-pages.json"
_FOLDERS = (
    *("RAW", "WORK", "RESEARCH", "SECURITY", "STATE", "SESSIONS", "LEARNING/SIGNALS"),
    *(f"LEARNING/{phase}" for phase in PHASES),
)

_Source = tuple[str, str, Callable[[], Pages]]  # Its name, its signature, and how to render it.
_Rendered = dict[str, tuple[str, tuple[str, ...]]]


class _Contents(Frozen):
    """For each source, the signature that it had when it was rendered, and its pages."""

    sources: _Rendered = {}  # noqa: RUF012 - pydantic copies a default


def refresh(store: Store) -> None:
    """Bring the journal up to date. A failure becomes a warning."""
    if store.config.journal:
        with best_effort(store), store.lock():
            _derive(store, _read_contents(journal_dir(store)))


def rebuild(store: Store) -> int:
    """Render every page again, and return their number."""
    with store.lock():
        return _derive(store, None)


def remove_pages(store: Store, doomed: Iterable[Path]) -> None:
    """Remove these pages, and write again those whose source is still there."""
    journal = journal_dir(store)
    for path in (journal / _CONTENTS_FILE, journal / STATE_FILE, *journal.rglob(".*.????????.tmp")):
        path.unlink(missing_ok=True)
    for path in doomed:
        remove_page(path)
    if store.config.journal:
        rebuild(store)


def _derive(store: Store, before: _Contents | None) -> int:
    journal = prepare(store)
    known = before.sources if before else {}
    for folder in _FOLDERS:
        (journal / folder).mkdir(parents=True, exist_ok=True)
    current = {}
    for name, signature, render in _sources(store):
        if name in known and known[name][0] == signature:
            current[name] = known[name]
            continue
        rendered = render()
        for path, text in rendered.items():
            write_page(journal / path, text)
        current[name] = (signature, tuple(rendered))
    wanted = _pages_of(current)
    if before is None or _pages_of(known) - wanted:
        _remove_outdated(journal, {name.partition("/")[2] for name in current}, wanted)
    list_ratings(store)
    _write_if_changed(journal / STATE_FILE, json.dumps(_state(store), indent=1) + "\n")
    if before is None or current != known:
        _write_if_changed(journal / _CONTENTS_FILE, _Contents(sources=current).model_dump_json())
    return len(wanted)


def _pages_of(sources: _Rendered) -> set[str]:
    found: set[str] = set()
    for _, paths in sources.values():
        found.update(paths)
    return found


def _remove_outdated(journal: Path, keys: set[str], wanted: set[str]) -> None:
    """A page whose source is gone stays: the journal may have come from another clone, and be the only copy."""
    for path in pages(journal):
        if key_of(path) in keys and path.relative_to(journal).as_posix().removesuffix(".gz") not in wanted:
            remove_page(path)


def _sources(store: Store) -> Iterator[_Source]:
    for key, signature in store.proposals.signatures().items():
        yield f"proposal/{key}", signature, partial(_render, store.proposals, key, proposal_pages)
    kept = handoffs(store)
    for key in kept.keys():  # noqa: SIM118 - a folder is no dict
        yield f"handoff/{key}", signature_of(kept.file(key)), partial(_render, kept, key, handoff_pages)
    for log in event_logs(store):
        yield f"log/{log.name}", signature_of(log), partial(_security, store, log)


def _render(folder: Folder[R], key: str, render: Callable[[R], Pages]) -> Pages:
    record = folder.readable(key)
    return render(record) if record else {}


def _security(store: Store, log: Path) -> Pages:
    items = set_aside_items(store)
    that_day = (item for item in items if log.name.startswith(f"{item.captured_at:%Y-%m-%d}"))
    return security_pages(log, [(item.id, item.set_aside or "") for item in that_day])


def _state(store: Store) -> dict[str, object]:
    proposals = count_by_status(store)
    current = [*store.proposals.ranked("approved"), *store.proposals.ranked("pending", limit=3)]
    work = [
        {"proposal": each.key, "status": each.status, "rule_text": each.rule_text, "target": each.suggested_target}
        for each in current
    ]
    waiting = {"conversations": len(waiting_conversations(store)), "unlabelled": count_unlabelled(store)}
    for status in ("pending", "deferred", "approved"):
        waiting[status] = proposals.get(status, 0)
    return {"current_work": work, "waiting": waiting}


def _read_contents(journal: Path) -> _Contents | None:
    with suppress(FileNotFoundError, ValueError):
        return _Contents.model_validate_json((journal / _CONTENTS_FILE).read_bytes())
    return None


def _write_if_changed(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != text.encode():
        write_atomically(path, text.encode(), sync=False)
