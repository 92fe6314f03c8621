"""What each derived page says: conversations, lessons, delivered changes and security events."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from review_memory.core.records.journal import PAGE_OPENING, Handoff, handoff_id
from review_memory.core.records.proposal import Citation, Delivered, Proposal
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import counted, one_line, shorten, strip_hidden
from review_memory.journal.events import read_events

Pages = dict[str, str]  # Text by path within the journal.

_SLUG_CHARACTERS = 40


def slug(title: str, key: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", title.casefold()))
    return f"{words[:_SLUG_CHARACTERS].strip('-')}-{key}".lstrip("-")


def key_of(path: Path) -> str:
    """The key that `slug` put in a page's name, or in its folder's."""
    name = path.parent.name if path.parent.parent.name == "WORK" else path.name
    return re.split(r"[-_]", name.partition(".")[0])[-1]


def page(title: str, facts: dict[str, object], sections: dict[str, str]) -> str:
    """Sections with nothing in them are left out."""
    header = "".join(f"{name}: {json.dumps(value, default=str)}\n" for name, value in facts.items())
    body = "".join(f"\n## {heading}\n\n{text}\n" for heading, text in sections.items() if text)
    return strip_hidden(f"{PAGE_OPENING}{header}---\n\n# {inline(title)}\n{body}")


def inline(text: str) -> str:
    """One line in which no tag or image can load. Code spans are shown as they are."""
    return re.sub(r"(?<![\\`])(`[^`]+`)(?!`)|([\\`<\[])", lambda found: found[1] or f"\\{found[2]}", one_line(text))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {inline(line)}" for line in lines)


def fenced(text: str) -> str:
    longest = max(map(len, re.findall(r"`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}text\n{text}\n{fence}" if text else ""


def handoffs(store: Store) -> Folder[Handoff]:
    return store.reviews("handoffs", Handoff)


def handoff_pages(handoff: Handoff) -> Pages:
    at, name = handoff.started_at, slug(handoff.title, handoff.id)
    facts: dict[str, object] = {"timestamp": at.isoformat(), "client": handoff.client, "session_id": handoff.session_id}
    if handoff.parent:
        parent = {"parent": handoff.parent, "parent_page": handoff_id(handoff.parent)}
        sections = {"Task": fenced(handoff.goal), "Report": fenced("\n".join(each.text for each in handoff.tail))}
        return {f"RESEARCH/{at:%Y-%m-%d}_{name}.md": page(handoff.title, facts | parent, sections)}
    sections = {
        "Goal": fenced(handoff.goal),
        "Latest summary": fenced(handoff.summary),
        "Last messages": fenced("\n\n".join(f"{remark.speaker}: {remark.text}" for remark in handoff.tail)),
        "Files touched": bullets(handoff.files),
        "Open to-dos": bullets(handoff.todos),
        "Children": bullets(handoff.children),
    }
    text = page(handoff.title, {"capture_type": "SESSION"} | facts | {"evidence": handoff.items}, sections)
    return {f"SESSIONS/{at:%Y-%m-%d-%H%M%S}_SESSION_{name}.md": text}


PHASES = ("OBSERVE", "THINK", "PLAN", "BUILD", "EXECUTE", "VERIFY", "ALGORITHM", "SYSTEM")

# In order of precedence: the general label comes last.
_PHASE_OF_LABEL = {
    "security": "SYSTEM",
    "testing": "VERIFY",
    "architecture": "PLAN",
    "workflow": "EXECUTE",
    "documentation": "OBSERVE",
    "rule": "BUILD",
}


def phase(proposal: Proposal) -> str:
    if proposal.kind == "replace" or proposal.conflicts:
        return "THINK"  # The team is of two minds.
    if proposal.evidence and all(each.source_type in ("rating", "learning") for each in proposal.evidence):
        return "ALGORITHM"  # About how the agent works, not about the code.
    return next((name for label, name in _PHASE_OF_LABEL.items() if label in proposal.labels), "BUILD")


def proposal_pages(proposal: Proposal) -> Pages:
    if proposal.kind in ("add", "replace") and proposal.status != "superseded":
        return _lesson(proposal) | _work(proposal)
    return _work(proposal)


def _lesson(proposal: Proposal) -> Pages:
    facts: dict[str, object] = {
        "capture_type": "LEARNING",
        "timestamp": proposal.created_at.isoformat(),
        "proposal": proposal.key,
        "status": proposal.status,
        "tags": proposal.labels,
    }
    name = f"LEARNING/{phase(proposal)}/{proposal.created_at:%Y-%m-%d}_{slug(proposal.rule_text, proposal.key)}.md"
    return {name: page(proposal.rule_text, facts, _grounds(proposal))}


def _work(proposal: Proposal) -> Pages:
    deliveries = [event for event in proposal.history if isinstance(event, Delivered)]
    if not deliveries:
        return {}
    folder = f"WORK/{deliveries[0].at:%Y%m%d-%H%M%S}_{slug(proposal.rule_text, proposal.key)}"
    facts: dict[str, object] = {"proposal": proposal.key, "kind": proposal.kind, "status": proposal.status}
    places = (f"{each.delivery}: {each.url or each.location} {each.commit or ''}" for each in deliveries)
    output = {"Change": fenced(proposal.rule_text), "Target": inline(proposal.suggested_target)}
    return {
        f"{folder}/context.md": page(proposal.rule_text, facts, _grounds(proposal)),
        f"{folder}/verification.md": page("Verification", facts, _verification(proposal)),
        f"{folder}/output.md": page("Output", facts, output | {"Delivered": bullets(places)}),
    }


def _grounds(proposal: Proposal) -> dict[str, str]:
    return {
        "Why": inline(proposal.rationale),
        "Scope": bullets(["the whole repository"] if proposal.scope == "repository" else proposal.scope),
        "Evidence": bullets(map(_cited, proposal.evidence)),
        "Conflicts": bullets(f"{conflict.source}: {conflict.text}" for conflict in proposal.conflicts),
    }


def _cited(citation: Citation) -> str:
    origin = f"{citation.said_at:%Y-%m-%d}, {citation.source_type.replace('_', ' ')} {citation.item}"
    return f'{origin}: "{shorten(one_line(citation.quote), 200)}" {citation.url or ""}'


def _verification(proposal: Proposal) -> dict[str, str]:
    consent = []
    if approval := proposal.approval:
        matches = approval.digest == proposal.change_digest(approval.delivery)
        consent = [
            f"Accepted by {approval.by} through the {approval.channel} on {approval.at:%Y-%m-%d %H:%M} UTC.",
            f"The change {'matches' if matches else 'does NOT match'} the digest on the card, {approval.digest[:12]}.",
        ]
    history = (f"{event.at:%Y-%m-%d %H:%M} {getattr(event, 'decision', event.type)}" for event in proposal.history)
    return {"Consent": bullets(consent), "History": bullets(history)}


_GUARD_EVENTS = ("blocked", "restored", "reported")
# Only these are copied, so that a command line can never reach the page, and a secret with it.
_GUARD_FACTS = ("tool", "paths", "proposals")


def security_pages(log: Path, set_aside: list[tuple[str, str]]) -> Pages:
    """`set_aside` has the id and the reason of each item that was set aside that day."""
    day, events = log.name[:10], list(read_events(log))
    redacted: Counter[str] = Counter()
    for event in events:
        counts = event.get("redacted")
        if isinstance(counts, dict):
            redacted.update({kind: number for kind, number in counts.items() if isinstance(number, int)})
    sections = {
        "Guard": bullets(_block(event) for event in events if event["event"] in _GUARD_EVENTS),
        "Redacted": bullets(f"{kind}: {counted(number, 'time')}" for kind, number in sorted(redacted.items())),
        "Set aside": bullets(f"{key}: {reason}" for key, reason in set_aside),
    }
    if not any(sections.values()):
        return {}
    return {f"SECURITY/{day}_security.md": page(f"Security, {day}", {"date": day}, sections)}


def _block(event: dict[str, Any]) -> str:
    facts = []
    for name in _GUARD_FACTS:
        value = event.get(name)
        if value:
            listed = value if isinstance(value, list) else [value]
            facts.append(f"{name} {', '.join(map(str, listed))}")
    time = str(event.get("timestamp"))[11:19]
    return f"{time} UTC {event['event']}: {'; '.join(facts)}"
