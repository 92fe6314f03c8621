"""A model-labelled reference replayed through label and distill, in a scratch repository.

Recorded label answers stand in for the labeller, and every group is accepted whole, so what is measured is the code
between the two judgments. REVIEW_MEMORY_CORPUS names the folder that holds `reference/` and `reviews/`.
"""

import gzip
import json
import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from review_memory.core.store.store import Store
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.learn.distill import DistillStage
from review_memory.learn.label import LabelStage
from review_memory.memory.intake import collect
from tests.support.clone import Clone
from tests.support.distilling import whole_group


class Reference:
    """Threads are named by their first comment's number, oldest first."""

    def __init__(self, name):
        corpus = Path(os.environ.get("REVIEW_MEMORY_CORPUS") or sys.exit("Set REVIEW_MEMORY_CORPUS."))
        content = json.loads((corpus / "reference" / f"{name}.json").read_text("utf-8"))
        self.stream = corpus / "reviews" / content["stream"]
        self.threads = {each["comment"]: each for each in sorted(content["threads"], key=lambda t: t["comment"])}
        self.conventions = [set(each["comments"]) for each in content["conventions"]]
        with gzip.open(self.stream / "comments.jsonl.gz") as lines:
            self.comments = [json.loads(line) for line in lines]

    def pulls(self, threads):
        return len({self.threads[thread]["pr"] for thread in threads})

    def convention_of(self, threads):
        """The convention that at least half of these threads belong to, from two pull requests or more."""
        number = max(range(len(self.conventions)), key=lambda each: len(threads & self.conventions[each]))
        shared = threads & self.conventions[number]
        return number if 2 * len(shared) >= len(threads) and self.pulls(shared) >= 2 else None

    def score(self, store):
        found = [
            self.convention_of(threads_of(store, each.evidence_refs)) for each in store.proposals.ranked("pending")
        ]
        recurring = {number for number, threads in enumerate(self.conventions) if self.pulls(threads) >= 3}
        return {"top20": len(set(found[:20]) - {None}) / 20, "recall": len(recurring & set(found)) / len(recurring)}

    def label(self, store, threads):
        """Collect these threads and give them their recorded labels."""
        wanted = set(threads)
        export = store.repo.root.parent / "comments.json"
        chosen = [each for each in self.comments if each.get("in_reply_to_id", each["id"]) in wanted]
        export.write_text(json.dumps(chosen), "utf-8")
        collect(store, [str(export), str(self.stream / "pulls.jsonl.gz")])
        answer_all(LabelStage(store), lambda packet: self._labels(store, packet["items"]))

    def _labels(self, store, items):
        answers = {"noise": [], "labeled": []}
        for item in items:
            (thread,) = threads_of(store, [item["id"]])
            if recorded := self.threads[thread]["recorded"]:
                quote = " ".join(max(item["text"].splitlines(), key=len).split()[:10])
                labels = [{"label": label, "evidence": quote} for label in recorded["labels"]]
                answers["labeled"].append(recorded | {"item": item["id"], "labels": labels})
            else:
                answers["noise"].append(item["id"])
        return answers


def threads_of(store, items):
    return {int(item.source_reference.rpartition("discussion_r")[2]) for item in store.items.many(items)}


def distill(store):
    """Returns how many groups were asked about."""
    return answer_all(DistillStage(store), lambda packet: {"rules": list(map(whole_group, packet["groups"]))})


def answer_all(stage, answer):
    accepted, handout = 0, next_packet(stage)
    while handout.packet:
        handout = submit_answers(stage, {"packet": handout.packet, **answer(handout.model_dump())})
        accepted += handout.accepted
    return accepted


@contextmanager
def scratch_store():
    with tempfile.TemporaryDirectory() as folder:
        clone = Clone.create(Path(folder) / "repo")
        clone.git("config", "user.name", "Tester")
        clone.git("config", "user.email", "tester@example.com")
        clone.commit({"AGENTS.md": "# Notes for agents\n"})
        with Store.open(clone.root) as store:
            yield store
