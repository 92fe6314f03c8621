"""Collecting from conversations with coding agents: a client's own store, or files that the person names."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from review_memory.collect.ingest import Collected, Progress, ingest
from review_memory.collect.transcripts import files
from review_memory.collect.transcripts import opencode as opencode_database
from review_memory.collect.transcripts.conversation import Conversation, FoundConversation
from review_memory.collect.transcripts.evidence import Evidence, View, handoff, reports_received
from review_memory.collect.transcripts.files import Worktrees
from review_memory.collect.transcripts.typed import Typed
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Found, Skip, author_key
from review_memory.core.records.journal import Handoff, handoff_id, whole_conversation
from review_memory.core.records.record import Identified, now
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.store import Store
from review_memory.core.text import counted, digest
from review_memory.journal.capture import mark_collected, waiting_conversations
from review_memory.journal.events import record_event
from review_memory.journal.layout import handoffs
from review_memory.journal.pages import refresh

CLIENTS = ("opencode", "claude", "codex", "gemini")

LOCKED = "locked database"
UNREADABLE = "unreadable transcript"
_BATCH = 50  # Conversations stored, and then marked as read, at a time.

Wanted = Callable[[str, str | None, str], bool]


class ConversationCursor(Identified):
    """How far one client's conversations have been read."""

    read: dict[str, tuple[str, int]] = {}  # noqa: RUF012 - each one's signature and number of items
    origins: dict[str, str] = {}  # noqa: RUF012 - the original of each opening message and of each fork
    sessions: frozenset[str] = frozenset()


def collect_conversations(
    store: Store, client: str, progress: Progress | None = None, scrubbed: Collection[str] = ()
) -> Collected:
    """Take this repository's conversations that changed since the last run."""
    started, run = now(), _Run(store, client, scrubbed)
    captured = [each.session_id for each in waiting_conversations(store) if each.client == client]
    worktrees = Worktrees(store.repo, [*captured, *run.cursor.sessions])
    with ExitStack() as opened:
        if client == "opencode":
            searched = opencode_database.database_files()
            listed = []
            for path in searched:
                if path.is_file():
                    listed += run.database(opened, path, worktrees.holds)
        else:
            searched = files.log_folders(client)
            known = run.cursor.read.__contains__
            listed = list(files.list_logs(client, known, worktrees.holds, store.warnings.append))
        run.read(run.changed(listed), worktrees, progress)
    if run.complete:
        mark_collected(store, client, started)
        if not listed:
            run.collected += Collected(notes=(f"{searched[0]} has no conversation held in this repository.",))
    refresh(store)
    return run.collected


def collect_transcripts(
    store: Store, paths: Iterable[Path], progress: Progress | None = None, scrubbed: Collection[str] = ()
) -> Collected:
    """Take every conversation in these files, wherever it was held."""
    run, listed = _Run(store, "named", scrubbed), []
    with ExitStack() as opened:
        for path in paths:
            kind = files.format_of(path)
            if kind == "database":
                listed += run.database(opened, path, lambda *_: True)
            else:
                listed.append(files.list_file(path, kind))
        run.read(listed, Worktrees(store.repo, ()), progress)
    if not run.conversations and run.collected.notes:
        raise ReviewMemoryError(run.collected.notes[0])
    return run.collected


class _Run:
    def __init__(self, store: Store, name: str, scrubbed: Collection[str]) -> None:
        self._scrubbed = scrubbed
        self._store, self._cursors = store, store.state("conversations", ConversationCursor)
        self.cursor = self._cursors.readable(name) or ConversationCursor(id=name)
        self._origins = dict(self.cursor.origins)
        self._redactor = Redactor(store.config.collect.redact)
        self._seen: set[str] = set()
        self.collected, self.conversations, self.complete = Collected(), 0, True

    def database(self, opened: ExitStack, path: Path, wanted: Wanted) -> list[FoundConversation]:
        try:
            return opened.enter_context(opencode_database.list_database(path, wanted))
        except sqlite3.DatabaseError as error:
            if "locked" in str(error):
                self._lose(LOCKED, f"{path} is locked, so it was passed over. Run the command again in a moment.")
            else:
                self._lose(UNREADABLE, f"{path} cannot be read ({error}). Export a session and collect that file.")
            return []

    def changed(self, listed: Sequence[FoundConversation]) -> list[FoundConversation]:
        changed = []
        for each in listed:
            signature, items = self.cursor.read.get(each.key, ("", 0))
            if signature == self._signature(each):
                self.collected = self.collected.model_copy(update={"unchanged": self.collected.unchanged + items})
            else:
                changed.append(each)
        return changed

    def read(self, listed: Sequence[FoundConversation], worktrees: Worktrees, progress: Progress | None) -> None:
        if not listed:
            return
        typed = Typed([*worktrees.roots, Path.home()])
        view = View(self._redactor.clean, sorted(map(str, worktrees.roots), key=len, reverse=True))
        ordered = sorted(listed, key=lambda each: each.updated)  # An original comes before its forks.
        for start in range(0, len(ordered), _BATCH):
            self._take(self._evidence(ordered[start : start + _BATCH], typed, view))
            if progress:
                progress(min(start + _BATCH, len(ordered)), len(ordered))
        if self.complete:
            self.collected += Collected(notes=(f"Read {counted(self.conversations, 'conversation')}.",))

    def _evidence(
        self, listed: Sequence[FoundConversation], typed: Typed, view: View
    ) -> Iterator[tuple[FoundConversation, Evidence]]:
        repo = self._store.repo
        for each in listed:
            try:
                conversation = each.read()
            except ReviewMemoryError as error:
                self._lose(UNREADABLE, str(error))
            except (OSError, sqlite3.DatabaseError) as error:
                self._lose(UNREADABLE, f"A conversation could not be read ({error}). The next run tries it again.")
            else:
                self.conversations += 1
                yield each, Evidence(conversation, self._origin(conversation), repo.project, repo.person, typed, view)

    def _take(self, batch: Iterable[tuple[FoundConversation, Evidence]]) -> None:
        found: list[Found] = []
        own: list[Handoff] = []
        received: list[Handoff] = []
        read, sessions = {}, []
        forgotten = set(self._store.forgotten.keys())
        for listed, evidence in batch:
            threads = evidence.threads()
            fresh = [thread for thread in threads if thread.id not in self._seen]
            self._seen.update(thread.id for thread in fresh)
            if whole_conversation(evidence.conversation.id) in forgotten:
                found.append(Skip(reason="forgotten", count=len(fresh)))
                fresh = []
            found += fresh
            found += [Skip(reason=why, count=count) for why, count in evidence.conversation.skipped.items()]
            if self._store.config.journal:
                own += filter(None, [handoff(evidence, threads)])
                received += reports_received(evidence)
            read[listed.key] = (self._signature(listed), len(fresh))
            sessions.append(evidence.conversation.id)
        redacted, self._redactor.counts = self._redactor.counts, Counter()
        record_event(self._store, "conversations", source=self.cursor.id, sessions=sessions, redacted=redacted)
        self.collected += ingest(self._store, found, scrubbed=self._scrubbed)
        self._keep(own, received)
        self.cursor = ConversationCursor(
            id=self.cursor.id,
            read=self.cursor.read | read,
            origins=self._origins,
            sessions=self.cursor.sessions.union(sessions),
        )
        self._cursors.put_many([self.cursor])  # Last, so that after a crash the batch is read again.

    def _keep(self, own: list[Handoff], received: list[Handoff]) -> None:
        """A handoff may repeat or paraphrase any of its conversation, so one forgotten item rules it out."""
        with self._store.lock():
            kept = handoffs(self._store)
            forgotten = set(self._store.forgotten.keys())
            forgotten |= {each.id for each in own if forgotten.intersection(each.items)}
            latest = {each.id: each for each in received if not kept.file(each.id).exists()}
            latest |= {each.id: each for each in own}
            allowed = []
            for each in latest.values():
                names = (each.id, author_key(each.author), handoff_id(each.parent or ""))
                if forgotten.isdisjoint(names):
                    allowed.append(each)
            kept.put_many(allowed)

    def _origin(self, conversation: Conversation) -> str:
        """Forks of one conversation share its opening message, whether or not the client says that they are forks."""
        origin = conversation.forked_from or conversation.id
        origin = self._origins.get(origin, origin)
        if conversation.messages and not conversation.parent:
            opening = conversation.messages[0]
            origin = self._origins.setdefault(digest(opening.at.isoformat(), str(opening.parts))[:16], origin)
        if origin != conversation.id:
            self._origins[conversation.id] = origin
        return origin

    def _signature(self, listed: FoundConversation) -> str:
        return f"{listed.signature}:{self._settings}"

    @cached_property
    def _settings(self) -> str:
        """Conversations are read again when the journal is turned on or the team has more to redact."""
        config = self._store.config
        return digest(str(config.journal), *(pattern.pattern for pattern in config.collect.redact))[:6]

    def _lose(self, reason: str, note: str) -> None:
        self.complete = False
        self.collected += Collected(skipped={reason: 1}, notes=(note,))
