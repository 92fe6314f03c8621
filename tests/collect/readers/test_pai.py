import json

from review_memory.collect.ingest import ingest
from review_memory.collect.readers.pai import is_pai_folder, read_pai
from review_memory.core.records.journal import RATINGS_PATH
from review_memory.journal.folder import journal_dir
from review_memory.journal.pages import refresh
from review_memory.memory.rate import rate
from tests.support import records

RATINGS = [
    {"timestamp": "2026-01-20T10:00:00-08:00", "rating": 2, "session_id": "a", "comment": "skipped the tests again"},
    {"score": 3, "comment": "too chatty", "timestamp": "2026-01-21T10:00:00Z", "source": "explicit"},
    {"timestamp": "2026-01-22T10:00:00Z", "rating": 3, "source": "implicit", "sentiment_summary": "Seems annoyed"},
    {"timestamp": "2026-01-23T10:00:00Z", "rating": 9, "comment": "great"},
    {"timestamp": "2026-01-23T10:00:00Z", "rating": 0, "comment": "off the scale"},
]
FILES = {
    RATINGS_PATH: "".join(json.dumps(each) + "\n" for each in RATINGS) + '{"timest',
    "LEARNING/SYSTEM/2026-01/2026-01-24-101010_LEARNING_a.md": "---\r\ncapture_type: LEARNING\r\n---\r\nQuote paths.",
    "LEARNING/CODE/2026-01/2026-01-25T10-00-00_rating_x.md": "**Timestamp:** x\n**Feedback:** skipped the tests again",
    "LEARNING/SYNTHESIS/2026-01/2026-01-26_weekly-patterns.md": "Frustration is up.",
    "LEARNING/README.md": "About this folder.",
}


def take(store, folder):
    return ingest(store, read_pai(folder, store.repo.project, store.repo.person))


def test_learnings_and_low_ratings_of_every_shape_are_imported_and_nothing_is_changed(store, clone):
    clone.write({f"pai/MEMORY/{name}": text for name, text in FILES.items()})
    folder = clone.root / "pai/MEMORY"
    assert is_pai_folder(folder)
    assert not is_pai_folder(clone.root)
    assert take(store, folder).skipped == {"rating without a complaint": 1, "unreadable rating": 2}
    assert [(item.raw_text, item.occasion) for item in store.items.select("ORDER BY said_at")] == [
        ("person: Rated the agent's work 2/10: skipped the tests again", "conversation:a"),
        ("person: Rated the agent's work 3/10: too chatty", "conversation:2026-01-21"),
        ("agent: Rated the agent's work 3/10: Seems annoyed", "conversation:2026-01-22"),
        ("person: Quote paths.", "conversation:2026-01-24"),
        ("person: **Feedback:** skipped the tests again", "conversation:a"),
    ]
    assert take(store, folder).unchanged == 5
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    assert {name: path.read_bytes().decode() for name, path in files.items()} == FILES


def test_importing_our_own_journal_adds_nothing(store):
    store.proposals.put(records.proposal())
    rate(store, 2, "ignored the linter")
    refresh(store)
    collected = take(store, journal_dir(store))
    assert (collected.new, collected.updated, collected.unchanged, collected.skipped) == (0, 0, 1, {"own_output": 1})
