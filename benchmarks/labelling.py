"""The largest history with a model: keeping it busy, grouping its lessons, and paying only for what is new."""

import math
import time
from functools import cache
from itertools import islice

from benchmarks.measure import product, require
from benchmarks.quick import against_tiny
from benchmarks.table import Row, amount, memory, seconds
from benchmarks.workspace import records, write_records
from review_memory.core.records.labeling import NOISE, LabelEvidence
from review_memory.core.store.store import Store
from tests.support.labelling import entry
from tests.support.model import ScriptedModel
from tests.support.records import labeling

LATENCY, AT_ONCE, THREADS = 2, 8, 15_000
LESSONS, MORE = 20_000, 50
LABEL = ("label", "--engine", "openai:scripted", "--max-calls", 10**4, "--max-tokens", 10**8, "--json")


def concurrency(space):
    def slowly(request):
        time.sleep(LATENCY)
        return _answers(request)

    with ScriptedModel(slowly) as model:
        run = product(space.whole.collected[0], *LABEL, "--limit", THREADS, "--concurrency", AT_ONCE, env=model.env)
    require(not run.json["refused"], "the scripted answers were refused")
    ideal = math.ceil(len(model.requests) / AT_ONCE) * LATENCY
    figure = f"`label`, {run.json['accepted']:,} threads, {LATENCY} s a call, {AT_ONCE} at once"
    yield Row(figure, run.seconds / ideal, "x", ("at most", 1.15), f"{amount(run.seconds, 's')}; ideal {ideal} s")


def grouping(space):
    whole, tiny = _labelled(space.whole), _labelled(space.tiny)
    figure = f"grouping {whole.json('status')['lessons']:,} lessons"
    run = product(whole, "distill", "--engine", "agent")
    require(run.json["groups"], "distill found no group")
    yield seconds(f"{figure}, to the first packet", run, ("at most", 30))
    yield memory(figure, run, ("at most", 1000))
    yield against_tiny("next `distill` packet", whole, tiny, "packet", "distill", "--engine", "agent")
    _label_more(whole, MORE)
    run = product(whole, "distill", "--engine", "agent")
    require(run.json["groups"], "the new labels made no packet")
    yield seconds(f"{MORE} new labels on those, to their packet", run, ("at most", 3))


def increment(space):
    export = space.folder / "hundred.jsonl.gz"
    write_records(export, islice(records(space.reviews("gui") / "comments.jsonl.gz"), 100))

    def add_to(clone):
        return product(clone, "collect", export, "--json"), product(clone, "label", "--engine", "agent")

    whole = _labelled(space.whole)
    (collected, packet), small = add_to(whole), add_to(_labelled(space.tiny))
    require(packet.json["items"], "the new comments made no packet")
    baseline = f"tiny {amount((small[0] + small[1]).seconds, 's')}"
    yield seconds("100 new comments into bitcoin, and their packet", collected + packet, ("at most", 3), baseline)
    with ScriptedModel(_answers) as model:
        product(whole, *LABEL, env=model.env)
    sent = sum(len(request.packet["items"]) for request in model.requests)
    yield Row("threads then sent to the model", sent, "", ("at most", collected.json["new"]), "the new threads")


def _answers(request):
    """A third of the threads teach something, as in the references."""
    items = request.packet["items"]
    noise = [item["id"] for number, item in enumerate(items) if number % 3]
    return {"packet": request.packet["packet"], "noise": noise, "labeled": [entry(item) for item in items[::3]]}


@cache
def _labelled(history):
    """The collected store with a model's label on every thread. Reviewers' opening words stand in for lessons."""
    clone, _ = history.collected
    with Store.open(clone.root) as store:
        labels, wanted = [], LESSONS
        for item in store.items.all():
            words = item.comments[0].text.split()[:25]
            teaches = wanted > 0 and len(words) >= 8 and not item.set_aside
            labels.append(_lesson(item, words) if teaches else labeling(item, "", labels=(NOISE,)))
            wanted -= teaches
        store.labels.put_many(labels)
    return clone


def _label_more(clone, count):
    """Threads that were noise now teach something."""
    with Store.open(clone.root) as store:
        noise = (label.id for label in store.labels.all() if not label.has_lesson)
        opening = ((item, item.comments[0].text.split()[:25]) for item in store.items.many(noise) if not item.set_aside)
        store.labels.put_many(islice((_lesson(item, words) for item, words in opening if len(words) >= 8), count))


def _lesson(item, words):
    return labeling(item, " ".join(words)[:400], labels=(LabelEvidence(label="rule", evidence=" ".join(words[:10])),))
