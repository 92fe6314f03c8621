"""What accepting a proposal would do, for its card. Planning writes nothing and uses no network."""

import codecs
import difflib
import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from review_memory.core.records.lifecycle import advance
from review_memory.core.records.proposal import Conflict, Decided, Delivery, Proposal, rule_id_of
from review_memory.core.records.record import Frozen, now
from review_memory.core.records.rule import Rule
from review_memory.core.similarity import KnownRules
from review_memory.core.store.store import HOME, RULES_PATH, Store
from review_memory.core.text import HIDDEN, digest, estimate_tokens, shorten, spell_hidden
from review_memory.core.tree import Changes, CommitTree, Overlay, Tree, WorkingTree
from review_memory.deliver.change import Chore, NeedsNewCard, changed_file, is_applied, record_path, rule_change, upkeep
from review_memory.deliver.checkout import edit_change
from review_memory.deliver.open_branches import ask_remote, find_base, open_branch
from review_memory.deliver.pull_request import can_open
from review_memory.deliver.rule_branch import starting_tree, unpushed_work
from review_memory.rules.active import find_rule, locate_rules
from review_memory.rules.files.advice import target_warnings
from review_memory.rules.files.choice import normal_path, target_name
from review_memory.rules.files.frontmatter import frontmatter_problems
from review_memory.rules.files.markdown import Document
from review_memory.rules.scope import check_scope, covers
from review_memory.rules.waiting import waiting_branches
from review_memory.rules.written import written_rules

_CONTEXT_WIDTH = 66


class Plan(Frozen):
    target: str  # The real file, behind any link.
    delivery: Delivery  # The person's choice or the default, unless only the working tree will do.
    base: str | None  # What a branch or patch is built on.
    creates: bool
    diff: str
    warnings: tuple[str, ...]
    tokens_before: int
    tokens_after: int
    fingerprint: str  # Changes when the target, or the change to it, does.
    branch: str | None = None  # The open rule branch that it would join.
    upkeep: tuple[Chore, ...] = ()  # All else that the delivery would carry.


class _Destination(NamedTuple):
    tree: Tree
    base: str | None
    branch: str | None
    warnings: list[str]


def learn_base(store: Store, proposal: Proposal) -> None:
    """Ask the remote before a card, so that it names the real base. Call it without the lock."""
    if proposal.kind == "edit" or not store.repo.remotes:
        return
    delivery = proposal.delivery or default_delivery(store)
    if delivery in ("branch", "pull-request"):
        ask_remote(store.repo, again=delivery == "pull-request")


def plan(store: Store, proposal: Proposal, *, advise: bool = True) -> Plan:
    """Without `advise` it skips the costly warnings, which are no part of the fingerprint."""
    if proposal.kind == "edit":
        return _plan_edit(store, proposal)
    require_deliverable(store, proposal)
    delivery = proposal.delivery or default_delivery(store)
    accepted = _as_if_accepted(proposal, delivery)
    tree, base, branch, warnings = _destination(store, accepted, delivery)
    reason = None if delivery == "working-tree" else working_tree_only(store, tree, proposal)
    if reason:
        tree, base, branch, delivery = WorkingTree(store.repo), None, None, "working-tree"
        warnings = [f"{reason}, so only the working tree can take this."]
    if proposal.kind == "retire" and is_applied(tree, accepted):
        raise NeedsNewCard(f"Rule {proposal.rule_id} was already retired or replaced. Reject this.")
    if is_applied(tree, accepted) and find_rule(tree, rule_id_of(proposal)):
        warnings.append("This rule is already there.")
    elif advise and proposal.kind in ("add", "replace"):
        warnings += _look_alikes(store, tree, proposal)

    approval = _answer(proposal, delivery)
    changes = rule_change(tree, accepted, approval)
    after = Overlay(tree, changes)
    target = changed_file(tree, proposal)
    if advise and proposal.kind != "retire":
        name, scope = normal_path(proposal.suggested_target), check_scope(proposal.scope)
        warnings += target_warnings(store, after, name, rule_id_of(proposal), scope)
    if advise and delivery == "working-tree":
        warnings += _rival_branches(store, proposal)

    shown = {path: new for path, new in changes.items() if not _is_record(path)}
    described = _described(tree, shown, target, delivery, base, warnings)
    chores = tuple(upkeep(store, after, approval))
    fingerprint = digest(described.fingerprint, *(chore.key for chore in chores))[:16]
    return described.model_copy(update={"branch": branch, "upkeep": chores, "fingerprint": fingerprint})


def _is_record(path: str) -> bool:
    return path.startswith(HOME) and path.endswith(".json")


def default_delivery(store: Store) -> Delivery:
    return "pull-request" if store.repo.remotes and can_open(store) else "branch"


def require_deliverable(store: Store, proposal: Proposal) -> None:
    if proposal.kind not in ("edit", "retire"):
        target_name(store, proposal.suggested_target)
    if proposal.kind in ("add", "replace") and not proposal.evidence_refs:
        raise NeedsNewCard(
            "A new rule needs evidence, and this one has none. Reject it, or use `review-memory remember`."
        )


def working_tree_only(store: Store, tree: Tree, proposal: Proposal) -> str | None:
    """Why no commit on `tree` can carry this proposal."""
    if isinstance(tree, WorkingTree):
        return "There is no branch to build on"
    disk, target = WorkingTree(store.repo), normal_path(proposal.suggested_target)
    old_record = record_path(proposal.rule_id) if proposal.rule_id else None
    if old_record and tree.read(old_record) is None and disk.read(old_record) is not None:
        return None if is_applied(tree, proposal) else f"Rule {proposal.rule_id} is not in the base"
    # Merging a branch that adds the file would overwrite the one on disk.
    if proposal.kind != "retire" and disk.read(target) is not None and tree.read(target) is None:
        return f"{target} is on disk but not in the base"
    return None


def _look_alikes(store: Store, tree: Tree, proposal: Proposal) -> list[str]:
    """Rules that this one seems to repeat or contradict. Words alone cannot tell, so the person is shown them."""
    ours = locate_rules(tree, tree.records(RULES_PATH, Rule, store.warnings))
    said = [Conflict(id=rule.id, text=rule.rule_text, source=rule.target) for rule in ours]
    for rule in written_rules(store):
        said += [Conflict(id=rule.id, text=wording, source=rule.target) for wording in rule.wordings]
    narrower = {rule.id for rule in ours if not covers(rule.scope, proposal.scope)}
    named = {proposal.rule_id, *(conflict.id for conflict in proposal.conflicts)}
    known = KnownRules((rule.text, rule) for rule in said if rule.id not in named)
    warnings: dict[str, str] = {}  # The closest of each kind.
    for near in known.near(proposal.rule_text):
        source, text = near.rule.source, shorten(near.rule.text, 110)
        if near.relation == "opposite":
            warnings.setdefault("opposite", f'This may contradict {source}, which keeps "{text}"')
        elif near.relation == "same" and near.rule.id not in narrower:
            warnings.setdefault("same", f'This may be a repeat: {source} already says "{text}"')
    return list(warnings.values())


def _rival_branches(store: Store, proposal: Proposal) -> Iterator[str]:
    target = proposal.suggested_target
    for waiting in waiting_branches(store):
        if any(other.suggested_target == target for other in store.proposals.many(waiting.rules)):
            yield f"{waiting.branch} changes {target} too. Merge it first, or the two may conflict."


def _destination(store: Store, proposal: Proposal, delivery: Delivery) -> _Destination:
    if delivery == "patch" and store.repo.commit("HEAD"):
        return _Destination(CommitTree(store.repo, "HEAD"), "HEAD", None, [])
    base = find_base(store.repo) if delivery in ("branch", "pull-request") else None
    if base is None:
        return _Destination(WorkingTree(store.repo), None, None, [])
    branch = open_branch(store, base, delivery)
    name, warnings = base.name, []
    if not base.named and delivery == "pull-request":
        name = "the remote's default branch"
        warnings.append(f"No remote has named its default branch, so this waits. It is shown on {base.name}.")
    elif not base.named and store.repo.remotes:
        warnings.append(f"No remote has named its default branch, so {base.name} stands in.")
    if branch and unpushed_work(base, branch):
        warnings.append(f"This waits until you push or move your own commits on {branch.name}.")
    return _Destination(starting_tree(store, base, branch, proposal), name, branch.name if branch else None, warnings)


def _answer(proposal: Proposal, delivery: Delivery) -> Decided:
    change = proposal.change_digest(delivery)
    return Decided(
        at=now(), decision="accept", by="", channel="terminal", digest=change, delivery=delivery, creates=True
    )


def _as_if_accepted(proposal: Proposal, delivery: Delivery) -> Proposal:
    """A copy to work the change out with. It is never stored."""
    return advance(proposal, _answer(proposal, delivery)) if proposal.is_open else proposal


def _plan_edit(store: Store, proposal: Proposal) -> Plan:
    real, before, after = edit_change(store, proposal)
    text = (after or b"").decode(errors="replace").removeprefix("\ufeff")
    warnings = [f"{real}: {problem}." for problem in frontmatter_problems(real, text)] if after else []
    if after is None:
        warnings.append(f"This deletes {real}.")
    elif HIDDEN.search(text):
        warnings.append("The new text holds hidden characters, shown as <U+…>.")
    if before and after and _line_ends(before) != _line_ends(after):
        warnings.append("This changes the file's line endings or byte-order mark, which the diff cannot show.")
    if proposal.edit and proposal.edit.executable is not None:
        warnings.append(f"This makes {real} {'executable' if proposal.edit.executable else 'no longer executable'}.")
    tree = Overlay(WorkingTree(store.repo), {real: before})
    return _described(tree, {real: after}, real, "working-tree", None, warnings)


def _line_ends(content: bytes) -> tuple[bool, bool, bool]:
    lone_return = b"\r" in content.replace(b"\r\n", b"")
    return b"\r\n" in content, lone_return, content.startswith(codecs.BOM_UTF8)


def _described(
    tree: Tree, changes: Changes, target: str, delivery: Delivery, base: str | None, warnings: list[str]
) -> Plan:
    before = tree.content(target)
    lines: list[str] = []
    for path, new in changes.items():
        lines += _diff(path, tree.content(path), new)
    diff = "\n".join(lines)
    contents = [hashlib.sha256(tree.content(path) or b"").hexdigest() for path in (target, *changes)]
    return Plan(
        target=target,
        delivery=delivery,
        base=base,
        creates=before is None and changes.get(target) is not None,
        diff=diff,
        warnings=tuple(warnings),
        tokens_before=estimate_tokens(tree.text(target)),
        tokens_after=estimate_tokens(Overlay(tree, changes).text(target)),
        fingerprint=digest(target, delivery, base or "", diff, *contents)[:16],
    )


def _diff(path: str, old: bytes | None, new: bytes | None) -> Iterator[str]:
    """Changed lines are whole, with anything invisible spelled out. Context is one line, cut to fit a card."""
    names = ("/dev/null" if old is None else f"a/{path}", "/dev/null" if new is None else f"b/{path}")
    for line in difflib.unified_diff(_visible_lines(old), _visible_lines(new), *names, n=1, lineterm=""):
        yield shorten(line, _CONTEXT_WIDTH) if line.startswith(" ") else line


def _visible_lines(content: bytes | None) -> list[str]:
    document = Document((content or b"").decode(errors="backslashreplace"))
    return [spell_hidden(line.rstrip("\r\n")) for line in document.lines]
