"""Ratings: kept in the ledger, and listed in a file that PAI's tools read and may also write."""

import json
from collections.abc import Collection

from review_memory.core.records.journal import RATINGS_PATH, Rating
from review_memory.core.store.files import write_atomically
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.journal.folder import append_line, journal_dir


def ratings(store: Store) -> Folder[Rating]:
    return store.ledger("ratings", Rating)


def list_ratings(store: Store) -> None:
    """Append the ratings that the file lacks."""
    listed = set(map(_our_id, _lines(store)))
    missing = ratings(store).many(set(ratings(store).keys()) - listed)
    for rating in sorted(missing, key=lambda rating: rating.at):
        append_line(journal_dir(store) / RATINGS_PATH, _line(rating))


def remove_ratings(store: Store, ids: Collection[str]) -> None:
    lines = _lines(store)
    kept = [line for line in lines if _our_id(line) not in ids]
    if kept != lines:
        write_atomically(journal_dir(store) / RATINGS_PATH, b"".join(kept))
    ratings(store).delete(*ids)


def _line(rating: Rating) -> str:
    """PAI's readers disagree on the names, so each value is there under both."""
    return json.dumps(
        {
            "timestamp": rating.at.isoformat(),
            "rating": rating.rating,
            "score": rating.rating,
            "session_id": rating.session_id or "",
            "source": "explicit",
            "comment": rating.reason,
            "sentiment_summary": rating.reason,
            "confidence": 1.0,
            "generator": "review-memory",
            "id": rating.id,
        },
        ensure_ascii=False,
    )


def _lines(store: Store) -> list[bytes]:
    file = journal_dir(store) / RATINGS_PATH
    return file.read_bytes().splitlines(keepends=True) if file.is_file() else []


def _our_id(line: bytes) -> str | None:
    try:
        return str(json.loads(line)["id"]) if b'"generator": "review-memory"' in line else None
    except (ValueError, LookupError, TypeError):
        return None
