"""Transcript files: telling them from other files, finding the clients' own, and which belong to this repository."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

from review_memory.collect.transcripts import claude, codex, gemini, opencode
from review_memory.collect.transcripts.conversation import (
    CUT_SHORT,
    LOG_SUFFIXES,
    Conversation,
    FoundConversation,
    open_text,
    records,
    text_of,
)
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.core.store.files import file_signature
from review_memory.core.text import digest

Format = Literal["claude", "codex", "gemini", "export", "database"]

_SNIFFED_CHARACTERS = 65536
# Inside a JSON string these quotes would be escaped, so a comment that quotes a transcript does not match.
_SIGNS: dict[Format, re.Pattern[str]] = {
    "codex": re.compile(r'"type":\s*"(?:session_meta|response_item|turn_context)"'),
    "claude": re.compile(r'"(?:parentUuid|isSidechain|leafUuid|isSnapshotUpdate|sessionId)":'),
    "gemini": re.compile(r'^\{[^{}\n]*"projectHash":', re.MULTILINE),
    "export": re.compile(r'"info":\s*\{.{0,2000}?"id":\s*"ses_', re.DOTALL),
}
_LOG_READERS = {"claude": claude.read_log, "codex": codex.read_log, "gemini": gemini.read_log}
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
    if _SIGNS["gemini"].search(head):
        return "gemini"
    if _SIGNS["codex"].search(head):
        return "codex"
    return "claude" if _SIGNS["claude"].search(head) and _TYPED_LINE.search(head) else None


def _head(path: Path) -> str:
    head = ""
    with suppress(*CUT_SHORT), open_text(path) as file:
        while len(head) < _SNIFFED_CHARACTERS:
            line = file.readline(_SNIFFED_CHARACTERS)
            if not line:
                break
            head += line.lstrip("\0")
    return head


def is_transcript(path: Path) -> bool:
    return path.is_file() and format_of(path) is not None  # Sniffing a pipe would use up its start.


def list_file(path: Path, kind: str | None) -> FoundConversation:
    read = _LOG_READERS.get(kind or "", _read_export)
    stat = path.stat()
    return FoundConversation(digest(str(path))[:16], file_signature(stat), stat.st_mtime, partial(read, path))


def log_folders(client: str) -> list[Path]:
    if client == "gemini":
        return [gemini.log_folder()]
    return [claude.log_folder()] if client == "claude" else codex.log_folders()


def list_logs(
    client: str,
    known: Callable[[str], bool],
    wanted: Callable[[str, str | None, str], bool],
    warn: Callable[[str], None],
) -> Iterator[FoundConversation]:
    """The logs that were collected before, or for which `wanted(id, parent, directory)` holds."""
    pattern = "*/chats/**/*.jsonl*" if client == "gemini" else "**/*.jsonl*"
    logs: list[Path] = []
    for folder in log_folders(client):
        logs += [path for path in folder.glob(pattern) if path.name.endswith(LOG_SUFFIXES)]
    for path in sorted(logs):
        try:
            listed = list_file(path, client)
            if known(listed.key) or wanted(*_place(client, path, warn)):
                yield listed
        except FileNotFoundError:
            continue  # The client has just pruned it.
        except OSError as error:
            warn(f"Skipped {path}, which cannot be read: {error.strerror}.")


def _place(client: str, path: Path, warn: Callable[[str], None]) -> tuple[str, None, str]:
    damaged = False
    for entry in records(path):
        if entry is None:
            damaged = True
            continue
        header = entry["payload"] if isinstance(entry.get("payload"), dict) else entry
        directory = gemini.directory_of(path) if client == "gemini" else text_of(header.get("cwd"))
        if directory:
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


class Worktrees:
    """Goes by directory: OpenCode's project id is shared by every clone of one remote."""

    def __init__(self, repo: Repository, captured: Iterable[str]) -> None:
        listing = (repo.ask("worktree", "list", "--porcelain") or "").split("\n")
        worktrees = (Path(line.removeprefix("worktree ")) for line in listing if line.startswith("worktree "))
        self.roots = {repo.root, *(path.resolve() for path in worktrees)}
        self._ours = set(captured)
        self._verdicts: dict[str, bool | None] = {}

    def holds(self, session_id: str, parent: str | None, directory: str) -> bool:
        if directory not in self._verdicts:
            self._verdicts[directory] = self._verdict(Path(directory))
        verdict = self._verdicts[directory]
        if verdict is None:  # A worktree that has since been removed.
            verdict = session_id in self._ours or parent in self._ours
        if verdict:
            self._ours.add(session_id)
        return verdict

    def _verdict(self, directory: Path) -> bool | None:
        """None for a folder that is gone and was not inside one of our worktrees."""
        try:
            if not directory.is_absolute():
                return False
            real = directory.resolve()
            top = next((each for each in (real, *real.parents) if each in self.roots or (each / ".git").exists()), None)
            if top and (top in self.roots or any(root.exists() and root.samefile(top) for root in self.roots)):
                return True
            return False if real.exists() else None
        except (OSError, ValueError):
            return False
