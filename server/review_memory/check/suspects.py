"""A suspicion about one line, the finding that it becomes, and making one finding of one cause."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from textwrap import indent
from typing import Literal

from review_memory.check.change import Hunk
from review_memory.check.passes import squeezed
from review_memory.check.patch import Line
from review_memory.check.results import RULES_LENS, Finding, Sighting
from review_memory.core.config import SEVERITIES, Severity
from review_memory.core.text import digest, one_line, shorten
from review_memory.engines.stage import Json
from review_memory.rules.view import RuleView

TASTE = ("maintainability", "design")
_LONGEST_LINE = 500  # A longer one may have been shown in parts.


@dataclass
class Suspect:
    hunk: Hunk
    rule: RuleView | None
    row: int
    entry: Json
    votes: list[bool] = field(default_factory=list)
    raised_by: Literal["code", "first pass", "context", "specialist"] = "first pass"
    evidence: str = ""
    doubt: str | None = None  # Why the second pass answered without settling it.

    @property
    def stands(self) -> bool | None:
        """One sceptical vote decides. A rule at high risk takes two that agree. None while that is open."""
        needed = 2 if self.rule and self.hunk.risk == "high" else 1
        for side in (True, False):
            if self.votes.count(side) >= needed:
                return side
        return None

    @property
    def line(self) -> Line:
        return self.hunk.lines[self.row]

    @property
    def lens(self) -> str:
        return RULES_LENS if self.rule else str(self.entry["lens"])

    @property
    def topic(self) -> str:
        return self.rule.id if self.rule else self.lens

    @property
    def severity(self) -> Severity:
        if self.rule:
            return "medium" if self.rule.standing == "written" else "high"
        severity: Severity = self.entry["severity"]
        return severity


def finding_key(rule_id: str, path: str, line_text: str) -> str:
    """A finding's id, from its rule or lens. The second on an equal line of the same file gets "-2" after it."""
    return digest(rule_id, path, squeezed(line_text))[:12]


def findings_of(suspects: Iterable[Suspect]) -> list[Finding]:
    findings = []
    seen: Counter[str] = Counter()
    for suspect in sorted(suspects, key=lambda each: (each.hunk.path, each.line.number, each.topic)):
        key = finding_key(suspect.topic, suspect.hunk.path, suspect.line.text)
        seen[key] += 1
        findings.append(_finding(suspect, key if seen[key] == 1 else f"{key}-{seen[key]}"))
    return findings


def merged(findings: Sequence[Finding]) -> list[Finding]:
    """One finding for one cause. A rule leads, then the worst, and the others stay under its `also`."""
    leaders: dict[str, list[Finding]] = {}
    others: dict[str, list[Sighting]] = {}
    for finding in sorted(
        findings, key=lambda each: (not each.rule, SEVERITIES.index(each.severity), not each.verified)
    ):
        in_file = leaders.setdefault(finding.path, [])
        leader = next((each for each in in_file if _covers(each, finding)), None)
        if leader:
            sighting = Sighting(path=finding.path, line=finding.line, lens=finding.lens, reason=finding.reason)
            others[leader.id].append(sighting)
        else:
            in_file.append(finding)
            others[finding.id] = []
    return [each.model_copy(update={"also": tuple(others[each.id])}) for each in findings if each.id in others]


def _covers(leader: Finding, other: Finding) -> bool:
    """Merging never hides a worse or a surer finding, or a bug behind a rule."""
    if other.rule or not leader.reaches(other.severity) or (other.verified and not leader.verified):
        return False
    same_line = (leader.line, leader.removed) == (other.line, other.removed)
    if leader.rule:
        return same_line and (other.lens in TASTE or other.severity == "nit")
    return same_line or (leader.reason, leader.fix) == (other.reason, other.fix)


def _finding(suspect: Suspect, name: str) -> Finding:
    hunk, rule, line, entry = suspect.hunk, suspect.rule, suspect.line, suspect.entry
    return Finding(
        id=name,
        hunk=hunk.id,
        rule=rule.id if rule else None,
        rule_text=rule.rule_text if rule else "",
        path=hunk.path,
        line=line.number,
        quote=line.text.strip(),
        reason=_sentence(entry["reason"]),
        fix=_sentence(entry["fix"]),
        risk=hunk.risk,
        verified=bool(suspect.stands),
        removed=line.sign == "-",
        columns=_columns(line),
        taught_by=rule.taught_by if rule else None,
        commit=hunk.commit,
        lens=suspect.lens,
        severity=suspect.severity,
        impact=_sentence(entry.get("impact", "")),
        evidence=_sentence(suspect.evidence or line.text),
        suggestion=_suggestion(line, entry),
        unverified=None if suspect.stands else suspect.doubt or "The second pass gave no answer.",
    )


def _sentence(text: str) -> str:
    return shorten(one_line(text), 400)


def _suggestion(line: Line, entry: Json) -> str | None:
    """Only where it is sure to stand for the whole line, as that is in the file."""
    text: str = entry.get("suggestion", "").rstrip()
    is_whole = squeezed(entry.get("quote", "")) in (squeezed(line.text), "+" + squeezed(line.text))
    is_plain = line.sign == "+" and len(line.text) < _LONGEST_LINE and "[redacted:" not in line.text + text
    if not (text and is_whole and is_plain):
        return None
    if text == text.lstrip():
        margin = line.text.removesuffix(line.text.lstrip())
        if "\n" in text and margin:
            return None  # The later lines may or may not have their indentation already.
        text = indent(text, margin)
    return None if text == line.text.rstrip() else text


def _columns(line: Line) -> tuple[int, int]:
    if line.sign == "-" or not line.text.strip():
        return 1, 1
    margin = len(line.text) - len(line.text.lstrip())
    return margin + 1, len(line.text.rstrip()) + 1
