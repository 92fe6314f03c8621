"""Rules in force, and a scripted reviewer that knows nothing but the packet contract."""

import json

import pytest
from click.testing import CliRunner

from review_memory.cli.check.run import command
from tests.support.model import engines_answered_by
from tests.support.rules import admit

MODEL = ("--engine", "openai:scripted")
NO_PRINT = "Log with `logging`, never with `print(`."


def reviewed(packet):
    """Each rule forbids the last thing that it has in backticks, on added lines."""
    findings = [
        {"hunk": hunk["id"], "rule": rule["id"], "quote": row[1:], "reason": "It bypasses the log.", "fix": "Log it."}
        for hunk in packet["hunks"]
        for rule in packet["rules"]
        for row in hunk["text"].split("\n")
        if row.startswith("+") and rule["text"].split("`")[-2] in row
    ]
    clean = [hunk["id"] for hunk in packet["hunks"] if all(each["hunk"] != hunk["id"] for each in findings)]
    return {"packet": packet["packet"], "clean": clean, "findings": findings}


def reviewer(request):
    return reviewed(request.packet)


def all_clean(request):
    return {"packet": request.packet["packet"], "clean": [hunk["id"] for hunk in request.packet["hunks"]]}


@pytest.fixture
def model(monkeypatch):
    with engines_answered_by(reviewer, monkeypatch) as scripted:
        yield scripted


@pytest.fixture
def rule(clone, store):
    """One committed rule about Python files."""
    key = admit(store, NO_PRINT, scope=("*.py",))
    clone.commit({}, "Add a rule")
    if clone.git("remote"):
        clone.git("push", "-q", "origin", "main")
    return key


@pytest.fixture
def check(clone, monkeypatch):
    """Run the command in this process and require its exit code. It returns the JSON, or the text if not `as_json`."""
    monkeypatch.chdir(clone.root)

    def run(*args, code=0, stdin=None, as_json=True):
        arguments = [*map(str, args), *["--json"] * as_json]
        done = CliRunner().invoke(command, arguments, input=stdin, standalone_mode=False, catch_exceptions=False)
        assert done.return_value == code, done.output
        return json.loads(done.stdout) if as_json else done.stdout

    return run


def places(result):
    return [(finding["path"], finding["line"]) for finding in result["findings"]]


def states(result):
    return {hunk["path"]: hunk["reason"] if hunk["status"] == "skipped" else hunk["status"] for hunk in result["hunks"]}


def added(*rows):
    """A new file's patch, as a forge gives it."""
    return "\n".join([f"@@ -0,0 +1,{len(rows)} @@", *(f"+{row}" for row in rows)])
