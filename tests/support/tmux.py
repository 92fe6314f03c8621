"""A full-screen program in a tmux server of its own, to be read and typed at."""

import os
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass


def eventually(probe, explain=lambda: "", seconds=180):
    """Poll until `probe` returns something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (found := probe()):
        assert time.monotonic() < deadline, f"Waited in vain.\n{explain()}"
        time.sleep(0.1)
    return found


@dataclass
class Screen:
    socket: str

    @classmethod
    @contextmanager
    def open(cls, command, folder, env):
        with tempfile.TemporaryDirectory() as short:  # A socket's path is limited to about 100 bytes.
            screen = cls(f"{short}/tmux")
            size = ("-x", "80", "-y", "24")
            pane = screen._tmux("new-session", "-dP", "-F", "#{pane_pid}", *size, "-c", folder, *command, env=env)
            try:
                yield screen
            finally:
                screen._tmux("kill-server", check=False)
                with suppress(ProcessLookupError):
                    os.killpg(int(pane), signal.SIGKILL)

    def text(self):
        return self._tmux("capture-pane", "-p")

    def wait_for(self, *phrases):
        """Return the screen once it shows every phrase."""

        def showing():
            text = self.text()
            return all(phrase in text for phrase in phrases) and text

        return eventually(showing, lambda: f"No {phrases} in:\n{self.text()}")

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def type(self, text):
        self._tmux("send-keys", "-l", text)
        self.wait_for(text[-12:].strip())

    def _tmux(self, *args, env=None, check=True):
        command = ["tmux", "-u", "-f", os.devnull, "-S", self.socket, *map(str, args)]
        return subprocess.run(command, env=env, check=check, capture_output=True, encoding="utf-8").stdout
