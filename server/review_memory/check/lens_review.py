"""Looking for bugs and other faults through lenses: one reading, a second look where it is due, then verifying."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace

from review_memory.check.change import Hunk
from review_memory.check.context import Served
from review_memory.check.inquiry import Inquiry, Question, is_all_refuted, why_unserved
from review_memory.check.passes import Pass, anchors, asides, lens_forms, reported, squeezed
from review_memory.check.suspects import TASTE, Suspect
from review_memory.core.config import SEVERITIES
from review_memory.core.text import one_line, shorten
from review_memory.engines.answers import quote_occurs
from review_memory.engines.stage import Json, Task
from review_memory.rules.scope import applies
from review_memory.rules.view import RuleView

_SHARE = 0.7  # Of what is left. The rest is kept for verifying.
_FOR_PROSE = ("correctness", "security")
_MOST_RULE_CHARACTERS = 3000
_FEW_LINES = 20  # Changed, so that ten edited lines are few.
_FOCUS = (
    "This touches credentials, permissions, stored data or a public contract. Read it as an attacker, and as whoever "
    "must roll it back: what gets past a check, leaks, is lost, or breaks an existing user?"
)


class LensReview:
    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry = inquiry
        standard = inquiry.change.standard
        self._lenses = standard.lenses
        first, second = lens_forms(self._lenses, standard.config.check.pack_bytes)
        self.forms = (
            replace(first, language=standard.config.check.language),
            replace(second, has_waivers=bool(standard.waivers)),
        )
        # Beside the rules' two calls, a fifth for the risky lines would cost a small change more than its code does.
        is_small = sum(len(hunk.changed) for hunk in inquiry.hunks) <= _FEW_LINES
        self._focuses_at_once = is_small and any(hunk.rules for hunk in inquiry.hunks)
        self._suspects: dict[str, list[Suspect]] = {}  # By hunk.
        self._served: dict[str, Served] = {}  # By hunk.
        self._summaries: list[str] = []

    @property
    def suspects(self) -> list[Suspect]:
        return [suspect for suspects in self._suspects.values() for suspect in suspects]

    @property
    def summary(self) -> str:
        lines = dict.fromkeys(filter(None, map(one_line, "\n".join(self._summaries).split("\n"))))
        return "\n".join(shorten(line, 300) for line in list(lines)[:3])

    def first_pass(self) -> Pass:
        return self._inquiry.stage(self.forms[0], self._questions(), _SHARE)

    def finding(self) -> Iterator[Pass]:
        questions = self._questions()
        stage = self._inquiry.stage(self.forms[0], questions, _SHARE)
        yield stage
        again = []
        for question, entries in self._inquiry.answered(stage, questions):
            self._summaries += [entry["text"] for entry in asides(entries, "summary")]
            self._suspect(question, entries)
            if "focus" in question.task.shown:
                continue
            served = self._inquiry.serve(question.hunk, entries)
            if served:
                self._served[question.hunk.id] = served
            if served or (question.hunk.risk == "high" and not self._focuses_at_once):
                again.append(self._second_look(question))
        stage = self._inquiry.stage(self.forms[0], again, _SHARE)
        yield stage
        for question, entries in self._inquiry.answered(stage, again):
            self._suspect(question, entries)

    def verifying(self, *, has_second_engine: bool) -> Iterator[Pass]:
        asking = yield from self._verify(list(self._suspects))
        yield from self._verify(asking)
        if has_second_engine:  # It has had the risky hunks already.
            calm = [hunk.id for hunk in self._inquiry.hunks if hunk.risk != "high"]
            yield from self._verify([name for name in calm if self._is_disputed(name)], is_dispute=True)

    def _task(self, hunk: Hunk, shown: Json, shared: tuple[Json, ...] = ()) -> Question:
        header = {"lenses": list(self._lenses)} | self._inquiry.overview.header
        return Question(Task(id=hunk.id, shown=hunk.shown | shown, shared=shared, header=header), hunk)

    def _questions(self) -> list[Question]:
        questions = []
        for hunk in self._inquiry.hunks if self._lenses else ():
            shown = self._inquiry.linted(hunk)
            if "tests" in self._lenses:
                shown |= self._inquiry.overview.tests(hunk)
            if hunk.risk == "low":
                shown["lenses"] = [lens for lens in self._lenses if lens in _FOR_PROSE] or list(self._lenses)
            questions.append(self._task(hunk, shown))
            if hunk.risk == "high" and self._focuses_at_once:
                task = questions[-1].adding({"known": []} | self._focus(hunk)).task
                questions.append(Question(task.model_copy(update={"id": f"{hunk.id}-focus"}), hunk))
        return questions

    def _focus(self, hunk: Hunk, served: Served | None = None) -> Json:
        numbers = [hunk.changed[0].number, hunk.changed[-1].number]
        return {"focus": _FOCUS} | self._inquiry.surroundings(hunk, numbers, served)

    def _second_look(self, question: Question) -> Question:
        """One call serves both those that asked for code and the risky ones."""
        hunk = question.hunk
        served = self._served.get(hunk.id)
        fields: Json = {"known": [each.entry["reason"] for each in self._suspects[hunk.id]]}
        if hunk.risk == "high":
            fields |= self._focus(hunk, served)
        elif served:
            fields["context"] = served.text
        return question.adding(fields)

    def _suspect(self, question: Question, entries: Sequence[Json]) -> None:
        """A repeated quote takes the next line that it fits. A second look cannot repeat the first."""
        task, hunk = question
        suspects = self._suspects.setdefault(hunk.id, [])
        earlier = {(each.lens, each.row) for each in suspects}
        for entry in reported(entries):
            rows = anchors(entry["quote"], hunk.text)
            if (entry["lens"], rows[0]) in earlier:
                known = next(each for each in suspects if (each.lens, each.row) == (entry["lens"], rows[0]))
                if SEVERITIES.index(entry["severity"]) >= SEVERITIES.index(known.severity):
                    continue
            taken = {each.row for each in suspects if each.lens == entry["lens"]}
            suspect = Suspect(hunk, None, next((row for row in rows if row not in taken), rows[0]), entry)
            if "known" in task.shown:
                suspect.raised_by = "context" if task.id in self._served else "specialist"
            if quote_occurs(entry.get("evidence", ""), hunk.text + task.shown.get("context", "")):
                suspect.evidence = entry["evidence"]
            suspects.append(suspect)

    def _open(self, name: str) -> list[Suspect]:
        return [each for each in self._suspects.get(name, ()) if each.stands is None]

    def _is_disputed(self, name: str) -> bool:
        return any(each.doubt for each in self._open(name))

    def _verify(self, names: Sequence[str], *, is_dispute: bool = False) -> Generator[Pass, None, list[str]]:
        """Returns the hunks that asked for code, and have now been served."""
        questions = [self._ballot(self._open(name)) for name in names if self._open(name)]
        stage = self._inquiry.stage(self.forms[1], questions)
        if is_dispute:
            stage.hard = set(names)
        yield stage
        asking = []
        for question, entries in self._inquiry.answered(stage, questions):
            hunk = question.hunk
            _settle(self._open(hunk.id), entries, self._served.get(hunk.id, Served()))
            if hunk.id not in self._served and self._open(hunk.id):
                served = self._inquiry.serve(hunk, entries)
                if served:
                    self._served[hunk.id] = served
                    asking.append(hunk.id)
        return asking

    def _ballot(self, suspects: Sequence[Suspect]) -> Question:
        hunk, overview = suspects[0].hunk, self._inquiry.overview
        shown = overview.related(hunk, " ".join(f"{each.entry['reason']} {each.entry['fix']}" for each in suspects))
        if any(each.lens == "tests" for each in suspects):
            shown |= overview.tests(hunk)
        numbers = [each.line.number for each in suspects]
        shown |= self._inquiry.surroundings(hunk, numbers, self._served.get(hunk.id))
        shown["suspects"] = [_claim(number, each) for number, each in enumerate(suspects, 1)]
        is_taste = any(each.lens in TASTE or each.severity == "nit" for each in suspects)
        # Any rule outranks taste. Only one that was made of rejected findings outranks a bug.
        rules = [rule for rule in self._inquiry.change.standard.waivers if applies(rule.scope, hunk.path)]
        if is_taste:
            rules += [rule for rule in hunk.rules if rule not in rules]
        return self._task(hunk, shown, _team_rules(rules))


def _claim(number: int, suspect: Suspect) -> Json:
    return {
        "suspect": number,
        "lens": suspect.lens,
        "severity": suspect.severity,
        "quote": suspect.line.text.strip() or suspect.entry["quote"],
        "reason": shorten(suspect.entry["reason"], 400),
    }


def _team_rules(in_scope: Sequence[RuleView]) -> tuple[Json, ...]:
    rules = []
    room = _MOST_RULE_CHARACTERS
    for rule in in_scope:
        room -= len(rule.rule_text)
        if room >= 0:
            rules.append({"text": rule.rule_text})
    return tuple(rules)


def _settle(suspects: Sequence[Suspect], entries: Sequence[Json], served: Served) -> None:
    """Only quoted code refutes. A quote that names no suspect counts against those that were not upheld."""
    quotes = [entry.get("suspect") for entry in asides(entries, "refuted")]
    refuted = set(quotes)
    upheld: set[int] = set()
    torn: set[int] = set()
    for entry in reported(entries):
        rows = anchors(entry["quote"], suspects[0].hunk.text)
        here = [(number, each) for number, each in enumerate(suspects, 1) if each.row in rows]
        meant = {number for number, each in here if each.lens == entry["lens"]} or set(dict(here))
        upheld |= meant
        if meant <= refuted:
            torn |= meant
    unnamed = set(range(1, len(suspects) + 1)) - upheld - refuted
    if is_all_refuted(len(unnamed), quotes.count(None), entries, served):
        refuted |= unnamed
    for number, suspect in enumerate(suspects, 1):
        claim = squeezed(f"{suspect.entry['reason']} {suspect.entry.get('evidence', '')}")
        unseen = [name for name in served.missing if squeezed(name) in claim]
        if number in torn:
            suspect.doubt = "The second pass both upheld and refuted it."
        elif number in refuted:
            suspect.votes.append(False)
        elif number in upheld and not unseen:
            suspect.votes.append(True)
        elif served.missing:
            suspect.doubt = why_unserved(unseen or served.missing)
        else:
            suspect.doubt = "The second pass neither upheld it nor quoted code that disproves it."
