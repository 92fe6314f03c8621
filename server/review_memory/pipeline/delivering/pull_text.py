"""The title and description of a rule pull request."""

import re
from collections.abc import Sequence

from review_memory.domain.proposal import Citation, Proposal, rule_id_of
from review_memory.domain.text import counted, shorten
from review_memory.forges.quoting import code, link, marker, prose
from review_memory.pipeline.delivering.citing import cite, headline, public_url, rationale

_START, _END = marker("rules"), marker("end")
_OUR_TITLE = re.compile(r"[A-Z][a-z]+ rule: .*|Change \d+ rules for coding agents")
_INTRODUCTION = (
    "These change the instructions that coding agents follow here. "
    "A person approved each one in review-memory, and merging makes it active."
)
_QUOTES = (8, 3, 1, 0)  # For each rule: the most with which the description fits.
_ROOM_FOR_PEOPLE = 4000


def pull_title(proposals: Sequence[Proposal]) -> str:
    return headline(proposals[0]) if len(proposals) == 1 else f"Change {len(proposals)} rules for coding agents"


def is_our_title(title: str) -> bool:
    return bool(_OUR_TITLE.fullmatch(title))


def pull_body(proposals: Sequence[Proposal], limit: int) -> str:
    """Evidence is trimmed first, then the last rules. The commits hold all of it."""
    room = limit - _ROOM_FOR_PEOPLE
    for quotes in _QUOTES:
        sections = [_section(proposal, quotes) for proposal in proposals]
        if len(_framed(sections).encode()) <= room:
            break
    while len(_framed(sections, len(proposals) - len(sections)).encode()) > room:
        sections.pop()
    return _framed(sections, len(proposals) - len(sections))


def with_our_part(description: str, ours: str, limit: int) -> str:
    """Replace what is between our markers, or add ours after what a person wrote."""
    before, _, rest = description.replace("\r\n", "\n").partition(_START)
    after = rest.partition(_END)[2]
    joined = "\n\n".join(filter(None, (before.strip(), ours, after.strip())))
    return joined if len(joined) <= limit else ours


def _framed(sections: Sequence[str], left_out: int = 0) -> str:
    rest = [f"The commits describe {counted(left_out, 'more rule')}."] if left_out else []
    return "\n\n".join([_START, _INTRODUCTION, *sections, *rest, _END])


def _section(proposal: Proposal, quotes: int) -> str:
    scope = "the whole repository" if proposal.scope == "repository" else ", ".join(map(code, proposal.scope))
    facts = [f"In {code(proposal.suggested_target)}, for {scope}."]
    if proposal.kind == "replace":
        facts.append(f"Replaces rule {code(proposal.rule_id or '')}.")
    if approval := proposal.approval:
        facts.append(f"Approved by {prose(approval.by)} on {approval.at:%Y-%m-%d}.")
    paragraphs = (
        f"### {proposal.kind.capitalize()} rule {code(rule_id_of(proposal))}",
        f"> {prose(shorten(proposal.rule_text, 1000))}",
        " ".join(facts),
        f"**Why:** {prose(shorten(rationale(proposal), 1000))}" if proposal.rationale else "",
        _evidence(proposal, quotes),
    )
    return "\n\n".join(filter(None, paragraphs))


def _evidence(proposal: Proposal, most: int) -> str:
    cited = cite(proposal)
    more = len(cited.quotes[most:])
    lines = [*map(_quoted, cited.quotes[:most]), more and f"{more} more in the rule's record", cited.withheld]
    return "\n".join(f"- {line}" for line in lines if line)


def _quoted(citation: Citation) -> str:
    label = f"{citation.source_type.replace('_', ' ')}, {citation.said_at:%Y-%m-%d}"
    return f"{link(label, public_url(citation))}: {code(shorten(citation.quote, 300))}"
