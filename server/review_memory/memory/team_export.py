"""Export: what a teammate needs so that the team pays for labelling and distilling once."""

import gzip
import json
from pathlib import Path

from review_memory.collect.readers.team import Distilled, recognises, shared_line
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import FROM_PULLS
from review_memory.core.records.lifecycle import undecided
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen
from review_memory.core.store.outputs import check_output, write_output
from review_memory.core.store.store import Store
from review_memory.journal.events import record_event
from review_memory.learn.ideas import considered_lessons
from review_memory.learn.lessons import Lessons


class Exported(Frozen):
    file: str
    items: int
    labels: int
    proposals: int
    withheld: int  # Items that stay here: notes, conversations with agents, internal notes and those set aside.


def export(store: Store, file: Path) -> Exported:
    """Write JSON Lines, packed if the name ends in `.gz`. No decision is in it."""
    _check_destination(store, file)
    with store.lock():
        revisions, lines = {}, []
        for item in store.items.all():
            if item.source_type in FROM_PULLS and item.quotable and not item.set_aside:
                revisions[item.id] = item.revision
                lines.append(shared_line(item))
        labels = [each for each in store.labels.many(revisions) if each.revision == revisions[each.id]]
        proposals = []
        kept_back: set[str] = set()
        for proposal in store.proposals.ranked("pending", "deferred"):
            if _is_shareable(proposal, revisions):
                proposals.append(proposal)
            else:
                kept_back.update(proposal.evidence_refs)
        distilled = _distilled(store, revisions.keys() - kept_back)
        withheld = store.items.count() - len(revisions)
    if not revisions:
        raise ReviewMemoryError("There are no review threads to export. Run `review-memory learn github` first.")
    lines += map(shared_line, labels)
    lines += (shared_line(_undecided(each, revisions)) for each in proposals)
    content = b"".join([*lines, shared_line(distilled)])
    write_output(store, file, gzip.compress(content, 6, mtime=0) if file.suffix == ".gz" else content)
    counts = {"items": len(revisions), "labels": len(labels), "proposals": len(proposals), "withheld": withheld}
    record_event(store, "exported", **counts)
    return Exported(file=str(file), **counts)


def _check_destination(store: Store, file: Path) -> None:
    """An export replaces only an earlier export."""
    check_output(store, file)
    if file.exists() and not _is_export(file):
        raise ReviewMemoryError(f"{file} exists and is not an earlier export. Choose another name, or delete it.")


def _is_export(file: Path) -> bool:
    if not file.is_file():
        return False
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as content:
            return not file.stat().st_size or recognises(json.loads(content.readline()))
    except (ValueError, AttributeError, EOFError, RecursionError, gzip.BadGzipFile):
        return False


def _distilled(store: Store, items: set[str]) -> Distilled:
    seen, checked = considered_lessons(store)
    lessons = Lessons(store).many(sorted(items & {item for item, _ in seen}))
    return Distilled(
        lessons={each.id: each.key for each in lessons if (each.id, each.key) in seen},
        checked=tuple(each.id for each in lessons if (each.id, each.key) in checked),
    )


def _is_shareable(proposal: Proposal, shared: dict[str, str]) -> bool:
    """One that rests on anything private may repeat it in its wording."""
    cited = set(proposal.evidence_refs)
    return proposal.origin == "distill" and bool(cited) and cited <= shared.keys()


def _undecided(proposal: Proposal, shared: dict[str, str]) -> Proposal:
    """A copy with the defaults for everything that a person decided, and without rivals, which may be private."""
    fields = undecided(proposal).model_dump(exclude={"delivery", "conflicts", "dissent"})
    return Proposal(**fields, dissent=tuple(each for each in proposal.dissent if each.item in shared))
