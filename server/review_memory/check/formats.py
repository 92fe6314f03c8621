"""A check's result for other programs: SARIF 2.1.0, and GitHub's workflow commands."""

from collections.abc import Iterator
from importlib.metadata import version
from urllib.parse import quote

from review_memory.check.results import Checked, Finding
from review_memory.domain.text import is_web_link, shorten, strip_hidden
from review_memory.engines.stage import Json

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# In a SARIF message, brackets make links and braces make placeholders.
_SARIF_TEXT = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})
_COMMAND_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_COMMAND_PROPERTY = _COMMAND_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def sarif(checked: Checked) -> Json:
    rules = {finding.rule: _sarif_rule(finding) for finding in checked.findings}
    driver = {"name": "review-memory", "version": version("review-memory"), "rules": list(rules.values())}
    notifications = [{"level": "error", "message": _message(gap)} for gap in checked.gaps]
    notifications += [{"level": "note", "message": _message(note)} for note in checked.notes]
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
    for finding in checked.findings:
        place = {"file": finding.path, "line": str(finding.line), "title": f"Rule {finding.rule}"}
        yield _command(_level(finding), _explained(finding), place)
    for gap in checked.gaps:
        yield _command("error", gap, {"title": "The rule check is incomplete"})
    if checked.unpublished:
        yield _command("warning", checked.unpublished, {"title": "The rule check is not fully published"})
    summary = "\n".join([f"{checked.verdict}: {checked.extent}.", *checked.notes])
    yield _command("notice", summary, {"title": "review-memory"})


def _sarif_rule(finding: Finding) -> Json:
    """GitHub requires both descriptions, of at most 1,024 characters, and the help."""
    description = _message(shorten(finding.rule_text, 500))
    rule = {
        "id": finding.rule,
        "shortDescription": description,
        "fullDescription": description,
        "help": _message(f"{finding.rule_text}\nFor its evidence, run `review-memory show {finding.rule}`."),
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
        "ruleId": finding.rule,
        "level": _level(finding),
        "message": _message(_explained(finding)),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": quote(finding.path)}, "region": region}}],
        "partialFingerprints": {"reviewMemory/v1": finding.id},
    }


def _message(text: str) -> Json:
    return {"text": text.translate(_SARIF_TEXT)}


def _level(finding: Finding) -> str:
    return "error" if finding.verified else "warning"


def _explained(finding: Finding) -> str:
    lines = [finding.rule_text, finding.reason, f"Fix: {finding.fix}"]
    lines += [f"Removed: {finding.quote}"] if finding.removed else []
    lines += [f"Taught by {finding.taught_by}"] if finding.taught_by else []
    return "\n".join(lines if finding.verified else [*lines, "Not verified."])


def _command(name: str, text: str, properties: dict[str, str]) -> str:
    listed = ",".join(f"{key}={value.translate(_COMMAND_PROPERTY)}" for key, value in properties.items())
    return strip_hidden(f"::{name} {listed}::{text.translate(_COMMAND_TEXT)}")
