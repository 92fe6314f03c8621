"""What is waiting, and the next thing to do about it."""

from review_memory.core.records.item import LOCAL_PROJECT
from review_memory.core.records.record import Frozen
from review_memory.core.store.queries import (
    count_by_status,
    count_labelled_offline,
    count_lessons,
    count_set_aside,
    count_unlabelled,
    newest_set_aside,
)
from review_memory.core.store.store import Store
from review_memory.forges.site import likely_kind
from review_memory.journal.capture import waiting_conversations
from review_memory.rules.waiting import WaitingBranch, waiting_branches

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
    waiting: tuple[WaitingBranch, ...] = ()  # Accepted rules that are not merged yet.


def project_name(store: Store) -> str:
    """For people. A clone with no forge goes by its folder."""
    return store.repo.main_root.name if store.repo.project == LOCAL_PROJECT else store.repo.project


def status(store: Store) -> Standing:
    with store.lock():
        unlabelled = count_unlabelled(store)
        lessons = count_lessons(store)
        proposals = count_by_status(store)
        conversations = len(waiting_conversations(store))
        if proposals.get("approved"):
            step = "integrate"
        elif proposals.get("pending"):
            step = "review"
        elif unlabelled or (lessons and not proposals):
            step = "learn"
        elif conversations:
            step = "learn opencode"
        else:
            step = f"learn {likely_kind(store.repo)}"
        return Standing(
            repository=store.repo.project,
            items=store.items.count(),
            unlabelled=unlabelled,
            labelled_offline=count_labelled_offline(store),
            lessons=lessons,
            proposals=proposals,
            rules=len(store.rules.keys()),
            conversations_waiting=conversations,
            set_aside_count=count_set_aside(store),
            set_aside=tuple(
                SetAside(id=item.id, reason=item.set_aside or "", source_reference=item.source_reference)
                for item in newest_set_aside(store, _MOST_LISTED)
            ),
            next=f"review-memory {step}",
            waiting=waiting_branches(store),
        )
