"""The model that Codex is signed in to, reached through `codex exec` with no tools and no key of our own.

Codex has no one switch for its tools. They come from its features, its MCP servers and its catalogue of models, so each
of those is listed and turned off. The read-only sandbox stands behind that.
"""

import json
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.text import json_objects
from review_memory.engines.choice import Engine
from review_memory.engines.model import CALL_SECONDS, Busy, Limits, Model, Rejected, Reply, TooLarge, http_failure
from review_memory.engines.programs import Program, brief, open_program, without_mentions
from review_memory.engines.results import Usage
from review_memory.engines.stage import Form, Json

_OLDEST_VERSION = (0, 177)  # No earlier version was shown to leave the model without tools.
_EXEC = ("exec", "--json", "--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only")
_SETTINGS = (
    "approval_policy=never",
    "web_search=disabled",
    "agents.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    "tools.update_plan.enabled=false",
    "skills.include_instructions=false",
    "include_permissions_instructions=false",
    "include_environment_context=false",
    "project_root_markers=[]",
    "project_doc_max_bytes=0",
    "notify=[]",
)
# Only what signs in or reaches the network stays on, so a feature that a later version adds is off too.
_KEPT_FEATURES = re.compile(r"auth_storage|identity|system_proxy|request_compression")
_FEATURE_ON = re.compile(r"^(\w+)\s+(?!\s|removed|deprecated).*\btrue\s*$", re.MULTILINE)
_NO_TOOLS: Json = {
    "shell_type": "disabled",
    "apply_patch_tool_type": None,
    "tool_mode": "direct",
    "multi_agent_version": "disabled",
    "experimental_supported_tools": [],
    "supports_search_tool": False,
}
_WORDS_ONLY = ("agent_message", "reasoning", "error")
_SIGN_IN = "Run `codex login`."


@asynccontextmanager
async def connect_codex(engine: Engine, form: Form | None = None) -> AsyncIterator[Model]:
    with open_program("codex") as program:
        await _check_version(program)
        flags = [f"-c{setting}" for setting in _SETTINGS]
        flags += await _features_off(program)
        flags += await _servers_off(program, flags)
        flags.append(await _catalogue_without_tools(program))
        if form and form.low_effort:
            flags.append("-cmodel_reasoning_effort=low")
        arguments = [*_EXEC, *flags]
        if engine.model:
            arguments.append(f"--model={engine.model}")
        yield _Codex(program, arguments)


@dataclass(frozen=True)
class _Codex:
    program: Program
    arguments: list[str]
    limits = Limits(reasons=True)

    async def ask(self, instructions: str, question: str, most_tokens: int) -> Reply:
        """Codex takes no output limit."""
        prompt = self.program.file_holding(instructions)
        arguments = [*self.arguments, "-c", f"model_instructions_file={prompt}", "-"]
        return _reply(*await self.program.run(arguments, {}, CALL_SECONDS, without_mentions(question, "$")))


async def _check_version(program: Program) -> None:
    printed, problems = await program.look_up("--version")
    version = re.search(r"(\d+)\.(\d+)", printed)
    if not version:
        raise _unconfined("`codex --version` failed", problems)
    if (int(version[1]), int(version[2])) < _OLDEST_VERSION:
        raise _unconfined("it is older than {}.{}".format(*_OLDEST_VERSION), printed)


async def _features_off(program: Program) -> list[str]:
    printed, problems = await program.look_up("-c", "project_root_markers=[]", "features", "list")
    if "shell_tool" not in printed:
        raise _unconfined("`codex features list` failed", problems)
    return [f"--disable={name}" for name in _FEATURE_ON.findall(printed) if not _KEPT_FEATURES.search(name)]


async def _servers_off(program: Program, flags: list[str]) -> list[str]:
    names = await _enabled_servers(program, flags)
    if not names:
        return []
    entries = ",".join(f"{json.dumps(name, ensure_ascii=False)}={{enabled=false}}" for name in names)
    off = [f"-cmcp_servers={{{entries}}}"]
    if left := await _enabled_servers(program, [*flags, *off]):
        raise _unconfined("an MCP server stays on", ", ".join(left))
    return off


async def _enabled_servers(program: Program, flags: list[str]) -> list[str]:
    printed, problems = await program.look_up(*flags, "mcp", "list", "--json")
    try:
        return [server["name"] for server in json.loads(printed) if server["enabled"]]
    except (ValueError, KeyError, TypeError):
        raise _unconfined("`codex mcp list` failed", problems) from None


async def _catalogue_without_tools(program: Program) -> str:
    printed, problems = await program.look_up("-c", "project_root_markers=[]", "debug", "models")
    try:
        models = [model | _NO_TOOLS for model in json.loads(printed)["models"]]
    except (ValueError, KeyError, TypeError):
        raise _unconfined("`codex debug models` failed", problems) from None
    catalogue = program.file_holding(json.dumps({"models": models}))
    return f"-cmodel_catalog_json={catalogue}"


def _unconfined(why: str, detail: str) -> ReviewMemoryError:
    return ReviewMemoryError(
        f"Codex is not used, since its tools cannot be turned off: {why} ({_last_words(detail)}). "
        "Update or mend it, or use another --engine."
    )


def _last_words(problems: str) -> str:
    return brief(" ".join(line for line in problems.split("\n") if not line.startswith("WARNING")))


def _reply(printed: str, problems: str) -> Reply:
    text = ""
    for event in json_objects(printed.split("\n")):
        item = event.get("item")
        if item and item.get("type") not in _WORDS_ONLY:
            raise _unconfined("the model reached one", str(item.get("type")))
        if item and item["type"] == "agent_message":
            text = item.get("text", "")
        elif event.get("type") == "turn.completed":
            return Reply(text, _usage(event.get("usage", {})))
        elif event.get("type") == "turn.failed":
            raise _failure(brief(event.get("error", {}).get("message", "")))
    cause = _last_words(problems) or "it printed nothing"
    raise ReviewMemoryError(f"Codex failed ({cause}). Check that `codex exec hello` works.")


def _usage(tokens: Json) -> Usage:
    cached, reasoning = tokens.get("cached_input_tokens", 0), tokens.get("reasoning_output_tokens", 0)
    return Usage(
        input_tokens=max(0, tokens.get("input_tokens", 0) - cached),
        cached_tokens=cached,
        output_tokens=max(0, tokens.get("output_tokens", 0) - reasoning),
        reasoning_tokens=reasoning,
    )


def _failure(message: str) -> Exception:
    """Codex gives only words."""
    if re.search(r"usage limit|quota", message, re.IGNORECASE):
        return ReviewMemoryError(f"Codex is at its limit ({message}). Finished work is saved.")
    if status := re.search(r"status:? (\d{3})\b", message):
        return http_failure("Codex's model", int(status[1]), message, _SIGN_IN)
    if re.search(r"context.(?:window|length)|max_output_tokens", message):
        return TooLarge(message)
    if re.search(r"disconnected|connection|high demand|capacity|timed out|sending request", message, re.IGNORECASE):
        return Busy(message)
    if re.search(r"(?:sign|log) ?in", message, re.IGNORECASE):
        return ReviewMemoryError(f"Codex is not signed in ({message}). {_SIGN_IN}")
    return Rejected(message)
