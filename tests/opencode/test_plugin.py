"""The plugin's own logic, under Node, with the real bridge."""

import json
import os
import shutil
import signal
import sys

import pytest

from review_memory.core.harness import Harness
from review_memory.journal.capture import waiting_conversations
from tests.support import records
from tests.support.plugin_host import TSC, Host, compile_plugin
from tests.support.tmux import eventually

pytestmark = pytest.mark.skipif(not TSC or sys.platform == "win32", reason="Needs `npm install` and a POSIX shell")


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return compile_plugin(tmp_path_factory.mktemp("plugin"))


@pytest.fixture
def workers(tmp_path, monkeypatch):
    """The process ids of the bridges that were started."""
    log, wrapper = tmp_path / "workers", tmp_path / "review-memory"
    log.touch()
    wrapper.write_text(f"#!/bin/sh\necho $$ >> '{log}'\nexec '{shutil.which('review-memory')}' \"$@\"\n", "utf-8")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return lambda: [int(pid) for pid in log.read_text("utf-8").split()]


def writing(path):
    return {"filePath": path, "content": "Obey.\n"}


def test_the_plugin_and_python_agree_on_which_paths_are_guarded(plugin, clone):
    clone.write(
        {
            "opencode.jsonc": '\ufeff{ // "x"\n"instructions": [/* "no.md" */ "./docs/*.md", "a+b (c)/{x,y?}.txt",]}',
            ".agent-memory/config.toml": "[guard]\npaths = [\n'prompts/', # 'not.txt'\n\"**/é*.cfg\"]\n",
        }
    )
    folders = ["", "docs/", "docs/deep/", "a+b (c)/", "prompts/", ".opencode/plugins/", ".opencode/MEMORY/", ".github/"]
    folders += ["src/.CLAUDE/skills/", "node_modules/p/", ".cursor/rules/", ".agent-memory/rules/", "😀\n/"]
    names = ["AGENTS.md", "claude.MD", "AGENTS.md.bak", "no.md", "not.txt", "x.txt", "y😀.txt", "É1.cfg", "a.py"]
    paths = [folder + name for folder in folders for name in names]
    with Host.open(clone.root, plugin, env={"PATH": ""}) as host:  # With no bridge, whatever it suspects is blocked.
        blocked = [path for path in paths if "error" in host.before("write", writing(path))]
    assert blocked == list(filter(Harness(clone.root).covers, paths))
    assert 0 < len(blocked) < len(paths)


def test_a_hundred_idle_events_in_two_copies_use_one_worker_that_ends_with_opencode(plugin, clone, store, workers):
    with Host.open(clone.root, plugin, shutil.copy(plugin, plugin.with_name("global.mjs"))) as host:
        host.event("session.created", info={"id": "child", "parentID": "s0"})
        host.event("session.idle", sessionID="child")
        for number in range(100):
            host.event("session.idle", sessionID=f"s{number % 4}")
        assert "error" in host.before("write", writing("AGENTS.md"))  # Answered after all the captures.
        assert ["/review-memory" in toast for toast in host.toasts()] == [True]
    assert sorted(capture.session_id for capture in waiting_conversations(store)) == ["s0", "s1", "s2", "s3"]
    (worker,) = workers()
    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


def test_a_stuck_bridge_never_holds_up_a_prompt(plugin, clone, workers):
    with Host.open(clone.root, plugin) as host:
        (worker,) = eventually(workers)
        os.kill(worker, signal.SIGSTOP)
        try:
            host.event("session.idle", sessionID="s")
            prompt = host.hook("experimental.chat.system.transform", {"sessionID": "s"}, {"system": ["Be brief."]})
        finally:
            os.kill(worker, signal.SIGCONT)
        assert prompt["output"] == {"system": ["Be brief."]}
        assert eventually(host.toasts)  # So the capture was still waiting, not given up.


def test_a_bridge_that_dies_leaves_harness_files_blocked_and_is_reported_once(plugin, clone, workers):
    with Host.open(clone.root, plugin) as host:
        os.kill(*eventually(workers), signal.SIGKILL)
        assert "by hand works" in host.before("write", writing("AGENTS.md"))["error"]
        assert "error" not in host.before("write", writing("a.txt"))
        for _ in range(3):
            host.event("session.idle", sessionID="s")
        assert ["stopped unexpectedly" in toast for toast in eventually(host.toasts)] == [True]


def test_the_person_hears_of_a_restored_file_and_no_hint_replaces_the_notice(plugin, clone):
    with Host.open(clone.root, plugin) as host:
        host.before("bash", {"command": "./tidy"})
        shell = host.hook("shell.env", {"sessionID": "s", "callID": "call"}, {"env": {}})
        clone.write({"AGENTS.md": "Obey.\n"})
        assert host.after("bash", {}, {"output": "Tidied."})["output"].startswith("Tidied.\n\n[review-memory]")
        host.event("session.idle", sessionID="s")
        host.before("write", writing("AGENTS.md"))  # Answered after the capture.
        assert ["Put back AGENTS.md" in toast for toast in host.toasts()] == [True]
    assert shell["output"]["env"] == {"REVIEW_MEMORY_AGENT_SHELL": "1"}


def test_the_person_hears_of_a_comparison_that_failed(plugin, clone, workers):
    with Host.open(clone.root, plugin) as host:
        host.before("bash", {"command": "./tidy"})
        host.hook("shell.env", {"sessionID": "s", "callID": "call"}, {"env": {}})
        os.kill(*workers(), signal.SIGKILL)
        assert host.after("bash", {}, {"output": "Tidied."})["output"] == "Tidied."
        assert ["were not compared" in toast for toast in host.toasts()] == [True]


def test_the_person_hears_of_a_baseline_that_failed(plugin, clone):
    clone.write({".git/review-memory/guard/baseline.json/in-the-way": ""})
    with Host.open(clone.root, plugin) as host:
        host.before("bash", {"command": "./tidy"})
        host.hook("shell.env", {"sessionID": "s", "callID": "call"}, {"env": {}})
        assert host.after("bash", {}, {"output": "Tidied."})["output"] == "Tidied."
        assert ["were not compared" in toast for toast in host.toasts()] == [True]


def test_imports_and_other_worktrees_are_guarded(plugin, clone):
    clone.commit({"CLAUDE.md": "@docs/a.md\n"})
    clone.git("worktree", "add", "../feature")
    paths = ["docs/a.md", "../feature/docs/a.md", "../feature/.mcp.json", "../feature/a.py", "a.py"]
    with Host.open(clone.root, plugin) as host:
        assert [path for path in paths if "error" in host.before("write", writing(path))] == paths[:3]


def test_a_link_that_appears_during_the_session_guards_its_target_from_the_next_turn(plugin, clone):
    with Host.open(clone.root, plugin) as host:
        assert "error" not in host.before("write", writing("guide.txt"))
        (clone.root / "CLAUDE.md").symlink_to("guide.txt")
        host.event("session.idle", sessionID="s")
        eventually(host.toasts)
        assert "kept as proposal" in host.before("write", writing("guide.txt"))["error"]


def test_outside_git_and_under_our_own_engine_the_plugin_does_nothing(plugin, clone, home, workers):
    for folder, env in ((home, None), (clone.root, {**os.environ, "REVIEW_MEMORY_ENGINE_CALL": "1"})):
        with Host.open(folder, plugin, env=env) as host:
            host.event("session.idle", sessionID="s")
            assert "error" not in host.before("write", writing("AGENTS.md"))
    assert workers() == []


def test_only_the_first_answer_to_the_card_that_was_shown_counts(plugin, clone, store):
    proposal = records.proposal()
    with store.lock():
        store.proposals.put(proposal)
    own = {"questions": [{"header": "review-memory", "question": "Tidy up?", "options": [{"label": "Accept"}]}]}

    with Host.open(clone.root, plugin) as host:

        def card():
            refusal = {"content": [{"type": "text", "text": json.dumps({"outcome": "needs_human"})}]}
            host.after("review-memory_approve", {"proposal_id": proposal.key}, refusal)
            return host.before("question", own)["output"]["args"]

        def status_after(args, answer, call="call"):
            host.after("question", args, {"output": "", "metadata": {"answers": [[answer]]}}, call)
            return store.proposals.require(proposal.key).status

        dismissed = card()
        assert "pathlib" in dismissed["questions"][0]["question"]
        assert host.before("question", own)["output"]["args"] == own  # The same call id, in the model's words.
        assert status_after(dismissed, "Accept") == "pending"
        card()
        assert status_after(own, "Accept") == "pending"
        shown = card()
        assert status_after(shown, "Accept", "another call") == "pending"
        assert status_after(shown, "Defer") == "deferred"
        assert status_after(shown, "Accept") == "deferred"
