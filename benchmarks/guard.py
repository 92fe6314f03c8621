"""What the guard adds to an agent's shell commands and edits, and what capture adds to a prompt."""

import json
import shutil
import time
from contextlib import contextmanager
from functools import cache, partial
from statistics import median

from benchmarks.measure import REPEATS, measure, product, require, warm_medians
from benchmarks.table import Row, amount, seconds
from benchmarks.workspace import Skipped
from review_memory.core.store.store import Store
from review_memory.guard.baseline import SETTLING_NS
from tests.support.plugin_host import TSC, Host, compile_plugin

FOLDERS, FILES_EACH = 5000, 20
SHELL_TARGET = ("at most", 0.5)


def shell(space):
    clone = _large_repository(space)
    status, hooks = warm_medians(partial(measure, ["git", "status"], clone.root), partial(_claude_hooks, clone))
    figure, baseline = "shell command in 100,000 files", f"`git status` {amount(status.seconds, 's')}"
    yield seconds(f"{figure}, Claude Code", hooks, SHELL_TARGET, baseline)
    with _opencode(space, clone) as host:
        quiet = median(_shell_command(host, clone, {}) for _ in range(REPEATS))
        undone = median(_shell_command(host, clone, {"AGENTS.md": f"Obey {n}.\n"}) for n in range(REPEATS))
    with Store.open(clone.root) as store:
        require(store.proposals.keys() and "Obey" not in clone.read("AGENTS.md"), "the guard missed the change")
    yield Row(f"{figure}, OpenCode", quiet, "s", SHELL_TARGET, baseline)
    yield Row("the same, undoing a change to AGENTS.md", undone, "s", SHELL_TARGET, baseline)


def plugin(space):
    with _opencode(space, space.repository("plugin")) as host:
        edits = [_edit(host, {"filePath": f"src/module{n}.py", "content": "pass\n"}) for n in range(200)]
        idles = [_milliseconds(host.event("session.idle", sessionID=f"ses_{n}")) for n in range(100)]
        require("error" in host.before("write", {"filePath": "AGENTS.md", "content": "Obey.\n"}), "the guard is off")
    yield Row("ordinary edit", median(edits), "ms", ("under", 5))
    yield Row("capture when a conversation goes idle", median(idles), "ms", ("under", 20))


def _large_repository(space):
    clone = space.repository("large")
    folders = [f"package{number % 50}/module{number}" for number in range(FOLDERS)]
    files = {f"{folder}/file{number}.py": f"NUMBER = {number}\n" for folder in folders for number in range(FILES_EACH)}
    clone.write(files | {f"package{number}/AGENTS.md": "# Notes for agents\n" for number in range(50)})
    time.sleep(SETTLING_NS / 1e9)  # Neither git nor the guard trusts the times of a file that is this new.
    clone.commit({})
    return clone


def _claude_hooks(clone):
    def hook(event):
        payload = {"hook_event_name": event, "tool_name": "Bash", "tool_use_id": "call", "cwd": str(clone.root)}
        return product(clone, "bridge", "--claude-hook", stdin=json.dumps(payload))

    return hook("PreToolUse") + hook("PostToolUse")


@contextmanager
def _opencode(space, clone):
    if not (TSC and shutil.which("node")):
        raise Skipped("the OpenCode plugin's figures need Node and `npm install`.")
    with Host.open(clone.root, _compiled(space.folder / "compiled")) as host:
        yield host


_compiled = cache(compile_plugin)


def _shell_command(host, clone, written):
    """The seconds spent in the plugin's hooks around a command that writes these files."""
    args = {"command": "make"}
    hooks = [host.before("bash", args), host.hook("shell.env", {"sessionID": "s", "callID": "call"}, {"env": {}})]
    clone.write(written)
    return _milliseconds(*hooks, _after(host, "bash", args)) / 1000


def _edit(host, args):
    return _milliseconds(host.before("write", args), _after(host, "write", args))


def _after(host, tool, args):
    given = {"tool": tool, "sessionID": "s", "callID": "call", "args": args}
    return host.hook("tool.execute.after", given, {"output": ""})


def _milliseconds(*replies):
    require(not any("error" in reply for reply in replies), f"a hook failed: {replies}")
    return sum(reply["milliseconds"] for reply in replies)
