"""A disposable FTS5 index of texts. Its caller says what the texts are, and holds the store's lock."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import NamedTuple

from review_memory.core.store.store import Store

_FILE = "search.sqlite"
# These scripts put no spaces between words, so each character is a token and a word is a phrase.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
_BREAK = "\u200b"
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS documents (number INTEGER PRIMARY KEY, source, key, signature);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(
        kind UNINDEXED, id UNINDEXED, title UNINDEXED, location UNINDEXED, body,
        tokenize = 'porter unicode61 remove_diacritics 2'
    );
"""


class Searchable(NamedTuple):
    kind: str
    id: str
    title: str
    location: str
    text: str  # In a result, only the part around the match.


class SearchSource(NamedTuple):
    name: str
    signatures: Mapping[str, str]  # By key. A document is read again when its signature changes.
    read: Callable[[Store, str], Searchable | None]


def best_matches(
    store: Store, sources: Sequence[SearchSource], words: Iterable[str], literals: Sequence[str], limit: int
) -> list[Searchable]:
    """The documents that hold every word in some form, and every lower-case literal as it is."""
    quoted = [word.replace('"', '""') for word in words]
    query = " ".join(f'"{_spaced(word)}"' for word in quoted)
    try:
        return _search(store, sources, query, literals, limit)
    except sqlite3.DatabaseError:
        discard_search_index(store)
        return _search(store, sources, query, literals, limit)


def discard_search_index(store: Store) -> None:
    for file in store.state_dir.glob(f"{_FILE}*"):
        file.unlink()


def _search(
    store: Store, sources: Sequence[SearchSource], query: str, literals: Sequence[str], limit: int
) -> list[Searchable]:
    with closing(sqlite3.connect(store.state_dir / _FILE)) as database:
        database.executescript(_SCHEMA)
        with database:
            for source in sources:
                _catch_up(store, database, source)
        holding_literals = " AND instr(lower(body), ?)" * len(literals)
        rows = database.execute(
            "SELECT kind, id, title, location, snippet(texts, 4, '', '', '…', 32) FROM texts "
            f"WHERE texts MATCH ?{holding_literals} ORDER BY rank LIMIT ?",
            (query, *literals, limit),
        )
        return [Searchable(kind, key, title, where, text.replace(_BREAK, "")) for kind, key, title, where, text in rows]


def _catch_up(store: Store, database: sqlite3.Connection, source: SearchSource) -> None:
    unread = dict(source.signatures)
    known = database.execute("SELECT number, key, signature FROM documents WHERE source = ?", (source.name,))
    for number, key, signature in known.fetchall():
        if unread.get(key) == signature:
            del unread[key]
        else:
            database.execute("DELETE FROM documents WHERE number = ?", (number,))
            database.execute("DELETE FROM texts WHERE rowid = ?", (number,))
    for key, signature in sorted(unread.items()):  # So that ties rank alike after a rebuild.
        added = database.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", (source.name, key, signature))
        document = source.read(store, key)
        if document:
            database.execute(
                "INSERT INTO texts (rowid, kind, id, title, location, body) VALUES (?, ?, ?, ?, ?, ?)",
                (added.lastrowid, *document._replace(text=_spaced(document.text))),
            )


def _spaced(text: str) -> str:
    return _UNSPACED.sub(f"{_BREAK}\\1{_BREAK}", text)
