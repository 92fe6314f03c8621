"""One change's way from hunks through suspects and votes to findings. It asks nobody; `judging` does."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal

from review_memory.check.change import Change, Hunk
from review_memory.check.formats import Lint
from review_memory.check.passes import FINDING, VERIFYING, Pass, anchors, squeezed
from review_memory.check.patch import Line
from review_memory.check.results import Checked, CheckOutcome, Coverage, Finding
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
        for side in (True, False):
            if self.votes.count(side) >= needed:
                return side
        return None

    @property
    def line(self) -> Line:
        return self.hunk.lines[self.row]

    def is_upheld_by(self, entries: Sequence[Json]) -> bool:
        quotes = [entry["quote"] for entry in entries if entry["rule"] == self.rule.id]
        return any(self.row in anchors(quote, self.hunk.text) for quote in quotes)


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
        first = self.first_pass()
        yield first
        for task, hunk in self._questions:
            if task.id in first.answers:
                self._suspects[task.id] = self._suspect(hunk, task, first.answers[task.id])
            else:
                self._unanswered[hunk.id] = FINDING, task
        yield from self._vote(cast=0)
        yield from self._vote(cast=2)  # Where the two disagree.

    def report(self, why_unanswered: Callable[[Form, Task], str]) -> Checked:
        findings = tuple(self._findings())
        hunks = [*self._coverage(why_unanswered), *self.change.left_out]
        hunks.sort(key=lambda hunk: (hunk.path, hunk.line or 0))
        counts = Counter(hunk.status for hunk in hunks)
        outcome: CheckOutcome = "findings" if findings else "clean"
        if counts["unavailable"]:
            outcome = "incomplete"
        return Checked(
            outcome=outcome,
            change=self.change.name,
            findings=findings,
            hunks=tuple(hunks),
            coverage={status: counts[status] for status in ("covered", "skipped", "unavailable")},
            refuted=sum(suspect.stands is False for suspect in self._all_suspects()),
            linted=self._linted,
            lenses=self.change.standard.lenses,
            fail_on=self.change.standard.config.check.fail_on,
            signals=tuple(self.change.signals),
            raised=findings,
            risk=self.change.hunks[0].risk if self.change.hunks else "low",
        )

    @cached_property
    def _questions(self) -> list[tuple[Task, Hunk]]:
        """Every hunk with its first batch of rules comes before any with its second, so that packets share rules."""
        rule_sets = {hunk.rules for hunk in self._asked}
        batches = {rules: _batches(rules) for rules in rule_sets}
        rounds: dict[int, list[tuple[Task, Hunk]]] = {}
        for hunk in self._asked:
            linted = self._linted_in(hunk)
            shown = hunk.shown | ({"linted": linted} if linted else {})
            for number, rules in enumerate(batches[hunk.rules]):
                name = f"{hunk.id}.{number}" if number else hunk.id
                rounds.setdefault(number, []).append((Task(id=name, shown=shown, shared=rules), hunk))
        return list(chain.from_iterable(rounds.values()))

    def _linted_in(self, hunk: Hunk) -> list[Json]:
        told: list[Json] = []
        for lint in self._lints:
            if len(told) == _MOST_LINTS:
                break
            if not lint.path.endswith(hunk.path):
                continue
            line = next((line for line in hunk.changed if lint.is_at(hunk.path, line.number)), None)
            if line:
                told.append({"quote": line.text.strip()[:80], "says": self.change.redactor.clean(lint.message)})
        return told

    def _all_suspects(self) -> Iterator[Suspect]:
        return chain.from_iterable(self._suspects.values())

    def _suspect(self, hunk: Hunk, task: Task, entries: Sequence[Json]) -> list[Suspect]:
        """A packet lists other files' rules too, so scope is settled here. A repeated quote takes the next line."""
        asked = {shown["id"] for shown in task.shared}
        rules = {rule.id: rule for rule in hunk.rules if rule.id in asked}
        found: dict[tuple[str, int], Suspect] = {}
        for entry in entries:
            rule = rules.get(entry["rule"])
            if rule is None:
                continue
            free = [row for row in anchors(entry["quote"], hunk.text) if (rule.id, row) not in found]
            if free:
                found[rule.id, free[0]] = Suspect(hunk, rule, free[0], entry)
        news = [suspect for suspect in found.values() if not self._is_linted(suspect)]
        self._linted += len(found) - len(news)
        return news

    def _is_linted(self, suspect: Suspect) -> bool:
        path, line = suspect.hunk.path, suspect.line
        here = [lint for lint in self._lints if lint.is_at(path, line.number)]
        return line.sign == "+" and any(lint.is_about(suspect.rule.rule_text) for lint in here)

    def _vote(self, cast: int) -> Iterator[Pass]:
        """Put the suspects that are still in doubt after `cast` votes to the next."""
        ballots = []
        for name, suspects in self._suspects.items():
            doubtful = [each for each in suspects if each.stands is None and len(each.votes) == cast]
            if doubtful:
                ballots += [(task, doubtful) for task in _ballots(name, doubtful)]
        stage = self.stage(VERIFYING, [task for task, _ in ballots])
        yield stage
        for task, suspects in ballots:
            for suspect in suspects:
                if task.id in stage.answers:
                    suspect.votes.append(suspect.is_upheld_by(stage.answers[task.id]))
                else:
                    self._unanswered[suspect.hunk.id] = VERIFYING, task

    def _findings(self) -> Iterator[Finding]:
        kept = [suspect for suspect in self._all_suspects() if suspect.stands is not False]
        kept.sort(key=lambda suspect: (suspect.hunk.path, suspect.line.number, suspect.rule.id))
        seen: Counter[str] = Counter()
        for suspect in kept:
            hunk, rule, line = suspect.hunk, suspect.rule, suspect.line
            key = finding_key(rule.id, hunk.path, line.text)
            seen[key] += 1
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
                severity="medium" if rule.standing == "written" else "high",
            )

    def _coverage(self, why_unanswered: Callable[[Form, Task], str]) -> Iterator[Coverage]:
        for place, hunk in enumerate(self.change.hunks):
            if place >= len(self._asked):
                yield _covering(hunk, "unavailable", "It is beyond --limit.")
            elif hunk.id in self._unanswered:
                yield _covering(hunk, "unavailable", why_unanswered(*self._unanswered[hunk.id]))
            else:
                yield _covering(hunk, "covered", f"judged against {counted(len(hunk.rules), 'rule')}")


def _covering(hunk: Hunk, status: Literal["covered", "unavailable"], reason: str) -> Coverage:
    return Coverage(
        id=hunk.id, path=hunk.path, line=hunk.changed[0].number, status=status, reason=reason, risk=hunk.risk
    )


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
    listed = [{"rule": each.rule.id, "quote": each.line.text.strip()} for each in suspects]
    shown = hunk.shown | {"suspects": listed}
    rules = tuple(map(_shown, dict.fromkeys(each.rule for each in suspects)))
    if hunk.risk != "high" or suspects[0].votes:
        return [Task(id=name, shown=shown, shared=rules)]
    questions = {name: _LETTER, f"{name}-again": _SPIRIT}
    return [Task(id=key, shown=shown | {"question": text}, shared=rules) for key, text in questions.items()]
