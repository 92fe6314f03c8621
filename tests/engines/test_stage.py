"""A stage with shared context, a second pass and a cache for each model needs nothing beyond the protocol."""

from dataclasses import dataclass, field, replace

from review_memory.engines.choice import configured_engine
from review_memory.engines.run import judge
from review_memory.engines.stage import Task
from review_memory.learn.label import FORM

RULE = {"id": "r1", "text": "Use tabs."}
SHARING = replace(FORM, shared="rules", cache_per_engine=True)


@dataclass
class TwoPasses:
    store: object
    form: object = SHARING
    saved: set = field(default_factory=set)

    def due(self, engine, skip):
        names = ["a", "b", *(["verify"] if {"a", "b"} <= self.saved else [])]
        return [
            Task(id=name, shown={}, shared=(RULE,)) for name in names if name not in self.saved and name not in skip
        ]

    def remaining(self, engine):
        return len(self.due(engine, ()))

    def check(self, task, entries):
        pass

    def save(self, verdicts):
        self.saved |= {verdict.task.id for verdict in verdicts}
        return {}


def test_a_second_pass_follows_in_the_same_run_and_both_are_cached_for_that_model(store, model):
    model.script = lambda request: {"noise": [shown["id"] for shown in request.packet["items"]]}
    runs = [judge(TwoPasses(store), configured_engine(name)) for name in ("openai:one", "openai:one", "openai:two")]
    assert [(run.usage.calls, run.accepted, run.cached) for run in runs] == [(2, 3, 0), (0, 0, 3), (2, 3, 0)]
    assert model.requests[0].packet["rules"] == [RULE]
