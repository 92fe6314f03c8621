"""The model that OpenCode is set up with, reached through `opencode run` with no tools and no key of our own.

It runs in an empty folder, so a repository's OpenCode config can neither redirect it nor load a plugin into it.
"""

import json
import os
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import anyio

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import json_objects
from review_memory.engines.model import CALL_SECONDS, Busy, Model, Rejected, Reply, http_failure
from review_memory.engines.programs import QUICK_SECONDS, Program, brief, open_program
from review_memory.engines.results import Usage
from review_memory.engines.stage import Json

_AGENT = "review-memory-engine"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
# OpenCode 2 offers its skill tool even when every tool is denied, and has no --pure.
_SWITCHED_OFF = ("-opencode.tool.skill", "-opencode.config.mcp", "-opencode.config.instruction")
_SET_UP = "Check that `opencode run hello` works outside this repository, or use another --engine."
_CROWDED = re.compile("database is locked|exited before reporting readiness")  # Two servers started at once.


@asynccontextmanager
async def connect_opencode(model: str = "") -> AsyncIterator[Model]:
    with open_program("opencode") as program:
        printed, problems = await program.look_up("--version")
        version = re.search(r"(\d+)\.\d+", printed)
        if not version:
            raise ReviewMemoryError(f"`opencode --version` failed ({brief(problems)}). {_SET_UP}")
        yield _OpenCode(program, model, first_generation=int(version[1]) < 2)


@dataclass(frozen=True)
class _OpenCode:
    program: Program
    model: str
    first_generation: bool

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        arguments = ["run", "--agent", _AGENT, "--title", _AGENT, "--format", "json"]
        if self.model:
            arguments.append(f"--model={self.model}")
        env = {_CONFIG: json.dumps(self._config(instructions)), "OPENCODE_DISABLE_PROJECT_CONFIG": "1"}
        if self.first_generation:
            env |= {"OPENCODE_DB": ":memory:", "OPENCODE_EXPERIMENTAL_OUTPUT_TOKEN_MAX": str(most_tokens)}
            return _reply(*await self.program.run([*arguments, "--pure"], env, CALL_SECONDS, question))
        # OpenCode 2 may keep logins in its database, so it gets the real one and the session is deleted afterwards.
        session = f"ses_{secrets.token_hex(13)}"
        try:
            arguments += ["--standalone", "--session", session]
            return _reply(*await self.program.run(arguments, env, CALL_SECONDS, question))
        finally:
            with anyio.CancelScope(shield=True), suppress(Busy):
                await self.program.run(["session", "delete", "--standalone", session], env, QUICK_SECONDS)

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
    message = brief(detail.get("message", ""))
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
