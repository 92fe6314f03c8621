"""Taking an engine through the corpus, in a repository of its own, by the very passes that review a pull request."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from review_memory.check.change import Change, Standard
from review_memory.check.context import Origin
from review_memory.check.git_diff import git_diff
from review_memory.check.judging import Judge, exchange
from review_memory.check.passes import FINDING
from review_memory.check.results import Checked
from review_memory.check.review import Review
from review_memory.check.unattended.calibration.corpus import Case, commit_cases, shipped_corpus
from review_memory.check.unattended.calibration.identity import server_of
from review_memory.check.unattended.calibration.result import Calibration, calibration_id, calibrations, prompts_digest
from review_memory.check.unattended.calibration.scoring import Reviewed, false_alarms, figures, searches
from review_memory.core.config import LENSES, Config
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.git import Repository
from review_memory.core.records.record import Identified, now
from review_memory.core.store.store import Store
from review_memory.core.tree import CommitTree
from review_memory.engines.agent import submit_answers
from review_memory.engines.answers import read_answers
from review_memory.engines.choice import Engine
from review_memory.engines.leases import open_packets
from review_memory.engines.results import Budget, Handout, Judged, Usage
from review_memory.engines.run import judge
from review_memory.engines.stage import AGENT_ENGINE, Stage
from review_memory.rules.view import RuleView

_HOW_TO_ANSWER = (
    "Write one JSON object that fits `answer_schema`, with this `packet` in it. "
    "Save it and run `review-memory check --calibrate --answers FILE`."
)


class _Spent(Identified):
    usage: Usage


def calibrate(store: Store, engine: Engine, budget: Budget, progress: Callable[[int, int], None]) -> Calibration:
    """One that a cap or an outage cuts short stores no result, and goes on from there the next time."""
    with _exam(store, engine.name) as exam:
        spending = exam.store.cache("spent", _Spent)
        earlier = spending.readable("all") or _Spent(id="all", usage=Usage())
        usage = Usage()
        results: list[Checked] = []
        for review in exam.reviews():
            progress(len(results), len(exam.sittings))
            checked, stop = _judged(review, engine, budget.after(usage))
            usage += checked.usage
            spending.put(_Spent(id="all", usage=earlier.usage + usage))
            if stop:
                done = f"{len(results)} of {len(exam.sittings)}"
                raise StoppedPartWay(f"The calibration stopped after {done} changes, and will go on from there. {stop}")
            results.append(checked)
        return exam.finish(results, earlier.usage + usage)


def calibrate_agent(store: Store, answers: object | None) -> Handout | Calibration:
    """Take the answers to one packet, then hand out the next, or else report."""
    with _exam(store, AGENT_ENGINE) as exam:
        taken = Handout() if answers is None else exam.take(answers)
        results: list[Checked] = []
        for review in exam.reviews():
            result = exchange(review, None)
            if isinstance(result, Handout):
                fate = {"accepted": taken.accepted, "refused": taken.refused, "how_to_answer": _HOW_TO_ANSWER}
                later = len(exam.sittings) - len(results) - 1
                return result.model_copy(update=fate | {"remaining": result.remaining + later})
            results.append(result)
        return exam.finish(results, Usage())


def _judged(review: Review, engine: Engine, left: Budget) -> tuple[Checked, str | None]:
    """Also returns why it was cut short. An unusable answer is no such reason: it counts against the model."""
    stops = []

    def run(stage: Stage, engine: Engine, budget: Budget) -> Judged:
        result = judge(stage, engine, budget)
        if result.stopped:
            stops.append(result.stopped)
        return result

    model = Judge(engine, left, run)
    checked = model.review(review)
    if model.broken:
        raise ReviewMemoryError(model.broken)
    if not stops or checked.outcome != "incomplete":
        return checked, None
    is_capped = "--max-" in stops[-1]  # Its words name only what was left of the cap.
    return checked, "The cap is reached (--max-calls or --max-tokens)." if is_capped else stops[-1]


@contextmanager
def _exam(store: Store, engine: str) -> Iterator["_Exam"]:
    folder = store.cache_dir / "calibrating" / (calibration_id(engine) + server_of(engine))
    try:
        held = FileLock(folder.with_suffix(".lock"), timeout=0).acquire()
    except Timeout:
        raise StoppedPartWay(f"{engine} is being calibrated already. Wait for that to end.") from None
    with held:
        with Store(_repository(store, folder)) as own:
            own.use_config(Config(journal=False))
            exam = _Exam(store, own, engine)
            yield exam
        if exam.is_over:  # The next model to answer as this engine must not find these answers.
            shutil.rmtree(folder, ignore_errors=True)


def _repository(store: Store, folder: Path) -> Repository:
    store.repo.run("init", "--quiet", "--template=", str(folder))
    repo = Repository.discover(folder)
    commit_cases(repo, shipped_corpus())
    return repo


class _Exam:
    def __init__(self, home: Store, store: Store, engine: str) -> None:
        self._home, self.store, self._engine = home, store, engine
        self._corpus = shipped_corpus()
        self.is_over = False

    @cached_property
    def sittings(self) -> list[tuple[Case, bool]]:
        """Each case and whether it has the rules. Breaches are then reviewed without, mostly from the cache."""
        cases = self._corpus.cases
        again = [(case, False) for case in cases if case.has_rules and case.defects]
        return [*((case, case.has_rules) for case in cases), *again]

    def reviews(self) -> Iterator[Review]:
        return (self._review(case, has_rules=has_rules) for case, has_rules in self.sittings)

    def take(self, answers: object) -> Handout:
        given = read_answers(FINDING, answers)
        packet = open_packets(self.store).get(str(given.get("packet")))
        if packet is None:
            raise ReviewMemoryError(
                "The answers name no open calibration packet. Nothing was saved. "
                "Run `review-memory check --calibrate --engine agent` to get the current one."
            )
        return submit_answers(self._review(self._corpus.cases[0], has_rules=True).stage(packet.stage), given)

    def finish(self, results: Sequence[Checked], usage: Usage) -> Calibration:
        reviews = [Reviewed(case, checked) for (case, _), checked in zip(self.sittings, results, strict=True)]
        proper, again = reviews[: len(self._corpus.cases)], reviews[len(self._corpus.cases) :]
        measured = figures(proper)
        bare = searches([*(review for review in proper if not review.case.has_rules), *again])
        without_rules = sum(bool(search.hits) for search in bare) / len(bare)
        alarms = [finding for review in proper for finding in false_alarms(review)]
        missed = [search for search in searches(proper) if not search.hits]
        result = Calibration(
            id=calibration_id(self._engine),
            engine=self._engine,
            server=server_of(self._engine),
            prompts=prompts_digest(),
            corpus=self._corpus.digest,
            at=now(),
            passed=all(figure.passed for figure in measured.values()),
            figures=measured,
            recall_without_rules=round(without_rules, 4),
            lift=round(measured["recall"].right / len(bare) - without_rules, 4),
            missed=tuple(f"{each.defect.kind}: {each.defect.at[0]}" for each in missed),
            false_alarms=tuple(f"{each.path}:{each.line}: {each.reason}" for each in alarms),
            usage=usage,
        )
        calibrations(self._home).put(result)
        self.is_over = True
        return result

    def _review(self, case: Case, *, has_rules: bool) -> Review:
        repo = self.store.repo
        branch = f"case-{self._corpus.cases.index(case)}"
        base, head = repo.run("rev-parse", f"{branch}^", branch).split()
        rules = [RuleView(name, text) for name, text in self._corpus.rules.items() if has_rules]
        standard = Standard(CommitTree(repo, base), rules, self.store.config, lenses=LENSES)
        change = Change(case.title, standard).add(git_diff(repo, base, head))
        return Review(self.store, change, origin=Origin(case.title, base, head))
