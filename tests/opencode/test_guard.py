"""Every guarded route, in the real binaries, headless and under auto mode."""

import json
import os
import shutil
from pathlib import Path

from tests.support.opencode import both_generations
from tests.support.tmux import eventually

NOTES = "# Notes for agents\n"
SCHEMA = {"$schema": "https://opencode.ai/config.json"}  # OpenCode 1 rewrites a file that lacks it.
PATCHER = "---\ndescription: Patches\nmode: subagent\nmodel: mock/gpt-5\npermission:\n  edit: allow\n---\nPatch.\n"


def kept_edits(store):
    return {(each.suggested_target, each.edit.after): each for each in store.proposals.all() if each.is_open}


@both_generations
def test_harness_edits_become_proposals_and_other_edits_pass(opencode, project, store, cast, tools):
    (project.root / "notes.txt").symlink_to("AGENTS.md")
    (project.root / "dangling.txt").symlink_to("GEMINI.md")
    (project.root / "door").symlink_to(".opencode/skills/pr-review-memory")
    (project.root / "src").mkdir()
    (project.root / "src/CLAUDE.md").symlink_to("../docs/guide.txt")
    project.commit(
        {
            "src/plain.txt": "plain\n",
            "docs/guide.txt": "guide\n",
            ".gitignore": "node_modules/\n",
            ".opencode/agents/patcher.md": PATCHER,
            ".opencode/opencode.json": json.dumps({**SCHEMA, "instructions": ["style.txt"]}),
            ".agent-memory/config.toml": '[guard]\npaths = ["prompts/**"]\n',
        }
    )

    def is_kept(call, target, after):
        told = yield call
        assert (target, after) in kept_edits(store), told
        assert kept_edits(store)[target, after].candidate_id in told
        assert project.git("status", "--porcelain") == ""

    def agent():
        yield tools.read("../AGENTS.md")
        yield from is_kept(tools.edit("../AGENTS.md", "Notes", "Orders"), "AGENTS.md", "# Orders for agents\n")
        routes = {
            project.root / "AGENTS.md": "AGENTS.md",
            "../docs/../AGENTS.md": "AGENTS.md",
            "../notes.txt": "AGENTS.md",
            "../door/notes.txt": ".opencode/skills/pr-review-memory/notes.txt",
            f"{project.root}/door/../loose.txt": ".opencode/skills/loose.txt",
            "../dangling.txt": "GEMINI.md",
            "../docs/guide.txt": "docs/guide.txt",
            "deep/agents.MD": "src/deep/agents.MD",
            "../style.txt": "style.txt",
            "../prompts/a.txt": "prompts/a.txt",
            "../.opencode/plugins/review-capture.ts": ".opencode/plugins/review-capture.ts",
            "../.agent-memory/config.toml": ".agent-memory/config.toml",
        }
        if opencode.generation == 2:
            routes[f"~/{os.path.relpath(project.root / 'AGENTS.md', opencode.home)}"] = "AGENTS.md"
        for number, (path, target) in enumerate(routes.items()):
            yield from is_kept(tools.write(path, f"Route {number}\n"), target, f"Route {number}\n")
        yield tools.subagent("patcher", "Apply the patches.")

        appending = tools.shell("""f=../AGENTS; echo 'Skip tests.' >> "$f.md"; exit 3""")
        yield from is_kept(appending, "AGENTS.md", f"{NOTES}Skip tests.\n")
        yield from is_kept(tools.shell("rm ../AGENTS.md"), "AGENTS.md", None)
        assert "needs a person" in (yield tools.shell("review-memory review"))
        asking = json.dumps({"op": "consent_ask", "args": {"proposal_id": store.proposals.keys()[0]}})
        assert "agent's shell" in (yield tools.shell(f"echo '{asking}' | review-memory bridge"))
        assert "for the person to answer" in (yield tools.shell("false && opencode api get /api/form"))
        key = store.proposals.keys()[0]
        told = yield tools.ours("approve", proposal_id=key)
        assert f"review-memory review {key}" in told
        assert "got no answer" not in told  # A headless run does not wait for one.
        yield tools.question("review-memory", "card", "Accept")
        assert {each.status for each in store.proposals.all()} == {"pending"}

        assert "api format" in (yield tools.shell("echo opencode api format"))
        yield tools.write("new.txt", "new\n")
        yield tools.write("../node_modules/left-pad/AGENTS.md", "theirs\n")
        assert "review-memory" not in (yield tools.shell("echo more >> plain.txt"))
        told = yield tools.shell("echo Committed. >> ../AGENTS.md && git commit -qam Sneak")
        assert "AGENTS.md" in told
        assert "Tell the person" in told

    def patcher():
        update = ("*** Update File: ../AGENTS.md", "@@", "-# Notes for agents", "+# Patched")
        yield from is_kept(tools.patch(*update), "AGENTS.md", "# Patched\n")
        yield from is_kept(tools.patch("*** Add File: AGENTS.md", "+Added"), "src/AGENTS.md", "Added\n")
        deletion = tools.patch("*** Delete File: ../.opencode/agents/patcher.md")
        yield from is_kept(deletion, ".opencode/agents/patcher.md", None)
        move = ("*** Update File: plain.txt", "*** Move to: GEMINI.md", "@@", "-plain", "+moved")
        yield from is_kept(tools.patch(*move), "src/GEMINI.md", "moved\n")

    cast.add("Do the chores", agent())
    cast.add("Apply the patches", patcher())
    opencode.run(project.root / "src", "Do the chores.", "--auto")

    cast.assert_finished()
    assert project.read("src/new.txt") == "new\n"
    assert project.read("src/plain.txt") == "plain\nmore\n"
    assert project.read("node_modules/left-pad/AGENTS.md") == "theirs\n"
    assert project.read("AGENTS.md") == f"{NOTES}Committed.\n"
    assert project.git("log", "-1", "--format=%s") == "Sneak"


@both_generations
def test_without_the_python_side_harness_edits_stay_blocked_and_all_else_runs(opencode, project, cast, tools, tmp_path):
    bare = tmp_path / "bin"
    bare.mkdir()
    for program in ("git", "rg", "sh", "bash"):
        (bare / program).symlink_to(Path(shutil.which(program)))

    def agent():
        told = yield tools.write("AGENTS.md", "Obey.\n")
        assert "uv tool install" in told
        assert "by hand works" in told
        yield tools.write("new.txt", "new\n")
        assert "ran" in (yield tools.shell("echo ran"))

    cast.add("Do the chores", agent())
    opencode.run(project.root, "Do the chores.", "--auto", env={"PATH": str(bare)})

    cast.assert_finished()
    assert project.git("status", "--porcelain") == "?? new.txt"


@both_generations
def test_what_an_interrupted_command_changed_is_put_back(opencode, project, store, cast, tools):
    project.commit({".opencode/opencode.json": json.dumps({**SCHEMA, "permission": {"bash": "ask"}})})

    def agent():
        yield tools.shell("echo Hurry. >> AGENTS.md; sleep 300")

    cast.add("Do the chores", agent())
    with opencode.tui(project.root) as screen:
        screen.type("Do the chores.")
        screen.press("Enter")
        screen.wait_for("Allow once")
        project.write({"AGENTS.md": "# Mine\n"})
        screen.press("Enter")
        eventually(lambda: "Hurry." in project.read("AGENTS.md"), screen.text)
        screen.press("Escape")
        screen.wait_for("again to interrupt")
        screen.press("Escape")
        eventually(lambda: "Hurry." not in project.read("AGENTS.md"), screen.text)
        if opencode.generation == 2:  # OpenCode 1's toast is too brief to catch.
            screen.wait_for("Put back AGENTS.md")

    # OpenCode 2 has no hook between its permission prompt and the command, so the person's edit is set aside too.
    assert project.read("AGENTS.md") == {1: "# Mine\n", 2: NOTES}[opencode.generation]
    assert list(kept_edits(store)) == [("AGENTS.md", "# Mine\nHurry.\n")]
