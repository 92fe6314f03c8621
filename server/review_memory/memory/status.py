"""What is waiting, and the next thing to do about it."""

from review_memory.core.records.labeling import OFFLINE_ENGINE
from review_memory.core.records.record import Frozen
from review_memory.core.store.queries import count_by_status, count_lessons, count_unlabelled
from review_memory.core.store.store import Store
from review_memory.journal.capture import waiting_conversations

_MOST_LISTED = 20


class SetAside(Frozen):
    id: str
    reason: str
    source_reference: str


class Standing(Frozen):
    repository: str
    items: int
    unlabelled: int
    labelled_offline: int
    lessons: int
    proposals: dict[str, int]
    rules: int
    conversations_waiting: int
    set_aside_count: int
    set_aside: tuple[SetAside, ...]  # The newest few.
    next: str


def status(store: Store) -> Standing:
    count = store.index.count
    with store.lock():
        items, unlabelled = count("items"), count_unlabelled(store)
        lessons = count_lessons(store)
        proposals = count_by_status(store)
        aside = store.items.select("WHERE set_aside IS NOT NULL ORDER BY said_at DESC LIMIT ?", [_MOST_LISTED])
        conversations = len(waiting_conversations(store))
        steps = {
            "integrate": proposals.get("approved"),
            "review": proposals.get("pending"),
            "learn": unlabelled or (lessons and not proposals),
            "learn opencode": conversations,
            "learn gitlab" if "gitlab" in store.repo.project.partition("/")[0] else "learn github": True,
        }
        return Standing(
            repository=store.repo.project,
            items=items,
            unlabelled=unlabelled,
            labelled_offline=count("labels WHERE engine = ?", [OFFLINE_ENGINE]),
            lessons=lessons,
            proposals=proposals,
            rules=len(store.rules.keys()),
            conversations_waiting=conversations,
            set_aside_count=count("items WHERE set_aside IS NOT NULL"),
            set_aside=tuple(
                SetAside(id=item.id, reason=item.set_aside or "", source_reference=item.source_reference)
                for item in aside
            ),
            next=f"review-memory {next(step for step, due in steps.items() if due)}",
        )
