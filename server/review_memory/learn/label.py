"""The label stage: which items teach something lasting, and the part of each that a labeller is shown.

Each comment is one line that starts with its speaker, so no comment can pass for another speaker's.
"""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

from review_memory.core.records.item import Comment, Item, render_dialogue
from review_memory.core.records.labeling import NOISE, Label, LabelEvidence, Labeling
from review_memory.core.records.record import now
from review_memory.core.store.queries import count_to_label
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten
from review_memory.engines.answers import quote_occurs
from review_memory.engines.stage import Form, Json, Refusal, Task, Verdict
from review_memory.learn.label_order import FIRST_ROUND, label_order
from review_memory.learn.relabel import restore_corrections
from review_memory.learn.trimming import cut, cut_reply, without_boilerplate

_OPENING = 750
_REPLY = 240
_FIRST_COMMENTS = 2
_LAST_REPLIES = 2
_TYPED = 2400  # A person's own words are rare and are the whole evidence.
_CODE = 140
_TERSE = 200  # A shorter remark is hard to follow without the line that it points at.

_FENCE = re.compile(r"^[ \t]*(?:```+|~~~+)([^\n`]*)\n(.*?)(?:^[ \t]*(?:```+|~~~+)|\Z)", re.DOTALL | re.MULTILINE)
_QUOTED = re.compile(r"^[ \t]*>.*\n?", re.MULTILINE)
_IMAGE = re.compile(r"!\[[^\]\n]{0,200}\]\([^)\s]*\)|<img\b[^<>]*>")
_LINK = re.compile(r"\[([^\]\[\n]{1,200})\]\(https?://[^)\s]*\)")
_URL = re.compile(r"https?://[^\s)>\]]+")
_COMMIT = re.compile(r"\b([0-9a-f]{7})[0-9a-f]{33}\b")
_SPEAKER = re.compile(r"^(?:reviewer|maintainer|PR author|person|agent|bot)(?: \d+)?: ")


def label_task(item: Item) -> Task:
    """Its answer is cached under the plain excerpt, so that better trimming never makes a label be paid for again."""
    return Task(
        id=item.id,
        shown={"text": excerpt(item)},
        cached_as={"text": excerpt(item, plain=True)},
        facts={"revision": item.revision},
        evidence=(item.id,),
    )


def excerpt(item: Item, *, plain: bool = False) -> str:
    comments = item.comments
    if not comments:
        return shorten(item.raw_text, _OPENING)
    shown = []
    for number, comment in enumerate(comments):
        if number < _FIRST_COMMENTS or number >= len(comments) - _LAST_REPLIES:
            shown.append(_trimmed(comment, reply=number > 0, plain=plain))
    said = render_dialogue(shown).split("\n")
    if len(shown) < len(comments):
        said.insert(_FIRST_COMMENTS, "…")
    place = _place(item, terse=len(said[0]) < _TERSE)
    return "\n".join(filter(None, [place, *said]))


def _without_speaker(quote: str) -> str:
    return _SPEAKER.sub("", one_line(quote)) or quote


def _words_of(text: str, *speakers: str) -> list[str]:
    """The lines of an excerpt that these speakers wrote."""
    return [line for line in text.split("\n") if _SPEAKER.match(line) and line.startswith(speakers)]


def _place(item: Item, *, terse: bool) -> str:
    """The end of the file's path and, for a terse remark, the line that it is about."""
    path = "/".join(one_line(item.path or "").split("/")[-3:])
    last_line = item.hunk.rstrip().rpartition("\n")[2]
    code = ""
    if terse and not last_line.startswith("@@"):
        code = one_line(last_line[1:])
    parts = [shorten(part, 80) for part in (path, code) if part]
    return f"[{': '.join(parts)}]" if parts else ""


def _trimmed(comment: Comment, *, reply: bool, plain: bool) -> Comment:
    whole = plain or comment.role == "person"
    text = _condense(comment.text if whole else without_boilerplate(comment.text), reply=reply)
    if comment.role == "person":
        text = cut(text, _TYPED)
    elif reply and comment.role != "agent":
        text = cut(text, _REPLY) if plain else cut_reply(text, _REPLY)
    else:
        text = cut(text, _OPENING)
    return comment.model_copy(update={"text": text})


def _condense(text: str, *, reply: bool) -> str:
    text = _FENCE.sub(_code, text)
    # A reply quotes what is already shown, but an opening remark quotes a guideline or the words it objects to.
    unquoted = _QUOTED.sub("" if reply else _shortened_quote, text)
    text = unquoted.strip() or text
    text = _IMAGE.sub("(image)", text)
    text = _LINK.sub(r"\1", text)
    text = _URL.sub(_address, text)
    return one_line(_COMMIT.sub(r"\1", text))


def _shortened_quote(quoted: re.Match[str]) -> str:
    return shorten(quoted[0], _CODE) + "\n"


def _code(fence: re.Match[str]) -> str:
    lines = fence[2].split("\n")
    if fence[1].strip() == "diff":
        lines = [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++", "---"))]
    kind = "suggests " if fence[1].startswith("suggestion") else ""
    return f"{kind}`{shorten(one_line(' '.join(lines)), _CODE)}`"


def _address(url: re.Match[str]) -> str:
    """A link's end names what it cites, such as `style.md#naming`."""
    return f"…/{shorten(url[0].rstrip('/').rpartition('/')[2], 40)}"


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
    low_effort=True,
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
    cache_name="1adbf6b342acf555d15537b57523849e39e510e13846b5279ff087c032aa9237",
    first_round=FIRST_ROUND,
)


@dataclass(frozen=True)
class LabelStage:
    store: Store
    form: Form = FORM

    def due(self, engine: str, skip: Container[str]) -> Iterator[Task]:
        restore_corrections(self.store)
        names = (name for name in label_order(self.store, engine) if name not in skip)
        yield from map(label_task, self.store.items.many(names))

    def remaining(self, engine: str) -> int:
        return count_to_label(self.store, engine)

    def check(self, task: Task, entries: Sequence[Json]) -> None:
        if len(entries) > 1:
            raise Refusal("It has several entries. Give one, with all of its labels and its main lesson.")
        for entry in entries:
            for label in _lasting(entry):
                if not any(quote_occurs(label["evidence"], text) for text in _texts(task)):
                    quote = shorten(label["evidence"], 60)
                    raise Refusal(f"The evidence {quote!r} is not in the item. Copy a few consecutive words exactly.")
            if _lasting(entry) and not entry["lesson"].strip():
                raise Refusal("The lesson is empty. Write one sentence, or list the item as noise.")

    def save(self, verdicts: Sequence[Verdict]) -> Mapping[str, int]:
        labelings = [_labeling(verdict) for verdict in verdicts if self._still_wanted(verdict)]
        self.store.labels.put_many(labelings)
        lessons = sum(labeling.has_lesson for labeling in labelings)
        return +Counter(lessons=lessons, noise=len(labelings) - lessons)  # Without the zeros.

    def judge_offline(self, task: Task) -> Sequence[Json]:
        from review_memory.learn.offline_labels import judge

        item = self.store.items.readable(task.id)
        if not item:
            return []
        return [entry | {"item": task.id} for entry in judge(item, task.shown["text"])]

    def _still_wanted(self, verdict: Verdict) -> bool:
        """While a packet was out, its item may have been forgotten, corrected, set aside or replied to."""
        task = verdict.task
        item = self.store.items.readable(task.id)
        if not item or item.set_aside or item.revision != task.facts["revision"]:
            return False
        return not self.store.corrections.file(task.id).exists()


def _texts(task: Task) -> list[str]:
    """What an answer may quote. One from the cache may have been given to the plain excerpt."""
    return [form["text"] for form in (task.shown, task.cached_as) if form]


def _lasting(entry: Json) -> list[Json]:
    return [label for label in entry["labels"] if label["label"] != "noise"]


def _labeling(verdict: Verdict) -> Labeling:
    task = verdict.task
    judged = {"id": task.id, "revision": task.facts["revision"], "engine": verdict.engine, "labeled_at": now()}
    labels = _lasting(verdict.entries[0]) if verdict.entries else []
    if not labels:
        return Labeling(**judged, labels=(NOISE,))
    entry = verdict.entries[0]
    quotes = {label["label"]: label["evidence"] for label in labels}
    return Labeling(
        **judged,
        labels=tuple(LabelEvidence(label=name, evidence=_without_speaker(quote)) for name, quote in quotes.items()),
        confidence=entry["confidence"],
        lesson=one_line(entry["lesson"]),
        policy=entry.get("policy", False) and _may_set_policy("\n".join(_texts(task)), list(quotes.values())),
        explanation=shorten(one_line(str(entry.get("explanation", ""))), 400),
    )


def _may_set_policy(text: str, quotes: Sequence[str]) -> bool:
    """Whatever the model says, the words of a change's author, an agent or a bot are not the team's decision."""
    deciders = _words_of(text, "reviewer", "maintainer", "person")
    others = "\n".join(_words_of(text, "PR author", "agent", "bot"))
    if not deciders:
        return False
    for quote in quotes:
        if any(quote_occurs(quote, line) for line in deciders) or not quote_occurs(quote, others):
            return True
    return False
