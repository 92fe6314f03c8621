"""Python has None for a stream that the process was started without."""

import subprocess
import sys

import pytest

from tests.support.clone import COMMAND


@pytest.mark.skipif(sys.platform == "win32", reason="Needs a POSIX shell")
@pytest.mark.parametrize("words", ["collect -", "serve", "bridge", "bridge --hook codex"])
def test_a_command_that_reads_a_closed_input_says_so(clone, words):
    closing = ["sh", "-c", 'exec "$@" <&-', "sh", *COMMAND, *words.split()]
    done = subprocess.run(closing, cwd=clone.root, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 1
    assert done.stderr.startswith("error: Standard input")
    assert "is closed" in done.stderr
