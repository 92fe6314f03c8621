"""The real command on a pseudo-terminal."""

import os
import re
import subprocess

import pytest

from tests.support.clone import COMMAND


def on_terminal(clone, *args, typed="", env=None, code=0):
    """Type `typed` at the command and return what its screen showed."""
    pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminal")
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "dumb", "COLUMNS": "100", "LINES": "40", **(env or {})}
    with subprocess.Popen(
        [*COMMAND, *args], cwd=clone.root, stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    ) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        shown = b"".join(iter(lambda: _read(ours, process), b""))
    os.close(ours)
    screen = re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", shown.decode()).replace("\r\n", "\n")
    assert process.returncode == code, screen
    assert "Traceback" not in screen, screen
    return screen


def _read(terminal, process):
    import select

    if not select.select([terminal], [], [], 120)[0]:
        process.kill()  # It waits for an answer that the test never gives.
    try:
        return os.read(terminal, 65536)
    except OSError:
        return b""
