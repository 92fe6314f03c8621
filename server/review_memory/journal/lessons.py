"""LEARNING and WORK: a page for each distilled lesson, and a folder for each delivered change."""

from review_memory.domain.proposal import Citation, Delivered, Proposal
from review_memory.domain.text import one_line, shorten
from review_memory.journal.layout import Pages, bullets, fenced, inline, page, slug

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
    is_lesson = proposal.kind in ("add", "replace") and proposal.status != "superseded"
    return (_lesson(proposal) if is_lesson else {}) | _work(proposal)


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
