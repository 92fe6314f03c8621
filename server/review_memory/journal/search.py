"""Full-text search over evidence, lessons and the journal, through an FTS5 index that catches up on each use."""

import re
from pathlib import Path
from typing import Literal, cast

from review_memory.core.errors import UsageError
from review_memory.core.markdown import without_frontmatter
from review_memory.core.records.journal import JOURNAL_PATH, is_our_page
from review_memory.core.records.record import Frozen
from review_memory.core.redaction.redactor import Redactor
from review_memory.core.store.queries import lesson_signatures
from review_memory.core.store.search_index import Searchable, SearchSource, best_matches
from review_memory.core.store.store import Store
from review_memory.core.text import one_line, shorten, strip_hidden
from review_memory.journal.events import event_logs
from review_memory.journal.folder import journal_dir, pages, read_plain, signature_of

Kind = Literal["evidence", "lesson", "handoff", "research", "work", "events", "page"]

MOST_RESULTS = 100
_FOLDER_KINDS: dict[str, Kind] = {
    "LEARNING": "lesson",
    "SESSIONS": "handoff",
    "RESEARCH": "research",
    "WORK": "work",
    "RAW": "events",
    "SECURITY": "events",
}
_SIGNED_NAME = re.compile(r"\b[a-z](?:\+\+|#)")  # To the index, C++ and C# are both C.
_MARKUP = re.compile(r"^(?:`{3,}\w*$|#+ )", re.MULTILINE)


class Hit(Frozen):
    kind: Kind
    id: str  # An item's id, or a page's name.
    title: str
    location: str  # A link, or a path from the repository's root.
    excerpt: str


class Found(Frozen):
    results: tuple[Hit, ...]


def search(store: Store, words: str, limit: int = 10) -> Found:
    """The best matches that hold every word. Words are never read as query syntax."""
    phrases = [word for word in strip_hidden(words).split() if re.search(r"[^\W_]", word)]
    if not phrases:
        raise UsageError("There is no word to search for. Try `review-memory memory search pathlib`.")
    names = _SIGNED_NAME.findall(words.lower())
    limit = max(1, min(limit, MOST_RESULTS))
    with store.lock():
        sources = [
            SearchSource("items", store.items.signatures(), _evidence),
            SearchSource("labels", lesson_signatures(store), _lesson),
            SearchSource("journal", _journal_signatures(store), _page),
        ]
        matches = best_matches(store, sources, phrases, names, limit)
    return Found(results=tuple(map(_hit, matches)))


def _hit(match: Searchable) -> Hit:
    excerpt = shorten(one_line(match.text), 400)
    return Hit(kind=cast(Kind, match.kind), id=match.id, title=match.title, location=match.location, excerpt=excerpt)


def _journal_signatures(store: Store) -> dict[str, str]:
    journal = journal_dir(store)
    signatures = {}
    for path in (*pages(journal), *event_logs(store)):
        if not path.is_symlink():
            signatures[path.relative_to(journal).as_posix()] = signature_of(path)
    return signatures


def _evidence(store: Store, key: str) -> Searchable | None:
    item = store.items.readable(key)
    if not item:
        return None
    title = f"{item.source_type.replace('_', ' ')}, {item.said_at:%Y-%m-%d}"
    if item.path:
        title += f", {item.path}"
    return Searchable("evidence", key, title, item.source_reference, item.raw_text)


def _lesson(store: Store, key: str) -> Searchable | None:
    labeling = store.labels.readable(key)
    if not labeling:
        return None
    labels = ", ".join(entry.label for entry in labeling.labels)
    location = store.labels.file(key).relative_to(store.repo.main_root).as_posix()
    return Searchable("lesson", key, labels, location, labeling.lesson)


def _page(store: Store, key: str) -> Searchable:
    content = read_plain(journal_dir(store) / key)
    text = without_frontmatter(content.decode("utf-8-sig", "replace"))
    if not is_our_page(content) and not key.startswith("RAW/"):
        text = Redactor(store.config.collect.redact).clean(text)
    name = Path(key).name.partition(".")[0]
    heading = re.search(r"^# (.+)", text, re.MULTILINE)
    title = shorten(one_line(heading[1]), 100) if heading else name
    body = _MARKUP.sub("", text)
    kind = _FOLDER_KINDS.get(key.partition("/")[0], "page")
    return Searchable(kind, name, title, f"{JOURNAL_PATH}/{key}", body)
