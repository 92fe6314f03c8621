"""What may be said about a proposal outside the local store, and how it stays text there."""

import re
import textwrap
from typing import NamedTuple

from review_memory.core.records.proposal import Citation, Proposal, rule_id_of, scope_words
from review_memory.core.text import counted, one_line, shorten, strip_hidden
from review_memory.forges.quoting import defuse

_TYPED = ("note", "correction", "rating")
_LOCAL = (*_TYPED, "failure", "learning")
_MOST_QUOTES = 8
_SHORTEST_SECRET_QUOTE = 16


class Cited(NamedTuple):
    quotes: tuple[Citation, ...]  # Safe to publish, once passed through `defuse`.
    withheld: str  # The rest, by count and date. Empty when there is none.


def cite(proposal: Proposal) -> Cited:
    quotes = tuple(citation for citation in proposal.evidence if _may_quote(proposal, citation))
    days = sorted(f"{citation.said_at:%Y-%m-%d}" for citation in private_evidence(proposal))
    if not days:
        return Cited(quotes, "")
    dates = days[0] if days[0] == days[-1] else f"{days[0]} to {days[-1]}"
    return Cited(quotes, f"{counted(len(days), 'private item')}, {dates}")


def private_evidence(proposal: Proposal) -> list[Citation]:
    return [citation for citation in proposal.evidence if not _may_quote(proposal, citation)]


def public_url(citation: Citation) -> str | None:
    is_web = citation.url and re.fullmatch(r"https?://[!-~]+", citation.url)
    return citation.url if is_web and citation.quotable and citation.source_type not in _LOCAL else None


def rationale(proposal: Proposal) -> str:
    """The rationale, less any private quote that it repeats."""
    text = one_line(strip_hidden(proposal.rationale))
    for citation in private_evidence(proposal):
        quote = one_line(citation.quote)
        if len(quote) >= _SHORTEST_SECRET_QUOTE:
            text = text.replace(quote, "[private]")
    return text


def headline(proposal: Proposal) -> str:
    return shorten(defuse(f"{proposal.kind.capitalize()} rule: {proposal.rule_text}").removesuffix("."), 72)


def commit_message(proposal: Proposal) -> str:
    rule = _indented(proposal.rule_text) + _indented(f"Applies to {scope_words(proposal.scope)}.")
    if proposal.kind == "replace":
        rule += _indented(f"Replaces rule {proposal.rule_id}.")
    sections = {
        f"Rule {rule_id_of(proposal)}": rule,
        "Rationale": _indented(rationale(proposal)),
        "Evidence": _evidence(proposal),
    }
    paragraphs = [headline(proposal)]
    for title, lines in sections.items():
        if lines:
            paragraphs.append("\n".join([title, *lines]))
    approval = proposal.approval
    if approval:
        paragraphs.append(f"Approved by {defuse(approval.by)} on {approval.at:%Y-%m-%d} ({approval.channel}).")
    return "\n\n".join(paragraphs) + "\n"


def needs_showing(citation: Citation) -> bool:
    """Whether its quote is published only because a card showed it."""
    return citation.source_type in _TYPED or citation.source_type in _LOCAL


def _may_quote(proposal: Proposal, citation: Citation) -> bool:
    """A person can release their own words by seeing them on the card, but never a colleague's internal note."""
    shown = proposal.approval is not None and citation.item in proposal.approval.quoted
    if citation.source_type in _TYPED:
        return shown
    return citation.quotable and (shown or citation.source_type not in _LOCAL)


def _evidence(proposal: Proposal) -> list[str]:
    cited = cite(proposal)
    lines = []
    for citation in cited.quotes[:_MOST_QUOTES]:
        source = public_url(citation) or citation.source_type.replace("_", " ")
        lines.append(f"  {citation.said_at:%Y-%m-%d} {source}")
        lines += _indented(shorten(citation.quote, 300), "  > ")
    more = len(cited.quotes) - _MOST_QUOTES
    if more > 0:
        lines.append(f"  {more} more, listed in the rule's record")
    return [*lines, *_indented(cited.withheld)]


def _indented(text: str, indent: str = "  ") -> list[str]:
    """Outside text never starts a line, where git and `git am` look for trailers and patches."""
    lines = textwrap.wrap(defuse(text), 72 - len(indent), break_long_words=False, break_on_hyphens=False)
    return [indent + line for line in lines]
