"""Turning a request into a review, and doing what follows from its result."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from review_memory.check.change import Change, Standard, standard_at
from review_memory.check.diffs import local_diff
from review_memory.check.judging import Judge, exchange
from review_memory.check.results import Checked
from review_memory.check.review import Review
from review_memory.engines.results import Handout
from review_memory.engines.stage import Json
from review_memory.journal.events import record_event
from review_memory.store.store import Store
from review_memory.workflows.checking.request import Request, keep_request

_NO_RULES = "No rule is active here. A rule counts once it is approved and merged: see `review-memory status`."


@dataclass(frozen=True)
class Subject:
    request: Request
    review: Review
    conclude: Callable[[Checked], list[str]] = lambda _: []  # Publishes or records, and says what it did.

    def judged_by(self, judge: Judge) -> Checked:
        return self._finish(judge.review(self.review))

    def exchange(self, answers: Json | None) -> Handout | Checked:
        result = exchange(self.review, answers)
        keep_request(self.review.store, result.packet, self.request)
        return self._finish(result) if isinstance(result, Checked) else result

    def _finish(self, checked: Checked) -> Checked:
        rules = sorted({finding.rule for finding in checked.findings})
        record_event(self.review.store, "checked", outcome=checked.outcome, rules=rules, **checked.coverage)
        idle = [] if self.review.change.standard.rules else [_NO_RULES]
        return checked.model_copy(update={"notes": (*idle, *self.conclude(checked))})


@contextmanager
def open_subject(store: Store, request: Request) -> Iterator[Subject]:
    """The change is read afresh for each packet, so a verdict is never about files that have since been edited."""
    if request.validated().pr:
        from review_memory.check.pull import base_commit
        from review_memory.forges.connect import connect
        from review_memory.workflows.checking.pull import pull_subject

        with closing(connect(store.repo)) as forge:
            pull = forge.pulls.get(request.pr or 0)
            yield pull_subject(store, forge, pull, adopt(store, base_commit(store, pull)), request)
    elif request.trial:
        from review_memory.workflows.checking.trial import trial_subject

        yield trial_subject(store, request)
    else:
        yield Subject(request, Review(store, _local_change(store, request), request.lints, request.limit))


def adopt(store: Store, base: str | None) -> Standard:
    """From here on the base's settings stand in for the checkout's, which the change may have written."""
    standard = standard_at(store, base)
    store.config = standard.config
    return standard


def _local_change(store: Store, request: Request) -> Change:
    standard = adopt(store, request.base)
    if request.patch is not None:
        return Change("the patch", standard).add(request.patch)
    files = local_diff(store.repo, request.base and standard.tree.commit, staged=request.staged)
    name = "the staged change" if request.staged else "the working tree"
    change = Change(f"{name} since {request.base}" if request.base else name, standard)
    return change.add([file for file in files if file.path not in request.own_files])
