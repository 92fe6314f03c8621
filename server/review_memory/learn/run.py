"""Label and then distill under one budget."""

from collections.abc import Callable

from review_memory.core.store.store import Store
from review_memory.engines.choice import Engine
from review_memory.engines.results import Budget, Judged
from review_memory.engines.stage import Stage
from review_memory.learn.distill import DistillStage
from review_memory.learn.label import LabelStage
from review_memory.rules.revision import propose_rewordings

_LABELLING_SHARE = 0.8  # The rest is kept for distilling, so that a spent budget still yields proposals.


def label_and_distill(
    store: Store, engine: Engine, budget: Budget, run: Callable[[Stage, Engine, Budget], Judged]
) -> tuple[Judged, Judged]:
    labelled = run(LabelStage(store), engine, budget.part(_LABELLING_SHARE))
    distilled = run(DistillStage(store), engine, budget.after(labelled.usage))
    propose_rewordings(store)
    return labelled, distilled
