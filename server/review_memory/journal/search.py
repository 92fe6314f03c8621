"""Full-text search over evidence, lessons and the journal, through an FTS5 index that catches up on each use."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Literal

from review_memory.core.errors import UsageError
from review_memory.core.records.journal import JOURNAL_PATH, is_our_page, without_frontmatter
from review_memory.core.records.record import Frozen
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.journal.events import event_logs
from review_memory.journal.folder import journal_dir, pages, read_plain

Kind = Literal["evidence", "lesson", "handoff", "research", "work", "events", "page"]

MOST_RESULTS = 100
_FOLDER_KINDS: dict[str, Kind] = {
    "LEARNING": "lesson",
    "SESSIONS": "handoff",
    "RESEARCH": "research",
    "WORK": "work",
    "RAW": "events",
    "SECURITY": "events",
}
# These scripts put no spaces between words, so each character is a token and a word is a phrase.
_UNSPACED = re.compile("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af])")
_SIGNED_NAME = re.compile(r"\b[a-z](?:\+\+|#)")  # To the index, C++ and C# are both C.
_BREAK = "\u200b"
_MARKUP = re.compile(r"^(?:`{3,}\w*$|#+ )", re.MULTILINE)
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS documents (number INTEGER PRIMARY KEY, source, key, signature);
    CREATE VIRTUAL TABLE IF NOT EXISTS texts USING fts5(
        kind UNINDEXED, id UNINDEXED, title UNINDEXED, location UNINDEXED, body,
        tokenize = 'porter unicode61 remove_diacritics 2'
    );
"""


class Hit(Frozen):
    kind: Kind
    id: str  # An item's id, or a page's name.
    title: str
    location: str  # A link, or a path from the repository's root.
    excerpt: str


class Found(Frozen):
    results: tuple[Hit, ...]


_Document = tuple[Kind, str, str, str, str]


def search(store: Store, words: str, limit: int = 10) -> Found:
    """The best matches that hold every word. Words are never read as query syntax."""
    phrases = [word.replace('"', '""') for word in strip_hidden(words).split() if re.search(r"[^\W_]", word)]
    if not phrases:
        raise UsageError("There is no word to search for. Try `review-memory memory search pathlib`.")
    query = " ".join(f'"{_spaced(phrase)}"' for phrase in phrases)
    names = _SIGNED_NAME.findall(words.lower())
    limit = max(1, min(limit, MOST_RESULTS))
    with store.lock():
        try:
            return _search(store, query, names, limit)
        except sqlite3.DatabaseError:
            discard_search_index(store)
            return _search(store, query, names, limit)


def discard_search_index(store: Store) -> None:
    for file in store.state_dir.glob("search.sqlite*"):
        file.unlink()


def _search(store: Store, query: str, names: list[str], limit: int) -> Found:
    with closing(sqlite3.connect(store.state_dir / "search.sqlite")) as database:
        database.executescript(_SCHEMA)
        with database:
            _catch_up(store, database)
        holding_names = " AND instr(lower(body), ?)" * len(names)
        rows = database.execute(
            "SELECT kind, id, title, location, snippet(texts, 4, '', '', '…', 32) FROM texts "
            f"WHERE texts MATCH ?{holding_names} ORDER BY rank LIMIT ?",
            (query, *names, limit),
        )
        hits = (
            Hit(
                kind=kind, id=key, title=title, location=where, excerpt=shorten(one_line(text.replace(_BREAK, "")), 400)
            )
            for kind, key, title, where, text in rows
        )
        return Found(results=tuple(hits))


def _catch_up(store: Store, database: sqlite3.Connection) -> None:
    sources = {
        "items": (dict(store.index.query("SELECT id, signature FROM items")), _evidence),
        "labels": (dict(store.index.query("SELECT id, signature FROM labels WHERE has_lesson")), _lesson),
        "journal": (_journal_files(store), _page),
    }
    for source, (current, read) in sources.items():
        known = database.execute("SELECT number, key, signature FROM documents WHERE source = ?", (source,))
        for number, key, signature in known.fetchall():
            if current.get(key) == signature:
                del current[key]
            else:
                database.execute("DELETE FROM documents WHERE number = ?", (number,))
                database.execute("DELETE FROM texts WHERE rowid = ?", (number,))
        for key, signature in sorted(current.items()):  # So that ties rank alike after a rebuild.
            added = database.execute("INSERT INTO documents VALUES (NULL, ?, ?, ?)", (source, key, signature))
            for *facts, body in read(store, key):
                database.execute(
                    "INSERT INTO texts (rowid, kind, id, title, location, body) VALUES (?, ?, ?, ?, ?, ?)",
                    (added.lastrowid, *facts, _spaced(body)),
                )


def _journal_files(store: Store) -> dict[str, str]:
    journal = journal_dir(store)
    stats = {path: path.stat() for path in (*pages(journal), *event_logs(store)) if not path.is_symlink()}
    return {path.relative_to(journal).as_posix(): f"{stat.st_mtime_ns}:{stat.st_size}" for path, stat in stats.items()}


def _evidence(store: Store, key: str) -> Iterator[_Document]:
    for item in store.items.many([key]):
        title = f"{item.source_type.replace('_', ' ')}, {item.said_at:%Y-%m-%d}"
        yield "evidence", key, f"{title}, {item.path}" if item.path else title, item.source_reference, item.raw_text


def _lesson(store: Store, key: str) -> Iterator[_Document]:
    for labeling in store.labels.many([key]):
        labels = ", ".join(entry.label for entry in labeling.labels)
        location = store.labels.file(key).relative_to(store.repo.main_root).as_posix()
        yield "lesson", key, labels, location, labeling.lesson


def _page(store: Store, key: str) -> Iterator[_Document]:
    content = read_plain(journal_dir(store) / key)
    text = without_frontmatter(content.decode("utf-8-sig", "replace"))
    if not is_our_page(content) and not key.startswith("RAW/"):
        text = Redactor(store.config.collect.redact).clean(text)
    name = Path(key).name.partition(".")[0]
    heading = re.search(r"^# (.+)", text, re.MULTILINE)
    title = shorten(one_line(heading[1]), 100) if heading else name
    body = _MARKUP.sub("", text)
    yield _FOLDER_KINDS.get(key.partition("/")[0], "page"), name, title, f"{JOURNAL_PATH}/{key}", body


def _spaced(text: str) -> str:
    return _UNSPACED.sub(f"{_BREAK}\\1{_BREAK}", text)
