"""The label stage: which items teach something lasting, and what."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from review_memory.domain.item import Item
from review_memory.domain.labeling import NOISE, OFFLINE_ENGINE, Label, LabelEvidence, Labeling
from review_memory.domain.record import now
from review_memory.domain.text import one_line, shorten
from review_memory.engines.answers import quote_occurs
from review_memory.engines.stage import Form, Json, Refusal, Task, Verdict
from review_memory.pipeline.labelling.excerpt import excerpt, without_speaker, words_of
from review_memory.pipeline.labelling.relabel import restore_corrections
from review_memory.store.store import Store

_TEXT = {"type": "string"}
_LABEL = {
    "type": "object",
    "properties": {"label": {"enum": list(get_args(Label))}, "evidence": _TEXT},
    "required": ["label", "evidence"],
}
FORM = Form(
    name="label",
    noun="thread",
    tasks="items",
    nothing="noise",
    entries="labeled",
    reference="item",
    entry_schema={
        "type": "object",
        "properties": {
            "item": _TEXT,
            "labels": {"type": "array", "items": _LABEL, "minItems": 1},
            "confidence": {"type": "number", "minimum": 0, "maximum": 1},
            "lesson": {"type": "string", "maxLength": 400},
            "policy": {"type": "boolean"},
        },
        "required": ["item", "labels", "confidence", "lesson"],
    },
)

_USABLE = "items LEFT JOIN labels USING (id) WHERE set_aside IS NULL"
_DRAFT = f"engine = '{OFFLINE_ENGINE}'"
_CHANGED = "labels.revision != items.revision"
_FIRST_PAGE = 1000


def _queued(engine: str) -> str:
    """A model redoes the offline engine's labels. The offline engine redoes only its own."""
    return f"{_USABLE} AND (engine IS NULL OR ({_DRAFT} {'AND' if engine == OFFLINE_ENGINE else 'OR'} {_CHANGED}))"


@dataclass(frozen=True)
class LabelStage:
    store: Store
    form: Form = FORM

    def due(self, engine: str, skip: Container[str]) -> Iterator[Task]:
        restore_corrections(self.store)
        for item in self.store.items.many(name for name in self._best_first(engine) if name not in skip):
            text = excerpt(item)
            yield Task(id=item.id, shown={"text": text}, facts={"revision": item.revision}, evidence=(item.id,))

    def remaining(self, engine: str) -> int:
        return self.store.index.count(_queued(engine))

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        if len(entries) > 1:
            raise Refusal("It has several entries. Give one, with all of its labels and its main lesson.")
        for entry in entries:
            for label in _lasting(entry):
                if not quote_occurs(label["evidence"], task.shown["text"]):
                    quote = shorten(label["evidence"], 60)
                    raise Refusal(f"The evidence {quote!r} is not in the item. Copy a few consecutive words exactly.")
            if _lasting(entry) and not entry["lesson"].strip():
                raise Refusal("The lesson is empty. Write one sentence, or list the item as noise.")

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        labelings = [_labeling(verdict) for verdict in verdicts if self._still_wanted(verdict)]
        self.store.labels.put_many(labelings)
        return Counter("lessons" if labeling.has_lesson else "noise" for labeling in labelings)

    def judge_offline(self, task: Task) -> Sequence[Json]:
        from review_memory.pipeline.labelling.offline import judge

        return [entry | {"item": task.id} for item in self._item(task) for entry in judge(item, task.shown["text"])]

    def _best_first(self, engine: str) -> Iterator[str]:
        """A packet needs only the head of the queue, which SQLite finds without sorting the rest."""
        query = f"SELECT id FROM {_queued(engine)} ORDER BY promise DESC, said_at DESC, id LIMIT ?"
        head = [row[0] for row in self.store.index.query(query, [_FIRST_PAGE])]
        yield from head
        if len(head) == _FIRST_PAGE:
            given = set(head)
            yield from (row[0] for row in self.store.index.query(query, [-1]) if row[0] not in given)

    def _still_wanted(self, verdict: Verdict) -> bool:
        """While a packet was out, its item may have been forgotten, corrected, set aside or replied to."""
        task = verdict.task
        current = any(item.revision == task.facts["revision"] and not item.set_aside for item in self._item(task))
        return current and not self.store.corrections.file(task.id).exists()

    def _item(self, task: Task) -> Iterator[Item]:
        return self.store.items.many([task.id])


def _lasting(entry: Json) -> list[Json]:
    return [label for label in entry["labels"] if label["label"] != "noise"]


def _labeling(verdict: Verdict) -> Labeling:
    task = verdict.task
    judged = {"id": task.id, "revision": task.facts["revision"], "engine": verdict.engine, "labeled_at": now()}
    if not verdict.entries or not (labels := _lasting(entry := verdict.entries[0])):
        return Labeling(**judged, labels=(NOISE,))
    quotes = {label["label"]: label["evidence"] for label in labels}
    return Labeling(
        **judged,
        labels=tuple(LabelEvidence(label=name, evidence=without_speaker(quote)) for name, quote in quotes.items()),
        confidence=entry["confidence"],
        lesson=one_line(entry["lesson"]),
        policy=entry.get("policy", False) and _may_set_policy(task.shown["text"], list(quotes.values())),
        explanation=shorten(one_line(str(entry.get("explanation", ""))), 400),
    )


def _may_set_policy(text: str, quotes: Sequence[str]) -> bool:
    """Whatever the model says, the words of a change's author, an agent or a bot are not the team's decision."""
    deciders = words_of(text, "reviewer", "maintainer", "person")
    others = "\n".join(words_of(text, "PR author", "agent", "bot"))
    return any(quote_occurs(q, line) or not quote_occurs(q, others) for q in quotes for line in deciders)
