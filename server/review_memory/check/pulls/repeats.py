"""Whether a finding has been said on the pull request already, by us or by a person.

A wrong guess costs only the inline comment: the finding stays in the summary and in the exit code.
"""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

from review_memory.check.passes import squeezed
from review_memory.check.results import Checked, Finding
from review_memory.core.config import LENSES
from review_memory.core.words import whole_stems
from review_memory.forges.forge import Discussion
from review_memory.forges.posting import PostedRemark

_ALIKE_LINES = 0.7
_ALIKE_WORDS = 0.4  # Of the shorter text's.
_LEAST_SHARED = 2
_NEARBY = 3


def said_by_us(checked: Checked, posted: Sequence[PostedRemark]) -> dict[str, PostedRemark]:
    """By finding. A comment stands for one finding, so a second place with the same fault gets its own."""
    unclaimed = {remark.id: remark for remark in posted}
    said = {finding.id: unclaimed.pop(finding.id) for finding in checked.findings if finding.id in unclaimed}
    paths = {hunk.path for hunk in checked.hunks}
    for finding in checked.findings:
        if finding.id in said:
            continue
        for remark in unclaimed.values():
            may_be_renamed = remark.discussion.path not in paths
            if (remark.discussion.path == finding.path or may_be_renamed) and _is_reworded(finding, remark):
                said[finding.id] = unclaimed.pop(remark.id)
                break
    return said


def said_by_people(findings: Iterable[Finding], discussions: Sequence[Discussion]) -> dict[str, str]:
    """The link to a comment on the same line that makes the same point, by finding."""
    said = {}
    for finding in findings:
        for discussion in discussions:
            if discussion.outdated or (discussion.path, discussion.line) != (finding.path, finding.line):
                continue
            for note in discussion.notes:
                if _makes_its_point(finding, note.text):
                    said[finding.id] = note.url
    return said


def _is_reworded(finding: Finding, remark: PostedRemark) -> bool:
    """The line may have been edited, and a model may choose other words, another lens or the line beside it."""
    if not remark.quote:
        return False
    old, new = squeezed(remark.quote), squeezed(finding.quote[: len(remark.quote) + 100])
    is_alike_line = SequenceMatcher(None, old, new).ratio() >= _ALIKE_LINES
    if finding.rule or remark.rule_id not in LENSES:
        return finding.rule == remark.rule_id and is_alike_line
    if old == new and finding.lens == remark.rule_id:
        return True
    distance = abs((remark.discussion.line or 0) - finding.line)
    is_near = remark.discussion.path == finding.path and distance <= _NEARBY
    return (is_alike_line or is_near) and _agree(
        finding, f"{finding.reason} {finding.fix}", f"{remark.reason} {remark.fix}"
    )


def _makes_its_point(finding: Finding, text: str) -> bool:
    if finding.suggestion and "```suggestion" in text and squeezed(finding.suggestion) in squeezed(text):
        return True
    return _agree(finding, f"{finding.rule_text} {finding.reason} {finding.impact} {finding.fix}", text)


def _agree(finding: Finding, ours: str, theirs: str) -> bool:
    """Any two remarks on a line share its names, so those alone do not count."""
    first, second = set(whole_stems(ours)), set(whole_stems(theirs))
    shared = first & second
    if len(shared) < _LEAST_SHARED or shared <= set(whole_stems(finding.quote)):
        return False
    return len(shared) >= _ALIKE_WORDS * min(len(first), len(second))
