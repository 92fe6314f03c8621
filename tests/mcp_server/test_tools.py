import json
import os
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from review_memory.journal.ratings import ratings
from review_memory.mcp_server.server import build_server
from tests.support import records
from tests.support.clone import COMMAND
from tests.support.rules import admit

pytestmark = pytest.mark.anyio

SCHEMAS = Path(__file__).with_name("schemas")


@pytest.fixture
def sample(pytestconfig):
    return pytestconfig.rootpath / "examples/reviews.jsonl"


async def call(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def error_of(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error
    return result.content[0].text


async def test_tool_schemas_match_their_snapshots(clone, pytestconfig):
    async with Client(build_server(clone.root)) as client:
        tools = (await client.list_tools()).tools
    current = {tool.name: tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools}
    if pytestconfig.getoption("--update-schemas"):
        SCHEMAS.mkdir(exist_ok=True)
        for name, schema in current.items():
            (SCHEMAS / f"{name}.json").write_text(json.dumps(schema, indent=1) + "\n", encoding="utf-8")
    assert current == {file.stem: json.loads(file.read_bytes()) for file in SCHEMAS.glob("*.json")}


async def test_an_agent_drives_every_step_but_the_approval(connect, clone, sample):
    async with connect(allowed=[sample.parent]) as client:
        assert (await call(client, "collect", sources=[str(sample)]))["new"] == 29
        packet = await call(client, "label")
        money = [item["id"] for item in packet["items"] if "`Decimal`" in item["text"]]
        lesson = {"labels": [{"label": "rule", "evidence": "`Decimal` for money"}], "confidence": 0.9}
        answers = {
            "packet": packet["packet"],
            "noise": [item["id"] for item in packet["items"] if item["id"] not in money],
            "labeled": [{"item": name, "lesson": "Hold money in `Decimal`.", **lesson} for name in money],
        }
        labelled = await call(client, "label", answers=json.dumps(answers))  # Models often send an object as text.
        assert (labelled["accepted"], labelled["packet"]) == (29, None)

        packet = await call(client, "distill")
        [group] = packet["groups"]
        rule = {
            "group": group["id"],
            "rule_text": "Hold money in `Decimal`, never `float`.",
            "evidence_refs": [item["id"] for item in group["items"]],
            "scope": "repository",
            "confidence": 0.9,
            "rationale": "Floats lose cents.",
        }
        await call(client, "distill", answers={"packet": packet["packet"], "rules": [rule]})
        [proposal] = (await call(client, "list_proposals"))["proposals"]
        assert sorted(proposal["evidence_refs"]) == sorted(money)
        assert (await call(client, "approve", proposal_id=proposal["candidate_id"]))["outcome"] == "needs_human"
    assert clone.git("status", "--porcelain") == clone.git("branch", "--list", "memory-rule/*") == ""


async def test_collect_reads_nothing_outside_the_repository(connect, clone, sample, store):
    (clone.root / "link.jsonl").symlink_to(sample)
    async with connect() as client:
        for source in (str(sample), "link.jsonl", os.path.relpath(sample, clone.root)):
            assert "outside" in await error_of(client, "collect", sources=[source])
        assert store.index.count("items") == 0
        shutil.copy(sample, clone.root / "inside.jsonl")
        assert (await call(client, "collect", sources=["inside.jsonl"]))["new"] == 29


async def test_errors_tell_a_model_what_to_do(connect):
    async with connect() as client:
        assert "There is no proposal 'nope'" in await error_of(client, "approve", proposal_id="nope")
        assert "without answers" in await error_of(client, "label", answers={"packet": "stale"})


async def test_pages_stay_small_and_miss_nothing(connect, store):
    items = [records.item(number) for number in range(1, 100)]
    store.proposals.put_many(records.proposal(f"Rule {n}: {'長' * 400}", items=items, rank=n) for n in range(40))
    seen, offset = [], 0
    async with connect() as client:
        while offset is not None:
            result = await client.call_tool("list_proposals", {"limit": 50, "offset": offset})
            text = result.content[0].text
            assert len(text.encode()) < 40_000
            assert 10 < text.count("\n") < 2000
            seen += [entry["rule_text"].partition(":")[0] for entry in result.structured_content["proposals"]]
            offset = result.structured_content["next_offset"]
    assert seen == [f"Rule {n}" for n in range(39, -1, -1)]


async def test_the_real_command_serves_over_stdio_and_reports_progress(clone, sample):
    beats = []

    async def on_progress(*beat):
        beats.append(beat)

    arguments = [*COMMAND[1:], "serve", "--allow", str(sample.parent)]
    server = StdioServerParameters(command=COMMAND[0], args=arguments, cwd=clone.root, env=dict(os.environ))
    async with Client(server, mode="legacy") as client:
        result = await client.call_tool("collect", {"sources": [str(sample)]}, progress_callback=on_progress)
    assert result.structured_content["new"] == 29
    assert beats[-1][2] == "32 read"
    assert beats[-1][:2] == pytest.approx((32, 32), abs=0.1)
    assert all(earlier[0] < later[0] for earlier, later in pairwise(beats))


async def test_recall_and_search_stay_small_whatever_is_asked(connect, clone, store):
    record = store.rules.get(admit(store, "Use tabs."))
    store.rules.put_many(record.model_copy(update={"id": f"r{n}"}) for n in range(400))
    lines = "".join(f"- {'長' * n} <!-- rule:r{n} -->\n" for n in range(1, 400))
    clone.write({"AGENTS.md": lines, ".agent-memory/config.toml": "[rules]\nrecall_tokens = 1000000\n"})
    items = [records.item(number) for number in range(1, 101)]
    store.items.put_many(item.model_copy(update={"raw_text": f"tabs {'long_' * 3}{'é' * 400}"}) for item in items)
    async with connect() as client:
        recalled = await client.call_tool("recall", {})
        found = await client.call_tool("memory_search", {"words": "tabs", "limit": 100})
    assert all(30_000 < len(result.content[0].text.encode()) < 40_000 for result in (recalled, found))
    assert len(recalled.structured_content["rules"]) + recalled.structured_content["omitted"] == 399


async def test_a_rating_belongs_to_the_conversation_that_the_call_names(connect, store):
    async with connect() as client:
        await client.call_tool("rate", {"rating": 8}, meta={"ai.opencode/sessionID": "ses_1"})
    assert [rating.session_id for rating in ratings(store).all()] == ["ses_1"]


@pytest.mark.parametrize("scope", ["src/**", '["src/**"]', ["src/**"]])
async def test_a_list_may_arrive_as_one_value_or_as_json_text(connect, scope):
    async with connect() as client:
        assert (await call(client, "remember", text="Validate every payload.", scope=scope))["scope"] == ["src/**"]
