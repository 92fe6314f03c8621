"""Reading and validating answers. Every engine's go through here, and one bad entry costs only its own task."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import shorten, strip_hidden
from review_memory.engines.stage import Form, Json, Refusal, Stage, Task

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

LEFT_OUT = "It was left out of the answers."

_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.DOTALL)
_OBJECT_START = re.compile(r'\{\s*"')


class Unreadable(ReviewMemoryError):
    """The answers as a whole have the wrong shape."""


@dataclass
class Sorted:
    """Answers by task id. A task in neither mapping was not answered."""

    accepted: dict[str, Sequence[Json]] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)

    def left_out(self, tasks: Sequence[Task]) -> list[Task]:
        return [task for task in tasks if task.id not in self.accepted and task.id not in self.refused]


def quote_occurs(quote: str, text: str) -> bool:
    """Whether `text` holds the quote, whitespace aside."""
    wanted = "".join(quote.split())
    return bool(wanted) and wanted in "".join(text.split())


def read_answers(form: Form, answers: object) -> Json:
    """Accept an object, or JSON text even inside a fence or prose, and return it with both of its lists."""
    try:
        found = _clean(_decode(answers) if isinstance(answers, str) else answers)
        if not isinstance(found, dict) or not found.keys() & {"packet", form.nothing, form.entries}:
            raise ValueError("they are not one object with these fields")
        return found | {name: _as_list(found, name) for name in (form.nothing, form.entries)}
    except (ValueError, RecursionError) as error:
        shape = f'{{"packet": "ID", "{form.nothing}": ["ID"], "{form.entries}": [{{"{form.reference}": "ID", ...}}]}}'
        raise Unreadable(f"The answers cannot be read: {error}. Send them again as {shape}.") from None


def _decode(text: str) -> object:
    try:
        decoded = json.loads(text, strict=False)
    except ValueError:
        text = _THINKING.sub("", text)
        if not (start := _OBJECT_START.search(text)):
            raise ValueError("they hold no JSON object") from None
        return json.JSONDecoder(strict=False).raw_decode(text, start.start())[0]
    return _decode(decoded) if isinstance(decoded, str) else decoded


def _as_list(answers: Json, name: str) -> list[Any]:
    value = answers.get(name, [])
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _clean(json.loads(value))
    if not isinstance(value, list):
        raise ValueError(f"`{name}` is not a list")
    return value


def _clean(value: object) -> Any:
    """Drop hidden characters, and the nulls that models write for fields they mean to leave out."""
    if isinstance(value, Mapping):
        return {strip_hidden(str(name)): _clean(inner) for name, inner in value.items() if inner is not None}
    if isinstance(value, list | tuple):
        return [_clean(inner) for inner in value]
    if isinstance(value, float) and not isfinite(value):
        return str(value)  # NaN would pass every bound in a schema.
    return strip_hidden(value) if isinstance(value, str) else value


class Validator:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._form = stage, stage.form

    def sort(self, tasks: Sequence[Task], answers: Json) -> Sorted:
        form, result = self._form, Sorted()
        nothing = [str(name) for name in answers[form.nothing]]
        given: dict[str, list[Json]] = {name: [] for name in nothing}
        for number, entry in enumerate(answers[form.entries]):
            if isinstance(entry, dict) and form.reference in entry:
                given.setdefault(str(entry[form.reference]), []).append(entry)
            else:
                result.refused[f"{form.entries}[{number}]"] = f"It must be an object with `{form.reference}`."
        by_id = {task.id: task for task in tasks}
        for name, entries in given.items():
            if name not in by_id:
                result.refused[shorten(name, 40)] = "This packet has no such id."
            elif entries and name in nothing:
                result.refused[name] = f"It is in both `{form.nothing}` and `{form.entries}`. Choose one."
            elif problem := self.problem(by_id[name], entries):
                result.refused[name] = problem
            else:
                result.accepted[name] = entries
        return result

    def problem(self, task: Task, entries: Sequence[Json]) -> str | None:
        for entry in entries:
            for error in self._schema.iter_errors(entry):
                place = ".".join(map(str, error.absolute_path))
                # The message starts with the wrong value, which may be long, and ends with what was expected.
                message = error.message if len(error.message) <= 140 else f"…{error.message[-139:]}"
                return f"{place}: {message}" if place else message
        try:
            self._stage.check(task, entries)
        except Refusal as refusal:
            return shorten(str(refusal), 200)
        return None

    @cached_property
    def _schema(self) -> "Draft202012Validator":
        from jsonschema import Draft202012Validator

        return Draft202012Validator(self._form.entry_schema)
