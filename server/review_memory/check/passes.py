"""The questions that a check puts through the packet loop, and finding the line that an answer quotes."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files

from review_memory.check.context import code_in
from review_memory.core.config import SEVERITIES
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


_WAIVERS = (
    "Some `team_rules` name findings that this team does not want. A suspect of such a kind falls even if it is true, "
    "whatever its lens: quote the rule under `refuted`."
)
_TEXT = {"type": "string"}
_ASIDE = "aside"  # Marks an entry that came from `need`, `refuted` or `summary`, and is cached with the findings.
_NEED = {"hunk": _TEXT, "symbol": _TEXT, "path": _TEXT, "line": {"type": "integer"}, "callers": {"type": "boolean"}}
_REFUTED = {"hunk": _TEXT, "quote": _TEXT, "suspect": {"type": "integer"}}


def _object(properties: Json, *required: str) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}


def _entry_schema(kinds: Json, *optional: str) -> Json:
    required = {"hunk": _TEXT, **kinds, "quote": _TEXT, "reason": _TEXT, "fix": _TEXT}
    return {
        "if": {"required": [_ASIDE]},
        "then": _object(_NEED | _REFUTED | {"text": _TEXT}),
        "else": _object(required | dict.fromkeys(optional, _TEXT), *required),
    }


@dataclass(frozen=True)
class CheckForm(Form):
    lenses: tuple[str, ...] = ()
    verifies: bool = False
    language: str = ""
    has_waivers: bool = False  # Some rule was made of findings that people rejected.

    @cached_property
    def instructions(self) -> str:
        parts = [(files("review_memory.engines") / "prompts" / f"{self.name}.md").read_text("utf-8").strip()]
        for lens in () if self.verifies else self.lenses:
            text = (files("review_memory.check") / "lenses" / f"{lens}.md").read_text("utf-8")
            parts.append(f"Lens `{lens}`: {text.strip()}")
        if self.has_waivers:
            parts.append(_WAIVERS)
        if self.language:
            parts.append(f"Write each reason, impact, fix and summary in {self.language}. Never translate code.")
        return "\n\n".join(parts)

    @cached_property
    def answer_schema(self) -> Json:
        lists = {
            "clean": _TEXT,
            "findings": self.entry_schema["else"],
            "need": _object(_NEED, "hunk"),
            "refuted": _object(_REFUTED, "hunk", "quote"),
        }
        properties = {"packet": _TEXT} | {name: {"type": "array", "items": items} for name, items in lists.items()}
        return _object(properties | ({"summary": _TEXT} if self.lenses else {}), "packet")

    def gathered(self, answers: Json) -> Json:
        clean = [str(name) for name in answers["clean"]]
        judged = clean + [str(entry.get("hunk")) for entry in answers["findings"] if isinstance(entry, dict)]
        extra = []
        for kind in ("need", "refuted") if self.verifies else ("need",):
            given = answers.get(kind, [])
            for entry in given if isinstance(given, list) else [given]:
                if isinstance(entry, dict):
                    extra.append(entry | {_ASIDE: kind, "judged": str(entry.get("hunk")) in judged})
        summary = answers.get("summary")
        if isinstance(summary, list):
            summary = "\n".join(map(str, summary))
        if summary and judged and self.lenses and not self.verifies:
            extra.append({"hunk": judged[0], _ASIDE: "summary", "text": str(summary)})
        # A hunk that is both clean and faulted stays in both lists, and is refused.
        only_asides = {str(entry.get("hunk")) for entry in extra} - set(judged[len(clean) :])
        return {"clean": [name for name in clean if name not in only_asides], "findings": answers["findings"] + extra}


def reported(entries: Sequence[Json]) -> list[Json]:
    return [entry for entry in entries if _ASIDE not in entry]


def asides(entries: Sequence[Json], kind: str) -> list[Json]:
    return [entry for entry in entries if entry.get(_ASIDE) == kind]


FINDING = CheckForm(
    name="check",
    noun="hunk",
    tasks="hunks",
    nothing="clean",
    entries="findings",
    reference="hunk",
    entry_schema=_entry_schema({"rule": _TEXT}, "suggestion"),
    shared="rules",
    most_tasks=40,
    answer_tokens=40,
    cache_per_engine=True,
    further=("need", "refuted"),
)
VERIFYING = replace(FINDING, name="check-verify", most_tasks=20, answer_tokens=120, verifies=True)


def lens_forms(lenses: tuple[str, ...], most_bytes: int | None = None) -> tuple[CheckForm, CheckForm]:
    """The first pass and the verifying one."""
    kinds = {"lens": _TEXT | {"enum": list(lenses)}, "severity": _TEXT | {"enum": list(SEVERITIES)}}
    schema = _entry_schema(kinds, "impact", "evidence", "suggestion")
    first = replace(
        FINDING,
        name="check-lenses",
        entry_schema=schema,
        shared="",
        answer_tokens=150,
        lenses=lenses,
        most_bytes=most_bytes,
    )
    return first, replace(first, name="check-lenses-verify", shared="team_rules", verifies=True)


def unpark_all(store: Store) -> None:
    for form in (FINDING, VERIFYING, *lens_forms(())):
        unpark(store, form)


@dataclass
class Pass:
    """It keeps answers only in memory: the loop's cache gives them back to the next run."""

    store: Store
    form: CheckForm
    rule_ids: Container[str]
    tasks: Sequence[Task] = ()
    answers: dict[str, Sequence[Json]] = field(default_factory=dict)
    hard: Container[str] = ()  # The tasks for a second engine, if there is one.
    share: float = 1  # How much of the remaining budget it may spend.

    def due(self, engine: str, skip: Container[str]) -> Iterator[Task]:
        return (task for task in self.tasks if task.id not in self.answers and task.id not in skip)

    def remaining(self, engine: str) -> int:
        return sum(task.id not in self.answers for task in self.tasks)

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        for entry in reported(entries):
            if not self.form.lenses and entry["rule"] not in self.rule_ids:
                raise Refusal(f"There is no rule {shorten(entry['rule'], 40)!r}. Give an id from `rules`.")
            if not anchors(entry["quote"], task.shown["text"]):
                quote = shorten(entry["quote"], 60)
                raise Refusal(f"The quote {quote!r} is not on a changed line. Copy one + or - line of this hunk.")
            if not (entry["reason"].strip() and entry["fix"].strip()):
                raise Refusal("Give both a reason and a fix.")
        for entry in entries:
            if _ASIDE in entry:
                self._check_aside(task, entry)

    def _check_aside(self, task: Task, entry: Json) -> None:
        if entry[_ASIDE] == "need":
            if not (entry.get("symbol") or entry.get("path")):
                raise Refusal("An entry of `need` takes a `symbol` or a `path`.")
            is_last_look = not self.form.verifies and task.shown.keys() & {"context", "focus"}
            if is_last_look and not entry.get("judged"):
                raise Refusal("No more code is served for this hunk. Put it in `clean` or `findings`.")
        elif entry[_ASIDE] == "refuted":
            if not _is_shown(entry.get("quote", ""), task):
                raise Refusal("The quote under `refuted` is not in this hunk or its context. Copy one line exactly.")
        elif entry[_ASIDE] != "summary" or "text" not in entry:
            raise Refusal(f"A finding has no field `{_ASIDE}`.")

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        self.answers |= {verdict.task.id: verdict.entries for verdict in verdicts}
        return {}

    def judge_offline(self, task: Task) -> Sequence[Json]:
        raise NotImplementedError("Only a model can judge a rule.")


def _is_shown(quote: str, task: Task) -> bool:
    shown = [task.shown["text"], code_in(task.shown.get("context", "")), *(rule["text"] for rule in task.shared)]
    shown += [task.shown.get("tests", ""), *task.header.get("change", {}).get("files", ())]
    parts = [part for part in quote.split("\n") if part.strip()]
    return bool(parts) and all(quote_occurs(part, "\n".join(shown)) for part in parts)
