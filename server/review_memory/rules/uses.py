"""How often each rule was handed to an agent or a person on this machine."""

from collections import Counter
from contextlib import suppress

from review_memory.rules.recall import Recalled
from review_memory.store.store import Store

_LOG = "uses.log"  # One line a recall: the ids, separated by spaces.


def record_use(store: Store, recalled: Recalled) -> Recalled:
    """It takes no lock and ignores a read-only clone, because a count must never delay or fail a recall."""
    if recalled.rules:
        with suppress(OSError):
            store.ledger_dir.mkdir(parents=True, exist_ok=True)
            with (store.ledger_dir / _LOG).open("ab", buffering=0) as log:
                log.write(" ".join(rule.id for rule in recalled.rules).encode() + b"\n")
    return recalled


def uses(store: Store) -> Counter[str]:
    try:
        return Counter((store.ledger_dir / _LOG).read_text("utf-8", errors="replace").split())
    except FileNotFoundError:
        return Counter()
