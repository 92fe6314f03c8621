"""What code can tell of a change before any model is asked."""

import re
from collections.abc import Iterator, Sequence

from review_memory.check.change import Change, Hunk
from review_memory.check.formats import Lint
from review_memory.check.results import Signal
from review_memory.check.suspects import Suspect
from review_memory.core.text import counted

_SECRET = {
    "lens": "security",
    "severity": "blocker",
    "reason": "This line adds what looks like a credential.",
    "impact": "Whoever can read the repository or its history can use it.",
    "fix": "Revoke it, and read it from the environment or a secret store.",
}
_CONFLICT = {
    "lens": "correctness",
    "severity": "blocker",
    "reason": "A merge conflict's marker is left in the file.",
    "impact": "The file holds both sides of the conflict.",
    "fix": "Resolve the conflict and delete its markers.",
}
_MARKER = re.compile(r"(?:<{7}|>{7})(?: |$)")  # A row of = is also a heading's underline.


def inspect(change: Change, lints: Sequence[Lint] | None) -> tuple[list[Signal], list[Suspect]]:
    """`lints` is None if no linter's log was given."""
    secrets = [suspect for hunk in change.hunks for suspect in _secrets(hunk)]
    conflicts = [suspect for hunk in (*change.hunks, *_skipped_markers(change)) for suspect in _conflicts(hunk)]
    is_whole = all(each.status != "unavailable" for each in change.left_out)
    signals = [
        _signal("secrets", len(secrets), is_whole, "generated files aside" if _generated(change) else ""),
        _signal("conflict markers", len(conflicts), is_whole),
        _linters(change, lints),
    ]
    return signals, secrets + conflicts


def _signal(name: str, found: int, is_whole: bool, proviso: str = "") -> Signal:
    if found:
        return Signal(name=name, status="fail", detail=f"on {counted(found, 'added line')}")
    if not is_whole:
        return Signal(name=name, status="unavailable", detail="part of the change could not be read")
    return Signal(name=name, status="pass", detail=proviso)


def _generated(change: Change) -> dict[str, str]:
    """The id of a skipped hunk, by path."""
    return {each.path: each.id for each in change.left_out if each.reason == "generated"}


def _skipped_markers(change: Change) -> Iterator[Hunk]:
    """No model reads a lock file, and few files conflict more often."""
    names = _generated(change)
    for file in change.files:
        for line in file.lines if file.path in names else ():
            if line.sign == "+" and _MARKER.match(line.text):
                text = change.redactor.clean(line.text)
                yield Hunk(names[file.path], file.path, (line._replace(text=text),), f"+{text}", (), file.whole)


def _linters(change: Change, lints: Sequence[Lint] | None) -> Signal:
    if lints is None:
        return Signal(name="linters", status="unavailable", detail="no --sarif-in was given")
    found = 0
    for file in change.files:
        here = [lint for lint in lints if lint.path.endswith(file.path)]
        added = [line.number for line in file.lines if line.sign == "+"]
        found += sum(any(lint.is_at(file.path, number) for lint in here) for number in added)
    return _signal("linters", found, is_whole=True)


def _secrets(hunk: Hunk) -> Iterator[Suspect]:
    for row, line in enumerate(hunk.lines, -len(hunk.lines)):
        if line.sign == "+" and "[redacted:credential]" in line.text:
            yield Suspect(hunk, None, row, _SECRET, votes=[True], raised_by="code")


def _conflicts(hunk: Hunk) -> Iterator[Suspect]:
    for row, line in enumerate(hunk.lines, -len(hunk.lines)):
        if line.sign == "+" and _MARKER.match(line.text):
            yield Suspect(hunk, None, row, _CONFLICT, votes=[True], raised_by="code")
