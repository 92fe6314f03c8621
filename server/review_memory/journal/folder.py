"""The journal's folder, which may also hold a PAI installation's files. Those are never changed."""

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.journal import JOURNAL_PATH, is_our_page
from review_memory.core.store.files import file_signature, make_ignored_folder, write_atomically
from review_memory.core.store.store import Store


def journal_dir(store: Store) -> Path:
    return store.local_root / JOURNAL_PATH


def prepare(store: Store) -> Path:
    """Create the folder, with a README, out of git's sight."""
    journal = make_ignored_folder(journal_dir(store))
    if (journal / ".gitignore").read_bytes().split() != [b"*"]:
        _exclude(store)
    if not (journal / "README.md").exists():
        write_atomically(journal / "README.md", Path(__file__).with_name("readme.md").read_bytes(), sync=False)
    return journal


def _exclude(store: Store) -> None:
    """Somebody else's .gitignore stays as it is, and it may let conversation text into a commit."""
    exclude = store.repo.common_dir / "info" / "exclude"
    line = f"/{JOURNAL_PATH}/"
    if not exclude.exists() or line.encode() not in exclude.read_bytes().splitlines():
        append_line(exclude, line)


@contextmanager
def best_effort(store: Store) -> Iterator[None]:
    """A journal that cannot be written must not fail the work that it describes."""
    try:
        yield
    except (OSError, ReviewMemoryError) as error:
        opening = "The journal was not updated"
        if not any(warning.startswith(opening) for warning in store.warnings):
            store.warnings.append(f"{opening} ({error}). Put that right, then run `review-memory memory rebuild`.")


def append_line(path: Path, line: str) -> None:
    """One write, so that lines from several processes do not mix. A torn last line is closed first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        start = b"" if file.read(1) in (b"", b"\n") else b"\n"
        file.write(start + line.encode() + b"\n")


def archived(path: Path) -> Path:
    return path.with_name(f"{path.name}.gz")


def signature_of(path: Path) -> str:
    """A text that changes when the file does."""
    return file_signature(path.stat())


def read_plain(path: Path) -> bytes:
    content = path.read_bytes()
    try:
        return gzip.decompress(content) if path.suffix == ".gz" else content
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return b""


def write_plain(path: Path, content: bytes, *, sync: bool = False) -> None:
    write_atomically(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content, sync=sync)


def pages(journal: Path) -> list[Path]:
    """Every Markdown page in the journal's subfolders, archived or not, whoever wrote it."""
    found = []
    for folder, _, names in os.walk(journal):
        if Path(folder) != journal:
            found += [Path(folder, name) for name in names if name.endswith((".md", ".md.gz"))]
    return sorted(path for path in found if path.is_file())


def write_page(path: Path, text: str) -> None:
    """Write a page where it now lives, in the archive or out of it, unless another tool's file has its name."""
    if archived(path).exists():
        if path.exists() and is_our_page(path.read_bytes()):
            path.unlink()  # Archiving was cut short.
        path = archived(path)
    old = read_plain(path) if path.exists() else b""
    if old != text.encode() and (not old or is_our_page(old)):
        write_plain(path, text.encode())


def remove_page(path: Path) -> None:
    for file in (path, archived(path)):
        if file.is_file() and is_our_page(read_plain(file)):
            file.unlink()
    if path.parent.parent.name == "WORK" and path.parent.is_dir() and not any(path.parent.iterdir()):
        path.parent.rmdir()
