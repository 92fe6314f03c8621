"""The groups that wait for the distiller. They are worked out again only when something they rest on has changed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.learn.existing_rules import IN_FORCE, from_files
from review_memory.learn.ideas import Backlog, Queued, considered, ideas
from review_memory.learn.maintainers import Maintainers
from review_memory.learn.reconcile import Reconciler
from review_memory.learn.relabel import restore_corrections

_METHOD = 3  # Raise it when grouping or matching changes, so that what an older release concluded is worked out again.


class _Stamps(NamedTuple):
    basis: str  # Of what decides how any lesson is grouped.
    stamp: str  # Of that and the lessons.
    decisions: str  # Of what people have settled.


class GroupQueue:
    """One engine's view. Models share a backlog, and the offline engine has its own."""

    def __init__(self, store: Store, engine: str) -> None:
        self._store = store
        self._name = "offline" if engine == OFFLINE_ENGINE else "model"
        self._backlogs = store.state("backlog", Backlog)
        self.groups: Folder[Queued] = store.state(f"groups-{self._name}", Queued)

    def prepare(self) -> None:
        """Group now, without the lock, so that `ids` need not. If the store changes meanwhile, `ids` does it again."""
        with self._store.lock():
            restore_corrections(self._store)
            backlog, stamps = self._saved(), _stamps(self._store)
            before = _written_at(self._store)
        if _is_current(backlog, stamps):
            return
        save = self._regroup(backlog, stamps)
        with self._store.lock():
            if (self._saved(), _stamps(self._store), _written_at(self._store)) == (backlog, stamps, before):
                save()

    def ids(self) -> tuple[str, ...]:
        restore_corrections(self._store)
        backlog, stamps = self._saved(), _stamps(self._store)
        if not backlog or not _is_current(backlog, stamps):
            return self._regroup(backlog, stamps)()
        if backlog.decisions != stamps.decisions:  # They can end or revive proposals, but make no group due.
            Reconciler(self._store).update_all()
            self._backlogs.put(backlog.model_copy(update={"decisions": stamps.decisions}))
        return backlog.waiting

    def remove(self, ids: set[str]) -> None:
        if backlog := self._saved():
            waiting = tuple(name for name in backlog.waiting if name not in ids)
            self._backlogs.put(backlog.model_copy(update={"waiting": waiting}))
        self.groups.delete(*ids)

    def reset(self) -> None:
        """For a change that the stamp does not show."""
        self._backlogs.put(Backlog(id=self._name, stamp="", waiting=()))  # Stale until its groups are written.

    @contextmanager
    def changing_ideas(self) -> Iterator[None]:
        """If this is cut short, the next `ids` brings the proposals in step with their ideas."""
        backlog = self._saved()
        if backlog:
            self._backlogs.put(backlog.model_copy(update={"decisions": ""}))
        yield
        if backlog:
            self._backlogs.put(backlog)

    def _saved(self) -> Backlog | None:
        return self._backlogs.readable(self._name)

    def _regroup(self, backlog: Backlog | None, stamps: _Stamps) -> Callable[[], tuple[str, ...]]:
        """Work out the groups. Returns what writes them, which needs the lock."""
        from review_memory.learn.find_groups import GroupFinder
        from review_memory.learn.layout import load_layout

        offline, file = self._name == "offline", self._store.state_dir / "layout.npz"
        decided = not backlog or backlog.decisions != stamps.decisions
        earlier = None
        # A waiting group names nearby proposals, so a decision puts it out of date.
        if backlog and backlog.basis == stamps.basis and not offline and not (decided and backlog.waiting):
            earlier = load_layout(file, backlog.stamp)
        finder = GroupFinder(self._store)
        queued = finder.find(offline=offline, earlier=earlier, decided=decided)
        kept = _untouched(backlog, finder.regrouped)
        places = kept | {each.id: (each.weight, next(iter(each.group.lessons))) for each in queued}
        waiting = tuple(sorted(places, key=lambda name: -places[name][0]))

        def save() -> tuple[str, ...]:
            self.reset()
            finder.save()
            self.groups.delete(*(name for name in self.groups.keys() if name not in kept))  # noqa: SIM118
            self.groups.put_many(queued)
            if not offline:
                finder.layout.save(file, stamps.stamp)
            saved = stamps._replace(decisions=_stamps(self._store).decisions)
            self._backlogs.put(Backlog(id=self._name, waiting=waiting, places=places, **saved._asdict()))
            return waiting

        return save


def _untouched(backlog: Backlog | None, regrouped: set[str] | None) -> dict[str, tuple[float, str]]:
    if not backlog or regrouped is None:
        return {}
    return {name: backlog.places[name] for name in backlog.waiting if backlog.places[name][1] not in regrouped}


def _is_current(backlog: Backlog | None, stamps: _Stamps) -> bool:
    if not backlog or backlog.stamp != stamps.stamp:
        return False
    return not backlog.waiting or backlog.decisions == stamps.decisions


def _stamps(store: Store) -> _Stamps:
    """Writing by rename moves a folder's time."""
    rules = from_files(store)
    in_force = [(rule.id, rule.rule_text, rule.scope, rule.evidence) for rule in rules if rule.standing in IN_FORCE]
    maintainers = Maintainers(store)
    settings = [_METHOD, store.config.label, store.repo.project, maintainers.named, maintainers.owners]
    basis = digest(repr([settings, _changed_at(store.forgotten.path), in_force]))
    lessons = [_changed_at(store.items.path), _changed_at(store.labels.path), store.items.count(), store.labels.count()]
    decisions = digest(repr([rules, _changed_at(store.proposals.decided.path)]))
    return _Stamps(basis, digest(basis, repr(lessons)), decisions)


def _written_at(store: Store) -> list[int]:
    """Of what another process's answers change."""
    folders = (ideas(store), considered(store), store.proposals, store.matches)
    return [_changed_at(folder.path) for folder in folders]


def _changed_at(folder: Path) -> int:
    return folder.stat().st_mtime_ns if folder.exists() else 0
