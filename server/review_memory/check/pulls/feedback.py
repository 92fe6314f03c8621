"""Recording what became of the findings that were posted on a pull request."""

import re
from collections import Counter
from collections.abc import Sequence

from review_memory.check.change import Change, Hunk
from review_memory.check.pulls.evidence import keep_evidence
from review_memory.check.pulls.repeats import said_by_us
from review_memory.check.results import Checked
from review_memory.check.review import finding_key
from review_memory.core.config import LENSES
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Comment, pull_occasion
from review_memory.core.records.record import now
from review_memory.core.records.rule import Feedback, FindingFate
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.forges.authority import Authorities
from review_memory.forges.forge import Forge, PullRequest
from review_memory.forges.posting import PostedRemark, posted_remarks
from review_memory.rules.scope import applies

_REJECTION = re.compile(r"(?i)\W*(?:false positive|not applicable|does(?: not|n.t) apply|won.?t ?fix|reject(?:ed)?)\b")


def record_feedback(
    store: Store, forge: Forge, pull: PullRequest, latest: tuple[Change, Checked] | None = None
) -> Counter[FindingFate]:
    """Without a `latest` check, only what people said can be news. A failure here costs the check nothing."""
    authorities = Authorities(store, forge)
    try:
        remarks = posted_remarks(forge, pull.number)
        opinions = [_opinion(remark, authorities) for remark in remarks]
        objections = {remark.id: _objections(remark, authorities) for remark in remarks if remark.rule_id in LENSES}
    except ReviewMemoryError as error:
        store.warnings.append(f"The replies on pull request {pull.number} were not read. {error}")
        return Counter()
    occasion = pull_occasion(forge.site.project, pull.number)
    outcomes = Counter[FindingFate]()
    of_lenses = []
    with store.lock():
        for remark, opinion in zip(remarks, opinions, strict=True):
            key = digest(occasion, remark.id)[:16]
            earlier = next((each.outcome for each in store.feedback.many([key])), None)
            fate = _fate(remark, remarks, *latest) if latest else None
            outcome = _outcome(opinion, fate or earlier, pull)
            outcomes[outcome] += 1
            feedback = Feedback(
                id=key, rule_id=remark.rule_id, outcome=outcome, at=now(), occasion=occasion, url=remark.url
            )
            if outcome != earlier:
                store.feedback.put(feedback)
            if remark.rule_id in LENSES and remark.reason:
                of_lenses.append((remark, feedback))
        authorities.save()
    for remark, feedback in of_lenses:
        said = objections[remark.id] if feedback.outcome == "rejected" else []
        keep_evidence(store, forge.site.project, remark, feedback, said)
    return outcomes


def describe_feedback(outcomes: Counter[FindingFate]) -> list[str]:
    listed = ", ".join(f"{number} {outcome}" for outcome, number in sorted(outcomes.items()))
    return [f"Findings on the pull request: {listed}."] if outcomes else []


def _outcome(opinion: FindingFate | None, fate: FindingFate | None, pull: PullRequest) -> FindingFate:
    if opinion == "rejected":
        return opinion
    if fate and fate in ("fixed", "obsolete"):
        return fate
    if opinion:
        return opinion
    return "obsolete" if pull.state == "closed" else "unresolved"


def _opinion(remark: PostedRemark, authorities: Authorities) -> FindingFate | None:
    """One voice a person, and none for somebody who cannot push: a stranger must not get a rule flagged."""
    voices = {each.author: int(each.name) for each in remark.reactions if each.name in ("+1", "-1")}
    voices |= {reply.author: -1 for reply in remark.replies if _REJECTION.match(reply.text)}
    balance = sum(voice for author, voice in voices.items() if author and authorities.of(author) != "outsider")
    if balance == 0:
        return None
    return "accepted" if balance > 0 else "rejected"


def _objections(remark: PostedRemark, authorities: Authorities) -> list[Comment]:
    comments = []
    for reply in remark.replies:
        if reply.author and _REJECTION.match(reply.text):
            authority = authorities.of(reply.author) or "unknown"
            comments.append(Comment(id=reply.id, text=reply.text, author=reply.author, authority=authority))
    return [comment for comment in comments if comment.authority != "outsider"]


def _fate(
    remark: PostedRemark, remarks: Sequence[PostedRemark], change: Change, checked: Checked
) -> FindingFate | None:
    """What the code shows. None if this check did not cover the file."""
    path, rule = remark.discussion.path, remark.rule_id
    if any(hunk.path == path and hunk.status == "unavailable" for hunk in checked.hunks):
        return None
    in_file = [hunk for hunk in change.hunks if hunk.path == path]
    if rule in LENSES:
        return _lens_fate(remark, remarks, in_file, change, checked)
    hunks = [hunk for hunk in in_file if rule in {each.id for each in hunk.rules}]
    if not hunks and not _is_restored(change, path or "", rule):
        return "obsolete"
    if _is_still_there(remark, hunks):  # Whatever the model says now.
        return "unresolved"
    if hunks and remark in said_by_us(checked, remarks).values():  # The line was edited, and still breaks the rule.
        return "unresolved"
    found = [each for each in checked.findings if each.rule == rule]
    if hunks:  # Without any, the file may have been renamed.
        found = [each for each in found if each.path == path]
    posted_with_it = {each.id for each in remarks if each.head == remark.head}
    is_reworded = any(each.id not in posted_with_it for each in found)
    return "obsolete" if is_reworded else "fixed"


def _lens_fate(
    remark: PostedRemark, remarks: Sequence[PostedRemark], hunks: Sequence[Hunk], change: Change, checked: Checked
) -> FindingFate | None:
    if remark.rule_id not in checked.lenses:
        return None
    if _is_still_there(remark, hunks) or remark in said_by_us(checked, remarks).values():
        return "unresolved"
    path = remark.discussion.path or ""
    if any(each.path == path for each in change.left_out) or any(hunk.whole == "deleted" for hunk in hunks):
        return "obsolete"
    return "fixed" if hunks or change.standard.tree.read(path) else "obsolete"


def _is_still_there(remark: PostedRemark, hunks: Sequence[Hunk]) -> bool:
    """A remark on the second of two equal lines needs both to be left."""
    key, _, nth = remark.id.partition("-")
    needed = int(nth) if nth.isdecimal() else 1
    keys = []
    for hunk in hunks:
        keys += [finding_key(remark.rule_id, hunk.path, line.text) for line in hunk.changed]
    return keys.count(key) >= needed


def _is_restored(change: Change, path: str, rule_id: str) -> bool:
    """Taking a stray line out again takes its file out of the change, though the file and the rule remain."""
    in_force = any(rule.id == rule_id and applies(rule.scope, path) for rule in change.standard.rules)
    return in_force and all(each.path != path for each in change.left_out) and bool(change.standard.tree.read(path))
