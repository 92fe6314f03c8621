"""Collecting the files and folders that a person names, and standard input."""

import os
import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from review_memory.collect.conversations import collect_transcripts
from review_memory.collect.ingest import Collected, Progress, ingest
from review_memory.collect.readers.decoding import MAX_BYTES, Foreign, Unreadable, Warn, too_large
from review_memory.collect.readers.formats import ExportRecord, read_export
from review_memory.collect.readers.pai import is_pai_folder, read_pai
from review_memory.collect.readers.team import Judgment
from review_memory.collect.transcripts.files import is_transcript
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Found, Skip
from review_memory.core.store.store import Store
from review_memory.core.text import shorten

STDIN = "-"

TakeJudgments = Callable[[Store, Sequence[Judgment]], Collected]


class NamedFiles:
    """A file that cannot be read costs only itself, and adds a line to `problems`."""

    def __init__(self, store: Store, names: Sequence[str], allowed: Sequence[Path] | None) -> None:
        self._store = store
        self._allowed = None if allowed is None else [folder.resolve() for folder in allowed]
        self._reads_stdin = STDIN in names
        if self._reads_stdin and allowed is not None:
            raise ReviewMemoryError("Standard input cannot be read here. Name a file, or pass the words as `text`.")
        if self._reads_stdin and sys.stdin is None:
            raise ReviewMemoryError("Standard input is closed. Pipe the reviews in, or name a file.")
        self._paths = [self._locate(name) for name in dict.fromkeys(names) if name != STDIN]
        self._transcripts: list[Path] = []
        self._judgments: list[Judgment] = []
        self.problems: list[str] = []

    def collect(self, progress: Progress | None, scrubbed: Collection[str], take_judgments: TakeJudgments) -> Collected:
        if not self._paths and not self._reads_stdin:
            return Collected()
        collected = ingest(self._store, self._found(), progress, scrubbed)
        if self._judgments:
            collected += take_judgments(self._store, self._judgments)
        if self._transcripts:
            collected += self._conversations(progress, scrubbed)
        return collected

    def _conversations(self, progress: Progress | None, scrubbed: Collection[str]) -> Collected:
        try:
            return collect_transcripts(self._store, self._transcripts, progress, scrubbed)
        except ReviewMemoryError as error:
            self.problems.append(str(error))
            return Collected()

    def _locate(self, name: str) -> Path:
        path = Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises for a name such as ~$book.csv
        if self._allowed is not None:
            path = self._store.repo.root / path
        if "\0" not in name and not self._is_allowed(path):
            raise ReviewMemoryError(
                f"{name} is outside the folders that may be read. Ask the person to run `review-memory collect` on it, "
                "or to start the server with that folder allowed."
            )
        if not name or not os.path.exists(path):  # noqa: PTH110 - Path's own raises for a name that is too long
            raise ReviewMemoryError(
                f"{shorten(name, 200)}: no such file or folder. "
                "The other sources are -, github, gitlab, gitea, opencode, claude, codex and gemini; "
                "a note goes after --text."
            )
        return path

    def _is_allowed(self, path: Path) -> bool:
        return self._allowed is None or any(map(Path(os.path.realpath(path)).is_relative_to, self._allowed))

    def _found(self) -> Iterator[Found]:
        if self._reads_stdin:
            yield from self._read(None, named=True)
        for path in self._paths:
            yield from self._folder(path) if path.is_dir() else self._read(path, named=True)

    def _folder(self, folder: Path) -> Iterator[Found]:
        """Hidden entries and linked folders are left out, so that `.git` and our own store are never read."""
        if is_pai_folder(folder):
            yield from self._pai(folder)
            return
        for path in sorted(folder.iterdir()):
            if path.name.startswith("."):
                continue
            if not self._is_allowed(path):
                yield Skip(reason="outside_allowed_folders")
            elif path.is_file():
                yield from self._read(path, named=False)
            elif path.is_dir() and not path.is_symlink():
                yield from self._folder(path)

    def _pai(self, folder: Path) -> Iterator[Found]:
        if self._allowed is not None and not all(map(self._is_allowed, folder.rglob("*"))):
            self.problems.append(f"{folder} holds a link that leads outside the folders that may be read.")
        else:
            yield from read_pai(folder, self._store.repo.project, self._store.repo.person)

    def _read(self, path: Path | None, *, named: bool) -> Iterator[Found]:
        name = path or "Standard input"
        try:
            if path and path.is_file() and is_transcript(path):  # Looking into a pipe would use it up.
                self._transcripts.append(path)
                return
            for entry in self._entries(path, lambda words: self._store.warnings.append(f"{name} {words}")):
                if isinstance(entry, Found):
                    yield entry
                else:
                    self._judgments.append(entry)
        except Unreadable as error:
            if named or not isinstance(error, Foreign):
                self.problems.append(f"{name} {error}")
            else:
                self._store.warnings.append(f"Skipped {name}, which {str(error).partition('. ')[0]}.")
                yield Skip(reason="foreign_file")
        except OSError as error:
            self.problems.append(f"{name} cannot be read: {error.strerror}.")

    def _entries(self, path: Path | None, warn: Warn) -> Iterator[ExportRecord]:
        if path and path.stat().st_size > MAX_BYTES:
            raise too_large()
        with open(path or sys.stdin.fileno(), "rb", closefd=path is not None) as stream:
            yield from read_export(stream, self._store.repo.project, warn)
