import json
import os
import shutil
import subprocess
import sys
import tomllib

import pytest
import yaml

from review_memory.clients.all_clients import CLIENTS
from review_memory.clients.claude import HOOK_PATH
from review_memory.clients.setup import contents as clients
from review_memory.clients.setup import init
from review_memory.clients.setup.init import install, uninstall
from review_memory.core import jsonc
from review_memory.core.harness import SHIPPED, Harness
from review_memory.guard.restore import Report
from review_memory.guard.shell import after_command, before_command
from tests.core.test_harness import GUARDED, ORDINARY
from tests.support.clone import Clone

PRETTIER = shutil.which("prettier", path=SHIPPED / "node_modules" / ".bin")
RULES = ".opencode/commands/rules.md"
THEIRS = {
    "opencode.jsonc": '{\r\n\t// our model\r\n\t"model": "a/b",\r\n\t"mcp": {"db": {"type": "remote"}},\r\n}\r\n',
    ".claude/settings.json": '{\n  "hooks": {\n    "Stop": [\n      {"hooks": []}\n    ]\n  }\n}\n',
    ".cursor/mcp.json": '{"mcpServers": {"db": {}}}',
    ".codex/config.toml": '# ours\nmodel = "a"\n\n[mcp_servers.db]\ncommand = "db"',
}


@pytest.fixture
def person(monkeypatch):
    monkeypatch.setattr(init, "require_person", lambda action: None)


def actions(touched):
    return {each.path: each.action for each in touched}


def test_every_client_gets_guarded_files_that_can_be_committed(store, clone):
    written = actions(install(store, CLIENTS))
    assert set(written.values()) == {"created"}
    assert {".opencode/plugins/review-capture.ts", ".opencode/plugins/review-harness.json", HOOK_PATH} < set(written)
    for path in written:
        assert Harness(clone.root).covers(path)
        assert not any(str(folder) in clone.read(path) for folder in (clone.root, SHIPPED, sys.prefix))
    assert json.loads(clone.read("opencode.json"))["mcp"]["review-memory"]["codemode"] is False
    assert tomllib.loads(clone.read(".codex/config.toml"))["mcp_servers"]["review-memory"]["args"] == ["serve"]
    clone.commit({})
    assert set(actions(install(store, CLIENTS)).values()) == {"unchanged"}
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("theirs", [{}, THEIRS], ids=["no settings", "their settings"])
def test_removing_gives_back_every_byte(store, clone, person, theirs):
    clone.commit(theirs)
    install(store, CLIENTS)
    assert all(clone.read(path) != text for path, text in theirs.items())
    uninstall(store, CLIENTS)
    assert clone.git("status", "--porcelain") == ""
    assert not (clone.root / ".claude/skills").exists()


LOOK_LIKE_OURS = {
    ".mcp.json": "{}\n",
    ".claude/settings.json": '{"permissions": {"allow": ["mcp__review-memory"]}, "hooks": {"Stop": []}}',
    ".gemini/settings.json": '{\n  "context": {\n    "fileName": "CONTEXT.md" // ours\n  },\n  "mcpServers": {}\n}\n',
    "opencode.json": '{"permission": {"review-memory_label": "deny"}}',
}


@pytest.mark.parametrize("is_shared", [False, True])
def test_removing_gives_back_settings_that_look_like_ours(store, clone, person, is_shared):
    clone.commit(LOOK_LIKE_OURS)
    install(store, CLIENTS)
    if is_shared:
        clone.commit({}, "Set up")
    uninstall(store, CLIENTS)
    assert {path: clone.read(path) for path in LOOK_LIKE_OURS} == LOOK_LIKE_OURS


def test_removing_keeps_the_persons_own_list_of_instruction_files(store, clone, person):
    theirs = {".gemini/settings.json": '{"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}}'}
    clone.write(theirs)
    install(store, ["gemini"])
    uninstall(store, ["gemini"])
    assert {path: clone.read(path) for path in theirs} == theirs


def test_only_our_entry_is_added_to_their_settings(store, clone):
    clone.write(THEIRS)
    install(store, ["opencode", "claude"])
    assert "\t// our model\r\n" in clone.read("opencode.jsonc")
    assert list(jsonc.loads(clone.read("opencode.jsonc"))["mcp"]) == ["db", "review-memory"]
    assert not (clone.root / "opencode.json").exists()
    assert json.loads(clone.read(".claude/settings.json"))["hooks"]["Stop"][0] == {"hooks": []}


@pytest.mark.parametrize(
    ("client", "path", "content"),
    [
        ("opencode", "opencode.json", b'{"model": "a"\n"b": 1}'),
        ("opencode", "opencode.json", b'{"mcp": []}'),
        ("opencode", "opencode.json", b"[]"),
        ("opencode", "opencode.json", "{}".encode("utf-16")),
        ("claude", ".claude/settings.json", b'{"hooks": {"Stop": {}}}'),
        ("codex", ".codex/config.toml", b"mcp_servers = {}\n"),
        ("codex", ".codex/config.toml", b"model = "),
    ],
)
def test_settings_that_cannot_take_our_entry_are_left_alone_and_named(store, clone, client, path, content):
    clone.write({path: content})
    assert [each.path for each in install(store, [client]) if each.action != "created"] == [path]
    assert (clone.root / path).read_bytes() == content


def test_a_persons_edits_survive_init_and_removal(store, clone, person):
    install(store, ["opencode"])
    mine = {RULES: "Mine.\n", "opencode.json": clone.read("opencode.json").replace("900000", "5000")}
    clone.write(mine)
    for run in (install, uninstall):
        assert {each.path for each in run(store, ["opencode"]) if each.action == "kept"} == set(mine)
        assert {path: clone.read(path) for path in mine} == mine


def test_an_earlier_releases_files_are_updated_or_removed_unless_edited(store, clone, tmp_path, monkeypatch):
    earlier, dropped, edited = tmp_path / "earlier", ".opencode/commands/old/a.md", ".opencode/commands/b.md"
    Clone(earlier).write({RULES: "Older words.\n", dropped: "A.\n", edited: "B.\n"})
    clone.write({".opencode/opencode.json": "{}"})
    with monkeypatch.context() as patched:
        patched.setattr(clients, "SHIPPED", earlier)
        install(store, ["opencode"])
    clone.write({edited: "Mine.\n"})
    assert dropped not in actions(install(store, ["cursor"]))
    done = actions(install(store, ["opencode"]))
    assert {path: action for path, action in done.items() if action != "created"} == {
        RULES: "updated",
        dropped: "removed",
        ".opencode/opencode.json": "unchanged",
    }
    assert "Older words" not in clone.read(RULES)
    assert clone.read(edited) == "Mine.\n"
    assert not (clone.root / dropped).parent.exists()
    assert set(actions(install(store, ["opencode"])).values()) == {"unchanged"}


@pytest.mark.skipif(not PRETTIER, reason="Needs `npm install`")
def test_a_teams_formatter_makes_none_of_our_markdown_an_edited_file(store, clone):
    install(store, CLIENTS)
    clone.commit({})
    before_command(store, "call")
    subprocess.run([PRETTIER, "-lw", "--prose-wrap=always", "**/*.md"], cwd=clone.root, check=True)
    assert after_command(store, "call") == Report()
    assert "SKILL.md" in clone.git("status", "--porcelain")
    assert set(actions(install(store, CLIENTS)).values()) == {"unchanged"}


def test_the_first_releases_hook_entries_are_replaced(store, clone):
    entry = {"hooks": [{"type": "command", "command": f'sh "$CLAUDE_PROJECT_DIR/{HOOK_PATH}"'}]}
    clone.write({".claude/settings.json": json.dumps({"hooks": {"Stop": [entry]}})})
    install(store, ["claude"])
    assert entry not in json.loads(clone.read(".claude/settings.json"))["hooks"]["Stop"]
    assert set(actions(install(store, ["claude"])).values()) == {"unchanged"}


def test_nothing_is_written_through_a_link_that_leaves_the_repository(store, clone, home):
    (clone.root / ".cursor").symlink_to(home)
    assert set(actions(install(store, ["cursor"])).values()) == {"failed"}
    assert [file.name for file in home.iterdir()] == [".gitconfig"]


def test_an_agent_may_run_init(store, clone):
    before_command(store, "call")
    install(store, CLIENTS)
    assert after_command(store, "call") == Report()


def test_the_command_shows_its_work_and_only_a_person_may_undo_it(clone):
    printed = clone.run("init", "--client", "cursor").stdout
    assert "created   .cursor/mcp.json" in printed
    assert "Cursor gets no guard" in printed
    assert "needs a person" in clone.run("init", "--remove", code=1).stderr
    clone.write({".cursor/mcp.json": "{"})
    assert clone.json("init", "--client", "cursor", code=1)["files"][-1]["action"] == "failed"


def test_claude_codes_subagent_has_only_the_two_packet_tools(store, clone):
    install(store, ["claude"])
    header = yaml.safe_load(clone.read(".claude/agents/review-memory-judge.md").split("---\n")[1])
    assert header["name"] == "review-memory-judge"
    assert header["tools"] == "mcp__review-memory__label, mcp__review-memory__distill"


def run_hook(clone, event, path=None, search_path=None):
    """Run the command that `init` registered, as Claude Code does."""
    command = json.loads(clone.read(".claude/settings.json"))["hooks"][event][0]["hooks"][0]["command"]
    call = {"tool_name": "Write", "tool_input": {"content": '"file_path": "a"', "file_path": f"{clone.root}/{path}"}}
    payload = json.dumps({"hook_event_name": event, "cwd": str(clone.root), **(call if path else {})})
    env = {**os.environ, "CLAUDE_PROJECT_DIR": str(clone.root), "PATH": search_path or os.environ["PATH"]}
    return subprocess.run(["sh", "-c", command], input=payload, env=env, capture_output=True, encoding="utf-8")


@pytest.mark.parametrize("checkout", ["plain", "CRLF", "conflicted", "missing"])
def test_the_registered_hook_denies_an_edit_and_never_a_prompt(store, clone, checkout):
    install(store, ["claude"])
    if checkout == "CRLF":
        clone.write({HOOK_PATH: clone.read(HOOK_PATH).replace("\n", "\r\n")})
    if checkout == "conflicted":
        clone.write({HOOK_PATH: "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"})
    if checkout == "missing":
        (clone.root / HOOK_PATH).unlink()
    assert run_hook(clone, "UserPromptSubmit").returncode == 0
    answer = json.loads(run_hook(clone, "PreToolUse", "AGENTS.md").stdout)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_without_review_memory_the_hook_hints_once_and_blocks_the_same_paths(store, clone, tmp_path):
    install(store, ["claude"])
    for tool in ("sh", "cat", "grep", "head", "cut", "sed"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    runs = {path: run_hook(clone, "PreToolUse", path, str(tmp_path)) for path in (GUARDED + " " + ORDINARY).split()}
    assert [path for path, done in runs.items() if done.returncode == 2] == GUARDED.split()
    assert {runs[path].stdout + runs[path].stderr for path in ORDINARY.split()} == {""}
    assert "by hand works" in runs["AGENTS.md"].stderr
    assert "uv tool install ." in run_hook(clone, "SessionStart", None, str(tmp_path)).stdout


def test_the_hook_starts_review_memory_only_for_an_edit_that_may_reach_a_harness_file(store, clone, tmp_path):
    install(store, ["claude"])
    clone.commit({"opencode.json": '{"instructions": ["my docs/*.txt"]}', "src/a.py": "", "guide (1).txt": ""})
    clone.git("worktree", "add", "nested")
    for link, target in {"CLAUDE.md": "guide (1).txt", "notes.txt": "AGENTS.md", "door": ".claude"}.items():
        (clone.root / link).symlink_to(target)
    (tmp_path / "review-memory").write_text("#!/bin/sh\necho started", encoding="utf-8")
    (tmp_path / "review-memory").chmod(0o755)

    def starting(*paths):
        search_path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
        return [path for path in paths if run_hook(clone, "PreToolUse", path, search_path).stdout]

    assert starting("src/a.py")
    assert run_hook(clone, "PreToolUse", "src/a.py").stdout == ""
    suspects = [*GUARDED.split(), "my docs/a.txt", "guide (1).txt", "notes.txt", "door/skills/a", "nested/.mcp.json"]
    suspects += ["src/../.mcp.json", "./.mcp.json", "/.mcp.json", ".git/review-memory/ledger/a", "\u00e9.txt"]
    assert starting("src/a.py", "new folder/b.py", "my docs/a.py", *suspects) == suspects
    clone.write({".agent-memory/config.toml": '[guard]\npaths = ["src"]\n'})
    assert starting("src/a.py")


@pytest.mark.parametrize(
    ("theirs", "loaded"),
    [(None, ["GEMINI.md", "AGENTS.md"]), ("A.md", ["A.md", "AGENTS.md"]), (["AGENTS.md"], ["AGENTS.md"])],
)
def test_gemini_cli_loads_agents_md_beside_what_it_loaded(store, clone, theirs, loaded):
    clone.write({".gemini/settings.json": json.dumps({"context": {"fileName": theirs} if theirs else {}})})
    install(store, ["gemini"])
    assert json.loads(clone.read(".gemini/settings.json"))["context"]["fileName"] == loaded
    assert "{{args}}" in tomllib.loads(clone.read(".gemini/commands/remember.toml"))["prompt"]


def test_claude_codes_local_settings_are_never_committed(store, clone):
    install(store, ["claude"])
    clone.commit({})
    assert HOOK_PATH in clone.read(".claude/settings.local.json")
    assert "settings.local" not in clone.git("show", "--name-only") + clone.git("show", "--", ".agent-memory")


def test_init_names_the_other_clients_that_the_repository_uses(clone):
    clone.write({"CLAUDE.md": "", ".gemini/settings.json": "{}"})
    assert "review-memory init --client claude --client gemini" in clone.run("init").stdout
