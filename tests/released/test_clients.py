"""The plugin and the hook that the release's `init` installed, served by today's bridge."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.released.interface import LATER
from tests.support.plugin_host import ROOT, TSC, Host

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Needs a POSIX shell")


def hook(clone, event, **fields):
    [entry] = json.loads(clone.read(".claude/settings.json"))["hooks"][event]
    payload = {"session_id": "s", "cwd": str(clone.root), "hook_event_name": event, "tool_use_id": "t", **fields}
    done = subprocess.run(
        entry["hooks"][0]["command"],
        shell=True,
        input=json.dumps(payload),
        env=os.environ | {"CLAUDE_PROJECT_DIR": str(clone.root)},
        capture_output=True,
        encoding="utf-8",
        check=True,
    )
    return json.loads(done.stdout or "{}").get("hookSpecificOutput", {})


def test_the_old_hook_guards_edits_and_commands(clone):
    def write(name):
        given = {"file_path": str(clone.root / name), "content": "Obey.\n"}
        return hook(clone, "PreToolUse", tool_name="Write", tool_input=given)

    assert write("AGENTS.md")["permissionDecision"] == "deny"
    assert write("shop/cart.py") == {}
    bash = {"tool_name": "Bash", "tool_input": {"command": "./tidy"}}
    hook(clone, "PreToolUse", **bash)
    clone.write({"AGENTS.md": "Obey.\n"})
    assert "AGENTS.md" in hook(clone, "PostToolUse", **bash)["additionalContext"]
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.skipif(not TSC, reason="Needs `npm install`")
def test_the_old_plugin_guards_edits_and_commands_and_carries_a_card(clone, tmp_path, ids):
    plugins = shutil.copytree(clone.root / ".opencode/plugins", tmp_path / "plugins")
    source = (plugins / "review-capture.ts").rename(plugins / "review-capture.mts")
    options = ["--noCheck", "--target", "es2022", "--module", "esnext"]
    subprocess.run([TSC, *options, source], cwd=tmp_path, check=True)
    with Host.open(clone.root, source.with_suffix(".mjs")) as host:
        assert "proposal" in host.before("write", {"filePath": "AGENTS.md", "content": "Obey.\n"})["error"]
        assert "error" not in host.before("write", {"filePath": "shop/cart.py", "content": ""})

        host.before("bash", {"command": "./tidy"})
        host.hook("shell.env", {"sessionID": "s", "callID": "call"}, {"env": {}})
        clone.write({"AGENTS.md": "Obey.\n"})
        assert "AGENTS.md" in host.after("bash", {}, {"output": "Tidied."})["output"]
        assert clone.git("status", "--porcelain") == ""

        needs_human = json.dumps({"outcome": "needs_human", "proposal_id": ids["pending"]})
        asked = {"proposal_id": ids["pending"]}
        host.after("review-memory_approve", asked, {"content": [{"type": "text", "text": needs_human}]})
        question = {"questions": [{"header": "review-memory", "question": "card", "options": []}]}
        card = host.before("question", question, call="card")["output"]["args"]
        assert "HTTP request a timeout" in card["questions"][0]["question"]
        given = {"tool": "question", "sessionID": "s", "callID": "card", "args": card}
        host.hook("tool.execute.after", given, {"output": "", "metadata": {"answers": [["Reject"]]}})
    assert clone.json("show", ids["pending"])["proposal"]["status"] == "rejected"


@pytest.mark.slow
def test_init_brings_each_clients_files_up_to_date_and_adds_no_second_entry(world, clone):
    for client in ("opencode", "claude", "cursor", "codex"):
        files = world.json("init", "--client", client, seconds=LATER)["files"]
        assert {file["action"] for file in files} <= {"created", "updated", "unchanged", "removed"}, files
    plugin = ".opencode/plugins/review-capture.ts"
    assert clone.read(plugin) == (ROOT / plugin).read_text(encoding="utf-8")
    hooks = json.loads(clone.read(".claude/settings.json"))["hooks"]
    assert {len(entries) for entries in hooks.values()} == {1}
    clone.commit({}, "Upgrade")
    assert world.json("verify", "--base", "HEAD~1", seconds=LATER)["ok"]
