"""A lens's finding that people rejected or fixed, kept as evidence. Only a proposal's card makes a rule of it."""

from collections.abc import Sequence

from review_memory.check.results import REJECTED_FINDING
from review_memory.collect.ingest import ingest
from review_memory.core.records.item import Comment, Thread
from review_memory.core.records.labeling import Label, LabelEvidence, Labeling
from review_memory.core.records.record import now
from review_memory.core.records.rule import Feedback
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten
from review_memory.forges.posting import PostedRemark

_PREFIXES = {"rejected": REJECTED_FINDING, "fixed": "fixed-"}
_LABELS: dict[str, Label] = {"security": "security", "tests": "testing", "design": "architecture"}
_CONFIDENCE = 0.6  # Somebody acted, but nobody said that it holds in general.


def keep_evidence(
    store: Store, project: str, remark: PostedRemark, feedback: Feedback, objections: Sequence[Comment]
) -> None:
    """The outcome is its label, so no model is asked. One that no longer holds is withdrawn."""
    names = {outcome: prefix + feedback.id[:10] for outcome, prefix in _PREFIXES.items()}
    name = names.pop(feedback.outcome, None)
    with store.lock():
        stale = [item.id for item in store.items.many(names.values())]
        store.labels.delete(*stale)
        store.items.delete(*stale)
    if not name:
        return
    if feedback.outcome == "rejected":
        told = f"People rejected this {remark.rule_id} finding: {remark.reason}"
    else:
        told = f"The author fixed this {remark.rule_id} finding: {remark.reason} {remark.fix}"
    thread = Thread(
        id=name,
        source_type="review_thread",
        source_reference=remark.url,
        repository=project,
        occasion=feedback.occasion,
        comments=(Comment(id=name, text=told, role="agent"), *objections),
        path=remark.discussion.path,
        line=remark.discussion.line,
        hunk=f"+{remark.quote}",
    )
    ingest(store, [thread])
    with store.lock():
        _label(store, name, _LABELS.get(remark.rule_id, "rule"))


def _label(store: Store, name: str, label: Label) -> None:
    """From the stored words, which are redacted. A person's correction stands."""
    item, earlier = store.items.readable(name), store.labels.readable(name)
    if not item or (earlier and earlier.revision == item.revision) or store.corrections.file(name).exists():
        return
    lesson = item.comments[0].text.partition(": ")[2]
    if name.startswith(REJECTED_FINDING):
        lesson = f"Do not flag this: {lesson}"
    store.labels.put(
        Labeling(
            id=name,
            revision=item.revision,
            labels=(LabelEvidence(label=label, evidence=shorten(one_line(item.comments[-1].text), 200)),),
            engine="check",
            labeled_at=now(),
            confidence=_CONFIDENCE,
            lesson=shorten(lesson, 400),
        )
    )
