"""Where the last grouping left each lesson, so that a few new ones regroup only what they touch."""

import io
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy import sparse

from review_memory.core.store.files import write_atomically
from review_memory.learn.clustering import Matrix, Space, embed
from review_memory.learn.grouping import GROUP_THRESHOLD
from review_memory.learn.lessons import Lesson

_NEAREST = 3  # The clusters that a new lesson opens again. It can join only one.
_ALWAYS_WHOLE = 1000  # So few lessons are all grouped in about a second.
_MOST_DRIFT = 0.2  # Word weights and old borders go stale, so after this much change everything is grouped again.


@dataclass(frozen=True)
class Clusters:
    """One repository's lessons by cluster, lone ones included, with each cluster's mean row."""

    members: list[list[str]]
    centres: Matrix
    space: Space

    def touched_by(self, changed: Collection[str], new: Sequence[Lesson]) -> set[int]:
        """The clusters that hold a changed lesson, or that a new one might join."""
        touched = set()
        for number, ids in enumerate(self.members):
            if any(name in changed for name in ids):
                touched.add(number)
        if not new or not self.members:
            return touched
        rows, _ = embed([lesson.text for lesson in new], [lesson.discussion for lesson in new], self.space)
        likeness = (self.centres @ rows[:, : self.centres.shape[1]].T).T.tocsr()
        for start, end in zip(likeness.indptr, likeness.indptr[1:], strict=False):
            values, numbers = likeness.data[start:end], likeness.indices[start:end]
            close = np.flatnonzero(values >= GROUP_THRESHOLD)
            touched.update(numbers[close[np.argsort(-values[close])[:_NEAREST]]].tolist())
        return touched

    def replacing(self, touched: Collection[int], regrouped: "Clusters") -> "Clusters":
        kept = [number for number in range(len(self.members)) if number not in touched]
        centres = self.centres[kept]
        centres.resize((len(kept), regrouped.centres.shape[1]))
        members = [self.members[number] for number in kept] + regrouped.members
        return Clusters(members, sparse.vstack([centres, regrouped.centres], "csr"), regrouped.space)


@dataclass(frozen=True)
class Layout:
    versions: dict[str, str]  # By lesson id.
    clusters: dict[str, Clusters]  # By repository.
    home: str = ""  # The repository that notes were filed under.
    drift: int = 0  # Lessons changed since all were grouped.

    def changed_in(self, versions: dict[str, str]) -> set[str]:
        return {name for name, _ in self.versions.items() ^ versions.items()}

    def can_take(self, changes: int) -> bool:
        return len(self.versions) >= _ALWAYS_WHOLE and self.drift + changes <= _MOST_DRIFT * len(self.versions)

    def save(self, path: Path, stamp: str) -> None:
        if not self.can_take(0):
            path.unlink(missing_ok=True)
            return
        members = {repository: each.members for repository, each in self.clusters.items()}
        facts = {"stamp": stamp, "versions": self.versions, "home": self.home, "drift": self.drift, "members": members}
        arrays = [np.frombuffer(json.dumps(facts).encode(), np.uint8)]
        for each in self.clusters.values():
            arrays += [each.centres.data, each.centres.indices, each.centres.indptr, *each.space]
        content = io.BytesIO()
        np.savez(content, *arrays)
        write_atomically(path, content.getvalue(), sync=False)


def load_layout(path: Path, stamp: str) -> Layout | None:
    """None if it is missing, torn or of another grouping, which costs only time."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = iter(list(archive.values()))
        facts = json.loads(next(arrays).tobytes())
        if facts["stamp"] != stamp:
            return None
        clusters = {}
        for repository, members in facts["members"].items():
            data, columns, starts, terms, rarity = [next(arrays) for _ in range(5)]
            centres = sparse.csr_array((data, columns, starts), (len(members), len(rarity)))
            clusters[repository] = Clusters(members, centres, Space(terms, rarity))
        return Layout(facts["versions"], clusters, facts["home"], facts["drift"])
    except (OSError, ValueError, KeyError, EOFError, StopIteration, BadZipFile):
        return None
