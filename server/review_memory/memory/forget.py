"""Removing evidence, and all that was derived from it, from every local store for good."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from review_memory.collect.conversations import CLIENTS
from review_memory.collect.ingest import held_comments
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.item import Item, author_key, render_dialogue
from review_memory.core.records.journal import (
    Handoff,
    conversation_occasion,
    handoff_id,
    is_our_page,
    whole_conversation,
)
from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen, now
from review_memory.core.records.rule import Forgotten
from review_memory.core.store.queries import ids_on_occasions
from review_memory.core.store.search_index import discard_search_index
from review_memory.core.store.store import Store
from review_memory.core.text import one_line
from review_memory.engines.cache import answers, forget_answers
from review_memory.journal.capture import waiting_conversations
from review_memory.journal.events import record_event
from review_memory.journal.folder import journal_dir, pages, read_plain
from review_memory.journal.layout import handoffs, key_of
from review_memory.journal.pages import remove_pages
from review_memory.journal.ratings import ratings, remove_ratings
from review_memory.learn.ideas import ideas

# A model's rationale may quote or name anyone whose evidence it saw.
_RATIONALE = "Some of the evidence for this was forgotten, and the rationale with it."
_ID = re.compile(rb"(?<![0-9a-f])[0-9a-f]{8,10}(?![0-9a-f])")
_COPIES = ("*.jsonl", "*.jsonl.gz", "*.html")
_LARGEST_COPY = 200_000_000  # Bytes. Anything larger is the project's own data.


def citing(store: Store, items: set[str]) -> list[Proposal]:
    return [proposal for proposal in store.proposals.all() if items & _cited_by(proposal)]


def _cited_by(proposal: Proposal) -> set[str]:
    quoted = {citation.item for citation in (*proposal.evidence, *proposal.dissent)}
    return quoted.union(proposal.evidence_refs)


def uncite(store: Store, items: set[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Take these items out of proposals. Returns the ids of those that changed and of those that went with them."""
    proposals = citing(store, items)
    removed = {proposal.key for proposal in proposals if _cannot_stand_without(proposal, items)}
    changed = {proposal.key: _without(proposal, items) for proposal in proposals if proposal.key not in removed}
    _uncite_in_ideas(store, items, surviving=set(changed))
    for stored in list(store.proposals.all()):
        if stored.key in removed:
            continue
        proposal = changed.get(stored.key, stored)
        conflicts = tuple(conflict for conflict in proposal.conflicts if conflict.id not in removed)
        if proposal.key in changed or conflicts != proposal.conflicts:
            store.proposals.put(proposal.model_copy(update={"conflicts": conflicts}))
    store.proposals.delete(*removed)
    return tuple(sorted(changed)), tuple(sorted(removed))


def _uncite_in_ideas(store: Store, items: set[str], surviving: set[str]) -> None:
    for idea in list(ideas(store).all()):
        if items.isdisjoint(idea.support):
            continue
        if idea.id in surviving:
            support = {item: lesson for item, lesson in idea.support.items() if item not in items}
            ideas(store).put(idea.model_copy(update={"support": support, "rationale": _RATIONALE}))
        else:
            ideas(store).delete(idea.id)


def _cannot_stand_without(proposal: Proposal, items: set[str]) -> bool:
    """A rule that a person wrote, accepted or rejected is theirs, and stays."""
    theirs = proposal.origin == "person" or any(event.type == "revised" for event in proposal.history)
    decided = not proposal.is_open and proposal.status != "superseded"
    if theirs or decided or items.isdisjoint(proposal.evidence_refs):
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
    named, gone = _encoded(items), _encoded(removed)
    cards = named | gone | _encoded(changed)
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
    named = _encoded(keys)
    return [page for page in pages(journal_dir(store)) if _names(page, named)]


def copies_naming(store: Store, keys: set[str]) -> list[Path]:
    """Exports and reports that the person wrote beside the store. They are theirs to delete."""
    named = _encoded(keys)
    found: list[Path] = []
    for folder in {store.repo.root, store.repo.main_root, store.reviews_dir.parent}:
        for pattern in _COPIES:
            found += folder.glob(pattern)
    readable = [path for path in found if path.is_file() and path.stat().st_size < _LARGEST_COPY]
    return sorted(path for path in readable if _names(path, named))


def _encoded(keys: set[str]) -> set[bytes]:
    return {key.encode() for key in keys}


def _files(folder: Path) -> Iterator[Path]:
    return (path for path in list(folder.rglob("*")) if ".sqlite" not in path.name and path.is_file())


def _names(file: Path, keys: set[bytes]) -> bool:
    try:
        # An empty file may be another process's lock, which Windows will not let us read.
        content = read_plain(file) if file.stat().st_size else b""
    except FileNotFoundError:  # Capture writes and renames without the lock.
        return False
    return bool(content) and not keys.isdisjoint(_ID.findall(file.name.encode() + b" " + content))


class Forgot(Frozen):
    items: tuple[str, ...]  # Removed whole.
    trimmed: tuple[str, ...]  # Other people's threads that lost the author's replies.
    handoffs: int
    proposals_changed: tuple[str, ...]
    proposals_removed: tuple[str, ...]
    out_of_reach: tuple[str, ...]


@dataclass
class _Doomed:
    items: set[str] = field(default_factory=set)
    trimmed: list[Item] = field(default_factory=list)
    handoffs: set[str] = field(default_factory=set)
    conversations: set[str] = field(default_factory=set)


def forget(store: Store, ids: Sequence[str] = (), author: str | None = None) -> Forgot:
    """`ids` name items or conversations. Nothing that is forgotten is collected again."""
    if not ids and not (author or "").strip():
        raise UsageError("Name what to forget: `review-memory forget ID` or `review-memory forget --author NAME`.")
    with store.lock():
        doomed, kept = _Doomed(), list(handoffs(store).all())
        for name in ids:
            _add_named(store, _without_client(name), kept, doomed)
        if author:
            _add_author(store, author_key(author), kept, doomed)
        doomed.handoffs |= {each.id for each in kept if doomed.items.intersection(each.items)}
        doomed.handoffs |= _conversations_among(pages_naming(store, doomed.items))
        doomed.handoffs |= _descendants(doomed.handoffs, kept)
        barred = [whole_conversation(session_id) for session_id in doomed.conversations]
        if author:
            barred.append(author_key(author))
        for key in (*doomed.items, *doomed.handoffs, *barred):
            store.forgotten.put(Forgotten(id=key, at=now()))
        return _remove(store, doomed)


def _without_client(name: str) -> str:
    """Search shows a conversation as `opencode:ID`."""
    client, _, session_id = name.partition(":")
    return session_id if client in CLIENTS and session_id else name


def _add_named(store: Store, name: str, kept: list[Handoff], doomed: _Doomed) -> None:
    held_in = ids_on_occasions(store, [conversation_occasion(name)])
    conversations = [each for each in kept if name in (each.id, each.session_id)]
    doomed.items.update(held_in)
    if conversations:
        for handoff in conversations:
            doomed.conversations.add(handoff.session_id)
            doomed.items.update(handoff.items)
            doomed.handoffs.add(handoff.id)
    elif held_in or any(each.session_id == name for each in waiting_conversations(store)):
        doomed.conversations.add(name)
        doomed.handoffs.add(handoff_id(name))
    elif store.proposals.get(name):
        raise ReviewMemoryError(
            f"{name} is a proposal, not evidence. Reject it with `review-memory review {name}`, "
            f"or forget the items that `review-memory show {name}` lists."
        )
    elif _is_known(store, name):
        doomed.items.add(name)
    elif not store.forgotten.get(handoff_id(name)):
        raise ReviewMemoryError(
            f"There is no item or conversation {name!r}, so nothing was forgotten. "
            "`review-memory memory search WORDS` finds ids, and `review-memory show PROPOSAL` lists a proposal's."
        )


def _is_known(store: Store, key: str) -> bool:
    """The inbox may have been cleaned away, or an earlier run cut short, while other traces remain."""
    folders = (store.items, store.labels, store.corrections, store.forgotten, ratings(store))
    stored = key.isalnum() and any(folder.file(key).exists() for folder in folders)
    return stored or bool(citing(store, {key}) or pages_naming(store, {key}))


def _add_author(store: Store, key: str, kept: list[Handoff], doomed: _Doomed) -> None:
    def is_them(name: str | None) -> bool:
        return name is not None and key in (name, author_key(name))

    for item in store.items.all():
        others = tuple(comment for comment in item.comments if not is_them(comment.author))
        if others[:1] != item.comments[:1]:
            doomed.items.add(item.id)
        elif others != item.comments:
            doomed.trimmed.append(item.model_copy(update={"comments": others, "raw_text": render_dialogue(others)}))
    trimmed = {item.id for item in doomed.trimmed}
    for proposal in store.proposals.all():
        for citation in (*proposal.evidence, *proposal.dissent):
            if is_them(citation.author) and citation.item not in trimmed:
                doomed.items.add(citation.item)
    doomed.items |= {rating.id for rating in ratings(store).all() if is_them(rating.author)}
    doomed.handoffs |= {each.id for each in kept if is_them(each.author)}
    if is_them(store.repo.person):
        doomed.handoffs |= _conversations_among(pages(journal_dir(store)))
    held = held_comments(store)
    for thread in held.all():
        if any(is_them(comment.author) for comment in thread.comments):
            held.delete(thread.id)


def _conversations_among(found: Iterable[Path]) -> set[str]:
    """Pages outlive their records when the inbox is cleaned away."""
    spoken = (page for page in found if page.parent.name in ("SESSIONS", "RESEARCH"))
    return {key_of(page) for page in spoken if key_of(page).isalnum() and is_our_page(read_plain(page))}


def _descendants(parents: set[str], kept: list[Handoff]) -> set[str]:
    children = {each.id for each in kept if each.parent and handoff_id(each.parent) in parents} - parents
    if not children:
        return set()
    return children | _descendants(parents | children, kept)


def _remove(store: Store, doomed: _Doomed) -> Forgot:
    """The inbox goes after what was derived from it, so that a run that is cut short finds its work again."""
    touched = doomed.items | {item.id for item in doomed.trimmed}
    notes = _out_of_reach(store, doomed.items, touched)
    forget_answers(store, touched)
    changed, removed = uncite(store, touched)
    store.corrections.delete(*touched)
    store.labels.delete(*touched)
    remove_ratings(store, doomed.items)
    handoffs(store).delete(*doomed.handoffs)
    sweep(store, touched | doomed.handoffs, set(changed), set(removed))
    store.items.put_many(doomed.trimmed)
    store.items.delete(*doomed.items)
    discard_search_index(store)
    store.index.erase_deleted_rows()
    record_event(store, "forgotten", items=len(doomed.items), trimmed=len(doomed.trimmed))
    remove_pages(store, pages_naming(store, {*touched, *doomed.handoffs, *changed, *removed}))
    return Forgot(
        items=tuple(sorted(doomed.items)),
        trimmed=tuple(item.id for item in doomed.trimmed),
        handoffs=len(doomed.handoffs),
        proposals_changed=changed,
        proposals_removed=removed,
        out_of_reach=notes,
    )


def _out_of_reach(store: Store, whole: set[str], touched: set[str]) -> tuple[str, ...]:
    notes = []
    for proposal in citing(store, touched):
        if place := proposal.delivered:
            where = place.url or place.location
            notes.append(f"Rule {proposal.key} was delivered to {where}, which may cite or quote it.")
    for copy in copies_naming(store, touched):
        notes.append(f"{copy} still holds it: delete that file or write it again.")
    return (*notes, *_originals(store.items.many(whole)))


def _originals(items: Iterable[Item]) -> list[str]:
    holders = {
        "correction": "the client's transcript",
        "failure": "the client's transcript",
        "learning": "PAI's folder",
    }
    kinds = {item.source_type for item in items} - {"rating", "note"}
    places = sorted({holders.get(kind, "the forge or the exported file") for kind in kinds})
    return [f"The original is still in {place}." for place in places]
