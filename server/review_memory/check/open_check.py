"""Turning a request into a review, and doing what follows from its result: store it, publish it, learn from it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from review_memory.check.change import Change, Standard, standard_at
from review_memory.check.context import Origin
from review_memory.check.git_diff import git_diff, local_diff
from review_memory.check.judging import Judge, exchange, second_engine
from review_memory.check.request import Commits, Request, keep_request
from review_memory.check.results import Checked
from review_memory.check.review import Review
from review_memory.check.run import Run, RunKey, run_key, runs
from review_memory.check.unattended.calibration.identity import noting_servers
from review_memory.check.unattended.quality import Meter, matrix_if_stopped
from review_memory.check.written_rules import with_written_rules
from review_memory.core.errors import ReviewMemoryError, UsageError, explain
from review_memory.core.git import GitError
from review_memory.core.records.record import now
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest
from review_memory.engines.results import Handout, Usage
from review_memory.engines.stage import AGENT_ENGINE, Json
from review_memory.journal.events import record_event
from review_memory.rules.active import active_rules

if TYPE_CHECKING:
    from review_memory.core.records.proposal import Proposal
    from review_memory.forges.forge import Forge, PullRequest

_NO_RULES = "No rule is active here. A rule counts once it is approved and merged: see `review-memory status`."
_NO_LENSES = (
    'To look for bugs without rules, add `--lenses all`, or set `lenses = "all"` under [check] in the settings.'
)


@dataclass(frozen=True)
class OpenCheck:
    """A change to judge, and where it came from. Each is judged once."""

    store: Store
    request: Request
    change: Change
    forge: "Forge | None" = None
    pull: "PullRequest | None" = None
    proposal: "Proposal | None" = None  # On trial.
    meter: Meter = field(default_factory=Meter)

    @cached_property
    def review(self) -> Review:
        lints = self.request.lints if self.request.lints or self.request.has_linters else None
        if self.forge and self.pull and self.change.standard.lenses:
            from review_memory.check.pulls.ci import ci_signal

            self.change.signals = [ci_signal(self.forge, self.pull)]
        return Review(self.store, self.change, lints, self.request.limit, self._origin())

    def _origin(self) -> Origin:
        request, base = self.request, self.change.standard.tree.commit
        if self.forge and self.pull:
            from review_memory.check.pulls.diff import fetch_head
            from review_memory.forges.commit_files import CommitFiles

            if self.change.hunks:
                fetch_head(self.store.repo, self.forge, self.pull)
            remote = None if self.store.repo.commit(self.pull.head) else CommitFiles(self.forge, self.pull.head)
            return Origin(self.pull.title, base, self.pull.head, remote=remote)
        if self.change.commits:
            return Origin("", *self.change.commits)
        if request.patch is not None or request.trial:
            return Origin(is_patch=True)
        return Origin(base=base if request.base else None, staged=request.staged)

    @property
    def run_id(self) -> str:
        if self.forge and self.pull:
            return pull_run_id(self.forge, self.pull.number)
        return digest(str(self.store.repo.root), self.change.name)[:16]

    def key(self, model: str) -> RunKey:
        if self.pull:
            head, base = self.pull.head, self.pull.base_branch
        elif self.request.commits:
            head, base = self.request.commits.head, self.request.commits.base
        else:
            head, base = self.store.repo.commit("HEAD") or "", self.request.base or ""
        if self.request.second_engine:
            model = f"{model}+{self.request.second_engine}"
        return run_key(self.change, self.request.lints, head=head, base=base, model=model)

    def afresh(self) -> "OpenCheck":
        return replace(self, meter=Meter())

    def judged_by(self, judge: Judge) -> Checked:
        if self.request.second_engine:
            judge.second = second_engine(self.request.second_engine)
        with noting_servers(self.store, judge):
            checked = judge.review(self.review)
        self.meter.answered = judge.answered
        return self._finish(checked, judge.engine.name)

    def exchange(self, answers: Json | None) -> Handout | Checked:
        result = exchange(self.review, answers)
        keep_request(self.store, result.packet, self.request)
        return self._finish(result, AGENT_ENGINE) if isinstance(result, Checked) else result

    def _finish(self, checked: Checked, model: str) -> Checked:
        """No failure from here on may cost the findings."""
        change = self.change
        checked = with_written_rules(checked, change.standard.rules, change.optional, list(change.unasked.values()))
        checked = checked.noting(*self.request.notes, *self._why_idle(checked))
        base_commit = self.change.standard.tree.commit
        run = Run(id=self.run_id, inputs=self.key(model), base_commit=base_commit, at=now(), result=checked)
        with self._or_warn("The result was not stored."):
            earlier = runs(self.store).readable(run.id)
            spent = earlier.usage if earlier and earlier.inputs == run.inputs else Usage()
            run = run.model_copy(update={"usage": spent + checked.usage})
            runs(self.store).put(run.without_costs())
            rules = sorted({finding.rule for finding in checked.findings if finding.rule})
            record_event(self.store, "checked", outcome=checked.outcome, rules=rules, **checked.coverage)
        if self.forge and self.pull:
            from review_memory.check.pulls.feedback import describe_feedback, record_feedback
            from review_memory.check.pulls.publish import publish
            from review_memory.check.unattended.placement import placement

            if self.request.publish:
                checked = publish(self.forge, self.pull, run, change.standard.config.check)
                self.meter.placed = placement(self.forge, self.pull, checked)
            with self._or_warn("What became of earlier findings was not recorded."):
                outcomes = record_feedback(self.store, self.forge, self.pull, (self.change, checked))
                checked = checked.noting(*describe_feedback(outcomes))
        if self.proposal:
            from review_memory.check.trial import keep_trial

            with self._or_warn("The trial is not on the proposal's card."):
                checked = checked.noting(*keep_trial(self.store, self.proposal, self.change, checked))
        with self._or_warn("The quality matrix was not stored."):
            self.meter.keep(self.store, change, run, checked, self.request.pr, published=self.request.publish)
        return checked

    @contextmanager
    def _or_warn(self, loss: str) -> Iterator[None]:
        try:
            yield
        except (ReviewMemoryError, OSError) as error:
            self.store.warnings.append(f"{loss} {explain(error)}")

    def _why_idle(self, checked: Checked) -> list[str]:
        """Exit 0 must not pass for a verdict where there was none."""
        if checked.outcome != "clean" or checked.coverage["covered"] or checked.has_gaps or self.proposal:
            return []
        if not (self.change.standard.rules or self.change.standard.lenses):
            return [f"Nothing was judged. {self._why_no_rules()}", _NO_LENSES]
        if not checked.hunks:
            return [f"Nothing was judged: {self.change.name} has no changes."]
        return [f"Nothing was judged: every file was skipped ({checked.why_skipped})."]

    def _why_no_rules(self) -> str:
        base = self.pull.base_branch if self.pull else self.request.base
        if not base:
            return _NO_RULES
        why = f"No rule is active at {base}, and the rules come from the base so that a change cannot alter them."
        here = active_rules(self.store)
        if not here:
            return why
        return (
            f"{why} To use the {counted(len(here), 'rule')} of this checkout, pipe the diff to `review-memory check -`."
        )


def pull_run_id(forge: "Forge", number: int) -> str:
    return digest(forge.site.project, str(number))[:16]


@contextmanager
def open_check(store: Store, request: Request) -> Iterator[OpenCheck]:
    """The change is read afresh for each packet, so a verdict is never about files that have since been edited."""
    request.validated()
    with matrix_if_stopped(store, request.pr), _opened(store, request) as check:
        yield check


@contextmanager
def _opened(store: Store, request: Request) -> Iterator[OpenCheck]:
    if request.pr:
        from review_memory.check.pulls.diff import base_commit, pull_change
        from review_memory.forges.connect import connect

        with closing(connect(store.repo)) as forge:
            pull = forge.pulls.get(request.pr)
            change = pull_change(forge, pull, request.applied_to(adopt(store, base_commit(store, pull))))
            yield OpenCheck(store, request, change, forge, pull)
    elif request.trial:
        from review_memory.check.trial import triable, trial_change

        proposal = triable(store, request.trial)
        yield OpenCheck(store, request, trial_change(store, proposal, request.base), proposal=proposal)
    else:
        yield OpenCheck(store, request, _local_change(store, request))


def adopt(store: Store, base: str | None) -> Standard:
    """From here on the base's settings stand in for the checkout's, which the change may have written."""
    standard = standard_at(store, base)
    store.use_config(standard.config)
    return standard


def _past_change(commits: Commits, standard: Standard) -> Change:
    change = Change(commits.name, standard)
    change.commits = commits.base, commits.head
    return change.add(git_diff(standard.tree.repo, commits.base, commits.head))


def _local_change(store: Store, request: Request) -> Change:
    standard = request.applied_to(adopt(store, request.base))
    if request.patch is not None:
        return Change("the patch", standard).add(request.patch)
    try:
        if request.commits:
            return _past_change(request.commits, standard)
        files = local_diff(store.repo, request.base and standard.tree.commit, staged=request.staged)
    except GitError as error:  # Exit 1 would read as findings.
        raise UsageError(f"The change cannot be read, so nothing was judged. {error}") from None
    name = "the staged change" if request.staged else "the working tree"
    if request.base:
        name = f"{name} since {request.base}"
    return Change(name, standard).add([file for file in files if file.path not in request.own_files])
