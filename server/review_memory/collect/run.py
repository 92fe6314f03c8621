"""Collect: hand each source to its reader, and what the readers find to `ingest`."""

from collections.abc import Collection, Sequence
from datetime import datetime
from pathlib import Path

from review_memory.collect.conversations import CLIENTS, collect_conversations
from review_memory.collect.files import NamedFiles, TakeJudgments
from review_memory.collect.ingest import Collected, PartlyCollected, Progress, ingest
from review_memory.collect.readers.notes import note
from review_memory.core.errors import UsageError
from review_memory.core.records.item import Authority
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.forges.site import names_forge
from review_memory.journal.pages import refresh

__all__ = ["CollectOptions", "Collected", "PartlyCollected", "check_usage", "read_sources"]


class CollectOptions(Frozen):
    """Which of a live forge's threads to take."""

    since: datetime | None = None
    prs: tuple[int, ...] = ()
    limit: int | None = None


def read_sources(
    store: Store,
    sources: Sequence[str],
    *,
    text: str | None,
    options: CollectOptions,
    progress: Progress | None,
    allowed: Sequence[Path] | None,
    scrubbed: Collection[str],
    take_judgments: TakeJudgments,
) -> Collected:
    """Files first, then the note, then live sources. `memory.intake.collect` adds what lies beyond the inbox."""
    live = [source for source in sources if source in CLIENTS or names_forge(source)]
    files = NamedFiles(store, [source for source in sources if source not in live], allowed)
    collected = files.collect(progress, scrubbed, take_judgments)
    if text is not None:
        authority: Authority = "maintainer" if allowed is None else "unknown"
        thread = note(text, store.repo.project, role="person", authority=authority)
        collected += ingest(store, [thread], scrubbed=scrubbed)
    try:
        for source in live:
            collected += _collect_live(store, source, options, progress, scrubbed)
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


def check_usage(sources: Sequence[str], text: str | None, options: CollectOptions) -> None:
    if not sources and text is None:
        raise UsageError(
            "Name a source (a file, a folder, -, github, gitlab, gitea, opencode, claude, codex, gemini) "
            "or give --text."
        )
    if text is not None and not text.strip():
        raise UsageError("The note is empty. Give its words after --text.")
    if options != CollectOptions() and not any(map(names_forge, sources)):
        raise UsageError("--since, --pr and --limit apply to a forge or a URL. A file is always read whole.")


def _collect_live(
    store: Store, source: str, options: CollectOptions, progress: Progress | None, scrubbed: Collection[str]
) -> Collected:
    if source in CLIENTS:
        return collect_conversations(store, source, progress, scrubbed)
    from review_memory.collect.forge import collect_forge

    return collect_forge(
        store, source, since=options.since, prs=options.prs, limit=options.limit, progress=progress, scrubbed=scrubbed
    )
