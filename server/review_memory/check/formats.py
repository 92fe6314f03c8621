"""Other programs' formats: linters' SARIF coming in, and SARIF and GitHub's workflow commands going out."""

import json
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from review_memory.check.results import Checked, Finding
from review_memory.check.summary import checks, further_evidence, other_places, tally, worst_first
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.similarity import warned_against
from review_memory.core.text import is_web_link, one_line, shorten, strip_hidden
from review_memory.core.words import whole_stems
from review_memory.engines.stage import Json
from review_memory.forges.payload import dig

_CODE = re.compile(r"`([\w.:]+)[^`]*`")


class Lint(NamedTuple):
    path: str  # As the linter gave it, which may be from another machine's root.
    first: int
    last: int
    message: str

    def is_at(self, path: str, line: int) -> bool:
        rooted = re.match(r"/|\w:", self.path) and self.path.endswith(f"/{path}")
        return self.first <= line <= self.last and (self.path == path or bool(rooted))

    def is_about(self, rule_text: str) -> bool:
        """Whether it names the very code that the rule forbids. Looser repeats are for the model to leave out."""
        forbidden = warned_against(rule_text)
        named = {name.rstrip(".:") for name in re.findall(r"[\w.:]+", self.message)}
        return any(name in named and forbidden.intersection(whole_stems(name)) for name in _CODE.findall(rule_text))


def read_sarif(file: Path) -> list[Lint]:
    lints: list[Lint] = []
    try:
        for run in json.loads(file.read_bytes())["runs"]:
            lints += _lints(run)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ReviewMemoryError(f"{file} is not a SARIF 2.1.0 log. Ask the linter for SARIF output.") from None
    redactor = Redactor()
    redactor.expect(lint.message for lint in lints)
    return [lint._replace(message=shorten(one_line(redactor.clean(lint.message)), 160)) for lint in lints]


def _lints(run: Any) -> Iterator[Lint]:
    for result in run.get("results") or ():
        if result.get("suppressions") or result.get("kind", "fail") != "fail":
            continue  # Nobody was told, so saying it is no repeat.
        message = f"{result.get('ruleId') or ''} {dig(result, 'message', 'text') or ''}"
        for location in result.get("locations") or ():
            place = dig(location, "physicalLocation")
            first = dig(place, "region", "startLine")
            if first:
                last = dig(place, "region", "endLine") or first
                yield Lint(_path(run, place), int(first), int(last), message)


def _path(run: Any, place: Any) -> str:
    artifact = place["artifactLocation"]
    uri = artifact.get("uri") or run["artifacts"][artifact["index"]]["location"]["uri"]
    return unquote(uri).replace("\\", "/").removeprefix("file:").removeprefix("./")


_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# In a SARIF message, brackets make links and braces make placeholders.
_SARIF_TEXT = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_COMMAND_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_COMMAND_PROPERTY = _COMMAND_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def sarif(checked: Checked) -> Json:
    rules = {finding.topic: _sarif_rule(finding) for finding in checked.findings}
    driver = {"name": "review-memory", "version": version("review-memory"), "rules": list(rules.values())}
    notifications = [{"level": "error", "message": _message(gap)} for gap in checked.gaps]
    notifications += [{"level": "note", "message": _message(note)} for note in _notes(checked)]
    invocation = {
        "executionSuccessful": checked.outcome != "incomplete",
        "toolExecutionNotifications": notifications,
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": list(map(_result, checked.findings)),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def annotations(checked: Checked) -> Iterator[str]:
    for finding in worst_first(checked.findings):  # GitHub shows only the first few of each level.
        place = {"file": finding.path, "line": str(finding.line), "title": _title(finding)}
        yield _command(_level(finding).replace("note", "notice"), _explained(finding), place)
    for gap in checked.gaps:
        yield _command("error", gap, {"title": "The rule check is incomplete"})
    if checked.unpublished:
        yield _command("warning", checked.unpublished, {"title": "The rule check is not fully published"})
    summary = "\n".join([f"{checked.verdict}: {checked.extent}.", *_notes(checked)])
    yield _command("notice", summary, {"title": "review-memory"})


def _notes(checked: Checked) -> list[str]:
    return list(filter(None, [tally(checked), checked.summary, checks(checked), *checked.notes]))


def _sarif_rule(finding: Finding) -> Json:
    """GitHub requires both descriptions, of at most 1,024 characters, and the help."""
    description = _message(shorten(finding.rule_text or _title(finding), 500))
    evidence = _message(f"{finding.rule_text}\nFor its evidence, run `review-memory show {finding.rule}`.")
    rule = {
        "id": finding.topic,
        "shortDescription": description,
        "fullDescription": description,
        "help": evidence if finding.rule else description,
    }
    if finding.taught_by and is_web_link(finding.taught_by):
        rule["helpUri"] = quote(finding.taught_by, safe=":/?&=#%+,;")
    return rule


def _result(finding: Finding) -> Json:
    start, end = finding.columns
    region: Json = {"startLine": finding.line, "startColumn": start, "endLine": finding.line, "endColumn": end}
    if not finding.removed:
        region["snippet"] = {"text": finding.quote}
    return {
        "ruleId": finding.topic,
        "level": _level(finding),
        "message": _message(_explained(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(finding.path)}, "region": region}}],
        "partialFingerprints": {"reviewMemory/v1": finding.id},
        "properties": {"lens": finding.lens, "severity": finding.severity, "verified": finding.verified},
    }


def _message(text: str) -> Json:
    return {"text": text.translate(_SARIF_TEXT)}


def _level(finding: Finding) -> str:
    if finding.severity == "nit":
        return "note"
    return "error" if finding.verified and finding.reaches("high") else "warning"


def _title(finding: Finding) -> str:
    return f"Rule {finding.rule}" if finding.rule else f"The {finding.lens} lens"


def _explained(finding: Finding) -> str:
    lines = [finding.heading, f"{finding.reason} {finding.impact}".strip(), f"Fix: {finding.fix}"]
    if further_evidence(finding):
        lines.append(f"Evidence: {further_evidence(finding)}")
    lines += [f"Also at {place}" for place in other_places(finding)]
    if finding.removed:
        lines.append(f"Removed: {finding.quote}")
    if finding.written_at:
        lines.append(f"Written at {finding.written_at}")
    if finding.taught_by:
        lines.append(f"Taught by {finding.taught_by}")
    if not finding.verified:
        lines.append("Not verified.")
    return "\n".join(lines)


def _command(name: str, text: str, properties: dict[str, str]) -> str:
    listed = ",".join(f"{key}={value.translate(_COMMAND_PROPERTY)}" for key, value in properties.items())
    return strip_hidden(f"::{name} {listed}::{text.translate(_COMMAND_TEXT)}")
