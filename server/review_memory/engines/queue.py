"""One engine's turn at a stage's queue: taking tasks, and settling their answers. Hold the store's lock."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from zlib import crc32

from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.engines import cache
from review_memory.engines.answers import Sorted, Validator
from review_memory.engines.leases import leased_elsewhere
from review_memory.engines.results import Refused
from review_memory.engines.stage import Packer, Stage, Task, Verdict

TRIES = 3
_BATCH = 1000
_MOST_REFUSALS = 80


@dataclass(frozen=True)
class _Skipped:
    """These ids, and all but an even sample of the others."""

    ids: set[str]
    one_in: int

    def __contains__(self, name: object) -> bool:
        return name in self.ids or crc32(str(name).encode()) % self.one_in > 0


class Queue:
    def __init__(self, stage: Stage, engine: str, worker: str = "") -> None:
        self.stage, self.engine, self.worker = stage, engine, worker
        self.validator = Validator(stage)
        self.accepted = self.cached = 0
        self.problems: dict[str, str] = {}  # Why each task's last answer was refused.
        self.busy: set[str] = set()
        self.given_up: set[str] = set()  # For this run only.
        self.parked: set[str] = set()
        self._settled: dict[str, int] = {}  # So that a task which stays due cannot be served in circles.
        self._refused: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._tries: Counter[str] = Counter()
        self._answers, self._strikes = cache.answers(stage.store), cache.strikes(stage.store)

    def take(self, packer: Packer) -> list[Task]:
        """Fill a packet with the best tasks that nobody has paid for, saving the cached answers met on the way."""
        while True:
            cached: list[Verdict] = []
            for task in self.unpaid(cached):
                if not packer.add(task, self.problems.get(task.id)) or packer.full:
                    break
            self.restore(cached)
            if packer.tasks or not cached:  # Saving may have made more tasks due.
                return packer.tasks

    def unpaid(self, cached: list[Verdict], one_in: int = 1) -> Iterator[Task]:
        """Yield what is due and free to take, and add the answers that the cache already holds to `cached`."""
        leased = leased_elsewhere(self.stage.store, self.stage.form, self.worker)
        skipped = _Skipped(self.busy | self.given_up | self.parked | leased, one_in)
        for task in self.stage.due(self.engine, skipped):
            if task.id in self._settled and self._settled[task.id] == _fingerprint(task):
                continue
            if verdict := self._cached(task):
                cached.append(verdict)
            elif not self._is_parked(task):
                yield task

    def restore(self, cached: Sequence[Verdict]) -> None:
        self._save(cached)
        self.cached += len(cached)

    def settle(self, tasks: Sequence[Task], answers: Sorted) -> None:
        """Keep the good answers, the cache first so that a crash costs no call, and count the bad ones."""
        answered = [task for task in tasks if task.id in answers.accepted]
        verdicts = [Verdict(task, answers.accepted[task.id], self.engine) for task in answered]
        paid = self.engine != OFFLINE_ENGINE
        if paid:
            self._answers.put_many(map(self._as_answer, verdicts))
            self._strikes.delete(*(self._strikes_key(task) for task in answered if task.id in self.problems))
        self._save(verdicts)
        self.accepted += len(verdicts)
        for name in answers.accepted:
            self._refused.pop(name, None)
        self._refused |= answers.refused
        if paid:
            self.strike([task for task in tasks if task.id in answers.refused], answers.refused)

    def strike(self, tasks: Iterable[Task], reasons: Mapping[str, str] | str) -> None:
        """Count a failure against each task. A run counts once, unless it shows that the engine can answer others."""
        records = []
        for task in tasks:
            reason = reasons if isinstance(reasons, str) else reasons[task.id]
            records.append(self._strike_one(task, reason))
        self._strikes.put_many(records)

    def _strike_one(self, task: Task, reason: str) -> cache.Strikes:
        self._tries[task.id] += 1
        self.problems[task.id] = self._refused[task.id] = reason
        earlier = self._strikes_of(task)
        count = earlier.count if earlier else 0
        if self._tries[task.id] == 1:
            count += 1
        if self._tries[task.id] >= TRIES:
            self.given_up.add(task.id)
            if self.accepted:
                count = TRIES
        if count >= TRIES:
            self.parked.add(task.id)
        return cache.Strikes(
            id=self._strikes_key(task), evidence=task.evidence, stage=self.stage.form.name, count=count, reason=reason
        )

    def refusals(self) -> list[Refused]:
        return [Refused(item=name, reason=why) for name, why in list(self._refused.items())[:_MOST_REFUSALS]]

    def tally(self, handed_out: int = 0) -> dict[str, Any]:
        """The fields of a `Tally`."""
        return {
            "accepted": self.accepted,
            "cached": self.cached,
            "refused": self.refusals(),
            "counts": dict(self._counts),
            "parked": len(self.parked),
            "remaining": max(0, self.stage.remaining(self.engine) - len(self.parked) - handed_out),
        }

    def _save(self, verdicts: Sequence[Verdict]) -> None:
        for start in range(0, len(verdicts), _BATCH):
            self._counts.update(self.stage.save(verdicts[start : start + _BATCH]))
        self._settled |= {verdict.task.id: _fingerprint(verdict.task) for verdict in verdicts}

    def _cached(self, task: Task) -> Verdict | None:
        for answer in self._answers.many([cache.answer_key(self.stage.form, task, self.engine)]):
            if self.validator.problem(task, answer.entries) is None:
                return Verdict(task, answer.entries, answer.engine)
        return None

    def _as_answer(self, verdict: Verdict) -> cache.CachedAnswer:
        key = cache.answer_key(self.stage.form, verdict.task, self.engine)
        return cache.CachedAnswer(
            id=key, evidence=verdict.task.evidence, engine=self.engine, entries=tuple(verdict.entries)
        )

    def _is_parked(self, task: Task) -> bool:
        strikes = None if self.engine == OFFLINE_ENGINE else self._strikes_of(task)
        if strikes:
            self.problems[task.id] = strikes.reason
            if strikes.count >= TRIES:
                self.parked.add(task.id)
        return task.id in self.parked

    def _strikes_of(self, task: Task) -> cache.Strikes | None:
        return self._strikes.readable(self._strikes_key(task))

    def _strikes_key(self, task: Task) -> str:
        return cache.strikes_key(self.stage.form, task, self.engine)


def _fingerprint(task: Task) -> int:
    return hash(task.model_dump_json())
