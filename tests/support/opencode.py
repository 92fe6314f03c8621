"""Either real OpenCode binary, offline, with a private home and a loopback model.

`eval "$(.ci/install-opencode)"` installs both and sets the variables read below. Without them the tests skip.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.tmux import Screen

BINARIES = {generation: os.environ.get(f"REVIEW_MEMORY_OPENCODE_{generation}") for generation in (1, 2)}
SECONDS = 240  # Only a hang takes this long.

_OFF = ("MODELS_FETCH", "AUTOUPDATE", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "FREE_MODELS")
_LOCAL_PROBES = [f"-opencode.provider.{name}" for name in ("ollama", "lmstudio", "vllm")]
_LIMIT = {"limit": {"context": 200_000, "output": 4000}}


def both_generations(test):
    """Run a test once for each binary, passed as `generation`."""
    return pytest.mark.opencode(pytest.mark.parametrize("generation", [1, 2], ids=["v1", "v2"])(test))


@dataclass
class OpenCode:
    generation: int
    home: Path
    is_shared: bool = False

    @classmethod
    def create(cls, generation, home, base_url):
        """`base_url` ends in /v1. The model `mock/m` gets write and edit tools, `mock/gpt-5` the patch tool."""
        if not BINARIES[generation]:
            pytest.skip(f"REVIEW_MEMORY_OPENCODE_{generation} is not set")
        assert shutil.which("rg"), "Install ripgrep, or OpenCode will try to download it."
        made = cls(generation, home)
        made.binary.parent.mkdir(parents=True, exist_ok=True)
        made.binary.symlink_to(Path(BINARIES[generation]).resolve())
        made.config_dir.mkdir(parents=True, exist_ok=True)
        (made.config_dir / "opencode.json").write_text(json.dumps(made._config(base_url)), encoding="utf-8")
        return made

    @property
    def binary(self):
        return self.home / "bin" / "opencode"

    @property
    def config_dir(self):
        return self.home / ".config" / "opencode"

    @property
    def env(self):
        """What to add to an environment, so that `opencode` is this binary and stays offline."""
        folders = {"CONFIG": ".config", "DATA": ".local/share", "STATE": ".local/state"}
        return {
            "HOME": str(self.home),
            "PATH": f"{self.binary.parent}{os.pathsep}{os.environ['PATH']}",
            "npm_config_offline": "true",
            "XDG_CACHE_HOME": str(self._cache()),
            **{f"XDG_{kind}_HOME": str(self.home / folder) for kind, folder in folders.items()},
            **{f"OPENCODE_DISABLE_{feature}": "1" for feature in _OFF},
        }

    def run(self, folder, prompt, *flags, env=None):
        """One headless turn. It returns everything that OpenCode printed."""
        command = [self.binary, "run", *self._private(), "--title", "test", *flags]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        environment = {**os.environ, **self.env, "PWD": str(folder), **(env or {})}
        with subprocess.Popen(
            command, cwd=folder, env=environment, encoding="utf-8", start_new_session=True, **pipes
        ) as process:
            try:
                printed, _ = process.communicate(prompt, timeout=SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        assert process.returncode == 0, printed
        return printed

    @contextmanager
    def tui(self, folder, *flags):
        """The real interface on an 80 by 24 terminal, ready for a prompt."""
        command = [self.binary, *self._private(), *flags]
        with Screen.open(command, folder, {**os.environ, **self.env, "PWD": str(folder)}) as screen:
            screen.wait_for("Ask anything", "m mock")  # Until it names the model, Enter is lost.
            yield screen

    @contextmanager
    def shared_service(self):
        """Inside the block OpenCode 2 uses its background service, as it does by default, on a port of its own."""
        if self.generation == 1:
            yield
            return
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._service("set", "port", str(port))
        self.is_shared = True
        try:
            yield
        finally:
            self.is_shared = False
            self._service("stop")

    def _service(self, *args):
        command, env = [self.binary, "service", *args], {**os.environ, **self.env}
        subprocess.run(command, cwd=self.home, env=env, stdin=subprocess.DEVNULL, check=True, timeout=SECONDS)

    def _private(self):
        return ["--standalone"] if self.generation == 2 and not self.is_shared else []

    def _cache(self):
        """Private, except for the secret scanner's compiled rules, which take seconds to make."""
        cache = self.home / ".cache"
        cache.mkdir(exist_ok=True)
        for shared in Path(os.environ.get("XDG_CACHE_HOME", cache)).glob("kingfisher*"):
            with suppress(FileExistsError):
                (cache / shared.name).symlink_to(shared)
        return cache

    def _config(self, base_url):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": base_url, "apiKey": "x"},
            "models": {"m": _LIMIT, "gpt-5": _LIMIT},
        }
        return {
            "model": "mock/m",
            "small_model": "mock/m",
            "enabled_providers": ["mock"],
            "provider": {"mock": provider},
            "autoupdate": False,
            "share": "disabled",
            "lsp": False,
            "formatter": False,
            **({"plugins": _LOCAL_PROBES} if self.generation == 2 else {}),
        }
