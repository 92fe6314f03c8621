"""Lessons as sparse TF-IDF rows, and average-linkage clustering that never holds all pairs in memory.

The mean similarity of two clusters is the dot product of their mean rows, and merging two clusters never brings
them closer to a third than the nearer one was. So each round can merge every pair of mutual nearest neighbours, look
again only for those whose neighbour was merged, and retire for good whatever has no neighbour above the threshold.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from scipy import sparse

from review_memory.core.words import stems, words

Matrix = Any  # SciPy ships no types.


class Space(NamedTuple):
    """What each column stands for. A term is a checksum, so that a saved space holds no word of a comment."""

    terms: Matrix
    rarity: Matrix


def vectorise(lessons: Sequence[str], discussions: Sequence[str]) -> Matrix:
    return embed(lessons, discussions)[0]


def embed(lessons: Sequence[str], discussions: Sequence[str], earlier: Space | None = None) -> tuple[Matrix, Space]:
    """One row a lesson. Exact words, their stems and the discussion behind them each catch what the others miss.

    An `earlier` space keeps its columns and weights, and gains a column for each term that it lacks.
    """
    stemmed = [stems(lesson) for lesson in lessons]
    views = (
        (0.4, map(words, lessons)),
        (0.2, stemmed),
        (0.4, (own + stems(discussion) for own, discussion in zip(stemmed, discussions, strict=True))),
    )
    known = earlier.terms.tolist() if earlier else []
    vocabulary = {term: column for column, term in enumerate(known)}
    counts = [_counted(documents, vocabulary, view) for view, (_, documents) in enumerate(views)]
    for each in counts:
        each.resize((len(lessons), max(len(vocabulary), 1)))
    rarity = _rarity(sum(counts))
    if earlier:
        rarity[: len(known)] = earlier.rarity[: len(known)]
        rarity[len(known) :] = earlier.rarity.max()
    rows: Matrix = sum(_weighted(each, rarity) * share**0.5 for each, (share, _) in zip(counts, views, strict=True))
    return rows.astype(np.float32), Space(np.fromiter(vocabulary, np.uint32), rarity)


def tfidf(documents: Iterable[list[str]]) -> Matrix:
    counts = _counted(documents, {})
    return _weighted(counts, _rarity(counts))


def averaging(groups: Sequence[Sequence[int]], size: int) -> Matrix:
    """The matrix that turns `size` rows into the mean of each group."""
    lengths = np.array([len(group) for group in groups], dtype=np.int64)
    members = np.fromiter(chain.from_iterable(groups), dtype=np.int64)
    starts = np.concatenate(([0], np.cumsum(lengths)))
    return sparse.csr_array((np.repeat(1 / lengths, lengths), members, starts), (len(groups), size), np.float32)


def _counted(documents: Iterable[list[str]], vocabulary: dict[int, int], view: int = 0) -> Matrix:
    columns: list[int] = []
    starts = [0]
    for terms in documents:
        columns += [vocabulary.setdefault(crc32(term.encode(), view), len(vocabulary)) for term in terms]
        starts.append(len(columns))
    rows = sparse.csr_array((np.ones(len(columns)), columns, starts), (len(starts) - 1, max(len(vocabulary), 1)))
    rows.sum_duplicates()
    return rows


def _rarity(counts: Matrix) -> Matrix:
    return np.log((1 + counts.shape[0]) / (1 + np.bincount(counts.indices, minlength=counts.shape[1]))) + 1


def _weighted(rows: Matrix, rarity: Matrix) -> Matrix:
    rows.data = (1 + np.log(rows.data)) * rarity[rows.indices]
    rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1)), np.diff(rows.indptr))
    return rows


_CELLS_AT_ONCE = 2_000_000
_DENSE_COLUMNS = 128  # The commonest words link nearly every pair, and a dense product handles that far faster.
# Two remarks on one pull request share its vocabulary whatever they ask for, so their likeness says less.
_SAME_OCCASION_DISCOUNT = 0.5


def cluster(rows: Matrix, occasions: Sequence[str], threshold: float) -> list[list[int]]:
    """Partition the row numbers, merging while the mean similarity of two clusters reaches `threshold`."""
    by_occasion = _by_occasion(rows, occasions)
    signs = np.concatenate((np.ones(rows.shape[1]), np.full(by_occasion.shape[1], -_SAME_OCCASION_DISCOUNT)))
    features = sparse.hstack([rows, by_occasion], "csr")
    uses = np.bincount(features.indices, minlength=features.shape[1])
    shared = np.argsort(-uses, kind="stable")[: np.count_nonzero(uses > 1)]  # The commonest first.
    features, signs = features[:, shared], signs[shared].astype(np.float32)

    members = {number: [number] for number in range(rows.shape[0])}
    nearest: dict[int, tuple[float, int]] = {}  # A cluster's similarity to its nearest neighbour, and which that is.
    finished = []
    while members:
        nearest |= _find_nearest(features, signs, members, stale=members.keys() - nearest.keys())
        gone = {name for name, (similarity, _) in nearest.items() if similarity < threshold}
        finished += [members.pop(name) for name in gone]
        for kept, merged in _pairs(nearest, gone):
            members[kept] += members.pop(merged)
            gone |= {kept, merged}
        for name, (_, neighbour) in list(nearest.items()):
            if name in gone or neighbour in gone:
                del nearest[name]
    return sorted(sorted(group) for group in finished)


def _by_occasion(rows: Matrix, occasions: Sequence[str]) -> Matrix:
    """The same rows with a column for each feature in each occasion, so that only rows of one occasion overlap."""
    occasion = np.repeat(np.unique(occasions, return_inverse=True)[1], np.diff(rows.indptr))
    pairs, columns = np.unique(occasion.astype(np.int64) * rows.shape[1] + rows.indices, return_inverse=True)
    return sparse.csr_array((rows.data, columns, rows.indptr), (rows.shape[0], max(len(pairs), 1)))


def _find_nearest(
    features: Matrix, signs: Matrix, members: dict[int, list[int]], stale: set[int]
) -> dict[int, tuple[float, int]]:
    names = np.array(list(members))
    means = averaging(list(members.values()), features.shape[0]) @ features
    common, rare = means[:, :_DENSE_COLUMNS].toarray(), means[:, _DENSE_COLUMNS:]
    others_common = (common * signs[:_DENSE_COLUMNS]).T
    others_rare = rare.multiply(signs[_DENSE_COLUMNS:]).T.tocsr()
    wanted = np.flatnonzero(np.isin(names, list(stale)))
    step = max(_CELLS_AT_ONCE // len(names), 1)
    found: dict[int, tuple[float, int]] = {}
    for start in range(0, len(wanted), step):
        chunk = wanted[start : start + step]
        block = (rare[chunk] @ others_rare).toarray()
        block += common[chunk] @ others_common
        block[np.arange(len(chunk)), chunk] = -1
        closest = block.argmax(axis=1)
        best = zip(block[np.arange(len(chunk)), closest].tolist(), names[closest].tolist(), strict=True)
        found.update(zip(names[chunk].tolist(), best, strict=True))
    return found


def _pairs(nearest: dict[int, tuple[float, int]], retired: set[int]) -> list[tuple[int, int]]:
    """Pairs in which neither has a closer neighbour. Allowing for ties and rounding, the closest of all is one."""
    taken = set(retired)
    pairs = []
    for name, (similarity, other) in sorted(nearest.items(), key=lambda entry: (-entry[1][0], entry[0])):
        if name not in taken and other not in taken and similarity >= nearest[other][0] - 1e-6:
            pairs.append((name, other))
            taken |= {name, other}
    return pairs
