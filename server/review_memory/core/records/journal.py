"""The records that journal pages are derived from."""

from pydantic import AwareDatetime

from review_memory.core.records.item import LOCAL_PROJECT, Comment, Role, SourceType, Thread, item_id
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.text import digest

JOURNAL_PATH = ".opencode/MEMORY"
RATINGS_PATH = "LEARNING/SIGNALS/ratings.jsonl"
PAGE_OPENING = "---\ngenerator: review-memory\n"
LOW_RATING = 4  # Where PAI's tools also draw the line.


def is_our_page(content: bytes) -> bool:
    return content[:64].replace(b"\r", b"").startswith(PAGE_OPENING.encode())


def conversation_occasion(session_id: str) -> str:
    return f"conversation:{session_id}"


def handoff_id(session_id: str) -> str:
    return digest("conversation", session_id)[:10]


def whole_conversation(session_id: str) -> str:
    """Stands in the forget list for all that is said in a conversation. `handoff_id` there bars only its page."""
    return digest("whole conversation", session_id)[:16]


def private_thread(
    key: str, kind: SourceType, reference: str, repository: str, occasion: str, *comments: Comment
) -> Thread:
    """Evidence that stays on this machine. Its id ignores the repository's name, which changes with its remotes."""
    return Thread(
        id=item_id(LOCAL_PROJECT, key),
        source_type=kind,
        source_reference=reference,
        repository=repository,
        occasion=occasion,
        comments=comments,
        quotable=False,
    )


class Remark(Frozen):
    speaker: str
    text: str


class Handoff(Identified):
    """What is kept of a conversation, redacted. One with a parent is a subagent's, and its tail is its report."""

    client: str
    session_id: str
    author: str
    parent: str | None = None
    started_at: AwareDatetime
    title: str
    goal: str
    summary: str = ""
    tail: tuple[Remark, ...] = ()
    files: tuple[str, ...] = ()
    todos: tuple[str, ...] = ()
    children: tuple[str, ...] = ()
    items: tuple[str, ...] = ()


class Rating(Identified):
    """`id` is also that of the item which a low rating with a reason becomes."""

    at: AwareDatetime
    rating: int
    reason: str = ""
    author: str
    session_id: str | None = None

    def as_evidence(self, repository: str, role: Role = "person") -> Thread | None:
        if self.rating > LOW_RATING or not self.reason:
            return None
        text = f"Rated the agent's work {self.rating}/10: {self.reason}"
        said = Comment(id=self.id, text=text, author=self.author, role=role, created_at=self.at)
        occasion = conversation_occasion(self.session_id or f"{self.at:%Y-%m-%d}")
        thread = private_thread(self.id, "rating", f"rating:{self.at:%Y-%m-%d}", repository, occasion, said)
        return thread.model_copy(update={"id": self.id})
