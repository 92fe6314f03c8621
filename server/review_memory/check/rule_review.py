"""Holding hunks against the team's rules: suspects, then votes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from review_memory.check.context import Served
from review_memory.check.inquiry import Inquiry, Question, is_all_refuted, why_unserved
from review_memory.check.passes import FINDING, VERIFYING, Pass, anchors, asides, reported
from review_memory.check.suspects import Suspect
from review_memory.engines.stage import Json, Task, printed_size
from review_memory.rules.view import RuleView

_RULE_BYTES = 14_000  # More rules than this would push a hunk out of its packet.
_SHARE = 0.4  # Of what is left, where lenses come next.
# One answer would only repeat itself if it were asked the same thing twice.
_LETTER = "Read as the change's author: do the rule's very words forbid what this line does?"
_SPIRIT = "Read as the rule's writer: does this line do the harm that the rule is there to prevent?"


class RuleReview:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        most_bytes = inquiry.change.standard.config.check.pack_bytes
        first = replace(FINDING, most_bytes=most_bytes, language=inquiry.change.standard.config.check.language)
        self.forms = first, replace(VERIFYING, most_bytes=most_bytes)
        self._suspects: dict[str, list[Suspect]] = {}  # By task.
        self._served: dict[str, Served] = {}  # By task.
        self.linted: list[Suspect] = []

    @property
    def suspects(self) -> list[Suspect]:
        return list(chain.from_iterable(self._suspects.values()))

    def first_pass(self) -> Pass:
        return self._inquiry.stage(self.forms[0], self._questions(), _SHARE)

    def finding(self) -> Iterator[Pass]:
        questions = self._questions()
        while questions:  # Twice at most: a hunk that has its context cannot ask again.
            stage = self._inquiry.stage(self.forms[0], questions, _SHARE)
            yield stage
            again = []
            for question, entries in self._inquiry.answered(stage, questions):
                name = question.task.id
                served = None if name in self._served else self._inquiry.serve(question.hunk, entries)
                if served:
                    self._served[name] = served
                    again.append(question.adding({"context": served.text}))
                else:
                    self._suspects[name] = self._suspect(question, reported(entries))
            questions = again

    def verifying(self) -> Iterator[Pass]:
        yield from self._vote(cast=0)
        yield from self._vote(cast=2)  # Where the two disagree.

    def _questions(self) -> list[Question]:
        """Every hunk with its first batch of rules comes before any with its second, so that packets share rules."""
        overview = self._inquiry.overview
        batches = {rules: _batches(rules) for rules in {hunk.rules for hunk in self._inquiry.hunks}}
        rounds: dict[int, list[Question]] = {}
        for hunk in self._inquiry.hunks:
            for number, rules in enumerate(batches[hunk.rules]):
                words = " ".join(rule["text"] for rule in rules)
                shown = hunk.shown | self._inquiry.linted(hunk) | overview.related(hunk, words)
                name = f"{hunk.id}.{number}" if number else hunk.id
                task = Task(id=name, shown=shown, shared=rules, header=overview.header)
                rounds.setdefault(number, []).append(Question(task, hunk))
        return list(chain.from_iterable(rounds.values()))

    def _suspect(self, question: Question, entries: Sequence[Json]) -> list[Suspect]:
        """A packet lists other files' rules too, so scope is settled here. A repeated quote takes the next line."""
        task, hunk = question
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
        self.linted += filter(self._is_linted, found.values())
        return [suspect for suspect in found.values() if not self._is_linted(suspect)]

    def _is_linted(self, suspect: Suspect) -> bool:
        path, line = suspect.hunk.path, suspect.line
        here = [lint for lint in self._inquiry.lints if lint.is_at(path, line.number)]
        return line.sign == "+" and any(lint.is_about(_rule(suspect).rule_text) for lint in here)

    def _vote(self, cast: int) -> Iterator[Pass]:
        """Put the suspects that are still in doubt after `cast` votes to the next."""
        questions: list[Question] = []
        voted_on: dict[str, tuple[str, list[Suspect]]] = {}
        for name, suspects in self._suspects.items():
            doubtful = [each for each in suspects if each.stands is None and len(each.votes) == cast]
            for ballot in self._ballots(name, doubtful) if doubtful else ():
                questions.append(ballot)
                voted_on[ballot.task.id] = name, doubtful
        stage = self._inquiry.stage(self.forms[1], questions)
        yield stage
        for question, entries in self._inquiry.answered(stage, questions):
            name, suspects = voted_on[question.task.id]
            _count_votes(suspects, entries, self._served.get(name, Served()))

    def _ballots(self, name: str, suspects: Sequence[Suspect]) -> list[Question]:
        """The first reading's argument is left out, so that it cannot lead. High risk starts with two votes."""
        hunk, overview = suspects[0].hunk, self._inquiry.overview
        rules = tuple(map(_shown, dict.fromkeys(map(_rule, suspects))))
        words = " ".join([*(rule["text"] for rule in rules), *(each.entry["fix"] for each in suspects)])
        shown = hunk.shown | overview.related(hunk, words)
        shown |= self._inquiry.surroundings(hunk, [each.line.number for each in suspects], self._served.get(name))
        shown["suspects"] = [{"rule": each.topic, "quote": each.line.text.strip()} for each in suspects]
        if hunk.risk != "high" or suspects[0].votes:
            ballots = {name: shown}
        else:
            ballots = {name: shown | {"question": _LETTER}, f"{name}-again": shown | {"question": _SPIRIT}}
        tasks = [Task(id=key, shown=each, shared=rules, header=overview.header) for key, each in ballots.items()]
        return [Question(task, hunk) for task in tasks]


def _count_votes(suspects: Sequence[Suspect], entries: Sequence[Json], served: Served) -> None:
    """A bare `clean` refutes, unless it may only mean that the model could not see."""
    others = sum(not _is_upheld(suspect, entries) for suspect in suspects)
    are_refuted = is_all_refuted(others, len(asides(entries, "refuted")), entries, served)
    for suspect in suspects:
        if _is_upheld(suspect, entries):
            suspect.votes.append(True)
        elif are_refuted:
            suspect.votes.append(False)
        elif served.missing:
            suspect.doubt = why_unserved(served.missing)
        elif asides(entries, "need"):
            suspect.doubt = "The second pass could not settle it with the code that it had."
        else:
            suspect.votes.append(False)


def _is_upheld(suspect: Suspect, entries: Sequence[Json]) -> bool:
    quotes = [entry["quote"] for entry in reported(entries) if entry["rule"] == suspect.topic]
    return any(suspect.row in anchors(quote, suspect.hunk.text) for quote in quotes)


def _rule(suspect: Suspect) -> RuleView:
    assert suspect.rule
    return suspect.rule


def _shown(rule: RuleView) -> Json:
    return {"id": rule.id, "text": rule.rule_text}


def _batches(rules: Sequence[RuleView]) -> list[tuple[Json, ...]]:
    batches: dict[int, list[Json]] = {}
    size = 0
    for shown in map(_shown, rules):
        batches.setdefault(size // _RULE_BYTES, []).append(shown)
        size += printed_size(shown)
    return list(map(tuple, batches.values()))
