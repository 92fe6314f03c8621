"""The groups that wait for the distiller. They are worked out again only when something they rest on has changed."""

from pathlib import Path

from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.learn.existing_rules import from_files
from review_memory.learn.ideas import Backlog, Queued
from review_memory.learn.reconcile import Reconciler
from review_memory.learn.relabel import restore_corrections

_METHOD = 2  # Raise it when grouping or matching changes, so that what an older release concluded is worked out again.


class GroupQueue:
    """One engine's view. Models share a backlog, and the offline engine has its own."""

    def __init__(self, store: Store, engine: str) -> None:
        self._store = store
        self._name = "offline" if engine == OFFLINE_ENGINE else "model"
        self._backlogs = store.state("backlog", Backlog)
        self.groups: Folder[Queued] = store.state(f"groups-{self._name}", Queued)

    def ids(self) -> tuple[str, ...]:
        restore_corrections(self._store)
        backlog = self._saved()
        stamp, decisions = _stamps(self._store)
        if not backlog or backlog.stamp != stamp or (backlog.waiting and backlog.decisions != decisions):
            return self._rebuild().waiting
        if backlog.decisions != decisions:  # They can end or revive proposals, but make no group due.
            Reconciler(self._store).update_all()
            self._backlogs.put(backlog.model_copy(update={"decisions": decisions}))
        return backlog.waiting

    def remove(self, ids: set[str]) -> None:
        if backlog := self._saved():
            waiting = tuple(name for name in backlog.waiting if name not in ids)
            self._backlogs.put(backlog.model_copy(update={"waiting": waiting}))
        self.groups.delete(*ids)

    def reset(self) -> None:
        """For a change that the stamp does not show."""
        self._backlogs.put(Backlog(id=self._name, stamp="", waiting=()))  # Stale until its groups are written.

    def _saved(self) -> Backlog | None:
        return self._backlogs.readable(self._name)

    def _rebuild(self) -> Backlog:
        from review_memory.learn.find_groups import GroupFinder

        queued = GroupFinder(self._store).run(offline=self._name == "offline")
        stamp, decisions = _stamps(self._store)
        backlog = Backlog(id=self._name, stamp=stamp, decisions=decisions, waiting=tuple(each.id for each in queued))
        self.reset()
        self.groups.delete(*self.groups.keys())
        self.groups.put_many(queued)
        self._backlogs.put(backlog)
        return backlog


def _stamps(store: Store) -> tuple[str, str]:
    """Of what groups are made from, and of what people have settled. Writing by rename moves a folder's time."""
    folders = (store.items.path, store.labels.path, store.forgotten.path)
    counts = store.items.count(), store.labels.count()
    rules = from_files(store)
    active = [rule for rule in rules if rule.standing == "active"]
    facts = [_METHOD, *map(_changed_at, folders), counts, store.config.label, store.repo.project, active]
    return digest(repr(facts)), digest(repr([rules, _changed_at(store.proposals.decided.path)]))


def _changed_at(folder: Path) -> int:
    return folder.stat().st_mtime_ns if folder.exists() else 0
