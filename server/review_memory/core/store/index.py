"""A disposable SQLite index over record folders, so that a query opens only the records that it returns."""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from review_memory.core.errors import DamagedRecord
from review_memory.core.store.folder import Folder, R

Columns = Mapping[str, Callable[[R], str | int | float | None]]

_UNSETTLED = -1


class Index:
    """Every use holds the store's lock, so no process sees another's half-made batch or rebuild."""

    def __init__(self, path: Path, lock: Callable[[], AbstractContextManager[object]]) -> None:
        self._path, self.lock = path, lock
        self._connection: sqlite3.Connection | None = None
        self.folders: list[IndexedFolder[Any]] = []

    def query(self, sql: str, parameters: Sequence[object] = ()) -> list[Any]:
        with self.lock():
            try:
                return self.settled().execute(sql, parameters).fetchall()
            except sqlite3.DatabaseError as error:
                self._discard_if_corrupt(error)
                return self.settled().execute(sql, parameters).fetchall()

    def column(self, sql: str, parameters: Sequence[object] = ()) -> list[str]:
        return [row[0] for row in self.query(sql, parameters)]

    def count(self, sql: str, parameters: Sequence[object] = ()) -> int:
        return int(self.query(f"SELECT count(*) FROM {sql}", parameters)[0][0])

    def erase_deleted_rows(self) -> None:
        """Free pages keep them otherwise."""
        self.query("VACUUM")

    def settled(self) -> sqlite3.Connection:
        """The database, after catching up with whatever changed the files behind its back."""
        try:
            return self._catch_up()
        except sqlite3.DatabaseError as error:
            self._discard_if_corrupt(error)
            return self._catch_up()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _catch_up(self) -> sqlite3.Connection:
        if self._connection is None:
            self._connection = sqlite3.connect(self._path, check_same_thread=False)
            self._connection.execute("PRAGMA synchronous = OFF")  # A torn index is rebuilt.
            self._connection.execute("CREATE TABLE IF NOT EXISTS stamps (name PRIMARY KEY, columns, mtime)")
            self._connection.execute("CREATE TABLE IF NOT EXISTS damaged (name PRIMARY KEY)")
        for folder in self.folders:
            folder.catch_up(self._connection)
        return self._connection

    def _discard_if_corrupt(self, error: sqlite3.DatabaseError) -> None:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise error
        self.close()
        self._path.unlink(missing_ok=True)


class IndexedFolder(Folder[R]):
    """A folder with a table of the same name: `id` and the given columns, one row a record.

    Rows lie in order of id, so joining two tables is one pass over each. A table of wide rows names the columns that
    such a pass needs in `scanned`: those are then kept in order, and the rows as they arrive.
    """

    def __init__(
        self,
        path: Path,
        kind: type[R],
        warnings: list[str],
        index: Index,
        table: str,
        columns: Columns[R],
        scanned: str = "",
    ) -> None:
        super().__init__(path, kind, warnings)
        self._index, self._table, self._columns = index, table, columns
        self._schema = f"CREATE TABLE {table} (id TEXT PRIMARY KEY, signature, {', '.join(columns)})"
        if scanned:
            self._schema += f"; CREATE INDEX {table}_scanned ON {table} ({scanned})"
        else:
            self._schema += " WITHOUT ROWID"
        self._insertion = f"INSERT OR REPLACE INTO {table} VALUES (?, ?{', ?' * len(columns)})"
        index.folders.append(self)

    def select(self, clause: str = "", parameters: Sequence[object] = ()) -> Iterator[R]:
        """Read the records that an SQL clause such as `WHERE status = ? ORDER BY rank` picks."""
        return self.many(self._index.column(f"SELECT id FROM {self._table} {clause}", parameters))

    def count(self) -> int:
        return self._index.count(self._table)

    def signatures(self) -> dict[str, str]:
        """By id, a text that changes whenever the record's file does."""
        return dict(self._index.query(f"SELECT id, signature FROM {self._table}"))

    def put(self, record: R) -> None:
        with self._changing() as database:
            super().put(record)
            self._insert(database, record)

    def put_many(self, records: Iterable[R]) -> None:
        batch = list(records)
        if not batch:
            return
        with self._changing() as database:
            super().put_many(batch)
            for record in batch:
                self._insert(database, record)

    def delete(self, *keys: str) -> None:
        with self._changing() as database:
            super().delete(*keys)
            database.executemany(f"DELETE FROM {self._table} WHERE id = ?", [(key,) for key in keys])

    def catch_up(self, database: sqlite3.Connection) -> None:
        stamp = database.execute("SELECT columns, mtime FROM stamps WHERE name = ?", (self._table,)).fetchone()
        damaged = database.execute("SELECT 1 FROM damaged WHERE name = ?", (self._table,)).fetchone()
        # Repairing a file in place leaves the folder's time alone, so look again while any is damaged.
        if stamp == (self._schema, self._mtime()) and not damaged:
            return
        with database:
            if stamp is None or stamp[0] != self._schema:
                database.executescript(f"DROP TABLE IF EXISTS {self._table}; {self._schema}")
            self._rescan(database)
            self._stamp(database, self._mtime())

    def _rescan(self, database: sqlite3.Connection) -> None:
        known = dict(database.execute(f"SELECT id, signature FROM {self._table}"))
        database.execute("DELETE FROM damaged WHERE name = ?", (self._table,))
        entries = list(os.scandir(self.path)) if self.path.exists() else []
        for entry in entries:
            if not entry.name.endswith(".json"):
                continue
            key = entry.name.removesuffix(".json")
            try:
                if known.get(key) != _signature(entry.stat()):
                    self._read_into(database, key)
                known.pop(key, None)
            except DamagedRecord as error:
                self._warn(str(error))
                database.execute("INSERT OR REPLACE INTO damaged (name) VALUES (?)", (self._table,))
        database.executemany(f"DELETE FROM {self._table} WHERE id = ?", [(key,) for key in known])

    def _read_into(self, database: sqlite3.Connection, key: str) -> None:
        if record := self.get(key):
            self._insert(database, record)

    @contextmanager
    def _changing(self) -> Iterator[sqlite3.Connection]:
        with self._index.lock():
            database = self._index.settled()
            with database:
                self._stamp(database, _UNSETTLED)  # A crash from here on makes the next reader rescan.
            with database:
                yield database
                self._stamp(database, self._mtime())

    def _insert(self, database: sqlite3.Connection, record: R) -> None:
        row = [
            record.key,
            _signature(os.stat(self._name(record.key))),
            *(get(record) for get in self._columns.values()),
        ]
        database.execute(self._insertion, row)

    def _stamp(self, database: sqlite3.Connection, mtime: int) -> None:
        database.execute("INSERT OR REPLACE INTO stamps VALUES (?, ?, ?)", (self._table, self._schema, mtime))

    def _mtime(self) -> int:
        return self.path.stat().st_mtime_ns if self.path.exists() else 0


def _signature(stat: os.stat_result) -> str:
    return f"{stat.st_mtime_ns}:{stat.st_size}:{stat.st_ino}"
