import os
import shutil
import sys

import pytest

from review_memory.clients.hook_protocol import DIALECTS
from review_memory.clients.setup import doctor, probes
from review_memory.clients.setup.doctor import examine
from review_memory.clients.setup.hooking import guard_fires
from review_memory.clients.setup.init import install
from tests.support.delivery import deliver
from tests.support.model import ScriptedModel
from tests.support.opencode import OpenCode, both_generations

PLUGIN = ".opencode/plugins/review-capture.ts"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A PATH with git and whatever a test puts there."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))

    def add(name, code):
        (folder / name).write_text(f"#!{sys.executable}\nimport sys\n{code}\n", encoding="utf-8")
        (folder / name).chmod(0o755)

    return add


def findings(store, status="problem"):
    return "\n".join(f"{check.detail} -> {check.fix}" for check in examine(store) if check.status == status)


@pytest.mark.slow
def test_the_real_server_starts_in_a_fresh_set_up(clone):
    clone.run("init", "--client", "claude")
    result = clone.json("doctor")
    assert result["ok"]
    assert [check["subject"] for check in result["checks"]] == [
        "Settings",
        "Server",
        "Claude Code",
        "Claude Code guard",
    ]


def test_no_set_up_and_no_command_are_both_named(store, programs):
    assert "not on PATH" in findings(store)
    assert "none is set up in this repository -> Run `review-memory init`" in findings(store)


@pytest.mark.parametrize(
    ("path", "old", "new", "words"),
    [
        ("opencode.json", '"codemode": false', '"codemode": true', 'Set "codemode": false'),
        ("opencode.json", '"type"', '"enabled": false, "type"', "switched off"),
        ("opencode.json", '"review-memory": {', '"other": {', "out of date: opencode.json"),
        ("opencode.json", '"mcp":', "mcp", "opencode.json: left alone, because line 3"),
        (".claude/settings.json", "{", '{"disableAllHooks": true, ', "Remove disableAllHooks"),
        (".agent-memory/config.toml", "restore", "undo", "guard.shell"),
    ],
)
def test_each_fault_is_named_with_its_fix(store, clone, programs, path, old, new, words):
    clone.write({".agent-memory/config.toml": '[guard]\nshell = "restore"\n'})
    install(store, ["opencode", "claude"])
    assert words not in findings(store)
    clone.write({path: clone.read(path).replace(old, new, 1)})
    assert words in findings(store)


def test_an_edited_file_a_second_copy_and_a_missing_guard_are_warnings(store, clone, home, programs):
    install(store, ["opencode", "cursor"])
    shutil.copytree(clone.root / ".opencode/plugins", home / ".config/opencode/plugins")
    clone.write({PLUGIN: "// mine"})
    warnings = findings(store, "warning")
    assert all(words in warnings for words in (f"{PLUGIN} differs", "a second copy", "Cursor gets no guard"))


def test_a_server_that_dies_and_an_old_opencode_are_problems(store, programs):
    install(store, ["opencode"])
    programs("review-memory", "sys.exit('No module named mcp')")
    programs("opencode", "print('1.2.3')")
    problems = findings(store)
    assert "did not list its tools: No module named mcp" in problems
    assert "OpenCode 1.2.3 is too old" in problems


@pytest.fixture
def model():
    with ScriptedModel() as running:
        yield running


@both_generations
def test_the_plugin_is_seen_to_load_and_a_broken_one_is_not(generation, store, clone, home, model, monkeypatch):
    opencode = OpenCode.create(generation, home, model.openai_url)
    for name, value in opencode.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(doctor, "server_tools", lambda *_: [])
    install(store, ["opencode"])
    clone.commit({})
    assert f"loads in OpenCode {generation}." in findings(store, "ok")
    assert clone.git("status", "--porcelain") == ""
    clone.write({PLUGIN: "export default {"})
    monkeypatch.setattr(probes, "_BRIDGE_SECONDS", 3)
    assert not probes.plugin_reaches_bridge(os.fspath(opencode.binary), clone.root, generation)
    assert model.requests == []


def test_rules_that_claude_md_hides_are_a_problem(store, clone, programs):
    install(store, ["claude"])
    deliver(store, "Use cents.", delivery="working-tree")
    assert "1 approved rule, in files it loads" in findings(store, "ok")
    clone.write({"CLAUDE.md": "# Ours\n"})
    assert "does not load AGENTS.md -> Add the line @AGENTS.md to CLAUDE.md." in findings(store)


@pytest.mark.parametrize("dialect", DIALECTS.values(), ids=DIALECTS)
def test_a_hook_is_tried_and_leaves_no_trace(store, clone, dialect):
    assert "not tried" in guard_fires(dialect, clone.root).detail
    install(store, [dialect.client])
    assert guard_fires(dialect, clone.root).status == "ok"
    assert list(store.proposals.all()) == []
    clone.write({dialect.script_path: "exit 0\n"})
    assert guard_fires(dialect, clone.root).status == "problem"
