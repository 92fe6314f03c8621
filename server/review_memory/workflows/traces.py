"""What was derived from evidence that is being forgotten. Call these under the store's lock."""

import re
from collections.abc import Iterator
from pathlib import Path

from review_memory.domain.proposal import Proposal
from review_memory.domain.text import one_line
from review_memory.engines.cache import answers
from review_memory.journal.folder import journal_dir, pages, read_plain
from review_memory.pipeline.distilling.records import ideas
from review_memory.store.store import Store

# A model's rationale may quote or name anyone whose evidence it saw.
_RATIONALE = "Some of the evidence for this was forgotten, and the rationale with it."
_ID = re.compile(rb"(?<![0-9a-f])[0-9a-f]{8,10}(?![0-9a-f])")
_COPIES = ("*.jsonl", "*.jsonl.gz", "*.html")
_LARGEST_COPY = 200_000_000  # Bytes. Anything larger is the project's own data.


def citing(store: Store, items: set[str]) -> list[Proposal]:
    return [
        proposal
        for proposal in store.proposals.all()
        if items.intersection(
            (*proposal.evidence_refs, *(each.item for each in (*proposal.evidence, *proposal.dissent)))
        )
    ]


def uncite(store: Store, items: set[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Take these items out of proposals. Returns the ids of those that changed and of those that went with them."""
    proposals = citing(store, items)
    removed = {proposal.key for proposal in proposals if _cannot_stand_without(proposal, items)}
    changed = {proposal.key: _without(proposal, items) for proposal in proposals if proposal.key not in removed}
    for idea in [idea for idea in ideas(store).all() if items.intersection(idea.support)]:
        if idea.id in changed:
            support = {item: lesson for item, lesson in idea.support.items() if item not in items}
            ideas(store).put(idea.model_copy(update={"support": support, "rationale": _RATIONALE}))
        else:
            ideas(store).delete(idea.id)
    for proposal in [changed.get(each.key, each) for each in store.proposals.all() if each.key not in removed]:
        conflicts = tuple(conflict for conflict in proposal.conflicts if conflict.id not in removed)
        if proposal.key in changed or conflicts != proposal.conflicts:
            store.proposals.put(proposal.model_copy(update={"conflicts": conflicts}))
    store.proposals.delete(*removed)
    return tuple(sorted(changed)), tuple(sorted(removed))


def _cannot_stand_without(proposal: Proposal, items: set[str]) -> bool:
    """A rule that a person wrote, accepted or rejected is theirs, and stays."""
    theirs = proposal.origin == "person" or any(event.type == "revised" for event in proposal.history)
    if theirs or not (proposal.is_open or proposal.status == "superseded") or items.isdisjoint(proposal.evidence_refs):
        return False
    wording = _words(proposal.rule_text)
    copied_from = {each.item for each in proposal.evidence if wording in _words(each.quote)}
    if proposal.draft:  # Made without a model, its wording is a comment's own.
        copied_from |= {each.item for each in proposal.evidence if wording == _words(each.lesson)}
    return items.issuperset(proposal.evidence_refs) or (bool(copied_from) and copied_from <= items)


def _words(text: str) -> str:
    return one_line(re.sub(r"\W", " ", text.casefold()))


def _without(proposal: Proposal, items: set[str]) -> Proposal:
    return proposal.model_copy(
        update={
            "evidence_refs": tuple(key for key in proposal.evidence_refs if key not in items),
            "evidence": tuple(each for each in proposal.evidence if each.item not in items),
            "dissent": tuple(each for each in proposal.dissent if each.item not in items),
            "rationale": proposal.rationale if items.isdisjoint(proposal.evidence_refs) else _RATIONALE,
        }
    )


def sweep(store: Store, items: set[str], changed: set[str], removed: set[str]) -> None:
    """Delete whatever else names the items and can be made again: groups, matches, open cards, torn writes."""
    named, gone = {key.encode() for key in items}, {key.encode() for key in removed}
    cards = named | gone | {key.encode() for key in changed}
    records = (store.items.path, store.labels.path, store.proposals.path)
    places = [(store.cache_dir, named), (store.reviews_dir, named), (store.state_dir, cards)]
    if gone:  # A trial's findings repeat the proposal's words.
        places.append((answers(store).path, gone))
    for folder, keys in places:
        for file in _files(folder):
            # Records are dealt with one by one, and a patch is a delivery that a person approved.
            kept = file.suffix == ".patch" or (file.parent in records and file.suffix == ".json")
            if not kept and _names(file, keys):
                file.unlink(missing_ok=True)
    for file in _files(store.ledger_dir):
        if file.suffix in (".tmp", ".damaged") and _names(file, named):
            file.unlink()


def pages_naming(store: Store, keys: set[str]) -> list[Path]:
    named = {key.encode() for key in keys}
    return [page for page in pages(journal_dir(store)) if _names(page, named)]


def copies_naming(store: Store, keys: set[str]) -> list[Path]:
    """Exports and reports that the person wrote beside the store. They are theirs to delete."""
    named, folders = {key.encode() for key in keys}, {store.repo.root, store.repo.main_root, store.reviews_dir.parent}
    found = (path for folder in folders for pattern in _COPIES for path in folder.glob(pattern))
    return sorted(
        path for path in found if path.is_file() and path.stat().st_size < _LARGEST_COPY and _names(path, named)
    )


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in list(folder.rglob("*")) if ".sqlite" not in path.name and path.is_file())


def _names(file: Path, keys: set[bytes]) -> bool:
    try:
        # An empty file may be another process's lock, which Windows will not let us read.
        content = read_plain(file) if file.stat().st_size else b""
    except FileNotFoundError:  # Capture writes and renames without the lock.
        return False
    return bool(content) and not keys.isdisjoint(_ID.findall(file.name.encode() + b" " + content))
