"""Gathering the policy's facts afresh, and acting on its answer. Nothing here calls a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import AwareDatetime

from review_memory.approve.consent import agent_shell_marker
from review_memory.check.change import standard_at
from review_memory.check.judging import Judge
from review_memory.check.open_check import OpenCheck, pull_run_id
from review_memory.check.pulls.diff import base_commit, fetch_head, pull_change
from review_memory.check.request import Request
from review_memory.check.run import Run, runs
from review_memory.check.unattended.calibration.result import why_uncalibrated
from review_memory.check.unattended.merging.policy import Facts, objections, sentence
from review_memory.check.unattended.merging.touched import touched_files
from review_memory.check.unattended.outcomes import Event, State
from review_memory.check.unattended.quality import why_quality_fails
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay, UsageError, explain
from review_memory.core.git import Repository
from review_memory.core.records.record import Frozen, Identified, now
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.engines.choice import Engine
from review_memory.engines.results import Budget
from review_memory.forges.failures import RateLimited
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.merging import merge, merge_state
from review_memory.forges.remote import list_refs
from review_memory.forges.site import base_remote

Outcome = Literal["merged", "enqueued", "would_merge", "refused", "unknown", "failed"]

_LOCK_SECONDS = 300


class Merging(Frozen):
    """`unknown`: the request was sent and may yet take effect. `failed`: the facts could not be read."""

    number: int
    url: str
    head: str
    outcome: Outcome
    reasons: tuple[str, ...] = ()
    needs_person: bool = False

    @property
    def is_unsettled(self) -> bool:
        return self.outcome in ("unknown", "failed")

    def events_after(self, state: State) -> list[Event]:
        reason = " ".join(self.reasons)
        if self.outcome == "merged":
            return [Event(kind="merge" if state == "approved" else "find_merged", reason=reason)]
        if self.outcome in ("enqueued", "would_merge"):
            return []
        return [Event(kind="refuse_merge", reason=reason, needs_person=self.needs_person)]


class Attempt(Identified):
    """Written before a request to merge, and kept until its end has been reported. `id` is that of the run."""

    number: int
    head: str
    at: AwareDatetime


def refuse_agents() -> None:
    marker = agent_shell_marker()
    if marker:
        raise UsageError(
            f"--merge is not for coding agents, and this is one's shell ({marker} is set). "
            "Run it from a scheduler, or ask a person to run it in a terminal of their own."
        )


def forget_attempt(store: Store, merging: Merging) -> None:
    """Call it once the outcome has been reported, so that a crash before then costs no report."""
    if merging.outcome == "merged":
        folder = _attempts(store)
        folder.delete(*(each.id for each in folder.all() if (each.number, each.head) == (merging.number, merging.head)))


class Merger:
    def __init__(self, store: Store, forge: Forge, engine: Engine, request: Request, *, dry_run: bool = False) -> None:
        refuse_agents()
        self._store, self._forge, self._engine, self._dry_run = store, forge, engine, dry_run
        self._request = request.model_copy(update={"publish": False})
        self._attempts = _attempts(store)

    def consider(self, pull: PullRequest) -> Merging:
        """Merge it if the policy allows. Only a rate limit raises, since it holds for the others as well."""
        try:
            with self._alone():
                return self._consider(self._forge.pulls.get(pull.number))
        except RateLimited:
            raise
        except (ReviewMemoryError, OSError) as error:
            cause = explain(error)
            was_sent = self._attempts.readable(self._id(pull)) is not None
            return _merging(pull, "unknown" if was_sent else "failed", str(cause), needs_person=True)

    def merged_since(self, still_open: set[int]) -> list[Merging]:
        """Those that an earlier run asked to merge, and did not live or wait to see merged."""
        found = []
        for attempt in self._attempts.all():
            if attempt.number not in still_open and attempt.id == pull_run_id(self._forge, attempt.number):
                try:
                    pull = self._forge.pulls.get(attempt.number)
                except ReviewMemoryError as error:
                    self._store.warnings.append(f"Whether {attempt.number} was merged is not known yet. {error}")
                    continue
                if pull.state != "open":
                    found.append(self._ended(pull))
        return [each for each in found if each.outcome == "merged"]

    def stored_run(self, pull: PullRequest) -> Run | None:
        return runs(self._store).readable(self._id(pull))

    def _consider(self, pull: PullRequest) -> Merging:
        if pull.state != "open":
            return self._ended(pull)
        facts = self._facts(pull)
        pull = facts.state.pull
        if pull.state != "open":
            return self._ended(pull)
        against = objections(facts)
        if against:
            reasons = [each.reason for each in against]
            return _merging(pull, "refused", *reasons, needs_person=any(each.needs_person for each in against))
        if self._dry_run:
            return _merging(pull, "would_merge")
        return self._send(facts)

    def _facts(self, pull: PullRequest) -> Facts:
        """What is slow comes first, so that the forge's state and the base's tip are read last."""
        store, forge = self._store, self._forge
        standard = self._request.applied_to(standard_at(store, base_commit(store, pull)))
        request = self._request.model_copy(update={"pr": pull.number})
        check = OpenCheck(store, request, pull_change(forge, pull, standard), forge, pull)
        inputs = check.key(self._engine.name)
        run = self._evidence(check)
        fetch_head(store.repo, forge, pull)
        state = merge_state(forge, pull.number)
        files = touched_files(check.change, pull.head, state.files)
        tip = _tip(store.repo, pull.base_branch)
        if tip not in (None, standard.tree.commit):  # The settings and the reserved files are an older commit's.
            raise StoppedPartWay(f"The tip of {pull.base_branch} is not the one that was fetched. Run it again.")
        return Facts(
            settings=standard.config.merge,
            state=state,
            base_tip=tip,
            inputs=inputs,
            run=run,
            why_poor=why_quality_fails(store, run) if run else None,
            why_uncalibrated=why_uncalibrated(store, inputs.model),
            files=files,
            unasked_rules=len(check.change.unasked),
        )

    def _evidence(self, check: OpenCheck) -> Run | None:
        """Where only the base has moved, review again from stored answers. A question that has changed stays open."""
        run = runs(self._store).readable(check.run_id)
        if run is None or run.base_commit == check.change.standard.tree.commit:
            return run
        now_at = check.key(self._engine.name)
        is_same_review = (run.inputs.head, run.inputs.model) == (now_at.head, now_at.model)
        if is_same_review and not why_quality_fails(self._store, run):  # A new matrix must not hide a failing one.
            check.judged_by(Judge(self._engine, Budget(calls=0)))
        return runs(self._store).readable(check.run_id)

    def _send(self, facts: Facts) -> Merging:
        pull = facts.state.pull
        earlier = self._attempts.readable(self._id(pull))
        self._attempts.put(Attempt(id=self._id(pull), number=pull.number, head=pull.head, at=now()))
        result = merge(self._forge, facts.state, facts.settings.method)
        if result.already:
            return self._ended(self._forge.pulls.get(pull.number), asked="This run was about to merge it")
        if result.outcome == "refused" and not earlier:  # An earlier request may still be in a queue.
            self._attempts.delete(self._id(pull))
        reasons = [result.reason] if result.reason else []
        return _merging(pull, result.outcome, *reasons, needs_person=result.outcome == "refused")

    def _ended(self, pull: PullRequest, asked: str = "An earlier run set out to merge it") -> Merging:
        """The forge does not say whose request merged it, so neither do we."""
        attempt = self._attempts.readable(self._id(pull))
        if attempt and pull.state == "merged" and attempt.head == pull.head:
            return _merging(pull, "merged", f"{asked}, and it is merged")
        self._attempts.delete(self._id(pull))
        if pull.state == "merged":
            return _merging(pull, "merged", "It was merged already, and not by this run")
        return _merging(pull, "refused", f"It is {pull.state}")

    def _id(self, pull: PullRequest) -> str:
        return pull_run_id(self._forge, pull.number)

    @contextmanager
    def _alone(self) -> Iterator[None]:
        """Each merge moves the base that the next is judged against."""
        try:
            held = FileLock(self._store.cache_dir / "merging.lock", timeout=_LOCK_SECONDS).acquire()
        except Timeout:
            raise StoppedPartWay("Another run is merging in this repository. Wait for it to end.") from None
        with held:
            yield


def _attempts(store: Store) -> Folder[Attempt]:
    return store.ledger("merges", Attempt)


def _tip(repo: Repository, branch: str) -> str | None:
    ref = f"refs/heads/{branch}"
    try:
        listed = list_refs(repo, base_remote(repo) or "origin", ref)
    except ReviewMemoryError:
        return None
    return next((row.split("\t")[0] for row in listed.split("\n") if row.endswith(f"\t{ref}")), None)


def _merging(pull: PullRequest, outcome: Outcome, *reasons: str, needs_person: bool = False) -> Merging:
    return Merging(
        number=pull.number,
        url=pull.url,
        head=pull.head,
        outcome=outcome,
        reasons=tuple(map(sentence, reasons)),
        needs_person=needs_person,
    )
