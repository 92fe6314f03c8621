"""Lessons as sparse TF-IDF rows, whose dot product is their similarity."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from review_memory.matching.words import stems, words

Matrix = Any  # SciPy ships no types.


def vectorise(lessons: Sequence[str], discussions: Sequence[str]) -> Matrix:
    """One row a lesson. Exact words, their stems and the discussion behind them each catch what the others miss."""
    stemmed = [stems(lesson) for lesson in lessons]
    views = (
        (0.4, map(words, lessons)),
        (0.2, stemmed),
        (0.4, (own + stems(discussion) for own, discussion in zip(stemmed, discussions, strict=True))),
    )
    return sparse.hstack([_tfidf(documents) * weight**0.5 for weight, documents in views], "csr", np.float32)


def averaging(groups: Sequence[Sequence[int]], size: int) -> Matrix:
    """The matrix that turns `size` rows into the mean of each group."""
    lengths = np.array([len(group) for group in groups], dtype=np.int64)
    members = np.array([member for group in groups for member in group], dtype=np.int64)
    starts = np.concatenate(([0], np.cumsum(lengths)))
    return sparse.csr_array((np.repeat(1 / lengths, lengths), members, starts), (len(groups), size), np.float32)


def _tfidf(documents: Iterable[list[str]]) -> Matrix:
    vocabulary: dict[str, int] = {}
    columns: list[int] = []
    starts = [0]
    for terms in documents:
        columns += [vocabulary.setdefault(term, len(vocabulary)) for term in terms]
        starts.append(len(columns))
    rows = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(starts) - 1, max(len(vocabulary), 1)))
    rows.sum_duplicates()
    rarity = np.log((1 + rows.shape[0]) / (1 + np.bincount(rows.indices, minlength=rows.shape[1]))) + 1
    rows.data = (1 + np.log(rows.data)) * rarity[rows.indices]
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return rows
