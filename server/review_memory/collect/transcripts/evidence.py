"""What is kept of a conversation: the evidence in it, and its account for the journal."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath, PureWindowsPath

from review_memory.collect.transcripts.conversation import (
    KEPT_CHARACTERS,
    Compaction,
    Conversation,
    Message,
    Part,
    Text,
    ToolCall,
)
from review_memory.collect.transcripts.typed import Typed, without_ours
from review_memory.core.records.item import Comment, SourceType, Thread
from review_memory.core.records.journal import Handoff, Remark, conversation_occasion, handoff_id, private_thread
from review_memory.core.text import counted, digest, one_line, shorten, strip_hidden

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
        acting = [call for call in calls if call.command or call.change is not None]
        shown = (acting or calls)[-_STEPS_SHOWN:]
        written = next((call for call in reversed(shown) if call.change and call.outcome != "failed"), None)
        lines = [f"({counted(len(calls) - len(shown), 'other step')})"] if len(calls) > len(shown) else []
        for call in shown:
            lines.append(self.step(call, directory))
            if call is written:
                lines.append(self.excerpt(without_ours(call.change or ""), _CHANGE_CHARACTERS))
        said = [part.text for part in parts if isinstance(part, Text) and part.text.strip()]
        if said:
            lines.append(f"Said: {self.excerpt(without_ours(said[-1]), _SAID_CHARACTERS)}")
        return "\n".join(lines)

    def step(self, call: ToolCall, directory: str) -> str:
        paths = ", ".join(self.path(path, directory) for path in call.paths)
        if call.command:
            action = f"Ran `{one_line(self.excerpt(call.command, 160))}`"
        elif call.change is not None:
            action = self.excerpt(f"Edited {paths}", 160)
        else:
            action = self.excerpt(f"Used {call.name} {paths}", 160)
        ending = f"exit {call.exit_code}" if call.exit_code else call.outcome
        return f"{action} ({ending})"


_BEFORE = "(what it had just done)"  # A thread opens with the remark that it is about.
_FIX_WITHIN_COMMANDS = 3
_ALIKE = 0.5
_OUR_COMMAND = re.compile(r"(?:^|\s)review-memory\s")  # A failed `check` only repeats a rule that we have.
_CHANGE_OF_FOLDER = re.compile(r"^\s*cd\s[^&;]*(?:&&|;)")
# These fail when they find nothing, and looking somewhere else next puts nothing right.
_LOOKUP = re.compile(r"\s*(?:e?grep|rg|find|ls|cat|head|tail|test|which|diff|git (?:status|diff|log|show|grep))(?!\S)")


@dataclass(frozen=True)
class Evidence:
    """No word list decides what counts: every reply goes to the labeller, in whatever language."""

    conversation: Conversation
    origin: str  # The conversation that this one was forked or resumed from, else its own id.
    repository: str
    person: str
    typed: Typed
    view: View

    def threads(self) -> list[Thread]:
        if self.conversation.parent:
            return []
        return list({thread.id: thread for thread in (*self._replies(), *self._fixes())}.values())

    def said(self, message: Message) -> str:
        texts = [part.text for part in message.parts if isinstance(part, Text)]
        if message.role == "user":
            texts = [self.typed.words(text) for text in texts]
        return "\n\n".join(filter(None, texts))

    def _replies(self) -> Iterator[Thread]:
        work: list[Part] = []
        answered = False  # Several messages in a row all answer the same work.
        for message in self.conversation.messages:
            if message.role == "user":
                if words := self.said(message):
                    answered = True
                    if work:
                        yield self._correction(message, words, work)
                continue
            for part in message.parts:
                if answered and isinstance(part, Text | ToolCall):
                    work, answered = [], False
                work.append(part)
                if isinstance(part, ToolCall) and part.feedback:
                    words = self.typed.words(part.feedback)
                    if words:
                        yield self._correction(message, words, [part])

    def _correction(self, message: Message, words: str, work: Sequence[Part]) -> Thread:
        key = digest(self.conversation.client, message.key(self.origin), words)
        comments = [Comment(id=key[:16], text=words, author=self.person, role="person", created_at=message.at)]
        account = self.view.work(work, self.conversation.directory)
        if account:
            comments.append(_agent(f"{key[:16]}-work", f"{_BEFORE}\n{account}", message))
        thread = self._thread(key, "correction", comments)
        return thread.model_copy(update={"path": self._only_file_edited(work)})

    def _only_file_edited(self, work: Sequence[Part]) -> str | None:
        edited: set[str] = set()
        for part in work:
            if isinstance(part, ToolCall) and part.change is not None:
                edited.update(part.paths)
        paths = {self.view.path(path, self.conversation.directory) for path in edited}
        return paths.pop() if len(paths) == 1 else None

    def _steps(self) -> Iterator[tuple[Message, ToolCall]]:
        """The calls that did something, rather than looked."""
        for message in self.conversation.messages:
            for part in message.parts:
                if isinstance(part, ToolCall) and (_acts(part.command) or part.change is not None):
                    yield message, part

    def _fixes(self) -> Iterator[Thread]:
        """A command that failed, then it or one like it passing, with the edits between them."""
        steps = list(self._steps())
        calls = [call for _, call in steps]
        position, seen = 0, set()
        while position < len(steps):
            message, call = steps[position]
            story = _put_right(calls, position)
            position += len(story) or 1
            if story and (call.command, story[-1].command) not in seen:
                seen.add((call.command, story[-1].command))
                key = digest(self.conversation.client, message.key(self.origin), "failed", call.command)
                directory = self.conversation.directory
                account = f"{self.view.step(call, directory)}\n{self.view.work(story[1:], directory)}"
                yield self._thread(key, "failure", (_agent(key[:16], account, message),))

    def _thread(self, key: str, kind: SourceType, comments: Sequence[Comment]) -> Thread:
        reference = f"{self.conversation.client}:{self.origin}"
        return private_thread(key, kind, reference, self.repository, conversation_occasion(self.origin), *comments)


def _agent(key: str, text: str, message: Message) -> Comment:
    return Comment(id=key, text=text, role="agent", created_at=message.at)


def _put_right(calls: Sequence[ToolCall], start: int) -> Sequence[ToolCall]:
    failed, tries, edited = calls[start], 0, False
    if not failed.command or failed.outcome != "failed" or _OUR_COMMAND.search(failed.command):
        return ()
    for end in range(start + 1, len(calls)):
        call = calls[end]
        if not call.command:
            edited = True
        elif call.outcome == "ok" and _alike(failed.command, call.command):
            # The same command passing with nothing changed was only flaky.
            return calls[start : end + 1] if edited or call.command != failed.command else ()
        else:
            tries += 1
            if tries >= _FIX_WITHIN_COMMANDS:
                break
    return ()


def _acts(command: str) -> bool:
    steps = re.split(r"&&|\n", _CHANGE_OF_FOLDER.sub("", command))
    return any(step.strip() and not _LOOKUP.match(step) for step in steps)


def _alike(*commands: str) -> bool:
    """Agents open unrelated commands with the same `cd`."""
    first, second = (_CHANGE_OF_FOLDER.sub("", command).split()[:50] for command in commands)
    return SequenceMatcher(None, first, second).ratio() >= _ALIKE


_TAIL_MESSAGES = 6
_REPORT_CHARACTERS = 20_000
_MOST_LISTED = 100


def handoff(evidence: Evidence, threads: Sequence[Thread]) -> Handoff | None:
    """None when nobody said anything, as in a conversation that only ran one of our commands."""
    conversation, view = evidence.conversation, evidence.view
    said = [(message.role, evidence.said(message).strip()) for message in conversation.messages]
    spoken = [(role, words) for role, words in said if words]
    goal = next((words for role, words in spoken if role == "user"), "")
    reports = [words for role, words in spoken if role == "agent"]
    if not goal or (conversation.parent and not reports):
        return None
    if conversation.parent:
        tail = [Remark(speaker="agent", text=view.excerpt(reports[-1], _REPORT_CHARACTERS))]
    else:
        speakers = {"user": "person", "agent": "agent"}
        tail = [
            Remark(speaker=speakers[role], text=view.excerpt(words, 600)) for role, words in spoken[-_TAIL_MESSAGES:]
        ]
    children = [call.child for call in conversation.calls if call.child]
    summaries = [part.summary for part in conversation.parts if isinstance(part, Compaction) and part.summary]
    files = _edited_files(conversation, view)
    todos = _open_todos(conversation)
    return Handoff(
        id=handoff_id(conversation.id),
        client=conversation.client,
        session_id=conversation.id,
        author=evidence.person,
        parent=conversation.parent,
        started_at=conversation.messages[0].at,
        title=one_line(view.excerpt(conversation.title or goal, 80)),
        goal=view.excerpt(goal, 1000),
        summary=view.excerpt(summaries[-1], 8000) if summaries else "",
        tail=tuple(tail),
        files=tuple(view.excerpt(path, 300) for path in files[:_MOST_LISTED]),
        todos=tuple(view.excerpt(todo, 300) for todo in todos[:_MOST_LISTED]),
        children=tuple(dict.fromkeys([*children, *conversation.children])),
        items=tuple(thread.id for thread in threads),
    )


def _edited_files(conversation: Conversation, view: View) -> list[str]:
    edited: dict[str, None] = {}
    for call in conversation.calls:
        if call.change is not None and call.outcome == "ok":
            edited |= dict.fromkeys(call.paths)
    shown = [view.path(path, conversation.directory) for path in edited]
    return list(dict.fromkeys(shown))


def _open_todos(conversation: Conversation) -> Sequence[str]:
    if conversation.todos is not None:
        return conversation.todos
    for call in reversed(conversation.calls):
        if call.todos is not None:
            return call.todos
    return ()


def reports_received(evidence: Evidence) -> Iterator[Handoff]:
    """Subagents' reports as their parent saw them, for when their own transcripts are not at hand."""
    conversation, view = evidence.conversation, evidence.view
    for message in conversation.messages:
        for call in message.parts:
            if isinstance(call, ToolCall) and call.child and call.report:
                yield Handoff(
                    id=handoff_id(call.child),
                    client=conversation.client,
                    session_id=call.child,
                    author=evidence.person,
                    parent=conversation.id,
                    started_at=message.at,
                    title=one_line(view.excerpt(call.title or call.report, 80)),
                    goal=view.excerpt(call.title, 1000),
                    tail=(Remark(speaker="agent", text=view.excerpt(call.report, _REPORT_CHARACTERS)),),
                )
