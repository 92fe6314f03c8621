"""The whole of `collect`: scrub what is stored, read the sources, and take in a teammate's labels and proposals."""

from collections.abc import Sequence
from pathlib import Path

from review_memory.collect.ingest import Collected, Progress
from review_memory.collect.readers.team import Judgment
from review_memory.collect.run import CollectOptions, check_usage, read_sources
from review_memory.core.store.store import Store
from review_memory.memory.scrub_due import scrub_if_due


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
    check_usage(sources, text, options)
    scrubbed = scrub_if_due(store)
    return read_sources(
        store,
        sources,
        text=text,
        options=options,
        progress=progress,
        allowed=allowed,
        scrubbed=scrubbed,
        take_judgments=_take_judgments,
    )


def _take_judgments(store: Store, judgments: Sequence[Judgment]) -> Collected:
    from review_memory.memory.team_import import import_judgments  # It brings in the distiller.

    return import_judgments(store, judgments)
