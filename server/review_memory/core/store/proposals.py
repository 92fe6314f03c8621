"""Proposals, with a second copy in the ledger of each one that `git clean` must not cost."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.lifecycle import undecided
from review_memory.core.records.proposal import Proposal, Status
from review_memory.core.store.files import make_ignored_folder
from review_memory.core.store.folder import Folder
from review_memory.core.store.index import Columns, Index, IndexedFolder

_OUTDATED = 0.2
_COLUMNS: Columns[Proposal] = {
    "status": lambda proposal: proposal.status,
    "kind": lambda proposal: proposal.kind,
    "rank": lambda proposal: proposal.rank * (_OUTDATED if proposal.outdated else 1),
    "draft": lambda proposal: proposal.draft,
}


def _belongs_in_ledger(proposal: Proposal) -> bool:
    return proposal.origin in ("person", "guard") or any(event.type != "superseded" for event in proposal.history)


class Proposals(IndexedFolder[Proposal]):
    """The ledger's copy is written first and wins, so editing the readable copy decides nothing."""

    def __init__(self, path: Path, ledger: Path, warnings: list[str], index: Index) -> None:
        super().__init__(path, Proposal, warnings, index, "proposals", _COLUMNS)
        self.decided = Folder(ledger, Proposal, warnings)
        self._readable = Folder(path, Proposal, warnings)
        self._unindexed = ledger.with_name("unindexed")

    def get(self, key: str) -> Proposal | None:
        if decided := self.decided.get(key):
            return decided
        proposal = super().get(key)
        if proposal and proposal.status not in ("pending", "superseded"):
            return undecided(proposal)  # Nobody decided this.
        return proposal

    def require(self, key: str) -> Proposal:
        if proposal := self.get(key):
            return proposal
        raise ReviewMemoryError(f"There is no proposal {key!r}. `review-memory proposals --all` lists their ids.")

    def ranked(self, *statuses: Status, limit: int = -1, offset: int = 0) -> list[Proposal]:
        return list(self.many(self.ranked_ids(*statuses, limit=limit, offset=offset)))

    def ranked_ids(self, *statuses: Status, limit: int = -1, offset: int = 0) -> list[str]:
        marks = ", ".join("?" * len(statuses))
        query = f"SELECT id FROM proposals WHERE status IN ({marks}) ORDER BY rank DESC, id LIMIT ? OFFSET ?"
        return self._index.column(query, (*statuses, limit, offset))

    def count_in(self, *statuses: Status) -> int:
        marks = ", ".join("?" * len(statuses))
        return self._index.count(f"proposals WHERE status IN ({marks})", statuses)

    def put(self, record: Proposal) -> None:
        self.put_many([record])

    def add_without_waiting(self, record: Proposal) -> None:
        """For a new proposal, even while another process holds the store's lock. The next query indexes it."""
        make_ignored_folder(self.path.parent)
        self._write(record, sync=True)
        self._unindexed.touch()  # The lock's holder may take the folder's new time for its own doing.

    def catch_up(self, database: sqlite3.Connection) -> None:
        if self._unindexed.exists():
            with database:
                database.execute("UPDATE stamps SET mtime = NULL WHERE name = ?", (self._table,))
            self._unindexed.unlink(missing_ok=True)
        super().catch_up(database)

    def delete(self, *keys: str) -> None:
        with self._index.lock():
            self.decided.delete(*keys)
            super().delete(*keys)

    def _write(self, record: Proposal, *, sync: bool) -> None:
        if _belongs_in_ledger(record):
            self.decided.put(record)
        self._readable._write(record, sync=sync)

    def _rescan(self, database: sqlite3.Connection) -> None:
        self._readable.put_many(self._behind(self.decided.all()))
        super()._rescan(database)

    def _behind(self, decided: Iterable[Proposal]) -> list[Proposal]:
        return [proposal for proposal in decided if self._readable.readable(proposal.key) != proposal]
