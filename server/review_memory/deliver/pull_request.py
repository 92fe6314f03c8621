"""A rule branch's pull request: following it, its words, and publishing it. Never call a forge under the lock."""

import re
from collections.abc import Sequence
from contextlib import closing

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.records.item import RULE_BRANCH_PREFIX
from review_memory.core.records.proposal import Citation, Proposal, rule_id_of
from review_memory.core.store.store import Store
from review_memory.core.text import counted, shorten
from review_memory.deliver.change import is_applied
from review_memory.deliver.citing import cite, headline, public_url, rationale
from review_memory.deliver.commits import move_branch
from review_memory.deliver.open_branches import Base, RuleBranch, find_base, open_branches, pushed_tip
from review_memory.deliver.outcomes import reopen
from review_memory.deliver.rule_branch import require_only_ours_to_push
from review_memory.forges.credentials import how_to_sign_in, sign_in
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import open_pull
from review_memory.forges.quoting import code, link, marker, prose, read_marker
from review_memory.forges.remote import RETRY, fetch_branches, push_command, push_rule_branch
from review_memory.forges.site import fork_of

_START, _END = marker("rules"), marker("end")
_OUR_TITLE = re.compile(r"[A-Z][a-z]+ rule: .*|Change \d+ rules for coding agents")
_INTRODUCTION = (
    "These change the instructions that coding agents follow here. "
    "A person approved each one in review-memory, and merging makes it active."
)
_QUOTES = (8, 3, 1, 0)  # For each rule: the most with which the description fits.
_ROOM_FOR_PEOPLE = 4000


def any_in_review(store: Store) -> bool:
    """Whether a pull request may be open or due, so that the remote is worth asking."""
    base = find_base(store.repo)
    if base is None:
        return False
    return bool(_sent(store, base)) or any(each.delivery == "pull-request" for each in open_branches(store, base))


def follow_pull_requests(store: Store) -> list[str]:
    """Fetch, and withdraw the approvals of a pull request that was closed unmerged. Returns notes for the person."""
    failure = fetch_branches(store.repo)
    notes = [failure] if failure else []
    for name, proposals in _in_review(store).items():
        try:
            found = _find_pull(store, name)
        except ReviewMemoryError as error:
            notes.append(f"The pull request of {name} could not be checked: {error}")
            continue
        if found and found.state == "closed":
            reason = f"Its pull request, {found.url}, was closed unmerged."
            for proposal in reversed(proposals):
                notes.append(f"{proposal.candidate_id}: {reopen(store, proposal, reason)}")
    return notes


def _in_review(store: Store) -> dict[str, list[Proposal]]:
    """The unmerged proposals that a forge has seen, by branch. One that was never pushed is not among them."""
    base = find_base(store.repo)
    if base is None:
        return {}
    with store.lock():
        sent = _sent(store, base)
        for name in sent:
            _restore_if_deleted(store.repo, name)
        branches = [branch for branch in open_branches(store, base) if branch.delivery == "pull-request"]
    on_a_branch: set[str] = set()
    for branch in branches:
        on_a_branch.update(proposal.key for proposal in branch.proposals)
    found = {}
    for name, proposals in sent.items():
        found[name] = [proposal for proposal in proposals if proposal.key not in on_a_branch]
    for branch in branches:
        found[branch.name] = [proposal for proposal in branch.proposals if _was_pushed(branch, proposal)]
    return {name: proposals for name, proposals in found.items() if proposals}


def _sent(store: Store, base: Base) -> dict[str, list[Proposal]]:
    sent: dict[str, list[Proposal]] = {}
    for proposal in store.proposals.ranked("integrated"):
        event = proposal.delivered
        if event and event.url and not is_applied(base.tree, proposal):
            sent.setdefault(event.location, []).append(proposal)
    return sent


def _was_pushed(branch: RuleBranch, proposal: Proposal) -> bool:
    if proposal.status != "approved":
        return True
    repo = branch.tree.repo
    remote, commit = pushed_tip(repo, branch.name), branch.commit_of(proposal)
    return bool(remote and commit and repo.is_ancestor(commit, remote))


def _restore_if_deleted(repo: Repository, name: str) -> None:
    """Tidying away a local branch must not cost its open pull request the later approvals."""
    if repo.tip(f"refs/heads/{name}"):
        return
    tip = pushed_tip(repo, name)
    if tip:
        move_branch(repo, name, tip, None)


def pull_title(proposals: Sequence[Proposal]) -> str:
    return headline(proposals[0]) if len(proposals) == 1 else f"Change {len(proposals)} rules for coding agents"


def pull_body(proposals: Sequence[Proposal], limit: int) -> str:
    """Evidence is trimmed first, then the last rules. The commits hold all of it."""
    room = limit - _ROOM_FOR_PEOPLE
    for quotes in _QUOTES:
        sections = [_section(proposal, quotes) for proposal in proposals]
        if len(_framed(sections).encode()) <= room:
            break
    while len(_framed(sections, len(proposals) - len(sections)).encode()) > room:
        sections.pop()
    return _framed(sections, len(proposals) - len(sections))


def with_our_part(description: str, ours: str, limit: int) -> str:
    """Replace what is between our markers, or add ours after what a person wrote."""
    before, _, rest = description.replace("\r\n", "\n").partition(_START)
    after = rest.partition(_END)[2]
    joined = "\n\n".join(filter(None, (before.strip(), ours, after.strip())))
    return joined if len(joined) <= limit else ours


def _framed(sections: Sequence[str], left_out: int = 0) -> str:
    rest = [f"The commits describe {counted(left_out, 'more rule')}."] if left_out else []
    return "\n\n".join([_START, _INTRODUCTION, *sections, *rest, _END])


def _section(proposal: Proposal, quotes: int) -> str:
    scope = "the whole repository" if proposal.scope == "repository" else ", ".join(map(code, proposal.scope))
    facts = [f"In {code(proposal.suggested_target)}, for {scope}."]
    if proposal.kind == "replace":
        facts.append(f"Replaces rule {code(proposal.rule_id or '')}.")
    approval = proposal.approval
    if approval:
        facts.append(f"Approved by {prose(approval.by)} on {approval.at:%Y-%m-%d}.")
    paragraphs = (
        f"### {proposal.kind.capitalize()} rule {code(rule_id_of(proposal))}",
        f"> {prose(shorten(proposal.rule_text, 1000))}",
        " ".join(facts),
        f"**Why:** {prose(shorten(rationale(proposal), 1000))}" if proposal.rationale else "",
        _evidence(proposal, quotes),
    )
    return "\n\n".join(filter(None, paragraphs))


def _evidence(proposal: Proposal, most: int) -> str:
    cited = cite(proposal)
    lines = [_quoted(citation) for citation in cited.quotes[:most]]
    if len(cited.quotes) > most:
        lines.append(f"{len(cited.quotes) - most} more in the rule's record")
    if cited.withheld:
        lines.append(cited.withheld)
    return "\n".join(f"- {line}" for line in lines)


def _quoted(citation: Citation) -> str:
    label = f"{citation.source_type.replace('_', ' ')}, {citation.said_at:%Y-%m-%d}"
    return f"{link(label, public_url(citation))}: {code(shorten(citation.quote, 300))}"


def can_open(store: Store) -> bool:
    """Whether the forge is known and there is a token for it. Every card asks, so this makes no request."""
    try:
        return sign_in(store.repo)[1] is not None
    except ReviewMemoryError:
        return False


def _find_pull(store: Store, branch: str) -> PullRequest | None:
    """The branch's open pull request, else its latest."""
    with closing(_connect(store.repo)) as forge:
        return _find(forge, branch, fork_of(store.repo, forge.site))


def publish_branch(store: Store, base: Base, branch: RuleBranch) -> str:
    """Push a rule branch, open or update its one pull request, and return the address. It is safe to repeat."""
    require_only_ours_to_push(base, branch)
    if not branch.name.startswith(RULE_BRANCH_PREFIX) or branch.name == base.branch:
        raise ValueError(f"{branch.name} is not a rule branch")
    try:
        with closing(_connect(store.repo)) as forge:
            if not forge.api.token:
                raise ReviewMemoryError(
                    f"There is no token for {forge.site.host}: {how_to_sign_in(forge.site)}, then run {RETRY}. "
                    f"Or run `{push_command(store.repo, branch.name)}` and open it yourself."
                )
            return _publish(store.repo, forge, base, branch)
    except ReviewMemoryError as error:
        retry = "" if RETRY in str(error) else f" {RETRY} tries again."
        kept = f"The branch {branch.name} is kept, without a pull request yet."
        raise ReviewMemoryError(f"{kept} {error}{retry}") from None


def _connect(repo: Repository) -> Forge:
    from review_memory.forges.connect import connect  # The HTTP client is slow to import, and a card needs none.

    return connect(repo)


def _find(forge: Forge, branch: str, fork: str | None) -> PullRequest | None:
    return min(forge.pulls.for_branch(branch, fork), key=lambda pull: pull.state != "open", default=None)


def _publish(repo: Repository, forge: Forge, base: Base, branch: RuleBranch) -> str:
    fork = fork_of(repo, forge.site)
    pull = _find(forge, branch.name, fork)
    if pull and pull.state != "open" and repo.is_ancestor(f"refs/heads/{branch.name}", pull.head):
        return pull.url  # It held these very commits, so they get no second one.
    push_rule_branch(repo, branch.name, branch.tree.commit)
    title = pull_title(branch.proposals)
    body = pull_body(branch.proposals, forge.pulls.body_limit)
    if pull and pull.state == "open":
        _update(forge, pull, title, body)
    else:
        pull = open_pull(forge, branch.name, base.branch, title, body, fork)
    old = _find(forge, branch.supersedes, fork) if branch.supersedes else None
    if old and old.state == "open":
        _close(forge, old, pull)
    return pull.url


def _update(forge: Forge, pull: PullRequest, title: str, body: str) -> None:
    """A title that a reviewer reworded stays, as does whatever they wrote around our part."""
    body = with_our_part(pull.body, body, forge.pulls.body_limit)
    if pull.body.replace("\r\n", "\n").strip() != body.strip():
        is_our_title = _OUR_TITLE.fullmatch(pull.title)
        forge.pulls.update(pull.number, title if is_our_title else pull.title, body)


def _close(forge: Forge, old: PullRequest, new: PullRequest) -> None:
    if not any(read_marker(note.text, "superseded") is not None for note in forge.reviews.conversation(old.number)):
        reason = f"This came to conflict with its base. Its rules were rebuilt in {link('a new one', new.url)}."
        forge.reviews.comment(old.number, f"{marker('superseded')}\n\n{reason}")
    forge.pulls.close(old.number)
