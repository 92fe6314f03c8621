"""Showing a quality matrix, and `review-memory check --replay`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import IO

from pydantic import ValidationError

from review_memory.check.unattended.matrix import NOT_MEASURED, Matrix
from review_memory.check.unattended.quality import differences, quality_concerns
from review_memory.cli.output import note, print_json, say
from review_memory.core.errors import UsageError
from review_memory.core.records.record import Frozen
from review_memory.core.text import counted, one_line


class _Report(Frozen):
    quality: Matrix


def spoken(name: str | None) -> str:
    return (name or "").replace("_", " ")


def show_matrix(matrix: Matrix) -> None:
    for area in matrix.areas:
        if area.score is None:
            say(f"  {area.name:<12} {NOT_MEASURED}", "dim")
            continue
        measured = [each for each in area.measures if each.value is not None]
        is_bad = area.status == "fail" or any(each.fell for each in measured)
        say(f"  {area.name:<12} {area.score}/4 {area.status}  {'; '.join(map(str, measured))}", "red" if is_bad else "")


def note_quality(matrix: Matrix | None) -> None:
    """For one pull request, whose findings and gaps have been said already."""
    if matrix and matrix.pulls:
        for reason in quality_concerns(matrix):
            note(reason, "yellow")


def replay_command(file: IO[bytes], *, as_json: bool) -> int:
    matrix = _read_matrix(file.read())
    found = differences(matrix.pulls)
    if as_json:
        print_json({"matches": not found, "differences": found, "pulls": matrix.pulls})
        return int(bool(found))
    for pull in matrix.pulls:
        say(f"{pull.number:>6}  {spoken(pull.final)}", "bold")
        for event in pull.events:
            say(f"        {spoken(event.kind)}  {one_line(event.reason)}".rstrip())
    for difference in found:
        say(difference, "red")
    if not found:
        say(f"Replayed {counted(len(matrix.pulls), 'pull request')}, and every outcome is as stored.", "green")
    return int(bool(found))


def _read_matrix(content: bytes) -> Matrix:
    content = content.removeprefix(b"\xef\xbb\xbf")
    try:
        return _Report.model_validate_json(content).quality
    except ValidationError:
        pass
    try:
        return Matrix.model_validate_json(content)
    except ValidationError:
        raise UsageError(
            "That file holds no run to replay. Give .agent-memory/state/campaign.json, the --json output of --pr or "
            "--all-open, or a file from .git/review-memory/cache/quality/."
        ) from None


@contextmanager
def termination_as_interrupt() -> Iterator[None]:
    """A scheduler cancels with SIGTERM, which would otherwise end the process before it has recorded anything."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, _interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _interrupt(_: int, frame: FrameType | None) -> None:
    handler = signal.getsignal(signal.SIGINT)  # An event loop has its own, which winds its calls down first.
    if not callable(handler):
        raise KeyboardInterrupt
    handler(signal.SIGINT, frame)
