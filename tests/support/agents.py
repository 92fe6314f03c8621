"""The real Claude Code, Codex and Gemini CLI, offline: an emptied environment, a private home and a scripted model.

    with ScriptedModel(script) as model:
        claude = Agent.create("claude", home, model)
        claude.run(folder, "Hello")  # or start `claude` from PATH with `claude.env`

Where the machine allows it, each runs in a network namespace that holds only the model.
`eval "$(.ci/install-agents)"` installs them and sets the variables read below. Without them the tests skip.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest

from tests.support.model import ScriptedModel
from tests.support.tmux import Screen, eventually

BINARIES = {name: os.environ.get(f"REVIEW_MEMORY_{name.upper()}") for name in ("claude", "codex", "gemini")}
SECONDS = 180  # Only a hang takes this long.

_UNSHARE = ["unshare", "--map-root-user", "--net"]
_INHERITED = ("XDG_CACHE_HOME", "GIT_CONFIG_NOSYSTEM", "GIT_ALLOW_PROTOCOL")
_CLAUDE_OFF = ("TELEMETRY", "AUTOUPDATER", "ERROR_REPORTING")
_HEADLESS = {
    "claude": ["-p", "--permission-mode", "acceptEdits", "--allowedTools", "Bash"],
    "codex": ["exec", "--sandbox", "workspace-write"],
    "gemini": ["-m", "gemini-2.5-pro", "--approval-mode", "yolo"],
}
_GEMINI_TRUST = ".gemini/trustedFolders.json"
_CODEX_FILE = ".codex/config.toml"
_CODEX_CONFIG = """\
model = "gpt-6-sol"
model_provider = "mock"
check_for_update_on_startup = false
[analytics]
enabled = false
[features]
daemon_updates = false
[model_providers.mock]
name = "mock"
base_url = "{url}"
wire_api = "responses"
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False},
}


@cache
def has_namespaces():
    if not shutil.which("unshare"):
        return False
    return subprocess.run([*_UNSHARE, "true"], capture_output=True, check=False).returncode == 0


def _confirm(screen, option, key, until):
    """A dialogue ignores keys for a moment after it appears."""

    def answered():
        if option in screen.text():
            screen.press(key, "Enter")
        return until()

    eventually(answered, screen.text, seconds=60)


@dataclass
class Agent:
    name: str
    home: Path
    model: ScriptedModel

    @classmethod
    def create(cls, name, home, model):
        if not BINARIES[name]:
            pytest.skip(f"REVIEW_MEMORY_{name.upper()} is not set")
        made = cls(name, home, model)
        made._write_launcher()
        if name == "codex":
            made._write(_CODEX_FILE, _CODEX_CONFIG.format(url=model.openai_url))
        if name == "gemini":
            made._write(".gemini/settings.json", json.dumps(_GEMINI_SETTINGS))
        return made

    @property
    def binary(self):
        return self.home / "bin" / self.name

    @property
    def env(self):
        """The whole environment. In it, the client's name on PATH starts the offline client."""
        env = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        env |= {"HOME": str(self.home), "PATH": f"{self.binary.parent}{os.pathsep}{os.environ['PATH']}"}
        if self.name == "claude":
            env |= {"ANTHROPIC_BASE_URL": self.model.url, "ANTHROPIC_API_KEY": "scripted"}
            env |= {f"DISABLE_{feature}": "1" for feature in _CLAUDE_OFF}
            env["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        if self.name == "gemini":
            env |= {"GOOGLE_GEMINI_BASE_URL": self.model.url, "GEMINI_API_KEY": "scripted"}
        return env

    def run(self, folder, prompt, *flags):
        """One headless turn that may edit files and run commands. It returns everything that the client printed."""
        with self.start(folder, *_HEADLESS[self.name], *flags) as process:
            printed, _ = process.communicate(prompt, timeout=SECONDS)
        assert process.returncode == 0, printed
        return printed

    def trust(self, folder):
        """Answer the questions of a first start in the real interface, as a person does. `claude -p` asks none."""
        if self.name == "codex":
            with Screen.open([self.binary, "--no-daemon"], folder, self.env) as screen:
                _confirm(screen, "1. Trust and continue", "1", until=lambda: "trust_level" in self._read(_CODEX_FILE))
                _confirm(screen, "2. Trust all", "2", until=lambda: "trusted_hash" in self._read(_CODEX_FILE))
        if self.name == "gemini":
            with Screen.open([self.binary, "-m", "gemini-2.5-pro"], folder, self.env) as screen:
                _confirm(screen, "1. Trust folder", "1", until=lambda: "TRUST_FOLDER" in self._read(_GEMINI_TRUST))

    @contextmanager
    def start(self, folder, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with subprocess.Popen(
            [self.binary, *arguments], cwd=folder, env=self.env, encoding="utf-8", start_new_session=True, **pipes
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def _write_launcher(self):
        command = [BINARIES[self.name]]
        if has_namespaces():
            relay = [sys.executable, "-IS", str(Path(__file__).with_name("loopback_only.py"))]
            command = [*_UNSHARE, *relay, str(self.model.port), self.model.socket_path, *command]
        self._write(f"bin/{self.name}", f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        self.binary.chmod(0o755)

    def _read(self, path):
        return (self.home / path).read_text(encoding="utf-8") if (self.home / path).exists() else ""

    def _write(self, path, text):
        (self.home / path).parent.mkdir(parents=True, exist_ok=True)
        (self.home / path).write_text(text, encoding="utf-8")
