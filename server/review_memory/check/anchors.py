"""Finding the changed line that a model quoted."""

from collections.abc import Sequence

from review_memory.engines.answers import quote_occurs


def anchors(quote: str, hunk_text: str) -> list[int]:
    """The changed rows that a quote may mean, as indexes from the hunk's end, which a heading does not shift.

    Every line of the quote must be in the hunk. The first that is on a changed row decides.
    """
    rows = hunk_text.split("\n")
    parts = [part for part in quote.split("\n") if part.strip()]
    if not all(quote_occurs(part, hunk_text) for part in parts):
        return []
    return next(filter(None, (_rows_with(part, rows) for part in parts)), [])


def squeezed(text: str) -> str:
    return "".join(text.split())


def _rows_with(part: str, rows: Sequence[str]) -> list[int]:
    """An added row before a removed one, and a whole row before a part of one."""
    wanted = squeezed(part)
    for sign in "+-":
        changed = {index: squeezed(row) for index, row in enumerate(rows, -len(rows)) if row.startswith(sign)}
        whole = [index for index, row in changed.items() if wanted in (row, row[1:])]
        partly = [index for index, row in changed.items() if wanted != sign and wanted in row]
        if whole or partly:
            return whole or partly
    return []
