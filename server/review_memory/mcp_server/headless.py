"""Telling that a client which offers forms has nobody to answer them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path


def is_headless() -> bool:
    """Whether we serve `opencode run --standalone`. Its shared service may have a person attached, and does not say."""
    return any(
        b"--stdio" in server and client[1:2] == [b"run"] and b"--standalone" in client
        for server, client in pairwise(_ancestors())
    )


def _ancestors() -> Iterator[list[bytes]]:
    """The command lines of this process and those above it. Only Linux lists them; elsewhere the form times out."""
    process = Path("/proc/self")
    with suppress(OSError):  # The first process names a parent that does not exist.
        while True:
            yield (process / "cmdline").read_bytes().split(b"\0")
            process = process.with_name((process / "stat").read_bytes().rpartition(b")")[2].split()[1].decode())
