"""Reading and validating answers. Every engine's go through here, and one bad entry costs only its own task."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING, Any

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import shorten, strip_hidden
from review_memory.engines.stage import Form, Json, Refusal, Stage, Task

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

LEFT_OUT = "It was left out of the answers."

_TAG = r"(?:\w+:)?(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|scratch_?pad|reflection)"
# A server's template often writes the opening mark itself, so a closing one counts alone.
_REASONING_STARTS = rf"[<\[◁]{_TAG}[>\]▷]|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel\|?>(?:analysis|thought)"
_REASONING_ENDS = rf"[<\[◁]/{_TAG}[>\]▷]|<\|(?:end_of_thought|end_thinking)\|>|<\|channel\|>final|<channel\|>"
# A client library may drop an unclosed mark, so "nothing here" in mid-sentence is not taken at its word.
_SENTENCE_GOES_ON = re.compile(r"[`, ]*(?:[a-z]|\?)")


class MisshapenAnswers(ReviewMemoryError):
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


def read_answers(form: Form, answers: object, *, cut_short: bool = False) -> Json:
    """Accept an object, or JSON text even inside a fence or prose, and return it with both of its lists."""
    try:
        if isinstance(answers, str):
            answers = _decode(form, answers, cut_short)
        found = _clean(answers)
        if not isinstance(found, dict) or not found.keys() & {"packet", form.nothing, form.entries, *form.further}:
            raise ValueError("they are not one object with these fields")
        return found | {name: _as_list(found, name) for name in (form.nothing, form.entries)}
    except (ValueError, RecursionError) as error:
        shape = f'{{"packet": "ID", "{form.nothing}": ["ID"], "{form.entries}": [{{"{form.reference}": "ID", ...}}]}}'
        raise MisshapenAnswers(f"The answers cannot be read: {error}. Send them again as {shape}.") from None


def _decode(form: Form, text: str, cut_short: bool) -> object:
    try:
        decoded = json.loads(text, strict=False)
    except ValueError:
        if cut_short:
            raise ValueError("they were cut short, so any object in them may be a draft") from None
        return _final_answer(form, text)
    if isinstance(decoded, str):  # It was encoded twice.
        return _decode(form, decoded, cut_short)
    return decoded


def _final_answer(form: Form, text: str) -> Json:
    """The last one. Where no mark sets drafts apart, it must not take back what an earlier one found."""
    candidates = _after_reasoning(form, text)
    if not candidates:
        raise ValueError("they hold no JSON object")
    final = candidates[-1]
    if final is None:
        raise ValueError("their last JSON object is broken, or only a draft")
    for earlier in candidates[:-1]:
        if earlier and _reported(form, earlier) - _reported(form, final):
            raise ValueError("they hold several answers that disagree")
    return final


def _after_reasoning(form: Form, text: str) -> list[Json | None]:
    """The answers that follow the model's reasoning, with None for an unusable one. A mark in JSON is only text."""
    fields = f"packet|{form.nothing}|{form.entries}"
    landmarks = re.compile(
        rf"""(?P<starts>{_REASONING_STARTS})|(?P<ends>{_REASONING_ENDS})|(?P<object>\{{(?=\s*"))"""
        rf"""|[{{,]\s*["']?(?:{fields})["']?\s*:|"(?:{fields})"\s*:""",
        re.IGNORECASE,
    )
    decoder = json.JSONDecoder(strict=False)
    candidates: list[Json | None] = []
    before_reasoning: list[Json | None] | None = None  # A list while reasoning is open.
    position = 0
    while found := landmarks.search(text, position):
        position = found.end()
        if found["starts"]:
            if before_reasoning is None:
                before_reasoning = candidates
                candidates = []
        elif found["ends"]:
            candidates = before_reasoning or []
            before_reasoning = None
        elif found["object"]:
            with suppress(ValueError):
                value, position = decoder.raw_decode(text, found.start())
                if value.keys() & {form.nothing, form.entries, *form.further}:
                    is_musing = not value.get(form.entries) and _SENTENCE_GOES_ON.match(text, position)
                    candidates.append(None if is_musing else value)
        else:  # One of the answer's fields, outside any object that can be read.
            candidates.append(None)
    if before_reasoning is not None:
        raise ValueError("their reasoning never ends")
    return candidates


def _reported(form: Form, answers: Json) -> set[str]:
    entries = answers.get(form.entries)
    if not isinstance(entries, list):
        return set()
    return {str(entry.get(form.reference)) for entry in entries if isinstance(entry, dict)}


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
        answers = form.gathered(answers)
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
