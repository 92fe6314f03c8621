"""Evidence: a review thread, a note or a correction. How it reads as text, and how much it promises."""

import re
from collections.abc import Iterable
from typing import Literal

from pydantic import AwareDatetime

from review_memory.core.records.record import Frozen, Identified
from review_memory.core.text import digest

LOCAL_PROJECT = "local"
OWN_MARKER = "<!-- review-memory"  # Opens a hidden line in whatever we post, so that we never learn from it.
RULE_BRANCH_PREFIX = "memory-rule/"

Authority = Literal["maintainer", "outsider", "unknown"]
# "author" wrote the pull request; "person" is whoever typed a note or a correction on this machine.
Role = Literal["reviewer", "author", "person", "agent"]
SourceType = Literal[
    "review_thread", "review_summary", "conversation", "note", "correction", "failure", "rating", "learning"
]
FROM_PULLS: tuple[SourceType, ...] = ("review_thread", "review_summary", "conversation")


class Comment(Frozen):
    id: str
    text: str
    author: str | None = None  # None is a deleted or unnamed account, which never counts as an independent voice.
    role: Role = "reviewer"
    authority: Authority = "unknown"
    looked_up: bool = False  # The authority is from the forge's permission lookup, not from an association.
    bot: bool = False
    created_at: AwareDatetime | None = None
    updated_at: AwareDatetime | None = None


class Thread(Identified):
    """What a source hands to collect: not yet redacted, and perhaps only some of the thread's comments."""

    source_type: SourceType
    source_reference: str
    repository: str  # host/owner/name in lower case, or LOCAL_PROJECT
    occasion: str  # The pull request or conversation. Evidence is independent across occasions.
    comments: tuple[Comment, ...]
    path: str | None = None
    line: int | None = None
    hunk: str = ""
    resolved: bool | None = None
    merged: bool | None = None
    quotable: bool = True  # May it be quoted outside the local store?
    discussion: str | None = None  # A digest of GitLab's id for it, which is all that a lone reply may name.


class Item(Thread):
    """A redacted thread in the inbox."""

    captured_at: AwareDatetime
    raw_text: str
    set_aside: str | None = None  # Why it may not become a rule, unless a person brings it back.

    @property
    def revision(self) -> str:
        """Changes when the thread says something new, which queues it for labelling again."""
        return digest(self.raw_text)[:12]

    @property
    def said_at(self) -> AwareDatetime:
        return next((comment.created_at for comment in self.comments if comment.created_at), self.captured_at)


class Pull(Frozen):
    """A pull request's header, which tells its author from its reviewers."""

    repository: str
    number: int
    author: str | None = None
    merged: bool | None = None
    created_at: AwareDatetime | None = None
    head_branch: str | None = None
    marked: bool = False  # Its description holds OWN_MARKER.

    @property
    def ours(self) -> bool:
        return self.marked or (self.head_branch or "").startswith(RULE_BRANCH_PREFIX)

    @property
    def occasion(self) -> str:
        return pull_occasion(self.repository, self.number)


class Skip(Frozen):
    """Something that a source passed over, such as a `system` note. Collect counts these by reason."""

    reason: str
    count: int = 1


Found = Thread | Pull | Skip


def pull_occasion(repository: str, number: int | str) -> str:
    return f"{repository}#{number}"


def item_id(repository: str, first_comment: str) -> str:
    """The same thread gets the same id whichever file, format or API brought it."""
    return digest(repository, first_comment)[:10]


def author_key(name: str) -> str:
    """Stands for a person in the forget list, which must not itself hold their name."""
    return f"author-{digest(name.strip().removeprefix('@').casefold())[:16]}"


_LOOKS_LIKE_A_TURN = re.compile(r"\n(?=[^\w\n]*(?:reviewer|maintainer|PR author|person|agent|bot)[ \d*_]*:)", re.I)


def speaker(comment: Comment) -> str:
    if comment.bot:
        return "bot"
    if comment.role == "reviewer":
        return "maintainer" if comment.authority == "maintainer" else "reviewer"
    return "PR author" if comment.role == "author" else comment.role


def render_dialogue(comments: Iterable[Comment]) -> str:
    """One turn a comment. Only a turn starts at the margin, so no comment can speak for somebody else."""
    voices: dict[str, list[str | None]] = {}
    turns = []
    for comment in comments:
        name = speaker(comment)
        alike = voices.setdefault(name, [])
        if comment.author not in alike:
            alike.append(comment.author)
        if earlier := alike.index(comment.author):
            name = f"{name} {earlier + 1}"
        turns.append(f"{name}: {_indented(comment.text)}")
    return "\n".join(turns)


def _indented(text: str) -> str:
    if text.isprintable():  # One line, as most are.
        return text
    first, *rest = _LOOKS_LIKE_A_TURN.sub("\n(quoted) ", text).splitlines() or [""]
    return "\n".join([first, *(line and f"  {line}" for line in rest)])


_TYPED_HERE = ("note", "correction", "learning")


def promise(item: Item) -> float:
    """Higher is labelled first. It orders the queue and never keeps anything out of it."""
    if item.source_type in _TYPED_HERE:
        return 10.0
    if not item.comments:
        return 0.0
    first = item.comments[0]
    prose = first.text.partition("```")[0].strip()
    size = len(prose.encode())  # Bytes, since a dense script says as much in fewer characters.
    signs = (
        (3.0, first.role != "author"),  # Authors open threads to explain their own change.
        (1.0, first.authority == "maintainer"),
        (-1.0, first.authority == "outsider"),
        (1.0, size >= 30),
        (0.5, size >= 150),  # Room for a reason.
        (-0.5, prose.endswith(("?", "？", "؟"))),
        (1.0, "`" in prose),  # It names an API or a tool.
        (0.5, "://" in prose),
        (0.5, len(item.comments) > 1),  # Somebody acted on it.
    )
    return sum(weight for weight, present in signs if present)
