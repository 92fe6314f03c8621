"""Writing files so that a crash leaves either the old bytes or the new."""

import glob
import os
import secrets
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

_RENAME_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)  # Seconds.
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)


def write_atomically(path: Path | str, content: bytes, *, sync: bool = True) -> None:
    """Replace `path`, keeping its mode. A batch passes `sync=False` and calls `sync_folder` once."""
    folder, name = os.path.split(path)
    folder = folder or os.curdir
    temporary = f"{folder}{os.sep}.{name}.{secrets.token_hex(4)}.tmp"
    try:
        try:
            _create(temporary, content, sync=sync)
        except FileNotFoundError:
            os.makedirs(folder, exist_ok=True)
            _create(temporary, content, sync=sync)
        if os.access(path, os.F_OK):
            shutil.copymode(path, temporary)
        _replace(temporary, path)
    except BaseException as error:
        with suppress(OSError):
            os.unlink(temporary)
        if isinstance(error, OSError):
            error.filename = str(path)  # A failed write names no file, and the temporary name would mislead.
        raise
    if sync:
        sync_folder(folder)


def write_in_sight(path: Path, content: bytes) -> None:
    """Write where people look, first removing what a killed write left there. Hold the store's lock."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        leftover.unlink(missing_ok=True)
    write_atomically(path, content)


def _create(path: str, content: bytes, *, sync: bool) -> None:
    descriptor = os.open(path, _NEW_FILE, 0o666)  # A file object costs a tenth of a small write.
    try:
        rest = memoryview(content)
        while rest:
            rest = rest[os.write(descriptor, rest) :]
        if sync:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _replace(source: str, target: Path | str) -> None:
    """Windows refuses while a reader, an editor or a virus scanner has either file open, which is seldom for long."""
    for pause in _RENAME_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            os.replace(source, target)
            return
        time.sleep(pause)
    os.replace(source, target)


def sync_folder(folder: Path | str) -> None:
    if os.name == "nt":  # Windows cannot open a folder, and journals a rename by itself.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def file_signature(stat: os.stat_result) -> str:
    """While it stays the same, the file need not be read again. Caches hold it, so its form must not change."""
    return f"{stat.st_mtime_ns}:{stat.st_size}"


def make_ignored_folder(folder: Path) -> Path:
    """Create a folder that keeps itself out of `git status`."""
    if not (folder / ".gitignore").exists():
        write_atomically(folder / ".gitignore", b"*\n")
    return folder
