"""Writing to a pull request so that a retry, or a rerun after a crash, duplicates nothing."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from review_memory.core.records.record import Frozen
from review_memory.core.text import shorten, strip_hidden
from review_memory.forges.failures import HeadMoved, Refused, Unanswered
from review_memory.forges.forge import Discussion, Forge, InlineComment, Note, PullRequest, Reaction
from review_memory.forges.quoting import marker, read_marker, without_commands

T = TypeVar("T")

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
# Gitea has no such block, so there it is plain code to copy.
_SUGGESTION = {"github": "```suggestion", "gitlab": "```suggestion:-0+0", "gitea": "Replace the line with:\n\n```"}


class Remark(Frozen):
    """A finding to post. `text` is Markdown, whose outside parts have been through `forges.quoting`."""

    id: str  # Stable across runs: an id that is already on the pull request is not posted again.
    rule_id: str
    path: str
    line: int  # In the new file.
    text: str
    # Plain text, kept in the marker so that a later run on any machine knows what was said.
    quote: str = ""
    reason: str = ""
    fix: str = ""
    suggestion: str | None = None  # In place of the whole line, if that is still `quote`.


class Reviewed(Frozen):
    posted: tuple[str, ...]
    off_diff: tuple[str, ...]  # The forge takes no comment on these lines, so they belong in the summary.


class PostedRemark(Frozen):
    """One of our findings, and what people made of it."""

    id: str
    rule_id: str
    head: str
    url: str
    discussion: Discussion
    replies: tuple[Note, ...]
    reactions: tuple[Reaction, ...] = ()
    quote: str = ""
    reason: str = ""
    fix: str = ""


class Summary(Frozen):
    note: Note
    head: str  # The commit that it is about.
    run: str = ""  # The key of the check, if that was complete and is published in full.


def open_pull(forge: Forge, branch: str, base: str, title: str, body: str, fork: str | None = None) -> PullRequest:
    """Open a pull request, or return the one that the branch turns out to have."""

    def find() -> PullRequest | None:
        return next((pull for pull in forge.pulls.for_branch(branch, fork) if pull.state == "open"), None)

    return _create_once(lambda: forge.pulls.create(branch, base, title, body, fork), find)


def post_review(forge: Forge, number: int, head: str, remarks: Sequence[Remark]) -> Reviewed:
    """Post the remarks that are not there yet as one review. If the head has moved, post nothing."""
    there = _posted_ids(forge, number)
    fresh = {remark.id: remark for remark in remarks if remark.id not in there}
    placed = _inline_comments(forge, number, head, list(fresh.values()))
    _require_head(forge, number, head)
    if placed:
        try:
            forge.reviews.review(number, head, list(placed.values()))
        except Unanswered:
            if placed.keys() - _posted_ids(forge, number):
                raise
    off_diff = tuple(name for name in fresh if name not in placed)
    return Reviewed(posted=tuple(placed), off_diff=off_diff)


def find_summary(forge: Forge, number: int) -> Summary | None:
    for note in forge.reviews.conversation(number):
        facts = _ours(forge, note, "summary")
        if facts is not None:
            return Summary(note=note, head=facts.get("head", ""), run=facts.get("run", ""))
    return None


def put_summary(forge: Forge, number: int, head: str, text: str, run: str = "") -> Summary:
    """Write our one summary comment, in place if there is one. If the head has moved, write nothing."""
    facts = {"head": head, "run": run} if run else {"head": head}
    body = _marked(marker("summary", **facts), text, forge.pulls.body_limit)
    earlier = find_summary(forge, number)
    _require_head(forge, number, head)
    if earlier is None:
        return _create_once(
            lambda: Summary(note=forge.reviews.comment(number, body), head=head, run=run),
            lambda: find_summary(forge, number),
        )
    if earlier.note.text.strip() == body:
        return earlier
    return Summary(note=forge.reviews.edit(number, earlier.note.id, body), head=head, run=run)


def inline_threads(forge: Forge, number: int) -> tuple[list[PostedRemark], list[Discussion]]:
    """Our findings, without their reactions, and everybody else's threads."""
    ours, theirs = [], []
    for discussion in forge.reviews.discussions(number):
        facts = _ours(forge, discussion.notes[0], "finding")
        if facts is None:
            theirs.append(discussion)
            continue
        remark = PostedRemark(
            id=facts.get("id", ""),
            rule_id=facts.get("rule", ""),
            head=facts.get("head", ""),
            url=discussion.notes[0].url,
            discussion=discussion,
            replies=discussion.notes[1:],
            quote=facts.get("quote", ""),
            reason=facts.get("reason", ""),
            fix=facts.get("fix", ""),
        )
        ours.append(remark)
    return ours, theirs


def posted_remarks(forge: Forge, number: int) -> list[PostedRemark]:
    remarks = []
    for remark in inline_threads(forge, number)[0]:
        reactions = forge.reviews.reactions(number, remark.discussion.notes[0].id)
        remarks.append(remark.model_copy(update={"reactions": tuple(reactions)}))
    return remarks


def commentable_lines(patch: str) -> dict[int, int | None]:
    """Each new-file line that a patch shows, with its old number if it is unchanged."""
    return {new: old for new, old, _ in _new_side(patch)}


def _new_side(patch: str) -> Iterator[tuple[int, int | None, str]]:
    old = new = 0
    for text in patch.split("\n"):
        if header := _HUNK.match(text):
            old, new = int(header[1]), int(header[2])
        elif new and text.startswith("+"):
            yield new, None, text[1:]
            new += 1
        elif new and text.startswith(" "):
            yield new, old, text[1:]
            old += 1
            new += 1
        elif text.startswith("-"):
            old += 1


def _create_once(create: Callable[[], T], find: Callable[[], T | None]) -> T:
    """A lost answer, or a refusal as a duplicate, may mean that it exists."""
    try:
        return create()
    except (Unanswered, Refused) as error:
        may_exist = isinstance(error, Unanswered) or error.status in (409, 422)
        found = find() if may_exist else None
        if found:
            return found
        raise


def _ours(forge: Forge, note: Note, kind: str) -> dict[str, str] | None:
    """Anybody can type a marker, so only one under our own account counts."""
    facts = read_marker(note.text, kind)
    if facts is None:
        return None
    author = note.author or ""
    return facts if author.lower() == forge.reviews.account().lower() else None


def _posted_ids(forge: Forge, number: int) -> set[str]:
    return {remark.id for remark in inline_threads(forge, number)[0]}


def _inline_comments(forge: Forge, number: int, head: str, remarks: Sequence[Remark]) -> dict[str, InlineComment]:
    """By remark id, for those on a line that the forge's diff shows."""
    if not remarks:
        return {}
    changes = {change.path: change for change in forge.pulls.changes(number)}
    comments = {}
    for remark in remarks:
        change = changes.get(remark.path)
        if change is None:
            continue
        lines = commentable_lines(change.patch or "")
        if remark.line not in lines:
            continue
        said = {"quote": remark.quote[:200], "reason": remark.reason, "fix": remark.fix} if remark.quote else {}
        first_line = marker("finding", id=remark.id, rule=remark.rule_id, head=head, **said)
        text = _marked(first_line, remark.text, forge.pulls.body_limit)
        if _applies_cleanly(remark, change.patch or ""):
            whole = f"{text}\n\n{_SUGGESTION[forge.site.kind]}\n{remark.suggestion}\n```"
            text = whole if len(whole) <= forge.pulls.body_limit else text
        comments[remark.id] = InlineComment(
            path=remark.path, line=remark.line, text=text, old_path=change.old_path, old_line=lines[remark.line]
        )
    return comments


def _applies_cleanly(remark: Remark, patch: str) -> bool:
    """One click commits it, so it is posted exactly or not at all. A line that was redacted differs from its quote."""
    text = remark.suggestion
    if not text or any(part in text for part in ("```", "\r", "[redacted:")):
        return False
    if text != without_commands(strip_hidden(text)):
        return False
    line = next(line for number, _, line in _new_side(patch) if number == remark.line)
    return line.strip() == remark.quote and not line.endswith("\r")  # A forge may mix the line endings.


def _marked(first_line: str, text: str, limit: int) -> str:
    return shorten(f"{first_line}\n\n{without_commands(text)}".strip(), limit)


def _require_head(forge: Forge, number: int, head: str) -> None:
    current = forge.pulls.get(number).head
    if current != head:
        raise HeadMoved(number, head, current)
