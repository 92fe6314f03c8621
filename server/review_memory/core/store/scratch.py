"""A throwaway copy of the store, so that a dry run can take the real steps and leave nothing behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from review_memory.core.store.store import HOME, Store


@contextmanager
def scratch_copy(store: Store) -> Iterator[Store]:
    with tempfile.TemporaryDirectory(prefix="review-memory-") as folder, Store(store.repo, Path(folder)) as copy:
        places = [
            (store.reviews_dir, copy.reviews_dir),
            (store.local_root / HOME / "state", copy.local_root / HOME / "state"),
            (store.cache_dir, copy.cache_dir),
            (store.ledger_dir, copy.ledger_dir),
        ]
        with store.lock() if store.reviews_dir.exists() else nullcontext():  # Locking would create the folders.
            for real, copied in places:
                if real.exists():
                    shutil.copytree(real, copied, copy_function=_link_or_copy, ignore_dangling_symlinks=True)
        try:
            yield copy
        finally:
            for warning in copy.warnings:
                for real, copied in places:
                    warning = warning.replace(str(copied), str(real))
                store.warnings.append(warning)


def _link_or_copy(source: str, destination: str) -> None:
    """A record is only ever replaced whole, so a link is as safe as a copy, and the index still knows it."""
    if source.endswith(".json"):
        with suppress(OSError):
            os.link(source, destination)
            return
    with suppress(FileNotFoundError):  # Another process's temporary file.
        shutil.copy2(source, destination)
