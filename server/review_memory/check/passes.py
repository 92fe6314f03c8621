"""The questions that a check puts through the packet loop, and finding the line that an answer quotes."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from review_memory.core.store.store import Store
from review_memory.core.text import shorten
from review_memory.engines.answers import quote_occurs
from review_memory.engines.cache import unpark
from review_memory.engines.stage import Form, Json, Refusal, Task, Verdict


def anchors(quote: str, hunk_text: str) -> list[int]:
    """The changed rows that a quote may mean, as indexes from the hunk's end, which a heading does not shift.

    Every line of the quote must be in the hunk. The first that is on a changed row decides.
    """
    rows = hunk_text.split("\n")
    parts = [part for part in quote.split("\n") if part.strip()]
    if not all(quote_occurs(part, hunk_text) for part in parts):
        return []
    for part in parts:
        found = _rows_with(part, rows)
        if found:
            return found
    return []


def squeezed(text: str) -> str:
    return "".join(text.split())


def _rows_with(part: str, rows: Sequence[str]) -> list[int]:
    """An added row before a removed one, and a whole row before a part of one."""
    wanted = squeezed(part)
    for sign in "+-":
        changed = {index: squeezed(row) for index, row in enumerate(rows, -len(rows)) if row.startswith(sign)}
        whole = [index for index, row in changed.items() if wanted in (row, row[1:])]
        partly = [index for index, row in changed.items() if wanted != sign and wanted in row]
        if whole or partly:
            return whole or partly
    return []


_FIELDS = ("hunk", "rule", "quote", "reason", "fix")
FINDING = Form(
    name="check",
    noun="hunk",
    tasks="hunks",
    nothing="clean",
    entries="findings",
    reference="hunk",
    entry_schema={
        "type": "object",
        "properties": {name: {"type": "string"} for name in _FIELDS},
        "required": list(_FIELDS),
    },
    shared="rules",
    most_tasks=40,
    answer_tokens=40,
    cache_per_engine=True,
)
VERIFYING = replace(FINDING, name="check-verify", most_tasks=20, answer_tokens=120)


def unpark_all(store: Store) -> None:
    for form in (FINDING, VERIFYING):
        unpark(store, form)


@dataclass
class Pass:
    """It keeps answers only in memory: the loop's cache gives them back to the next run."""

    store: Store
    form: Form
    rule_ids: Container[str]
    tasks: Sequence[Task] = ()
    answers: dict[str, Sequence[Json]] = field(default_factory=dict)

    def due(self, engine: str, skip: Container[str]) -> Iterator[Task]:
        return (task for task in self.tasks if task.id not in self.answers and task.id not in skip)

    def remaining(self, engine: str) -> int:
        return sum(task.id not in self.answers for task in self.tasks)

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        for entry in entries:
            if entry["rule"] not in self.rule_ids:
                raise Refusal(f"There is no rule {shorten(entry['rule'], 40)!r}. Give an id from `rules`.")
            if not anchors(entry["quote"], task.shown["text"]):
                quote = shorten(entry["quote"], 60)
                raise Refusal(f"The quote {quote!r} is not on a changed line. Copy one + or - line of this hunk.")
            if not (entry["reason"].strip() and entry["fix"].strip()):
                raise Refusal("Give both a reason and a fix.")

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        self.answers |= {verdict.task.id: verdict.entries for verdict in verdicts}
        return {}

    def judge_offline(self, task: Task) -> Sequence[Json]:
        raise NotImplementedError("Only a model can judge a rule.")
