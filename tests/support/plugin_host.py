"""The compiled plugin under Node, with the real bridge behind it."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
TSC = shutil.which("tsc", path=ROOT / "node_modules" / ".bin")


def compile_plugin(folder):
    subprocess.run([TSC, "--project", ROOT, "--outDir", folder], check=True)
    shutil.copy(ROOT / ".opencode/plugins/review-harness.json", folder)
    return (folder / "review-capture.js").rename(folder / "review-capture.mjs")


@dataclass
class Host:
    process: subprocess.Popen

    @classmethod
    @contextmanager
    def open(cls, folder, *plugins, env=None):
        command = [shutil.which("node"), ROOT / "tests/opencode/host.mjs", *plugins]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=folder, env=env, encoding="utf-8", **pipes) as process:
            yield cls(process)
        assert process.returncode == 0

    def hook(self, name, given=None, output=None):
        print(json.dumps([name, given, output]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def before(self, tool, args, call="call"):
        return self.hook("tool.execute.before", {"tool": tool, "sessionID": "s", "callID": call}, {"args": args})

    def after(self, tool, args, result, call="call"):
        given = {"tool": tool, "sessionID": "s", "callID": call, "args": args}
        return self.hook("tool.execute.after", given, result)["output"]

    def event(self, kind, **properties):
        return self.hook("event", {"event": {"type": kind, "properties": properties}})

    def toasts(self):
        return self.hook("none")["toasts"]
