"""What was paid for: each task's answer, and how often an engine has failed to give one."""

import json
from collections.abc import Iterable

from review_memory.core.records.record import Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.leases import open_packets
from review_memory.engines.stage import Form, Json, Task


class CachedAnswer(Identified):
    evidence: tuple[str, ...]
    engine: str
    entries: tuple[Json, ...]


class Strikes(Identified):
    evidence: tuple[str, ...]
    stage: str
    count: int
    reason: str


def answers(store: Store) -> Folder[CachedAnswer]:
    return store.cache("answers", CachedAnswer)


def strikes(store: Store) -> Folder[Strikes]:
    return store.cache("strikes", Strikes)


def answer_key(form: Form, task: Task, engine: str) -> str:
    question = json.dumps([task.id, task.cached_as or task.shown, task.shared], sort_keys=True)
    return digest(form.cache_name or form.prompt_digest, question, engine if form.cache_per_engine else "")[:24]


def strikes_key(form: Form, task: Task, engine: str) -> str:
    """One model's failures say nothing about another's."""
    return digest(answer_key(form, task, engine), engine)[:24]


def unpark(store: Store, form: Form) -> None:
    with store.lock():
        folder = strikes(store)
        folder.delete(*(record.id for record in folder.all() if record.stage == form.name))


def forget_answers(store: Store, item_ids: Iterable[str]) -> int:
    """Delete every cached answer, refusal and open packet that draws on these items. Returns the answers' number."""
    ids = set(item_ids)
    with store.lock():
        packets = open_packets(store)
        for packet in list(packets.all()):
            if any(ids.intersection(task.evidence) for task in packet.tasks):
                packets.delete(packet.id)
        failed = strikes(store)
        failed.delete(*(record.id for record in failed.all() if ids.intersection(record.evidence)))
        paid = answers(store)
        doomed = [record.id for record in paid.all() if ids.intersection(record.evidence)]
        paid.delete(*doomed)
    return len(doomed)
