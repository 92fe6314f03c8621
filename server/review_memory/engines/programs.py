"""Running an installed coding agent's command in an empty folder, where no repository's settings can reach it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.programs import find_program
from review_memory.core.text import digest, one_line, shorten, without_colour
from review_memory.engines.choice import CLIENTS
from review_memory.engines.model import Choked

QUICK_SECONDS = 60


@dataclass(frozen=True)
class Program:
    title: str
    path: str
    folder: Path

    async def run(
        self, arguments: Sequence[str], env: Mapping[str, str], seconds: int, stdin: str = ""
    ) -> tuple[str, str]:
        """What it printed, and its problems. Our own plugin stands down when it sees the variable set here."""
        environment = {**os.environ, "PWD": str(self.folder), "REVIEW_MEMORY_ENGINE_CALL": "1", **env}
        # Files, not pipes: a client can exit before a pipe has drained, and its children can hold one open.
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            given.write(stdin.encode())
            given.seek(0)
            try:
                process = await anyio.open_process(
                    [self.path, *arguments],
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    cwd=self.folder,
                    env=environment,
                    start_new_session=True,
                )
            except OSError as error:
                raise ReviewMemoryError(f"{self.path} does not start ({error.strerror}). Install it again.") from None
            async with process:
                try:
                    with anyio.fail_after(seconds):
                        await process.wait()
                except TimeoutError:
                    raise Choked(f"{self.title} gave no answer in {seconds} seconds") from None
                finally:
                    if process.returncode is None:
                        _kill_with_children(process.pid)
            out.seek(0)
            err.seek(0)
            return out.read().decode(errors="replace"), err.read().decode(errors="replace")

    def file_holding(self, text: str) -> Path:
        """Written once, since another call may be reading it."""
        path = self.folder / digest(text)
        if not path.exists():
            path.write_text(text, encoding="utf-8")
        return path

    async def look_up(self, *arguments: str) -> tuple[str, str]:
        """Run a command that calls no model. No packet is at fault if it hangs."""
        try:
            return await self.run(arguments, {}, QUICK_SECONDS)
        except Choked as silence:
            raise ReviewMemoryError(f"{silence}. Check that it starts, or use another --engine.") from None


@contextmanager
def open_program(name: str) -> Iterator[Program]:
    path = find_program(name)
    if not path:
        raise ReviewMemoryError(
            f"{CLIENTS[name]} is not on PATH. Install it, or use --engine offline or PROVIDER:MODEL."
        )
    with tempfile.TemporaryDirectory(prefix="review-memory-", ignore_cleanup_errors=True) as folder:
        yield Program(CLIENTS[name], path, Path(folder))


def brief(text: str) -> str:
    return shorten(one_line(without_colour(text)), 200)


def without_mentions(packet: str, marks: str) -> str:
    """A client reads the file behind `@path` into the prompt. A JSON escape means the same and is inert."""
    return packet.translate({ord(mark): f"\\u{ord(mark):04x}" for mark in marks})


def _kill_with_children(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)
