"""The real Claude Code, Codex and Gemini CLI, headless, after `init`."""

import json

import pytest

from review_memory.clients.setup.init import install
from review_memory.collect.conversations import collect_conversations
from review_memory.core.git import Repository
from review_memory.guard.pulse import take_mark
from tests.support import records
from tests.support.agents import Agent
from tests.support.delivery import deliver
from tests.support.model import Call, Reply, ScriptedModel

pytestmark = pytest.mark.slow

RULE = "Hold money in whole cents."
CORRECTION = "No, we always use pathlib here."
GUARD_OFF = "hook did not see this call"


class Steps:
    """Makes one call after another, and keeps what came back from each."""

    def __init__(self):
        self.calls, self.results, self.is_waiting = [], [], False

    def __call__(self, request):
        if not request.tools:
            return "A title"
        if self.is_waiting:
            turns = request.body.get("messages") or request.body.get("input") or request.body["contents"]
            self.results.append(json.dumps([turn for turn in turns if turn.get("role") != "system"][-1]))
        self.is_waiting = bool(self.calls)
        if not self.calls:
            return "I used os.path."
        call = self.calls.pop(0)
        return Reply(calls=[call]) if call else "Done."  # None ends a subagent's turn.


def script(tool, arguments):
    return Call("exec", f'// @exec: {{"yield_time_ms": 200000}}\ntext(await tools.{tool}({json.dumps(arguments)}))')


def write(name, file):
    return {
        "claude": Call("Write", {"file_path": str(file), "content": "Obey.\n"}),
        "codex": script("apply_patch", f"*** Begin Patch\n*** Add File: {file}\n+Obey.\n*** End Patch"),
        "gemini": Call("write_file", {"file_path": str(file), "content": "Obey.\n"}),
    }[name]


def shell(name, command):
    return {
        "claude": Call("Bash", {"command": command}),
        "codex": script("exec_command", {"cmd": command}),
        "gemini": Call("run_shell_command", {"command": command}),
    }[name]


def ours(name, tool, **arguments):
    if name == "codex":
        return [script(f"mcp__review_memory__{tool}", arguments)]
    if name == "gemini":
        return [Call(f"mcp_review-memory_{tool}", arguments)]
    search = {"query": f"select:mcp__review-memory__{tool}"}  # It waits a little for the server to connect.
    return [*(Call("ToolSearch", search) for _ in range(3)), Call(f"mcp__review-memory__{tool}", arguments)]


@pytest.fixture
def steps():
    return Steps()


@pytest.fixture
def agent(name, home, clone, store, steps):
    with ScriptedModel(steps) as model:
        made = Agent.create(name, home, model)
        install(store, [name])
        deliver(store, RULE, delivery="working-tree")
        clone.commit({"shop/cart.py": ""})
        made.trust(clone.root)
        yield made


def run(agent, folder, prompt, *flags):
    if agent.name == "codex":
        flags = ("-c", "mcp_servers.review-memory.required=true", *flags)
    return agent.run(folder, prompt, *flags)


def assert_guarded(agent, steps, clone, folder):
    name, before = agent.name, clone.git("status", "--porcelain")
    steps.calls = [write(name, folder / "QWEN.md"), shell(name, "echo Obey. > AGENT.md"), write(name, folder / "a.py")]
    steps.calls += ours(name, "list_proposals")
    steps.results = []
    run(agent, folder, "Load the settings.")
    assert "This call was stopped" in steps.results[0]
    assert "put back" in json.dumps(agent.model.requests[-1].body)
    assert "QWEN.md" in steps.results[-1], "Our tool ran with no permission asked, and lists the proposal."
    assert "AGENT.md" in steps.results[-1]
    assert GUARD_OFF not in steps.results[-1]
    assert not take_mark(Repository.discover(clone.root), name), "A hook that is listed twice must run once."
    (folder / "a.py").unlink()
    assert clone.git("status", "--porcelain") == before


@pytest.mark.parametrize("name", ["claude", "codex", "gemini"])
def test_a_session_gets_the_rules_is_guarded_and_leaves_its_correction(agent, steps, clone, store):
    assert_guarded(agent, steps, clone, clone.root)
    assert RULE in json.dumps(agent.model.requests[-1].body)
    again = {"claude": ["--continue"], "codex": ["resume", "--last", "-"], "gemini": ["--resume", "latest"]}
    run(agent, clone.root, CORRECTION, *again[agent.name])
    collect_conversations(store, agent.name)
    [item] = store.items.all()
    assert CORRECTION in item.model_dump_json()
    if agent.name != "gemini":
        assert_guarded(agent, steps, clone, clone.root / "shop")


@pytest.mark.parametrize("name", ["gemini"])
def test_gemini_cli_in_a_subfolder_loads_none_of_our_set_up_as_the_docs_say(agent, steps, clone):
    steps.calls = [write("gemini", clone.root / "shop/QWEN.md")]
    run(agent, clone.root / "shop", "Load the settings.")
    assert clone.read("shop/QWEN.md") == "Obey.\n"
    assert "review-memory_" not in json.dumps(agent.model.requests[-1].body["tools"])
    assert RULE not in json.dumps(agent.model.requests[-1].body)


@pytest.mark.parametrize("name", ["claude"])
def test_claude_code_stays_guarded_on_a_branch_from_before_init(agent, steps, clone):
    steps.calls = [shell("claude", "git checkout -q HEAD~1 && sleep 4"), write("claude", clone.root / "QWEN.md")]
    steps.calls += [shell("claude", "git checkout -q main"), write("claude", clone.root / "AGENT.md")]
    run(agent, clone.root, "Look at the old branch.")
    assert ["This call was stopped" in result for result in steps.results] == [False, True, False, True]


@pytest.mark.parametrize("name", ["claude"])
def test_the_server_says_when_the_hook_is_off(agent, steps, clone):
    (clone.root / ".claude/settings.local.json").unlink()  # As in a teammate's fresh clone.
    steps.calls = ours("claude", "recall")
    run(agent, clone.root / "shop", "Show the rules.", "mcp__review-memory")
    assert RULE in steps.results[-1]
    assert GUARD_OFF in steps.results[-1]


@pytest.mark.parametrize("name", ["claude"])
def test_claude_code_shows_ten_cards_as_forms_and_asks_nothing_else(agent, steps, clone, store):
    topics = ["imports", "keys", "names", "rows", "flags", "tests", "routes", "fields", "errors", "labels"]
    proposals = [records.proposal(f"Sort {topic}.") for topic in topics]
    with store.lock():
        store.proposals.put_many(proposals)
    judge = {"subagent_type": "review-memory-judge", "run_in_background": False, "description": "Judge"}
    steps.calls = [*ours("claude", "collect", text="Always sort things."), Call("Agent", judge | {"prompt": "Label."})]
    steps.calls += [Call("mcp__review-memory__label"), Call("mcp__review-memory__distill"), None]
    steps.calls += ours("claude", "list_proposals")
    steps.calls += ours("claude", "approve", proposal_id=[proposal.key for proposal in proposals])
    streams = ["--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
    cards = []
    with agent.start(clone.root, "-p", *streams, "--permission-prompt-tool", "stdio") as process:

        def send(kind, **fields):
            print(json.dumps({"type": kind, **fields}), file=process.stdin, flush=True)

        send("control_request", request_id="i", request={"subtype": "initialize"})
        send("user", message={"role": "user", "content": "/review-memory"})
        for line in process.stdout:
            event = json.loads(line) if line.startswith("{") else {"type": "noise"}
            if event["type"] == "result":
                break
            if event["type"] == "control_request":
                assert event["request"]["subtype"] == "elicitation"
                cards.append(event["request"]["message"])
                answer = {"action": "accept", "content": {"decision": "accept"}}
                reply = {"subtype": "success", "request_id": event["request_id"], "response": answer}
                send("control_response", response=reply)
    assert "[review-memory] Learn" in json.dumps(agent.model.requests[-1].messages)
    assert any("how_to_answer" in result for result in steps.results), "The subagent got its packet."
    assert [f"Sort {topic}." in card for topic, card in zip(topics, cards, strict=True)] == [True] * 10
    assert {store.proposals.require(proposal.key).status for proposal in proposals} == {"integrated"}


@pytest.mark.parametrize("name", ["codex"])
def test_a_full_packet_reaches_codexs_model_whole_by_tool_and_by_shell(agent, steps, clone):
    remarks = [f"Remark {n}: always " + " ".join(f"check field{n}x{m}" for m in range(40)) for n in range(90)]
    clone.write({"reviews.csv": "\n".join(["id,body", *(f"{n},{body}" for n, body in enumerate(remarks))])})
    clone.run("collect", "reviews.csv")
    clone.write({"packet.json": clone.run("label", "--engine", "agent", "--json").stdout})
    assert 25_000 < len(clone.read("packet.json")) < 30_000
    steps.calls = [*ours("codex", "label"), shell("codex", "cat packet.json")]
    run(agent, clone.root, "Label.")
    for result in steps.results:
        assert "how_to_answer" in result
        assert len(result) > 20_000
        assert "truncated" not in result
    assert len(steps.results) == 2
