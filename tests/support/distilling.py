"""Labelled evidence, and a distiller whose answers a test scripts."""

from review_memory.core.records.item import Comment
from review_memory.engines.agent import next_packet, submit_answers
from review_memory.learn.distill import DistillStage
from tests.support import records


def taught(store, number, lesson, *, speaker=None, label=None, **fields):
    """Store a thread whose one comment is its lesson. `speaker` and `label` replace fields of those records."""
    item = records.item(number, lesson, **fields)
    if speaker:
        item = item.model_copy(update={"comments": (Comment(**item.comments[0].model_dump() | speaker),)})
    store.items.put(item)
    store.labels.put(records.labeling(item, lesson, **label or {}))
    return item.id


def whole_group(group, **fields):
    """The answer that makes one rule of all of a group's items."""
    return {
        "group": group["id"],
        "rule_text": group["items"][0]["lesson"],
        "evidence_refs": [item["id"] for item in group["items"]],
        "scope": "repository",
        "confidence": 0.8,
        "rationale": "Reviewers keep asking for it.",
    } | fields


def waiting_groups(store):
    return next_packet(DistillStage(store)).model_dump()["groups"]


def distill(store, rules_for=None, **fields):
    """Answer one packet, by default accepting each group whole, and return what came back."""
    packet = next_packet(DistillStage(store))
    if not packet.packet:
        return packet
    given = {each["id"]: rules_for(each) if rules_for else [whole_group(each, **fields)] for each in packet.groups}
    answers = {
        "none": [name for name, rules in given.items() if not rules],
        "rules": [rule for rules in given.values() for rule in rules],
    }
    return submit_answers(DistillStage(store), {"packet": packet.packet, **answers})
