"""Running a stage to its end with a model or the offline engine, and saying beforehand what that would cost."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.text import estimate_tokens, one_line
from review_memory.engines.choice import OPENCODE_ENGINE, Engine, configured_engine
from review_memory.engines.model import Connection
from review_memory.engines.prices import list_price
from review_memory.engines.queue import Queue
from review_memory.engines.results import Budget, Estimate, Judged, Usage
from review_memory.engines.stage import (
    Form,
    Json,
    Packer,
    Stage,
    Task,
    Verdict,
    compact,
    packet_lists,
    prepare,
    system_prompt,
)
from review_memory.journal.events import record_event
from review_memory.journal.pages import refresh

Progress = Callable[[int, int | None], None]

_OFFLINE_BATCH = 2000
_SAMPLE = 2000
_NO_LIMIT = 2**62


def judge(stage: Stage, engine: Engine, budget: Budget | None = None, progress: Progress | None = None) -> Judged:
    """Answer what is due. A run that ends early says why in `stopped`; every finished packet is already saved.

    It starts its own event loop, so asynchronous callers run it in a thread.
    """
    queue, budget = Queue(stage, engine.name), budget or Budget()
    prepare(stage, engine.name)
    with stage.store.lock():
        total = min(stage.remaining(engine.name), budget.tasks or _NO_LIMIT)

    def report() -> None:
        if progress:
            done = queue.accepted + queue.cached
            progress(done, max(total, done))

    report()
    outcome = {}
    if engine.name == OFFLINE_ENGINE:
        _judge_offline(queue, budget, report)
    else:
        outcome = _judge_by_model(queue, engine, budget, report)
    with stage.store.lock():
        result = Judged(engine=engine.name, **queue.tally(), **outcome)
    if result.accepted or result.cached or result.usage.calls:
        record_event(stage.store, stage.form.name, **result.model_dump(exclude={"refused", "stopped", "warnings"}))
        refresh(stage.store)
    return result


def estimate(stage: Stage, engine: str, limit: int | None = None) -> Estimate:
    """Pack what is due as a run would, and send nothing. A long queue is judged by an even sample of it."""
    form, queue = stage.form, Queue(stage, engine)
    cached: list[Verdict] = []
    prepare(stage, engine)
    with stage.store.lock():
        waiting = stage.remaining(engine)
        one_in = max(min(waiting, limit or waiting) // _SAMPLE, 1)
        sample_limit = None if limit is None else limit // one_in
        sample = list(islice(queue.unpaid(cached, one_in), sample_limit))
    if one_in == 1 or not sample:
        tasks = len(sample)
    elif limit and len(sample) == sample_limit:
        tasks = limit
    else:
        unpaid = waiting * len(sample) // (len(sample) + len(cached) + len(queue.parked))
        tasks = min(unpaid, limit or unpaid)
    reused = min(len(cached) * one_in, waiting)
    if engine == OFFLINE_ENGINE or not sample:
        return Estimate(tasks=tasks, cached=reused, calls=0, input_tokens=0, output_tokens=0)
    prompts = list(_prompts(form, sample))
    scale = tasks / len(sample)
    expected = Estimate(
        tasks=tasks,
        cached=reused,
        calls=round(len(prompts) * scale),
        input_tokens=round(sum(map(estimate_tokens, prompts)) * scale),
        output_tokens=tasks * form.answer_tokens,
    )
    return expected.model_copy(update={"cost_usd": _cost(expected, engine)})


def _cost(expected: Estimate, name: str) -> float | None:
    """Priced call by call, since some models charge more for a very long prompt."""
    engine = configured_engine(name) if ":" in name else None
    if engine is None or not expected.calls:
        return None
    calls = expected.calls
    one_call = Usage(input_tokens=expected.input_tokens // calls, output_tokens=expected.output_tokens // calls)
    price = list_price(engine, one_call)
    return None if price is None else round(price * calls, 6)


def _prompts(form: Form, tasks: Sequence[Task]) -> Iterator[str]:
    packers: list[Packer] = []
    for task in tasks:
        if not packers or not packers[-1].add(task):
            packers.append(Packer(form))
            packers[-1].add(task)
    return (system_prompt(form) + compact(packet_lists(form, packer.tasks, {})) for packer in packers)


def _judge_by_model(queue: Queue, engine: Engine, budget: Budget, report: Callable[[], None]) -> Json:
    from review_memory.engines.dispatch import fan_out

    with quiet_libraries() as notices:
        outcome = fan_out(queue, lambda: _connect(engine, queue.stage.form), engine.concurrency, budget, report)
    if notices:
        outcome["warnings"] += (notices[0],)
    return outcome


@contextmanager
def quiet_libraries() -> Iterator[list[str]]:
    """Their warnings are for programmers. The list gains any that says that a model is being withdrawn."""
    notices: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        yield notices
    for warning in caught:
        if warning.category.__name__ == "DeprecatedModelWarning":
            first_sentence = one_line(str(warning.message)).partition(". ")[0]
            notices.append(f"{first_sentence.rstrip('.')}.")


def _judge_offline(queue: Queue, budget: Budget, report: Callable[[], None]) -> None:
    """Batches are larger than packets, since nothing is sent; the validation is the same."""
    stage = queue.stage
    limit = budget.tasks or _NO_LIMIT
    while queue.accepted < limit:
        with stage.store.lock():
            cached: list[Verdict] = []
            tasks = list(islice(queue.unpaid(cached), min(_OFFLINE_BATCH, limit - queue.accepted)))
            queue.restore(cached)
            if not tasks and not cached:
                return
            queue.settle(tasks, queue.validator.sort(tasks, _offline_answers(stage, tasks)))
            queue.given_up.update(task.id for task in tasks)  # It would only give the same answer again.
        report()


def _offline_answers(stage: Stage, tasks: Sequence[Task]) -> Json:
    nothing: list[str] = []
    entries: list[Json] = []
    for task in tasks:
        given = stage.judge_offline(task)
        entries += given
        if not given:
            nothing.append(task.id)
    return {stage.form.nothing: nothing, stage.form.entries: entries}


def _connect(engine: Engine, form: Form | None = None) -> Connection:
    if engine.provider == OPENCODE_ENGINE:
        from review_memory.engines.opencode import connect_opencode

        return connect_opencode(engine.model)
    if engine.provider == "claude":
        from review_memory.engines.claude import connect_claude

        return connect_claude(engine, form)
    if engine.provider == "codex":
        from review_memory.engines.codex import connect_codex

        return connect_codex(engine, form)
    if engine.provider == "ollama":
        from review_memory.engines.ollama import connect_ollama

        return connect_ollama(engine, form)
    from review_memory.engines.api import connect_api

    return connect_api(engine, form)
