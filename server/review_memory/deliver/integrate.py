"""Delivering what people approved. Whatever fails, the approval stands and the next run carries on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from review_memory.core.errors import ReviewMemoryError, explain
from review_memory.core.records.lifecycle import has_consent
from review_memory.core.records.proposal import Delivered, Delivery, Proposal, Status
from review_memory.core.records.record import Frozen, now
from review_memory.core.store.store import Store
from review_memory.core.tree import CommitTree, Tree
from review_memory.deliver.change import NeedsNewCard, is_applied
from review_memory.deliver.checkout import write_patch, write_to_working_tree
from review_memory.deliver.open_branches import (
    Base,
    RuleBranch,
    ask_remote,
    find_base,
    needs_rebuild,
    open_branches,
    pushed_tip,
)
from review_memory.deliver.outcomes import mark_delivered, reopen
from review_memory.deliver.plan import require_deliverable, working_tree_only
from review_memory.deliver.pull_request import any_in_review, follow_pull_requests, publish_branch
from review_memory.deliver.rule_branch import catch_up, rebuild, stack, starting_tree

_ON_A_BRANCH: tuple[Delivery, ...] = ("branch", "pull-request")


class Shipped(Frozen):
    proposal: str
    delivery: Delivery
    location: str
    commit: str | None
    url: str | None
    message: str  # Where it is, and what to do next.


class Held(Frozen):
    proposal: str
    status: Status  # Still approved, or deferred when it needs a new card.
    reason: str


class Integration(Frozen):
    delivered: tuple[Shipped, ...] = ()
    waiting: tuple[Held, ...] = ()
    notes: tuple[str, ...] = ()


def integrate(store: Store, ids: Sequence[str] | None = None) -> Integration:
    """Deliver these proposals, or every approved one, and keep open rule branches mergeable.

    Naming a delivered proposal makes its patch or its deleted branch again. Call it without the lock: it may push.
    """
    from review_memory.journal.pages import refresh

    if ids is None:
        proposals = store.proposals.ranked("approved")
    else:
        proposals = [store.proposals.require(name) for name in dict.fromkeys(ids)]
    chosen = {proposal.approval.delivery for proposal in proposals if proposal.approval}
    deliveries = [each for each in _ON_A_BRANCH if ids is None or each in chosen]
    run = _Run(store)
    if "pull-request" in chosen or (ids is None and any_in_review(store)):
        run.unconfirmed = ask_remote(store.repo, again=True)
        run.notes += follow_pull_requests(store)
    elif "branch" in chosen:
        ask_remote(store.repo, again=False)  # A local branch can do with a stand-in.
    with store.lock():
        run.mend_branches(deliveries)
        for proposal in sorted(proposals, key=_approval_order):
            run.deliver(store.proposals.require(proposal.candidate_id))
        if "branch" in deliveries:
            run.announce("branch")
    if "pull-request" in deliveries:
        run.announce("pull-request")
    refresh(store)
    return Integration(delivered=tuple(run.delivered), waiting=tuple(run.waiting.values()), notes=tuple(run.notes))


def _approval_order(proposal: Proposal) -> tuple[float, bool, str]:
    """A change to a rule follows the rule, even when both were approved in one second."""
    at = proposal.approval.at if proposal.approval else proposal.created_at
    return at.timestamp(), proposal.rule_id is not None, proposal.candidate_id


@dataclass
class _Run:
    store: Store
    delivered: list[Shipped] = field(default_factory=list)
    waiting: dict[str, Held] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    unconfirmed: str | None = "The remote was not asked for its default branch."  # Why nothing may be pushed.
    _untouched: list[RuleBranch] | None = None  # The open branches, until this run changes anything.

    def mend_branches(self, deliveries: Sequence[Delivery]) -> None:
        base = find_base(self.store.repo) if deliveries else None
        if base is None:
            return
        if not base.named:
            deliveries = [each for each in deliveries if each != "pull-request"]
        found = open_branches(self.store, base)
        branches = [branch for branch in found if branch.delivery in deliveries]
        out_of_step = [branch for branch in branches if _differs_from_remote(branch)]
        for branch in out_of_step:
            with self._holding(*branch.proposals):
                self.notes += catch_up(self.store, base, branch)
        if out_of_step:
            branches = self._branches(base, deliveries)
        else:
            self._untouched = found
        for branch in branches:
            with self._holding(*branch.proposals):
                if needs_rebuild(base, branch):
                    self._untouched = None
                    self.notes += rebuild(self.store, base, branch)

    def deliver(self, proposal: Proposal) -> None:
        with self._holding(proposal):
            try:
                self._deliver(proposal)
            except NeedsNewCard as error:
                if proposal.status != "approved":
                    raise
                raise ReviewMemoryError(reopen(self.store, proposal, str(error))) from None
            finally:
                self._untouched = None

    def announce(self, delivery: Delivery) -> None:
        """Note each commit that the store does not know of yet, once its pull request is up to date."""
        base = find_base(self.store.repo)
        if base is None:
            return
        for branch in self._branches(base, [delivery]):
            news = [proposal for proposal in branch.proposals if _is_news(branch, proposal)]
            if not news:
                continue
            with self._holding(*news):
                url = self._publish(base, branch) if delivery == "pull-request" else None
                for proposal in news:
                    commit = branch.commit_of(proposal)
                    event = Delivered(at=now(), delivery=delivery, location=branch.name, commit=commit, url=url)
                    self._shipped(proposal, event, branch.tree)

    def _publish(self, base: Base, branch: RuleBranch) -> str:
        if self.unconfirmed:
            raise self._not_pushed()
        return publish_branch(self.store, base, branch)

    def _not_pushed(self) -> ReviewMemoryError:
        return ReviewMemoryError(f"Nothing was pushed. {self.unconfirmed} `review-memory integrate` tries again.")

    def _deliver(self, proposal: Proposal) -> None:
        approval = proposal.approval
        if approval is None or not has_consent(proposal):
            raise _no_consent(proposal)
        require_deliverable(self.store, proposal)
        if proposal.kind == "edit" or approval.delivery == "working-tree":
            if proposal.status == "approved":
                self._shipped(proposal, *write_to_working_tree(self.store, proposal))
        elif approval.delivery == "patch":
            self._deliver_as_patch(proposal)
        else:
            self._deliver_on_branch(proposal, approval.delivery)

    def _deliver_as_patch(self, proposal: Proposal) -> None:
        head = CommitTree(self.store.repo, "HEAD")
        if not self._already_in(head, "HEAD", proposal, "patch"):
            self._require_committable(head, proposal)
            self._shipped(proposal, *write_patch(self.store, proposal))

    def _deliver_on_branch(self, proposal: Proposal, delivery: Delivery) -> None:
        base = find_base(self.store.repo)
        if delivery == "pull-request" and not (base and base.named):
            raise self._not_pushed()
        if base is None:
            raise NeedsNewCard("There is no branch to build on.")
        branches = open_branches(self.store, base) if self._untouched is None else self._untouched
        if any(branch.commit_of(proposal) for branch in branches):
            return
        if not self._already_in(base.tree, base.name, proposal, delivery):
            branch = next((each for each in branches if each.delivery == delivery), None)
            self._require_committable(starting_tree(self.store, base, branch, proposal), proposal)
            self.notes += stack(self.store, base, branch, proposal)

    def _already_in(self, tree: CommitTree, name: str, proposal: Proposal, delivery: Delivery) -> bool:
        applied = is_applied(tree, proposal)
        if applied and proposal.status == "approved":
            self._shipped(proposal, Delivered(at=now(), delivery=delivery, location=name), tree, f"Already in {name}.")
        return applied

    def _require_committable(self, tree: Tree, proposal: Proposal) -> None:
        reason = working_tree_only(self.store, tree, proposal)
        if reason:
            raise NeedsNewCard(f"{reason}.")

    def _branches(self, base: Base, deliveries: Sequence[Delivery]) -> list[RuleBranch]:
        return [branch for branch in open_branches(self.store, base) if branch.delivery in deliveries]

    def _shipped(self, proposal: Proposal, event: Delivered, result: Tree, message: str = "") -> None:
        self.notes += mark_delivered(self.store, proposal, event, result)
        facts = event.model_dump(include={"delivery", "location", "commit", "url"})
        self.delivered.append(Shipped(proposal=proposal.candidate_id, message=message or _next_step(event), **facts))
        self.waiting.pop(proposal.candidate_id, None)

    @contextmanager
    def _holding(self, *proposals: Proposal) -> Iterator[None]:
        """One proposal's failure stops no other."""
        try:
            yield
        except (ReviewMemoryError, OSError) as error:
            for proposal in self.store.proposals.many(each.candidate_id for each in proposals):
                held = Held(proposal=proposal.candidate_id, status=proposal.status, reason=str(explain(error)))
                self.waiting[proposal.candidate_id] = held


def _differs_from_remote(branch: RuleBranch) -> bool:
    pushed = pushed_tip(branch.tree.repo, branch.name)
    return pushed is not None and pushed != branch.tree.commit


def _is_news(branch: RuleBranch, proposal: Proposal) -> bool:
    if proposal.status != "integrated":
        return proposal.status == "approved"
    known = proposal.delivered
    return known is None or (known.location, known.commit) != (branch.name, branch.commit_of(proposal))


def _no_consent(proposal: Proposal) -> ReviewMemoryError:
    name = proposal.candidate_id
    if proposal.status == "approved":
        return NeedsNewCard("It changed after it was accepted.")
    if proposal.is_open:
        next_step = f"Decide with `review-memory review {name}`."
    else:
        next_step = f"See `review-memory show {name}`."
    return ReviewMemoryError(f"It is {proposal.status}, and only what a person accepted is delivered. {next_step}")


def _next_step(event: Delivered) -> str:
    match event.delivery:
        case "pull-request":
            return f"In the pull request {event.url}. It takes effect once merged."
        case "branch":
            return f"Committed on {event.location}. Push it for review, or run `git merge {event.location}`."
        case "patch":
            return f"Written as a patch. Apply it with `git am --keep-cr {event.location}`."
        case "working-tree":
            return f"Changed {event.location} in the working tree. Commit it together with .agent-memory/."
