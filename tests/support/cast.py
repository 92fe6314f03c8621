"""Scripted agents for OpenCode. A part is a generator: it yields calls or words, and is sent each call's result."""

import re
import time
from dataclasses import dataclass, field

from tests.support.model import Call, Reply

_HOUSEKEEPING = re.compile(r"You MUST summarize|\btitle\b")  # OpenCode's own requests, which belong to no part.


@dataclass
class Tools:
    """The built-in tools, whose names and arguments differ between the generations."""

    generation: int

    def read(self, path):
        return Call("read", self._path(path))

    def write(self, path, content):
        return Call("write", {**self._path(path), "content": content})

    def edit(self, path, old, new):
        return Call("edit", {**self._path(path), "oldString": old, "newString": new})

    def patch(self, *lines):
        text = "\n".join(["*** Begin Patch", *lines, "*** End Patch"])
        return Call(self._either("apply_patch", "patch"), {"patchText": text})

    def shell(self, command):
        return Call(self._either("bash", "shell"), {"command": command})

    def subagent(self, name, prompt):
        agent = {self._either("subagent_type", "agent"): name}
        return Call(self._either("task", "subagent"), {**agent, "description": "Delegated work", "prompt": prompt})

    def question(self, header, text, *labels):
        options = [{"label": label, "description": ""} for label in labels]
        return Call("question", {"questions": [{"header": header, "question": text, "options": options}]})

    def ours(self, name, **arguments):
        return Call(f"review-memory_{name}", arguments)

    def _path(self, path):
        return {self._either("filePath", "path"): str(path)}

    def _either(self, *names):
        return names[self.generation - 1]


@dataclass
class _Part:
    lines: object
    called: Call | None = None
    held: Call | None = None


@dataclass
class Cast:
    """A script for `ScriptedModel`. A conversation is played by the part whose cue was said in it last."""

    parts: dict = field(default_factory=dict)
    finished: set = field(default_factory=set)
    request: object = None  # The one that is being answered.
    _latest: str = ""

    def add(self, cue, lines):
        self.parts[cue] = _Part(lines)

    def __call__(self, request):
        if not request.tools or _HOUSEKEEPING.search(request.prompt):
            return "## Objective\n- Carry on."
        self.request = request
        said = "\n".join(request.texts("user"))
        cues = sorted((cue for cue in self.parts if cue in said), key=said.rfind)
        self._latest = cue = cues[-1] if cues else self._latest  # A compaction drops the cue.
        part = self.parts[cue]
        try:
            line = part.held or self._next_line(part, request)
        except StopIteration:
            self.finished.add(cue)
            return "All done."
        part.held = None
        if isinstance(line, Call) and line.name.startswith("review-memory_") and line.name not in request.tools:
            part.held = line  # OpenCode 2 does not wait for MCP servers, so pass the time.
            time.sleep(0.5)
            return Reply(calls=[Call("glob", {"pattern": f"{len(request.messages)}.none"})])
        reply = Reply(calls=[line]) if isinstance(line, Call) else line
        part.called = reply.calls[0] if isinstance(reply, Reply) and reply.calls else None
        return reply

    def assert_finished(self):
        assert self.finished == set(self.parts), f"Unfinished: {set(self.parts) - self.finished}"

    def _next_line(self, part, request):
        results = {message.get("tool_call_id"): message for message in request.messages}
        content = results.get(part.called.id, {}).get("content") if part.called else None
        return part.lines.send("\n".join(each["text"] for each in content) if isinstance(content, list) else content)
