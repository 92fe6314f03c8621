"""Reading a pull request back after publishing, since a forge's "created" does not prove that a comment is there."""

from collections import Counter

from review_memory.check.results import Checked
from review_memory.check.unattended.matrix import Counts
from review_memory.core.errors import ReviewMemoryError
from review_memory.forges.forge import Forge, Note, PullRequest
from review_memory.forges.quoting import read_marker


def placement(forge: Forge, pull: PullRequest, checked: Checked) -> Counts:
    """A line that already had a remark, ours or a person's, needed no other. If reading fails, nothing is measured."""
    due = [each for each in checked.findings if each.verified and each.reaches("medium") and not each.removed]
    if checked.unpublished:
        return Counts(summaries_due=1, comments_due=len(due))
    try:
        account = forge.reviews.account().lower()
        discussions = forge.reviews.discussions(pull.number) if checked.findings else []
        conversation = forge.reviews.conversation(pull.number)
    except ReviewMemoryError:
        return Counts()
    summaries = _markers(list(conversation), "summary", account)
    remarks = _markers([each.notes[0] for each in discussions], "finding", account)
    ids = Counter(facts.get("id") for facts in remarks)
    remarked = {(each.path, each.line) for each in discussions}
    return Counts(
        summaries_due=1,
        summaries_placed=int(any(facts.get("head") == pull.head for facts in summaries)),
        comments_due=len(due),
        comments_placed=sum(each.id in ids or (each.path, each.line) in remarked for each in due),
        duplicates=len(remarks) - len(ids) + len(summaries[1:]),
    )


def _markers(notes: list[Note], kind: str, account: str) -> list[dict[str, str]]:
    found = [read_marker(note.text, kind) for note in notes if (note.author or "").lower() == account]
    return [facts for facts in found if facts is not None]
