"""How much independent evidence stands behind a proposal, in figures and in words."""

from collections.abc import Sequence
from datetime import date

from review_memory.domain.item import FROM_PULLS
from review_memory.domain.proposal import Citation, Scope
from review_memory.domain.record import Frozen
from review_memory.domain.text import counted

_FROM_CHATS = ("correction", "failure", "rating")


class Support(Frozen):
    pull_requests: int
    conversations: int
    notes: int
    reviewers: int
    latest: date | None

    def __str__(self) -> str:
        counts = {"PR": self.pull_requests, "conversation": self.conversations, "note": self.notes}
        parts = [counted(number, noun) for noun, number in counts.items() if number]
        if self.reviewers:
            parts.append(counted(self.reviewers, "reviewer"))
        return ", ".join([*parts, f"latest {self.latest}"]) if parts else ""


def support(evidence: Sequence[Citation]) -> Support:
    pulls = [citation for citation in evidence if citation.source_type in FROM_PULLS]
    chats = {citation.occasion for citation in evidence if citation.source_type in _FROM_CHATS}
    notes = {citation.occasion for citation in evidence if citation.source_type not in FROM_PULLS + _FROM_CHATS}
    return Support(
        pull_requests=len({citation.occasion for citation in pulls}),
        conversations=len(chats),
        notes=len(notes),
        reviewers=len({citation.author for citation in pulls if citation.author}),
        latest=max((citation.said_at.date() for citation in evidence), default=None),
    )


def one_per_occasion(evidence: Sequence[Citation], limit: int) -> list[Citation]:
    first = {citation.occasion: citation for citation in reversed(evidence)}
    return [citation for citation in evidence if first[citation.occasion] is citation][:limit]


def where_said(citation: Citation) -> str:
    return citation.url or f"a {citation.source_type.replace('_', ' ')} of {citation.said_at:%Y-%m-%d}"


def scope_words(scope: Scope) -> str:
    return "the whole repository" if scope == "repository" else ", ".join(scope)
