"""Starting the real programs, as a client would. Each probe raises ReviewMemoryError with what went wrong."""

import io
import json
import os
import re
import secrets
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import shorten, without_colour

_SERVER_SECONDS = 30  # OpenCode waits no longer.
_OPENCODE_SECONDS = 120
_BRIDGE_SECONDS = 20
_HANDSHAKE = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "doctor", "version": "1"}}
_NO_DOWNLOADS = {
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
    "npm_config_offline": "true",
}


def server_tools(program: str, root: Path) -> list[str]:
    """The MCP library takes longer to import than these three messages take to write."""
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [program, "serve"], cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        ) as server,
    ):
        deadline = threading.Timer(_SERVER_SECONDS, server.kill)
        deadline.start()
        try:
            _exchange(server, {"id": 1, "method": "initialize", "params": _HANDSHAKE})
            _exchange(server, {"method": "notifications/initialized"})
            return [tool["name"] for tool in _exchange(server, {"id": 2, "method": "tools/list"})["tools"]]
        except (OSError, ValueError, KeyError, TypeError):
            raise ReviewMemoryError(f"`review-memory serve` did not list its tools{_last_words(log)}") from None
        finally:
            deadline.cancel()
            server.kill()
            with suppress(OSError):
                server.communicate()


def _exchange(server: "subprocess.Popen[bytes]", message: dict[str, object]) -> Any:
    assert server.stdin and server.stdout
    server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
    server.stdin.flush()
    if "id" not in message:  # A notification gets no reply.
        return None
    while True:
        reply = json.loads(server.stdout.readline())
        if reply.get("id") == message["id"]:
            return reply["result"]


def opencode_version(program: str, root: Path) -> tuple[int, ...]:
    printed = _run_opencode(program, root, ("--version",), {})
    if found := re.search(r"(\d+)\.(\d+)\.(\d+)", printed):
        return tuple(map(int, found.groups()))
    raise ReviewMemoryError("`opencode --version` printed no version")


def plugin_reaches_bridge(program: str, root: Path, generation: int) -> bool:
    """The plugin greets the bridge as it loads, and the bridge then touches a file that we name."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        sign = Path(folder) / "loaded"
        env = {"REVIEW_MEMORY_PROBE": str(sign)}
        if generation == 1:
            _run_opencode(program, root, ("debug", "config"), env)
            return _wait_for(sign.exists, _BRIDGE_SECONDS)
        with _private_server(program, root, env, Path(folder) / "log") as has_loaded_plugins:
            if not _wait_for(has_loaded_plugins, _OPENCODE_SECONDS):
                raise ReviewMemoryError(f"`opencode serve` did not load its plugins in {_OPENCODE_SECONDS} seconds")
            return _wait_for(sign.exists, _BRIDGE_SECONDS)


@contextmanager
def _private_server(program: str, root: Path, env: dict[str, str], log: Path) -> Iterator[Callable[[], bool]]:
    """OpenCode 2's one-shot commands give plugins five seconds, which a busy machine overruns."""
    password = secrets.token_hex(16)
    command = [program, "serve", "--hostname", "127.0.0.1", "--port", "0"]
    environment = _environment(root, {**env, "OPENCODE_SERVER_PASSWORD": password})
    with log.open("wb") as output:
        server = subprocess.Popen(
            command, cwd=root, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )

    def has_loaded_plugins() -> bool:
        printed = log.read_bytes()
        if server.poll() is not None:
            raise ReviewMemoryError(f"`opencode serve` failed{_last_words(io.BytesIO(printed))}")
        address = re.search(rb"listening on (http://127\.0\.0\.1:\d+)\s", printed)
        return address is not None and _lists_agents(address[1].decode(), password)

    try:
        yield has_loaded_plugins
    finally:
        _stop(server)


def _lists_agents(address: str, password: str) -> bool:
    """The list waits for the plugins, since they may add to it."""
    import httpx2

    try:
        reply = httpx2.get(f"{address}/api/agent", auth=("opencode", password), trust_env=False, timeout=30)
    except httpx2.TransportError:
        return False
    if reply.status_code not in (200, 503):
        raise ReviewMemoryError(f"`opencode serve` answered HTTP {reply.status_code}")
    return reply.status_code == 200


def _stop(server: "subprocess.Popen[bytes]") -> None:
    if os.name == "nt":  # The command is a batch file there, and the server is its child.
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(server.pid)], capture_output=True)
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(_BRIDGE_SECONDS)
    server.kill()
    server.wait()


def _wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.1)
    return True


def _environment(root: Path, extra: dict[str, str]) -> dict[str, str]:
    return {**os.environ, **_NO_DOWNLOADS, "PWD": str(root), **extra}


def _run_opencode(program: str, root: Path, arguments: tuple[str, ...], env: dict[str, str]) -> str:
    named = f"`opencode {' '.join(arguments)}`"
    # Files, not pipes: a child that outlives OpenCode would hold a pipe open.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as log:
        try:
            done = subprocess.run(
                [program, *arguments],
                cwd=root,
                env=_environment(root, env),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=log,
                timeout=_OPENCODE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise ReviewMemoryError(f"{named} did not finish in {_OPENCODE_SECONDS} seconds") from None
        except OSError as error:
            raise ReviewMemoryError(f"{named} did not start ({error.strerror})") from None
        if done.returncode:
            raise ReviewMemoryError(f"{named} failed{_last_words(log)}")
        output.seek(0)
        return output.read().decode(errors="replace")


def _last_words(log: IO[bytes]) -> str:
    log.seek(0)
    lines = without_colour(log.read().decode(errors="replace")).strip().splitlines()
    return f": {shorten(lines[-1].strip(), 200)}" if lines else ""
