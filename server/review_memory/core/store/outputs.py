"""Files that a command writes where it is told to. No such option is a way round the gate."""

import os
from pathlib import Path

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.harness import Harness
from review_memory.core.store.files import write_in_sight
from review_memory.core.store.store import Store


def check_output(store: Store, file: Path) -> None:
    """Any folder above it may be the root of another worktree, and a link is replaced under its own name."""
    harness = Harness(store.repo.root, store.config)
    places = (file.resolve(), file.parent.resolve() / file.name, Path(os.path.normpath(file.absolute())))
    names = {place.relative_to(folder).as_posix() for place in places for folder in place.parents}
    if any(harness.covers(name) or harness.seals(name) for name in names):
        raise ReviewMemoryError(f"{file} steers agents, so nothing is written to it. Choose another name.")
    if any(place.is_relative_to(store.repo.common_dir) for place in places):
        raise ReviewMemoryError(f"{file} is among git's own files. Choose another name.")


def write_output(store: Store, file: Path, content: bytes) -> None:
    check_output(store, file)
    with store.lock():
        write_in_sight(file, content)
