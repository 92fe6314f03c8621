"""The MCP server and its table of tools."""

import inspect
import json
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp_types import CallToolResult, InputRequiredResult, TextContent, ToolAnnotations

from review_memory.mcp_server.approve import Approving
from review_memory.mcp_server.check import Checking
from review_memory.mcp_server.learning import Learning
from review_memory.mcp_server.recall import Journal, Rules
from review_memory.mcp_server.session import Call, Session

_INSTRUCTIONS = (
    "review-memory turns review comments and a person's corrections into rules for AGENTS.md and its kin. "
    "The order is collect, label, distill, list_proposals, approve. Only the person can admit a rule: "
    "`approve` shows them a card. Never write a rule into an instruction file yourself."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_WRITES_LOCALLY = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_REACHES_A_FORGE = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)


class _Server(MCPServer[Any]):
    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Call | None = None
    ) -> CallToolResult | InputRequiredResult:
        result = await super().call_tool(name, arguments, context)
        if isinstance(result, CallToolResult) and result.structured_content is not None:
            # The SDK writes one long line, and clients that cut long results by the line then show nothing.
            text = json.dumps(result.structured_content, indent=1, ensure_ascii=False)
            return result.model_copy(update={"content": [TextContent(type="text", text=text)]})
        return result


def build_server(folder: Path, allowed: Sequence[Path] = ()) -> MCPServer[Any]:
    session = Session(folder, tuple(allowed))
    learning, journal = Learning(session), Journal(session)
    server = _Server("review-memory", instructions=_INSTRUCTIONS, version=version("review-memory"), log_level="WARNING")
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
