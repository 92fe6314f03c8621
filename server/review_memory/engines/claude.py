"""The model that Claude Code is signed in to, reached through `claude -p` with no tools and no key of our own."""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from review_memory.core.errors import ReviewMemoryError
from review_memory.engines.choice import Engine
from review_memory.engines.model import CALL_SECONDS, Busy, Limits, Model, Rejected, Reply, TooLarge, http_failure
from review_memory.engines.programs import Program, brief, open_program, without_mentions
from review_memory.engines.results import Usage
from review_memory.engines.stage import Form, Json

# A version that does not know one of these refuses to start, so none is ever ignored.
_CONFINED = (
    *("--tools", ""),
    *("--setting-sources", "user"),  # They may hold the sign-in and the model.
    *("--max-turns", "1"),
    "--safe-mode",  # No hook, plugin, skill or CLAUDE.md, the person's own included.
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
)
_ENVIRONMENT = {
    "CLAUDECODE": "",  # Some versions refuse to start inside another session.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",  # The packet loop retries, and counts every call.
}
_SIGN_IN = "Run `claude auth login`."
_PLAN_SPENT = re.compile(r"(?:hit|reached) your .*limit|usage limit|credit balance", re.IGNORECASE)
_PASSING = re.compile(r"connect|timed out|overloaded", re.IGNORECASE)


@asynccontextmanager
async def connect_claude(engine: Engine, form: Form | None = None) -> AsyncIterator[Model]:
    arguments = ["-p", "--output-format", "json", *_CONFINED]
    if engine.model:
        arguments.append(f"--model={engine.model}")
    if form and form.low_effort:
        arguments += ["--effort", "low"]
    with open_program("claude") as program:
        yield _Claude(program, arguments)


@dataclass(frozen=True)
class _Claude:
    program: Program
    arguments: list[str]
    limits = Limits(reasons=True)

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        prompt = self.program.file_holding(instructions)
        arguments = [*self.arguments, "--system-prompt-file", str(prompt)]
        env = _ENVIRONMENT | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(most_tokens)}
        return _reply(*await self.program.run(arguments, env, CALL_SECONDS, without_mentions(question, "@")))


def _reply(printed: str, problems: str) -> Reply:
    result = _result(printed)
    if result is None:
        raise ReviewMemoryError(
            f"Claude Code failed ({brief(problems or printed) or 'it printed nothing'}). "
            "Run `claude update`, and check that `claude -p hello` works."
        )
    text, usage = str(result.get("result") or ""), _usage(result.get("usage") or {})
    if result.get("stop_reason") == "max_tokens" or (result.get("is_error") and "output token maximum" in text):
        return Reply("", usage, cut_short=True)
    if result.get("subtype") == "error_max_turns":  # The model called a tool instead of answering.
        return Reply("", usage)
    if result.get("is_error"):
        raise _failure(result, brief(text or str(result.get("errors") or problems)))
    return Reply(text, usage)


def _result(printed: str) -> Json | None:
    """One object, or with the person's `verbose` setting the last of a list."""
    try:
        last = json.loads(printed.strip().rpartition("\n")[2])
    except ValueError:
        return None
    if isinstance(last, list) and last:
        last = last[-1]
    return last if isinstance(last, dict) and last.get("type") == "result" else None


def _usage(tokens: Json) -> Usage:
    reasoning = (tokens.get("output_tokens_details") or {}).get("thinking_tokens", 0)
    return Usage(
        input_tokens=tokens.get("input_tokens", 0) + tokens.get("cache_creation_input_tokens", 0),
        cached_tokens=tokens.get("cache_read_input_tokens", 0),
        output_tokens=max(0, tokens.get("output_tokens", 0) - reasoning),
        reasoning_tokens=reasoning,
    )


def _failure(result: Json, message: str) -> Exception:
    if _PLAN_SPENT.search(message):
        return ReviewMemoryError(f"Claude Code is at its limit ({message}). Finished work is saved.")
    if status := result.get("api_error_status"):
        return http_failure("Claude Code's model", status, message, _SIGN_IN)
    if "login" in message:
        return ReviewMemoryError(f"Claude Code is not signed in. {_SIGN_IN}")
    if "too long" in message:
        return TooLarge(message)
    if result.get("stop_reason") == "refusal":
        return Rejected(message)
    if _PASSING.search(message):
        return Busy(message)
    return ReviewMemoryError(f"Claude Code failed ({message}). Check that `claude -p hello` works.")
