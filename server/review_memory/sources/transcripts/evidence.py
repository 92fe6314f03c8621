"""The evidence in a conversation: replies to the agent, refusals with feedback, and commands that were put right."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from review_memory.domain.item import Comment, SourceType, Thread
from review_memory.domain.journal import conversation_occasion, private_thread
from review_memory.domain.text import digest
from review_memory.sources.transcripts.model import Conversation, Message, Part, Text, ToolCall
from review_memory.sources.transcripts.typed import Typed
from review_memory.sources.transcripts.view import View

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
        return "\n\n".join(filter(None, map(self.typed.words, texts) if message.role == "user" else texts))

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
                if isinstance(part, ToolCall) and part.feedback and (words := self.typed.words(part.feedback)):
                    yield self._correction(message, words, [part])

    def _correction(self, message: Message, words: str, work: Sequence[Part]) -> Thread:
        key, directory = digest(self.conversation.client, message.key(self.origin), words), self.conversation.directory
        typed = Comment(id=key[:16], text=words, author=self.person, role="person", created_at=message.at)
        account = self.view.work(work, directory)
        comments = (typed, _agent(f"{key[:16]}-work", f"{_BEFORE}\n{account}", message)) if account else (typed,)
        edited = {
            path for part in work if isinstance(part, ToolCall) and part.change is not None for path in part.paths
        }
        paths = {self.view.path(path, directory) for path in edited}
        return self._thread(key, "correction", comments).model_copy(
            update={"path": paths.pop() if len(paths) == 1 else None}
        )

    def _fixes(self) -> Iterator[Thread]:
        """A command that failed, then it or one like it passing, with the edits between them."""
        steps = [
            (message, part)
            for message in self.conversation.messages
            for part in message.parts
            if isinstance(part, ToolCall) and (_acts(part.command) or part.change is not None)
        ]
        calls, position, seen = [call for _, call in steps], 0, set()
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
        elif (tries := tries + 1) >= _FIX_WITHIN_COMMANDS:
            break
    return ()


def _acts(command: str) -> bool:
    steps = re.split(r"&&|\n", _CHANGE_OF_FOLDER.sub("", command))
    return any(step.strip() and not _LOOKUP.match(step) for step in steps)


def _alike(*commands: str) -> bool:
    """Agents open unrelated commands with the same `cd`."""
    first, second = (_CHANGE_OF_FOLDER.sub("", command).split()[:50] for command in commands)
    return SequenceMatcher(None, first, second).ratio() >= _ALIKE
