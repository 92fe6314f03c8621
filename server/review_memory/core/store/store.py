"""One repository's memory: where each kind of record lives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from review_memory.core.config import Config, load_config
from review_memory.core.errors import StoppedPartWay
from review_memory.core.git import Repository
from review_memory.core.records.item import Item, promise
from review_memory.core.records.labeling import Labeling
from review_memory.core.records.rule import Declined, Feedback, Forgotten, Match, Rule
from review_memory.core.store.files import make_ignored_folder
from review_memory.core.store.folder import Folder, R
from review_memory.core.store.index import Columns, Index, IndexedFolder
from review_memory.core.store.proposals import Proposals

if TYPE_CHECKING:
    from filelock import BaseFileLock

HOME = ".agent-memory"
RULES_PATH = f"{HOME}/rules"
DECLINED_PATH = f"{HOME}/declined"

_LOCK_SECONDS = 300

_ITEM_COLUMNS: Columns[Item] = {
    "revision": lambda item: item.revision,
    "repository": lambda item: item.repository,
    "occasion": lambda item: item.occasion,
    "source_type": lambda item: item.source_type,
    "said_at": lambda item: item.said_at.timestamp(),
    "set_aside": lambda item: item.set_aside,
    "promise": promise,
}
_QUEUE_COLUMNS = "set_aside, id, revision, promise, said_at"
_LABEL_COLUMNS: Columns[Labeling] = {
    "revision": lambda labeling: labeling.revision,
    "engine": lambda labeling: labeling.engine,
    "has_lesson": lambda labeling: labeling.has_lesson,
    "confidence": lambda labeling: labeling.confidence,
    "policy": lambda labeling: labeling.policy,
}


class Store:
    """Opening a store writes nothing. Use one store in one thread at a time."""

    def __init__(self, repo: Repository, scratch: Path | None = None) -> None:
        """With `scratch`, everything local, the journal included, lives in that folder instead."""
        self.repo = replace(repo, has_items_of=self._has_items_of)
        self.warnings: list[str] = []  # Records that were skipped; each door shows them.
        self._config: Config | None = None
        self.local_root = scratch or repo.main_root
        self._home = self.local_root / HOME
        self._durable = (scratch or repo.common_dir) / "review-memory"
        self.cache_dir = self._durable / "cache"
        self.ledger_dir = self._durable / "ledger"
        self.reviews_dir = self._home / "reviews"

        self.index = Index(self._home / "state" / "index.sqlite", self.lock)
        shared = (self.warnings, self.index)
        self.items = IndexedFolder(self.reviews_dir / "inbox", Item, *shared, "items", _ITEM_COLUMNS, _QUEUE_COLUMNS)
        self.labels = IndexedFolder(self.reviews_dir / "labeled", Labeling, *shared, "labels", _LABEL_COLUMNS)
        self.proposals = Proposals(self.reviews_dir / "proposals", self.ledger_dir / "decisions", *shared)

        self.rules = Folder(repo.root / RULES_PATH, Rule, self.warnings)
        self.declined = Folder(repo.root / DECLINED_PATH, Declined, self.warnings)

        self.corrections = self.ledger("corrections", Labeling)
        self.feedback = self.ledger("feedback", Feedback)
        self.forgotten = self.ledger("forgotten", Forgotten)

    @classmethod
    def open(cls, folder: Path | None = None) -> Self:
        return cls(Repository.discover(folder or Path.cwd()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.index.close()
        self.repo.close()

    @property
    def config(self) -> Config:
        """The checkout's settings, read when first needed, unless others were put in their place."""
        if self._config is None:
            self._config = load_config(self.repo.root)
        return self._config

    def use_config(self, config: Config) -> None:
        """For when the checkout's settings cannot be trusted or read. It holds for as long as this store does."""
        self._config = config

    @property
    def state_dir(self) -> Path:
        return make_ignored_folder(self._home / "state")

    @property
    def matches(self) -> Folder[Match]:
        return self.reviews("matches", Match)

    def reviews(self, name: str, kind: type[R]) -> Folder[R]:
        """Local evidence and what is derived from it."""
        return Folder(make_ignored_folder(self.reviews_dir) / name, kind, self.warnings)

    def state(self, name: str, kind: type[R]) -> Folder[R]:
        """Cursors, leases and requests: losing them costs only time."""
        return Folder(self.state_dir / name, kind, self.warnings)

    def ledger(self, name: str, kind: type[R]) -> Folder[R]:
        """What people decided. It is inside the git folder, out of `git clean`'s reach."""
        return Folder(self.ledger_dir / name, kind, self.warnings)

    def cache(self, name: str, kind: type[R]) -> Folder[R]:
        """Answers that were paid for, equally out of `git clean`'s reach."""
        return Folder(self.cache_dir / name, kind, self.warnings)

    def _has_items_of(self, project: str) -> bool:
        return self.items.path.exists() and self.index.count("items WHERE repository = ?", [project]) > 0

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock  # `recall` takes no lock, and has little time to start.

        return FileLock(self._durable / "lock", timeout=_LOCK_SECONDS, thread_local=False)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Hold around every read-change-write, and never across a model call or a question. It is re-entrant."""
        outermost = not self._lock.is_locked
        try:
            self._lock.acquire(poll_interval=0.01)
        except TimeoutError:
            raise StoppedPartWay(
                f"Another review-memory process has held {self._lock.lock_file} for {_LOCK_SECONDS} seconds. "
                "Wait for it or stop it, then run the command again."
            ) from None
        try:
            if outermost:
                make_ignored_folder(self.reviews_dir)
                make_ignored_folder(self._home / "state")
            yield
        finally:
            if outermost:
                self.index.close()  # Another process may replace the file before our next turn.
            self._lock.release()
