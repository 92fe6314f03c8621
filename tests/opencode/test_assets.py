"""The shipped skill, commands, subagent and plugin."""

import re

import pytest
import yaml
from mcp import Client

from review_memory.collect.transcripts.typed import OUR_OPENING
from review_memory.core.harness import SHIPPED
from review_memory.mcp_server.server import build_server

COMMANDS = sorted((SHIPPED / ".opencode/commands").glob("*.md"))
SKILL = SHIPPED / "skills/pr-review-memory/SKILL.md"
SUBAGENT = SHIPPED / ".opencode/agents/review-memory-judge.md"


def parsed(file):
    _, header, body = file.read_text("utf-8").split("---\n", 2)
    return yaml.safe_load(header), body.strip()


@pytest.mark.parametrize("file", COMMANDS, ids=lambda file: file.stem)
def test_a_command_is_marked_as_ours_and_neither_runs_a_shell_nor_imports_a_file(file):
    header, body = parsed(file)
    assert header["description"]
    assert body.startswith(OUR_OPENING)
    assert body.count("$ARGUMENTS") == 1
    assert not re.search(r"!`|@\w", body)


def test_the_skill_is_valid_by_the_agent_skills_rules():
    header, body = parsed(SKILL)
    assert header.keys() <= {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
    assert header["name"] == SKILL.parent.name
    assert re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", header["name"])
    assert 0 < len(header["description"]) <= 1024
    assert len(header["compatibility"]) <= 500
    assert len(body.splitlines()) < 500


def test_the_subagent_is_denied_everything_before_its_two_tools_are_allowed():
    header, _ = parsed(SUBAGENT)
    allowed = [("review-memory_label", "allow"), ("review-memory_distill", "allow")]
    assert list(header["permission"].items()) == [("*", "deny"), *allowed]  # The last match wins.


@pytest.mark.anyio
async def test_every_tool_is_taught_and_every_tool_that_is_named_exists(clone):
    async with Client(build_server(clone.root)) as client:
        served = {tool.name for tool in (await client.list_tools()).tools}
    texts = "\n".join(parsed(file)[1] for file in (SKILL, *COMMANDS))
    called = set(re.findall(r"(?:[Cc]all|the review-memory) `(\w+)`", texts))
    assert called - served == {"question"}
    assert served <= set(re.findall(r"`(\w+)`", parsed(SKILL)[1]))


def test_the_plugin_imports_only_from_node():
    source = (SHIPPED / ".opencode/plugins/review-capture.ts").read_text("utf-8")
    assert {name.partition(":")[0] for name in re.findall(r'(?:from|import\(?|require\() ?"(.+?)"', source)} == {"node"}
