"""Transcript files: telling them from other files, and finding the clients' own."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Literal

from review_memory.domain.errors import ReviewMemoryError
from review_memory.domain.json_lines import json_objects
from review_memory.domain.text import digest
from review_memory.sources.transcripts import claude, codex, opencode
from review_memory.sources.transcripts.lines import lines, open_text
from review_memory.sources.transcripts.model import Conversation, Listed, text_of

Format = Literal["claude", "codex", "export", "database"]

_SNIFFED_CHARACTERS = 65536
# Inside a JSON string these quotes would be escaped, so a comment that quotes a transcript does not match.
_SIGNS: dict[Format, re.Pattern[str]] = {
    "codex": re.compile(r'"type":\s*"(?:session_meta|response_item|turn_context)"'),
    "claude": re.compile(r'"(?:parentUuid|isSidechain|leafUuid|isSnapshotUpdate|sessionId)":'),
    "export": re.compile(r'"info":\s*\{.{0,2000}?"id":\s*"ses_', re.DOTALL),
}
_EXPORT_BANNER = re.compile(r"\s*(?:Exporting session: \S+\s*)?")


def format_of(path: Path) -> Format | None:
    with open_text(path) as file:
        head = file.read(_SNIFFED_CHARACTERS)
    if head.startswith("SQLite format 3\0"):
        return "database"
    head = _EXPORT_BANNER.sub("", head, count=1)
    if not head.startswith("{"):
        return None
    if _SIGNS["export"].search(head):
        return "export"
    if _SIGNS["codex"].search(head):
        return "codex"
    return "claude" if _SIGNS["claude"].search(head) and re.search(r'"type":\s*"', head.partition("\n")[0]) else None


def is_transcript(path: Path) -> bool:
    return path.is_file() and format_of(path) is not None  # Sniffing a pipe would use up its start.


def list_file(path: Path, kind: Format | None) -> Listed:
    read = {"claude": claude.read_log, "codex": codex.read_log}.get(kind or "", _read_export)
    stat = path.stat()
    return Listed(digest(str(path))[:16], f"{stat.st_mtime_ns}:{stat.st_size}", stat.st_mtime, partial(read, path))


def log_folders(client: str) -> list[Path]:
    return [claude.log_folder()] if client == "claude" else codex.log_folders()


def list_logs(
    client: Literal["claude", "codex"], known: Callable[[str], bool], wanted: Callable[[str, str | None, str], bool]
) -> Iterator[Listed]:
    """The logs that were collected before, or for which `wanted(id, parent, directory)` holds."""
    for path in sorted(path for folder in log_folders(client) for path in folder.rglob("*.jsonl")):
        try:
            listed = list_file(path, client)
            if known(listed.key) or wanted(*_place(path)):
                yield listed
        except OSError:
            continue  # The client has just pruned it, or it is another account's.


def _place(path: Path) -> tuple[str, None, str]:
    for entry in json_objects(islice(lines(path), 200)):
        header = entry["payload"] if isinstance(entry.get("payload"), dict) else entry
        if directory := text_of(header.get("cwd")):
            return text_of(header.get("sessionId") or header.get("id")), None, directory
    return "", None, ""


def _read_export(path: Path) -> Conversation:
    with open_text(path) as file:
        text = _EXPORT_BANNER.sub("", file.read(), count=1)
    try:
        return opencode.read_export(json.loads(text))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise ReviewMemoryError(
            f"{path} is not a whole OpenCode export. Export the session again, or run `review-memory collect opencode`."
        ) from None
