"""Short, redacted accounts of what an agent did."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath, PureWindowsPath

from review_memory.domain.text import counted, one_line, shorten, strip_hidden
from review_memory.sources.transcripts.model import Part, Text, ToolCall
from review_memory.sources.transcripts.tools import KEPT_CHARACTERS
from review_memory.sources.transcripts.typed import without_ours

_STEPS_SHOWN = 5
_CHANGE_CHARACTERS = 300
_SAID_CHARACTERS = 400


@dataclass(frozen=True)
class View:
    clean: Callable[[str], str]
    roots: Sequence[str]  # Paths are shown from the first of these that holds them.

    def excerpt(self, text: str, limit: int) -> str:
        """Redact before cutting, since half a secret is no longer recognised."""
        return shorten(self.clean(strip_hidden(text[: limit + KEPT_CHARACTERS])).strip(), limit)

    def path(self, path: str, directory: str) -> str:
        """Relative to the worktree, whichever system the conversation was held on."""
        kind = PureWindowsPath if PureWindowsPath(directory).drive else PurePosixPath
        full = kind(directory, path)
        root = next((root for root in (*self.roots, directory) if root and full.is_relative_to(root)), None)
        return (full.relative_to(root) if root else full).as_posix()

    def work(self, parts: Sequence[Part], directory: str) -> str:
        """The last few steps, the last thing written, and the last thing said."""
        calls = [part for part in parts if isinstance(part, ToolCall) and part.todos is None]
        shown = ([call for call in calls if call.command or call.change is not None] or calls)[-_STEPS_SHOWN:]
        written = next((call for call in reversed(shown) if call.change and call.outcome != "failed"), None)
        lines = [f"({counted(len(calls) - len(shown), 'other step')})"] if len(calls) > len(shown) else []
        for call in shown:
            lines.append(self.step(call, directory))
            if call is written:
                lines.append(self.excerpt(without_ours(call.change or ""), _CHANGE_CHARACTERS))
        if said := next((part.text for part in reversed(parts) if isinstance(part, Text) and part.text.strip()), ""):
            lines.append(f"Said: {self.excerpt(without_ours(said), _SAID_CHARACTERS)}")
        return "\n".join(lines)

    def step(self, call: ToolCall, directory: str) -> str:
        paths = ", ".join(self.path(path, directory) for path in call.paths)
        if call.command:
            action = f"Ran `{one_line(self.excerpt(call.command, 160))}`"
        else:
            action = self.excerpt(f"Edited {paths}" if call.change is not None else f"Used {call.name} {paths}", 160)
        return f"{action} ({f'exit {call.exit_code}' if call.exit_code else call.outcome})"
