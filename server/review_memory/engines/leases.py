"""Open packets. Each is a lease on its tasks while its process lives, or its named worker may still answer."""

import os
from collections.abc import Sequence
from datetime import timedelta
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock
from pydantic import AwareDatetime

from review_memory.core.records.record import Identified, now
from review_memory.core.store.folder import Folder
from review_memory.core.store.liveness import is_held
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.stage import AGENT_ENGINE, Form, Task

_AGENT_LEASE = timedelta(minutes=10)  # A server outlives an agent that walked away from its packet.
_ANSWERABLE = timedelta(days=1)


class Packet(Identified):
    stage: str
    engine: str
    holder: str
    opened_at: AwareDatetime
    tasks: tuple[Task, ...]
    limit: int | None = None  # How many tasks the agent asked for in all, from this packet on.
    worker: str = ""


def open_packets(store: Store) -> Folder[Packet]:
    return store.state("packets", Packet)


def open_packet(
    store: Store, form: Form, engine: str, tasks: Sequence[Task], limit: int | None = None, worker: str = ""
) -> Packet:
    """Lease these tasks. The same tasks make the same packet, so asking twice is harmless."""
    packet = Packet(
        id="p" + digest(form.name, *(task.model_dump_json() for task in tasks))[:7],
        stage=form.name,
        engine=engine,
        holder=Path(_sign_of_life(_holders(store), os.getpid()).lock_file).name,
        opened_at=now(),
        tasks=tuple(tasks),
        limit=limit,
        worker=worker,
    )
    open_packets(store).put_many([packet])
    return packet


def leased_elsewhere(store: Store, form: Form, worker: str) -> set[str]:
    """The ids that another worker or living process is paying for. Packets that nobody can answer are swept."""
    this_process = f"{os.getpid()}.lock"
    others = {file.name for file in _holders(store).glob("*.lock") if file.name != this_process and is_held(file)}
    folder = open_packets(store)
    leased: set[str] = set()
    for packet in folder.all():
        age = now() - packet.opened_at
        by_agent = packet.engine == AGENT_ENGINE
        holder_lives = packet.holder == this_process or packet.holder in others
        if age > _ANSWERABLE or not (by_agent or holder_lives):
            folder.delete(packet.id)
            continue
        expired = by_agent and age > _AGENT_LEASE
        theirs = packet.holder in others or packet.worker != worker
        if packet.stage == form.name and theirs and not expired:
            leased.update(task.id for task in packet.tasks)
    return leased


def _holders(store: Store) -> Path:
    return store.cache_dir / "holders"


@cache
def _sign_of_life(folder: Path, pid: int) -> BaseFileLock:
    """A lock that is never released: the system drops it when the process ends, however it ends."""
    lock = FileLock(folder / f"{pid}.lock", thread_local=False)
    lock.acquire(timeout=0)
    return lock
