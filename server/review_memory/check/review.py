"""One change's way from hunks through suspects and votes to findings. It asks nobody; `judging` does."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from review_memory.check.change import Change, Hunk
from review_memory.check.formats import Lint
from review_memory.check.passes import FINDING, VERIFYING, Pass, anchors, squeezed
from review_memory.check.patch import Line
from review_memory.check.results import Checked, Coverage, Finding
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest, one_line, shorten
from review_memory.engines.stage import Form, Json, Task, printed_size
from review_memory.rules.view import RuleView

_RULE_BYTES = 14_000  # More rules than this would push a hunk out of its packet.
_MOST_LINTS = 10
# One answer would only repeat itself if it were asked the same thing twice.
_LETTER = "Read as the change's author: do the rule's very words forbid what this line does?"
_SPIRIT = "Read as the rule's writer: does this line do the harm that the rule is there to prevent?"


@dataclass
class Suspect:
    hunk: Hunk
    rule: RuleView
    row: int
    entry: Json
    votes: list[bool] = field(default_factory=list)

    @property
    def stands(self) -> bool | None:
        """One sceptical vote decides. High risk takes two that agree. None while that is open."""
        needed = 2 if self.hunk.risk == "high" else 1
        return next((side for side in (True, False) if self.votes.count(side) >= needed), None)

    def is_upheld_by(self, entries: Sequence[Json]) -> bool:
        return any(e["rule"] == self.rule.id and self.row in anchors(e["quote"], self.hunk.text) for e in entries)


def finding_key(rule_id: str, path: str, line_text: str) -> str:
    """A finding's id. The second on an equal line of the same file gets "-2" after it."""
    return digest(rule_id, path, squeezed(line_text))[:12]


class Review:
    def __init__(self, store: Store, change: Change, lints: Sequence[Lint] = (), limit: int | None = None) -> None:
        self.store, self.change = store, change
        self._lints = lints
        self._asked = change.hunks[:limit]
        self._suspects: dict[str, list[Suspect]] = {}  # By task.
        self._unanswered: dict[str, tuple[Form, Task]] = {}  # By hunk.
        self._linted = 0

    def stage(self, form: Form, tasks: Sequence[Task] = ()) -> Pass:
        return Pass(self.store, form, {rule.id for rule in self.change.standard.rules}, tasks)

    def first_pass(self) -> Pass:
        return self.stage(FINDING, [task for task, _ in self._questions])

    def passes(self) -> Iterator[Pass]:
        """Let each be answered, as far as it can be, before taking the next. Go through them once."""
        yield (first := self.first_pass())
        for task, hunk in self._questions:
            if task.id in first.answers:
                self._suspects[task.id] = self._suspect(hunk, task, first.answers[task.id])
            else:
                self._unanswered[hunk.id] = FINDING, task
        yield from self._vote(cast=0)
        yield from self._vote(cast=2)  # Where the two disagree.

    def report(self, why_unanswered: Callable[[Form, Task], str]) -> Checked:
        findings = tuple(self._findings())
        hunks = sorted([*self._coverage(why_unanswered), *self.change.left_out], key=lambda h: (h.path, h.line or 0))
        counts = Counter(hunk.status for hunk in hunks)
        return Checked(
            outcome="incomplete" if counts["unavailable"] else "findings" if findings else "clean",
            change=self.change.name,
            findings=findings,
            hunks=tuple(hunks),
            coverage={status: counts[status] for status in ("covered", "skipped", "unavailable")},
            refuted=sum(suspect.stands is False for each in self._suspects.values() for suspect in each),
            linted=self._linted,
        )

    @cached_property
    def _questions(self) -> list[tuple[Task, Hunk]]:
        questions = []
        batches = {rules: _batches(rules) for rules in {hunk.rules for hunk in self._asked}}
        for hunk in self._asked:
            linted = self._linted_in(hunk)
            shown = hunk.shown | ({"linted": linted} if linted else {})
            for number, rules in enumerate(batches[hunk.rules]):
                name = f"{hunk.id}.{number}" if number else hunk.id
                questions.append((number, Task(id=name, shown=shown, shared=rules), hunk))
        return [(task, hunk) for _, task, hunk in sorted(questions, key=lambda question: question[0])]

    def _linted_in(self, hunk: Hunk) -> list[Json]:
        near = [lint for lint in self._lints if lint.path.endswith(hunk.path)]
        found = ((lint, next((x for x in hunk.changed if lint.is_at(hunk.path, x.number)), None)) for lint in near)
        told = [(line.text.strip()[:80], lint.message) for lint, line in found if line][:_MOST_LINTS]
        return [{"quote": quote, "says": self.change.redactor.clean(message)} for quote, message in told]

    def _suspect(self, hunk: Hunk, task: Task, entries: Sequence[Json]) -> list[Suspect]:
        """A packet lists other files' rules too, so scope is settled here. A repeated quote takes the next line."""
        asked = {shown["id"] for shown in task.shared}
        rules = {rule.id: rule for rule in hunk.rules if rule.id in asked}
        found: dict[tuple[str, int], Suspect] = {}
        for entry in (entry for entry in entries if entry["rule"] in rules):
            free = [row for row in anchors(entry["quote"], hunk.text) if (entry["rule"], row) not in found]
            if free:
                found[entry["rule"], free[0]] = Suspect(hunk, rules[entry["rule"]], free[0], entry)
        news = [suspect for suspect in found.values() if not self._is_linted(suspect)]
        self._linted += len(found) - len(news)
        return news

    def _is_linted(self, suspect: Suspect) -> bool:
        path, line = suspect.hunk.path, suspect.hunk.lines[suspect.row]
        here = [lint for lint in self._lints if lint.is_at(path, line.number)]
        return line.sign == "+" and any(lint.is_about(suspect.rule.rule_text) for lint in here)

    def _vote(self, cast: int) -> Iterator[Pass]:
        """Put the suspects that are still in doubt after `cast` votes to the next."""
        ballots = [
            (task, doubtful)
            for name, suspects in self._suspects.items()
            if (doubtful := [each for each in suspects if each.stands is None and len(each.votes) == cast])
            for task in _ballots(name, doubtful)
        ]
        yield (stage := self.stage(VERIFYING, [task for task, _ in ballots]))
        for task, suspects in ballots:
            for suspect in suspects:
                if task.id in stage.answers:
                    suspect.votes.append(suspect.is_upheld_by(stage.answers[task.id]))
                else:
                    self._unanswered[suspect.hunk.id] = VERIFYING, task

    def _findings(self) -> Iterator[Finding]:
        kept = [suspect for each in self._suspects.values() for suspect in each if suspect.stands is not False]
        seen: Counter[str] = Counter()
        for suspect in sorted(kept, key=lambda s: (s.hunk.path, s.hunk.lines[s.row].number, s.rule.id)):
            hunk, rule, line = suspect.hunk, suspect.rule, suspect.hunk.lines[suspect.row]
            seen[key := finding_key(rule.id, hunk.path, line.text)] += 1
            yield Finding(
                id=key if seen[key] == 1 else f"{key}-{seen[key]}",
                hunk=hunk.id,
                rule=rule.id,
                rule_text=rule.rule_text,
                path=hunk.path,
                line=line.number,
                quote=line.text.strip(),
                reason=shorten(one_line(suspect.entry["reason"]), 400),
                fix=shorten(one_line(suspect.entry["fix"]), 400),
                risk=hunk.risk,
                verified=bool(suspect.stands),
                removed=line.sign == "-",
                columns=_columns(line),
                taught_by=rule.taught_by,
                commit=hunk.commit,
            )

    def _coverage(self, why_unanswered: Callable[[Form, Task], str]) -> Iterator[Coverage]:
        for place, hunk in enumerate(self.change.hunks):
            judged = f"judged against {counted(len(hunk.rules), 'rule')}"
            row = Coverage(id=hunk.id, path=hunk.path, line=hunk.changed[0].number, status="covered", reason=judged)
            gap = why_unanswered(*self._unanswered[hunk.id]) if hunk.id in self._unanswered else None
            gap = "It is beyond --limit." if place >= len(self._asked) else gap
            yield row.model_copy(update={"status": "unavailable", "reason": gap}) if gap else row


def _columns(line: Line) -> tuple[int, int]:
    if line.sign == "-" or not line.text.strip():
        return 1, 1
    indent = len(line.text) - len(line.text.lstrip())
    return indent + 1, len(line.text.rstrip()) + 1


def _shown(rule: RuleView) -> Json:
    return {"id": rule.id, "text": rule.rule_text}


def _batches(rules: Sequence[RuleView]) -> list[tuple[Json, ...]]:
    batches: dict[int, list[Json]] = {}
    size = 0
    for shown in map(_shown, rules):
        batches.setdefault(size // _RULE_BYTES, []).append(shown)
        size += printed_size(shown)
    return list(map(tuple, batches.values()))


def _ballots(name: str, suspects: Sequence[Suspect]) -> list[Task]:
    """The first reading's argument is left out, so that it cannot lead the second. High risk starts with two votes."""
    hunk = suspects[0].hunk
    listed = [{"rule": each.rule.id, "quote": hunk.lines[each.row].text.strip()} for each in suspects]
    shown = hunk.shown | {"suspects": listed}
    rules = tuple(map(_shown, dict.fromkeys(each.rule for each in suspects)))
    if hunk.risk != "high" or suspects[0].votes:
        return [Task(id=name, shown=shown, shared=rules)]
    questions = {name: _LETTER, f"{name}-again": _SPIRIT}
    return [Task(id=key, shown=shown | {"question": text}, shared=rules) for key, text in questions.items()]
