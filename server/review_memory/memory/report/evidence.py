"""Evidence as a page may show it. What is private is only counted, and its words never reach the template."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date

from review_memory.approve.card import short_link
from review_memory.core.records.item import FROM_PULLS
from review_memory.core.records.proposal import Citation
from review_memory.core.records.rule import EvidenceLink, Match
from review_memory.core.store.store import Store
from review_memory.core.text import is_web_link, one_line, shorten
from review_memory.deliver.citing import public_url

_LEAST_QUOTES = 2  # Of each list, once the page's share is spent.
_MOST_QUOTES = 200


@dataclass(frozen=True)
class ShownQuote:
    item: str
    on: date
    quote: str = ""  # Empty where this clone has only the link.
    author: str = ""
    url: str | None = None
    pull: str = ""  # Such as `#1479`.


@dataclass(frozen=True)
class ShownEvidence:
    shown: Sequence[ShownQuote]
    private: int
    left_out: int

    @property
    def count(self) -> int:
        return len(self.shown) + self.private + self.left_out


def is_private(citation: Citation) -> bool:
    return not citation.quotable or citation.source_type not in FROM_PULLS


class Quoter:
    """Gives every quote until `room` of them are spent, so ask for the most important lists first."""

    def __init__(self, store: Store, room: int) -> None:
        self._store, self._room = store, room

    def cited(self, citations: Iterable[Citation]) -> ShownEvidence:
        return self._fitted(list(map(_said, citations)))

    def linked(self, links: Sequence[EvidenceLink], kept: Iterable[Citation]) -> ShownEvidence:
        """A rule's record holds only links. `kept` are the quotes of its proposal, if that was made in this clone."""
        by_item = {citation.item: citation for citation in kept}
        found = []
        for link in links:
            citation = by_item.get(link.item) or self._citation(link.item, link.url)
            if citation:
                found.append(_said(citation))
            elif is_web_link(link.url):
                found.append(ShownQuote(link.item, link.said_at.date(), url=link.url, pull=short_link(link.url)))
            else:
                found.append(None)
        return self._fitted(found)

    def matched(self, matches: Iterable[Match]) -> ShownEvidence:
        citations = (self._citation(match.id, match.url) for match in matches)
        return self.cited(filter(None, citations))

    def _citation(self, item_id: str, url: str | None) -> Citation | None:
        item, labeling = self._store.items.readable(item_id), self._store.labels.readable(item_id)
        if item is None:
            return None
        quote = labeling.labels[0].evidence if labeling and labeling.labels else ""
        speakers = [each for each in item.comments if one_line(quote) in one_line(each.text)]
        reviewers = [each for each in item.comments if each.role == "reviewer"]
        return Citation(
            item=item.id,
            source_type=item.source_type,
            occasion=item.occasion,
            said_at=item.said_at,
            quote=quote,
            url=url,
            author=next((each.author for each in [*speakers, *reviewers]), None),
            quotable=item.quotable,
        )

    def _fitted(self, found: Sequence[ShownQuote | None]) -> ShownEvidence:
        """None stands for a private item."""
        public = sorted(filter(None, found), key=lambda said: said.on, reverse=True)
        shown = public[: min(max(self._room, _LEAST_QUOTES), _MOST_QUOTES)]
        self._room -= len(shown)
        return ShownEvidence(shown, private=len(found) - len(public), left_out=len(public) - len(shown))


def _said(citation: Citation) -> ShownQuote | None:
    if is_private(citation):
        return None
    url = public_url(citation)
    number = citation.occasion.rpartition("#")[2]
    pull = short_link(url)
    if pull in ("", "link") and number.isdigit():
        pull = f"#{number}"
    quote = shorten(one_line(citation.quote), 400)
    return ShownQuote(citation.item, citation.said_at.date(), quote, citation.author or "", url, pull)
