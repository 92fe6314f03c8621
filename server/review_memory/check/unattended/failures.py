"""A pull request's failed scores, which stand at its head until a run measures them again."""

from collections.abc import Collection, Sequence

from review_memory.check.run import Run
from review_memory.check.unattended.matrix import PASS_MARK, SCALES, Area, Measure, areas_of
from review_memory.core.records.record import Identified
from review_memory.core.store.store import Store
from review_memory.core.text import digest

_NOT_THE_ENGINES = ("publication", "precision")


class Failures(Identified):
    """Apart from the matrices, since old ones are dropped, and a run with other flags has its own."""

    measures: tuple[Measure, ...]


def with_standing_failures(store: Store, run: Run, areas: Sequence[Area], moot: Collection[str]) -> tuple[Area, ...]:
    """Call it under the lock. `moot` names the measures for which this run looked, and found nothing to count."""
    measures = [measure for area in areas for measure in area.measures]
    shared = [each for each in measures if SCALES[each.name].area in _NOT_THE_ENGINES]
    own = [each for each in measures if each not in shared]
    head = digest(run.id, run.inputs.head)[:16]
    of_engine = digest(head, run.inputs.model)[:16]
    return areas_of([*_settled(store, head, shared, moot), *_settled(store, of_engine, own, moot)])


def _settled(store: Store, key: str, measures: Sequence[Measure], moot: Collection[str]) -> list[Measure]:
    folder = store.cache("failures", Failures)
    stored = folder.readable(key)
    earlier = {each.name: each for each in stored.measures} if stored else {}
    settled = []
    for measure in measures:
        if measure.value is None and measure.name in earlier and measure.name not in moot:
            settled.append(earlier[measure.name].model_copy(update={"earlier": True}))
        else:
            settled.append(measure)
    failed = tuple(each for each in settled if each.score and each.score < PASS_MARK)
    if failed:
        folder.put(Failures(id=key, measures=failed))
    elif stored:
        folder.delete(key)
    return settled
