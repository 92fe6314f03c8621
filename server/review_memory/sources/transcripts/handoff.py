"""What the journal keeps of a conversation. Nothing is summarised here: the only summary is the client's own."""

from collections.abc import Iterator, Sequence

from review_memory.domain.item import Thread
from review_memory.domain.journal import Handoff, Remark, handoff_id
from review_memory.domain.text import one_line
from review_memory.sources.transcripts.evidence import Evidence
from review_memory.sources.transcripts.model import Compaction, ToolCall

_TAIL_MESSAGES = 6
_REPORT_CHARACTERS = 20_000
_MOST_LISTED = 100


def handoff(evidence: Evidence, threads: Sequence[Thread]) -> Handoff | None:
    """None when nobody said anything, as in a conversation that only ran one of our commands."""
    conversation, view = evidence.conversation, evidence.view
    spoken = [(message.role, words) for message in conversation.messages if (words := evidence.said(message).strip())]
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
    calls = conversation.calls
    parts = (part for message in conversation.messages for part in message.parts)
    summaries = [part.summary for part in parts if isinstance(part, Compaction) and part.summary]
    edited = (path for call in calls if call.change is not None and call.outcome == "ok" for path in call.paths)
    files = dict.fromkeys(view.path(path, conversation.directory) for path in dict.fromkeys(edited))
    lists = (conversation.todos, *(call.todos for call in reversed(calls)))
    todos = next((each for each in lists if each is not None), ())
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
        files=tuple(view.excerpt(path, 300) for path in list(files)[:_MOST_LISTED]),
        todos=tuple(view.excerpt(todo, 300) for todo in todos[:_MOST_LISTED]),
        children=tuple(dict.fromkeys([*(call.child for call in calls if call.child), *conversation.children])),
        items=tuple(thread.id for thread in threads),
    )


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
