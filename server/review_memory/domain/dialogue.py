"""A thread as text that says who speaks."""

import re
from collections.abc import Iterable

from review_memory.domain.item import Comment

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
    first, *rest = _LOOKS_LIKE_A_TURN.sub("\n(quoted) ", text).splitlines() or [""]
    return "\n".join([first, *(line and f"  {line}" for line in rest)])
