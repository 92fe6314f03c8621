import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from review_memory.learn.clustering import cluster, vectorise


def grouped(*lessons):
    return cluster(vectorise(lessons, [""] * len(lessons)), [str(n) for n in range(len(lessons))], 0.19)


@given(st.integers(0, 10_000), st.integers(2, 40))
def test_sparse_linkage_gives_what_the_exact_algorithm_gives(seed, size):
    chance = np.random.default_rng(seed)
    rows = chance.random((size, 25)) * (chance.random((size, 25)) < 0.2) + np.eye(size, 25) * 0.01 + 1e-4
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    occasions = chance.integers(0, 8, size)
    likeness = rows @ rows.T * np.where(np.equal.outer(occasions, occasions), 0.5, 1)
    exact = fcluster(linkage(squareform((1 - likeness).clip(0), checks=False), "average"), 0.7, "distance")
    expected = sorted(np.flatnonzero(exact == name).tolist() for name in set(exact))
    assert cluster(sparse.csr_array(rows), list(map(str, occasions)), 0.3) == expected


def test_paraphrases_group_and_a_shared_opening_verb_does_not():
    lessons = ["Use pathlib for paths.", "Use logging instead of print.", "Build each path with `pathlib`."]
    assert grouped(*lessons) == [[0, 2], [1]]


def test_text_without_spaces_groups():
    assert grouped("セミコロンを使わない", "日付は必ず協定世界時", "セミコロンは使わないこと") == [[0, 2], [1]]


def test_identical_and_wordless_lessons_end_the_loop():
    assert grouped(*["Sort imports."] * 50, "…", "the") == [list(range(50)), [50], [51]]
    assert grouped("…") == [[0]]
