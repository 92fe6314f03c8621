"""What an engine's name and address say about the model behind it, so that no model inherits another's pass."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from review_memory.check.judging import Judge
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.engines.choice import CLIENTS, Engine, configured_engine
from review_memory.engines.stage import AGENT_ENGINE

_MOVING = re.compile(r"(?i)(?<![a-z0-9])(?:latest|auto|default)(?![a-z0-9])")


class Servers(Identified):
    """Those that have reviewed under one engine's name. Stored answers go by the name alone, and outlive a move."""

    seen: tuple[str, ...]


def why_unidentified(name: str) -> str | None:
    """None if the name stands for one model."""
    engine = Engine(name=name)
    if name == AGENT_ENGINE:
        return "The engine `agent` can be any model, so no calibration vouches for it."
    if engine.provider in CLIENTS and not engine.model:
        what = f"whichever model {CLIENTS[engine.provider]} is set to"
    elif _is_alias(engine):
        what = "an alias that moves from model to model"
    else:
        return None
    return f"`{name}` is {what}, so no calibration vouches for it. Give the model's full id: {engine.provider}:MODEL."


def _is_alias(engine: Engine) -> bool:
    model = engine.model.partition("[")[0]  # As in `sonnet[1m]`.
    if engine.provider == "claude" and model.isalpha():
        return True
    return engine.provider != "ollama" and bool(_MOVING.search(model))  # Ollama's `latest` stays as it was pulled.


def server_of(name: str) -> str:
    """Empty for the provider's own. Otherwise a digest, since an address may hold a key."""
    engine = configured_engine(name)
    assert engine
    address = os.environ.get("ANTHROPIC_BASE_URL") if engine.provider == "claude" else engine.base_url
    return digest(address.rstrip("/"))[:16] if address else ""


@contextmanager
def noting_servers(store: Store, judge: Judge) -> Iterator[None]:
    """They are noted first, since a review that is killed leaves its answers. One that gets none leaves no note."""
    servers = {engine.name: server_of(engine.name) for engine in (judge.engine, judge.second) if engine}
    new = {name: server for name, server in servers.items() if server not in _seen(store, name)}
    _mark(store, new, is_seen=True)
    yield
    with suppress(ReviewMemoryError, OSError):  # It must not cost the findings, and the first note stands.
        if judge.answered:
            _mark(store, servers, is_seen=True)  # A review beside this one may have taken its note back.
        else:
            _mark(store, new, is_seen=False)


def _mark(store: Store, servers: dict[str, str], *, is_seen: bool) -> None:
    for name, server in servers.items():
        with store.lock():
            seen = set(_seen(store, name)) - {server}
            if is_seen:
                seen.add(server)
            _servers(store).put(Servers(id=_key(name), seen=tuple(sorted(seen))))


def why_mixed(store: Store, name: str, server: str) -> str | None:
    """None if no stored answer under this name can be another server's."""
    if set(_seen(store, name)) <= {server}:
        return None
    return (
        f"{name} has also reviewed here from another address, and stored answers may be that model's. "
        f"Use a fresh clone, or if it was the same model, delete {_servers(store).file(_key(name))}"
    )


def _seen(store: Store, name: str) -> tuple[str, ...]:
    stored = _servers(store).readable(_key(name))
    return stored.seen if stored else ()


def _servers(store: Store) -> Folder[Servers]:
    return store.cache("servers", Servers)


def _key(name: str) -> str:
    return digest(name)[:16]
