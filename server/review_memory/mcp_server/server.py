"""The MCP server and its table of tools."""

import inspect
import json
from collections.abc import Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp_types import CallToolResult, InputRequiredResult, TextContent, Tool, ToolAnnotations

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.git import Repository
from review_memory.guard.pulse import take_mark
from review_memory.mcp_server.approve import Approving
from review_memory.mcp_server.check import Checking
from review_memory.mcp_server.learning import Learning
from review_memory.mcp_server.recall import Journal, Rules
from review_memory.mcp_server.session import Call, Session, client_name

_INSTRUCTIONS = (
    "review-memory turns review comments and a person's corrections into rules for AGENTS.md and its kin. "
    "The order is collect, label, distill, list_proposals, approve. Only the person can admit a rule: "
    "`approve` shows them a card. Never write a rule into an instruction file yourself."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES_LOCALLY = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_REACHES_A_FORGE = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)

_CODEX = "codex-mcp-client"
_HOOKED_CLIENTS = {"claude-code": "claude", _CODEX: "codex", "gemini-cli-mcp-client": "gemini"}
_GUARD_OFF = (
    "Tell the person: review-memory's hook did not see this call, so nothing may be guarding instruction files. "
    "They should run `review-memory init --client {}` and `review-memory doctor`, then start a new session."
)
_FOR_THE_JUDGE = ("label", "distill")  # A subagent passes no warning on.


class _Server(MCPServer[Any]):
    folder: Path

    async def list_tools(self) -> list[Tool]:
        tools = []
        for tool in await super().list_tools():
            output = tool.output_schema
            if output and "properties" in output and tool.name not in _FOR_THE_JUDGE:
                output = output | {"properties": output["properties"] | {"guard_warning": {"type": "string"}}}
            tools.append(tool.model_copy(update={"input_schema": _lean(tool.input_schema), "output_schema": output}))
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Call | None = None
    ) -> CallToolResult | InputRequiredResult:
        client = client_name(context)
        is_resumed = context is not None and context.request_state is not None  # The hook saw only its start.
        warning = None if is_resumed else self._guard_warning(client)
        result = await super().call_tool(name, arguments, context)
        if not isinstance(result, CallToolResult) or result.structured_content is None:
            return result
        fields = result.structured_content
        if warning and name not in _FOR_THE_JUDGE:
            fields = {"guard_warning": warning, **fields}
        # The SDK writes one long line, and clients that cut long results by the line then show nothing.
        text = json.dumps(fields, indent=1, ensure_ascii=False)
        if client == _CODEX:  # Its model gets both copies, and they are cut in the middle at 10,000 tokens.
            text = "The result is in `structuredContent`."
        content = [TextContent(type="text", text=text)]
        return result.model_copy(update={"content": content, "structured_content": fields})

    def _guard_warning(self, client: str) -> str | None:
        hooked = _HOOKED_CLIENTS.get(client)
        with suppress(ReviewMemoryError):  # The tool itself says that there is no repository.
            if hooked and not take_mark(Repository.discover(self.folder), hooked):
                return _GUARD_OFF.format(hooked)
        return None


def _lean(schema: dict[str, Any]) -> dict[str, Any]:
    """Without the titles and empty defaults that pydantic adds, since every request to the model repeats them."""
    lean = {key: value for key, value in schema.items() if key != "title"}
    if lean.get("default") in (None, "", 0, [], ()):
        lean.pop("default", None)
    for key in ("properties", "$defs"):
        if key in lean:
            lean[key] = {name: _lean(each) for name, each in lean[key].items()}
    return lean


def build_server(folder: Path, allowed: Sequence[Path] = ()) -> MCPServer[Any]:
    session = Session(folder, tuple(allowed))
    learning, journal = Learning(session), Journal(session)
    server = _Server("review-memory", instructions=_INSTRUCTIONS, version=version("review-memory"), log_level="WARNING")
    server.folder = folder
    # A tool's docstring goes out with every request to the model. The skill and the packets say the rest.
    for tool, hints in (
        (learning.collect, _REACHES_A_FORGE),
        (learning.label, _WRITES_LOCALLY),
        (learning.distill, _WRITES_LOCALLY),
        (learning.list_proposals, _READS),
        (learning.remember, _WRITES_LOCALLY),
        (Approving(session).approve, _REACHES_A_FORGE),
        (Rules(session).recall, _READS),
        (Checking(session).check, _REACHES_A_FORGE),
        (journal.memory_search, _READS),
        (journal.rate, _WRITES_LOCALLY),
    ):
        server.add_tool(tool, description=inspect.getdoc(tool), annotations=hints)
    return server
