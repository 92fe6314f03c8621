"""A PAI installation's MEMORY folder, which is only ever read."""

import json
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from review_memory.collect.transcripts.conversation import lines, open_text, require_time, text_of
from review_memory.core.markdown import without_frontmatter
from review_memory.core.records.item import Comment, Skip, Thread
from review_memory.core.records.journal import PAGE_OPENING, RATINGS_PATH, Rating, conversation_occasion, private_thread
from review_memory.core.text import digest

_BOOKKEEPING = re.compile(
    r"^(?:\*\*(?:Timestamp|Date|Category|Source|Source Pattern|Session|Duration)(?::\*\*|\*\*:).*|---)\n", re.MULTILINE
)
_SESSION = re.compile(r"^(?:session_id:|\*\*Session(?::\*\*|\*\*:))[ \t]*[\"']?([\w-]+)", re.MULTILINE)
_DAY = re.compile(r"(\d{4})-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")


def is_pai_folder(path: Path) -> bool:
    if not path.is_dir():
        return False
    names = {child.name for child in path.iterdir()}
    return "LEARNING" in names or (path.name == "MEMORY" and bool(names & {"WORK", "STATE", "RAW", "SESSIONS"}))


def read_pai(folder: Path, repository: str, person: str) -> Iterator[Thread | Skip]:
    occasions: dict[str, str] = {}
    file = folder / RATINGS_PATH
    ratings = lines(file) if file.is_file() else ()
    for line in ratings:
        try:
            entry = json.loads(line)
            rating = _rating(entry, person)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            yield Skip(reason="unreadable rating")
            continue
        # An implicit rating is a model's guess at the person's mood.
        thread = rating.as_evidence(repository, "agent" if entry.get("source") == "implicit" else "person")
        if thread:
            occasions[rating.reason] = thread.occasion
        yield thread or Skip(reason="rating without a complaint")
    for path in sorted((folder / "LEARNING").rglob("*.md")):
        name = path.relative_to(folder).as_posix()
        # A synthesis only repeats the ratings.
        if path.is_file() and path.name != "README.md" and not name.startswith("LEARNING/SYNTHESIS/"):
            yield _learning(path, name, repository, person, occasions)


def _rating(entry: dict[str, Any], person: str) -> Rating:
    at, session = require_time(entry["timestamp"]), text_of(entry.get("session_id")) or None
    score = entry.get("rating") or entry["score"]
    reason = text_of(entry.get("comment") or entry.get("sentiment_summary"))
    if not 1 <= int(score) <= 10:
        raise ValueError(score)
    ours = entry.get("generator") == "review-memory" and re.fullmatch(r"[0-9a-f]{10}", entry["id"])
    key = entry["id"] if ours else digest("rating", at.isoformat(), session or "", reason)[:10]
    return Rating(id=key, at=at, rating=int(score), reason=reason.strip(), author=person, session_id=session)


def _learning(path: Path, name: str, repository: str, person: str, rated: dict[str, str]) -> Thread | Skip:
    with open_text(path) as file:
        page = file.read()
    if page.startswith(PAGE_OPENING):
        return Skip(reason="own_output")
    text = re.sub(r"\n{3,}", "\n\n", _BOOKKEEPING.sub("", without_frontmatter(page))).strip()
    at = _written_on(name, page) or datetime.fromtimestamp(int(path.stat().st_mtime), UTC)
    session = _SESSION.search(page)
    # PAI writes a page for each low rating. The two are one occasion, not two.
    occasion = next((occasion for reason, occasion in rated.items() if len(reason) > 10 and reason in text), None)
    occasion = occasion or conversation_occasion(session[1] if session else f"{at:%Y-%m-%d}")
    said = Comment(id=digest(name)[:16], text=text, author=person, role="person", created_at=at)
    return private_thread(f"pai:{name}", "learning", f"pai:{name}", repository, occasion, said)


def _written_on(name: str, page: str) -> datetime | None:
    day = _DAY.search(name) or _DAY.search(page[:500])
    try:
        return require_time(day[0]) if day else None
    except ValueError:
        return None
