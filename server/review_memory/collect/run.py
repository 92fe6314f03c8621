"""Collect: hand each source to its reader, and what the readers find to `ingest`."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from review_memory.collect.conversations import CLIENTS, collect_conversations
from review_memory.collect.files import NamedFiles
from review_memory.collect.ingest import Collected, PartlyCollected, Progress, ingest
from review_memory.collect.readers.notes import note
from review_memory.core.errors import UsageError
from review_memory.core.records.item import Authority
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.forges.site import names_forge
from review_memory.journal.pages import refresh

__all__ = ["CollectOptions", "Collected", "PartlyCollected", "collect"]


class CollectOptions(Frozen):
    """Which of a live forge's threads to take."""

    since: datetime | None = None
    prs: tuple[int, ...] = ()
    limit: int | None = None


def collect(
    store: Store,
    sources: Sequence[str],
    *,
    text: str | None = None,
    options: CollectOptions | None = None,
    progress: Progress | None = None,
    allowed: Sequence[Path] | None = None,
) -> Collected:
    """`allowed` is for a caller that is not the person: files must lie in those folders, and stdin is not read.

    A relative path then starts at the repository's root, and a note carries no authority.
    """
    options = options or CollectOptions()
    live = [source for source in sources if source in CLIENTS or names_forge(source)]
    _check_usage(sources, text, options)
    files = NamedFiles(store, [source for source in sources if source not in live], allowed)
    collected = files.collect(progress)
    if text is not None:
        authority: Authority = "maintainer" if allowed is None else "unknown"
        collected += ingest(store, [note(text, store.repo.project, role="person", authority=authority)])
    try:
        for source in live:
            collected += _collect_live(store, source, options, progress)
    except PartlyCollected as partly:
        raise type(partly)("\n".join([*files.problems[:10], str(partly)]), collected + partly.collected) from None
    finally:
        refresh(store)
    if files.problems:
        raise PartlyCollected(_summary(files.problems, collected), collected)
    return collected


def _summary(problems: Sequence[str], collected: Collected) -> str:
    more = [f"{len(problems) - 10:,} more files have problems."] if len(problems) > 10 else []
    kept = collected.new + collected.updated + collected.unchanged
    stored = [f"Everything readable was kept ({kept:,} in the inbox)."] if kept else []
    return "\n".join([*problems[:10], *more, *stored])


def _check_usage(sources: Sequence[str], text: str | None, options: CollectOptions) -> None:
    if not sources and text is None:
        raise UsageError("Name a source (a file, a folder, -, github, gitlab, opencode, claude, codex) or give --text.")
    if text is not None and not text.strip():
        raise UsageError("The note is empty. Give its words after --text.")
    if options != CollectOptions() and not any(map(names_forge, sources)):
        raise UsageError("--since, --pr and --limit apply to github, gitlab or a URL. A file is always read whole.")


def _collect_live(store: Store, source: str, options: CollectOptions, progress: Progress | None) -> Collected:
    if source in CLIENTS:
        return collect_conversations(store, source, progress=progress)
    from review_memory.collect.forge import collect_forge

    return collect_forge(store, source, since=options.since, prs=options.prs, limit=options.limit, progress=progress)
