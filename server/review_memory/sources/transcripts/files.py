"""Transcript files: telling them from other files, and finding the clients' own."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.text import digest
from review_memory.sources.transcripts import claude, codex, opencode
from review_memory.sources.transcripts.lines import CUT_SHORT, LOG_SUFFIXES, open_text, records
from review_memory.sources.transcripts.model import Conversation, Listed, text_of

Format = Literal["claude", "codex", "export", "database"]

_SNIFFED_CHARACTERS = 65536
# Inside a JSON string these quotes would be escaped, so a comment that quotes a transcript does not match.
_SIGNS: dict[Format, re.Pattern[str]] = {
    "codex": re.compile(r'"type":\s*"(?:session_meta|response_item|turn_context)"'),
    "claude": re.compile(r'"(?:parentUuid|isSidechain|leafUuid|isSnapshotUpdate|sessionId)":'),
    "export": re.compile(r'"info":\s*\{.{0,2000}?"id":\s*"ses_', re.DOTALL),
}
_TYPED_LINE = re.compile(r'^\{.*"type":\s*"', re.MULTILINE)
_EXPORT_BANNER = re.compile(r"\s*(?:Exporting session: \S+\s*)?")


def format_of(path: Path) -> Format | None:
    head = _head(path)
    if head.startswith("SQLite format 3\0"):
        return "database"
    head = _EXPORT_BANNER.sub("", head, count=1)
    if not head.startswith("{") and not path.name.endswith(LOG_SUFFIXES):  # A log may have lost its start.
        return None
    if _SIGNS["export"].search(head):
        return "export"
    if _SIGNS["codex"].search(head):
        return "codex"
    return "claude" if _SIGNS["claude"].search(head) and _TYPED_LINE.search(head) else None


def _head(path: Path) -> str:
    head = ""
    with suppress(*CUT_SHORT), open_text(path) as file:
        while len(head) < _SNIFFED_CHARACTERS and (line := file.readline(_SNIFFED_CHARACTERS)):
            head += line.lstrip("\0")
    return head


def is_transcript(path: Path) -> bool:
    return path.is_file() and format_of(path) is not None  # Sniffing a pipe would use up its start.


def list_file(path: Path, kind: Format | None) -> Listed:
    read = {"claude": claude.read_log, "codex": codex.read_log}.get(kind or "", _read_export)
    stat = path.stat()
    return Listed(digest(str(path))[:16], f"{stat.st_mtime_ns}:{stat.st_size}", stat.st_mtime, partial(read, path))


def log_folders(client: str) -> list[Path]:
    return [claude.log_folder()] if client == "claude" else codex.log_folders()


def list_logs(
    client: Literal["claude", "codex"],
    known: Callable[[str], bool],
    wanted: Callable[[str, str | None, str], bool],
    warn: Callable[[str], None],
) -> Iterator[Listed]:
    """The logs that were collected before, or for which `wanted(id, parent, directory)` holds."""
    found = (path for folder in log_folders(client) for path in folder.rglob("*.jsonl*"))
    for path in sorted(path for path in found if path.name.endswith(LOG_SUFFIXES)):
        try:
            listed = list_file(path, client)
            if known(listed.key) or wanted(*_place(path, warn)):
                yield listed
        except FileNotFoundError:
            continue  # The client has just pruned it.
        except OSError as error:
            warn(f"Skipped {path}, which cannot be read: {error.strerror}.")


def _place(path: Path, warn: Callable[[str], None]) -> tuple[str, None, str]:
    damaged = False
    for entry in records(path):
        if entry is None:
            damaged = True
            continue
        header = entry["payload"] if isinstance(entry.get("payload"), dict) else entry
        if directory := text_of(header.get("cwd")):
            return text_of(header.get("sessionId") or header.get("id")), None, directory
    if damaged:
        warn(f"Skipped {path}, which is damaged and names no folder. If it was held here, collect it by its name.")
    return "", None, ""


def _read_export(path: Path) -> Conversation:
    try:
        with open_text(path) as file:
            text = _EXPORT_BANNER.sub("", file.read(), count=1)
        return opencode.read_export(json.loads(text))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, *CUT_SHORT):
        raise ReviewMemoryError(
            f"{path} is not a whole OpenCode export. Export the session again, or run `review-memory collect opencode`."
        ) from None
