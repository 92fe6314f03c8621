"""A check's result as Markdown: a comment for each finding, and one summary."""

from collections.abc import Container, Mapping, Sequence

from review_memory.check.results import Checked, Finding
from review_memory.check.summary import checks, further_evidence, not_covered, other_places, tally, worst_first
from review_memory.core.config import Part
from review_memory.core.text import counted, shorten
from review_memory.engines.results import Usage
from review_memory.forges.posting import Remark
from review_memory.forges.quoting import code, link, prose

_MOST_LISTED = 50
_MOST_PATHS = 20
_ROOM_FOR_FINDINGS = 40_000  # A forge cuts a longer comment, and what was not covered comes after them.


def remark(finding: Finding, parts: Container[Part]) -> Remark:
    source = f"Rule {code(finding.rule)}" if finding.rule else f"From the {finding.lens} lens"
    if finding.written_at:
        source += f", written at {code(finding.written_at)}"
    elif finding.taught_by:
        source += f", from {link('this review', finding.taught_by)}"
    paragraphs = (
        f"**{prose(finding.heading)}**",
        *_explained(finding, parts),
        f"{source}. React with 👍 if this is right, or 👎 if it is not.",
    )
    is_exact = "suggestion" in parts and not finding.removed
    return Remark(
        id=finding.id,
        rule_id=finding.topic,
        path=finding.path,
        line=finding.line,
        text="\n\n".join(paragraphs),
        quote=finding.quote,
        reason=finding.reason,
        fix=finding.fix,
        suggestion=finding.suggestion if is_exact else None,
    )


def summary(
    checked: Checked, head: str, usage: Usage, parts: Container[Part], inline: Container[str], raised: Mapping[str, str]
) -> str:
    """`inline` holds the findings that have a comment of ours, and `raised` links to those that a person made first.

    Causes of failure stay in the log: they can name the machine's paths and a provider's account.
    """
    title = "Review" if checked.lenses else "Rule check"
    blocks = [f"**{title}: {checked.verdict}** at {code(head[:8])}: {checked.extent}. {tally(checked)}".strip()]
    if "changes" in parts and checked.summary:
        blocks += ["**What changed**", "\n".join(f"- {prose(line)}" for line in checked.summary.split("\n"))]
    listed = [each for each in checked.findings if "findings" in parts or each.id not in inline]
    blocks += _by_severity(listed, parts, inline, raised)
    gaps = not_covered(checked)
    if "coverage" in parts and gaps:
        blocks += ["**Not covered**", "\n".join(f"- {why}: {_some(paths)}" for why, paths in gaps.items())]
    if "checks" in parts:
        blocks.append(prose(checks(checked)))
    if "cost" in parts:
        blocks.append(_cost(usage))
    return "\n\n".join(filter(None, blocks))


def _by_severity(
    findings: Sequence[Finding], parts: Container[Part], inline: Container[str], raised: Mapping[str, str]
) -> list[str]:
    """One that has no comment is told in full, and is the last to be left out."""
    rows = {}
    room = _ROOM_FOR_FINDINGS
    for finding in sorted(worst_first(findings), key=lambda each: each.id in inline)[:_MOST_LISTED]:
        row = f"- {code(f'{finding.path}:{finding.line}')}{_marks(finding, raised)}: "
        if finding.id in inline:
            row += prose(finding.rule_text or finding.reason)
        else:
            row += " ".join([prose(finding.rule_text), *_explained(finding, parts)]).strip()
        room -= len(row)
        if room > 0:
            rows[finding.id] = row
    groups: dict[str, list[str]] = {}
    for finding in worst_first(findings):
        if finding.id in rows:
            groups.setdefault(finding.severity, []).append(rows[finding.id])
    blocks = []
    for severity, group in groups.items():
        blocks += [f"**{severity.capitalize()}**", "\n".join(group)]
    if len(findings) > len(rows):
        blocks.append(f"And {len(findings) - len(rows):,} more.")
    return blocks


def _marks(finding: Finding, raised: Mapping[str, str]) -> str:
    marks = [] if finding.rule else [finding.lens]
    if not finding.verified:
        marks.append("not verified")
    if finding.id in raised:
        marks.append(link("already raised", raised[finding.id]))
    return f" ({', '.join(marks)})" if marks else ""


def _explained(finding: Finding, parts: Container[Part]) -> list[str]:
    quote = code(shorten(finding.quote, 200))
    paragraphs = [f"Removed: {quote}" if finding.removed else quote, prose(finding.reason)]
    if "impact" in parts and finding.impact:
        paragraphs.append(f"Impact: {prose(finding.impact)}")
    if "evidence" in parts and further_evidence(finding):
        paragraphs.append(f"Evidence: {code(further_evidence(finding))}")
    paragraphs.append(f"Fix: {prose(finding.fix)}")
    if other_places(finding):
        paragraphs.append(f"Also at {_some(other_places(finding))}.")
    return paragraphs


def _some(paths: Sequence[str]) -> str:
    more = f" and {len(paths) - _MOST_PATHS:,} more" if len(paths) > _MOST_PATHS else ""
    return ", ".join(map(code, paths[:_MOST_PATHS])) + more


def _cost(usage: Usage) -> str:
    if not usage.calls:
        return "Cost: no model call by review-memory."
    price = ""
    if usage.cost_usd is not None:
        amount = "under $0.01" if usage.cost_usd < 0.01 else f"about ${usage.cost_usd:,.2f}"
        price = f", {amount} at list prices"
    return f"Cost: {counted(usage.calls, 'call')}, {usage.tokens:,} tokens{price}."
