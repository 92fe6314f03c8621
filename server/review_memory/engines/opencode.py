"""The model that OpenCode is set up with, reached through `opencode run` with no tools and no key of our own.

It runs in an empty folder, so a repository's OpenCode config can neither redirect it nor load a plugin into it.
"""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.programs import find_program
from review_memory.core.text import json_objects, one_line, shorten, without_colour
from review_memory.engines.model import CALL_SECONDS, Busy, Choked, Model, Rejected, Reply, http_failure
from review_memory.engines.results import Usage
from review_memory.engines.stage import Json

_AGENT = "review-memory-engine"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
# OpenCode 2 offers its skill tool even when every tool is denied, and has no --pure.
_SWITCHED_OFF = ("-opencode.tool.skill", "-opencode.config.mcp", "-opencode.config.instruction")
_SET_UP = "Check that `opencode run hello` works outside this repository, or use another --engine."
_QUICK_SECONDS = 60
_CROWDED = re.compile("database is locked|exited before reporting readiness")  # Two servers started at once.


@asynccontextmanager
async def connect_opencode() -> AsyncIterator[Model]:
    program = find_program("opencode")
    if not program or not Path(program).is_absolute():  # Windows also looks in the current folder.
        raise ReviewMemoryError("OpenCode is not on PATH. Install it, or use --engine offline or PROVIDER:MODEL.")
    with tempfile.TemporaryDirectory(prefix="review-memory-", ignore_cleanup_errors=True) as folder:
        printed, problems = await _run([program, "--version"], folder, {}, _QUICK_SECONDS)
        version = re.search(r"(\d+)\.\d+", printed)
        if not version:
            raise ReviewMemoryError(f"`opencode --version` failed ({_brief(problems)}). {_SET_UP}")
        yield _OpenCode(program, folder, first_generation=int(version[1]) < 2)


@dataclass(frozen=True)
class _OpenCode:
    program: str
    folder: str
    first_generation: bool

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        command = [self.program, "run", "--agent", _AGENT, "--title", _AGENT, "--format", "json"]
        env = {_CONFIG: json.dumps(self._config(instructions))}
        if self.first_generation:
            env |= {"OPENCODE_DB": ":memory:", "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(most_tokens)}
            return _reply(*await _run([*command, "--pure"], self.folder, env, CALL_SECONDS, question))
        # OpenCode 2 may keep logins in its database, so it gets the real one and the session is deleted afterwards.
        session = f"ses_{secrets.token_hex(13)}"
        try:
            command += ["--standalone", "--session", session]
            return _reply(*await _run(command, self.folder, env, CALL_SECONDS, question))
        finally:
            with anyio.CancelScope(shield=True), suppress(Busy):
                await _run(
                    [self.program, "session", "delete", "--standalone", session], self.folder, env, _QUICK_SECONDS
                )

    def _config(self, instructions: str) -> Json:
        try:
            config = dict(json.loads(os.environ.get(_CONFIG) or "{}"))
        except (ValueError, TypeError):
            raise ReviewMemoryError(f"{_CONFIG} is not a plain JSON object. Correct it, or unset it.") from None
        agent = {"mode": "primary", "prompt": instructions, "permission": {"*": "deny"}}
        config |= {"agent": {_AGENT: agent}, "share": "disabled"}
        if self.first_generation:
            return config | {"mcp": {"review-memory": {"enabled": False}}}
        return config | {"plugins": [*config.get("plugins", []), *_SWITCHED_OFF]}


async def _run(command: list[str], folder: str, env: dict[str, str], seconds: int, stdin: str = "") -> tuple[str, str]:
    ours = {"PWD": folder, "OPENCODE_DISABLE_PROJECT_CONFIG": "1", "REVIEW_MEMORY_ENGINE_CALL": "1"}
    # Files, not pipes: OpenCode can exit before a pipe has drained, and its children can hold one open.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin.encode())
        given.seek(0)
        environment = {**os.environ, **ours, **env}
        async with await anyio.open_process(
            command, stdin=given, stdout=out, stderr=err, cwd=folder, env=environment, start_new_session=True
        ) as process:
            try:
                with anyio.fail_after(seconds):
                    await process.wait()
            except TimeoutError:
                raise Choked(f"OpenCode gave no answer in {seconds} seconds") from None
            finally:
                if process.returncode is None:
                    _kill_with_children(process.pid)
        out.seek(0)
        err.seek(0)
        return out.read().decode(errors="replace"), err.read().decode(errors="replace")


def _kill_with_children(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/T", "/F", "/PID", str(pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError):
            os.killpg(pid, signal.SIGKILL)


def _reply(printed: str, problems: str) -> Reply:
    texts = []
    usage = Usage()
    finish = error = None
    for event in json_objects(printed.split("\n")):
        part = event.get("part", {})
        if event.get("type") == "text":
            texts.append(part.get("text", ""))
        elif event.get("type") == "step_finish":
            usage += _usage(part.get("tokens", {}))
            finish = part.get("reason")
        elif event.get("type") == "error":
            error = event.get("error", {})
    if texts or (finish and error is None):
        return Reply("".join(texts), usage, cut_short=finish == "length")
    raise _failure(error or {"message": problems or "it printed nothing"})


def _usage(tokens: Json) -> Usage:
    cache = tokens.get("cache", {})
    return Usage(
        input_tokens=tokens.get("input", 0) + cache.get("write", 0),
        cached_tokens=cache.get("read", 0),
        output_tokens=tokens.get("output", 0),
        reasoning_tokens=tokens.get("reasoning", 0),
    )


def _failure(error: Json) -> Exception:
    """OpenCode 1 reports `{name, data: {message, statusCode}}`, and OpenCode 2 `{type, message, status}`."""
    detail = error.get("data", error)
    message = _brief(detail.get("message", ""))
    kind = str(error.get("name") or error.get("type")).lower()
    if "overflow" in kind:
        return http_failure("OpenCode", 413, message, _SET_UP)
    status = detail.get("statusCode") or detail.get("status")
    if status:
        return http_failure("OpenCode's model", status, message, "Run `opencode auth login`.")
    if "filter" in kind:
        return Rejected(message)
    if detail.get("isRetryable") or "transport" in kind or _CROWDED.search(message):
        return Busy(message)
    return ReviewMemoryError(f"OpenCode failed ({message or kind}). {_SET_UP}")


def _brief(text: str) -> str:
    return shorten(one_line(without_colour(text)), 200)
