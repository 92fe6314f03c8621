"""JSON lines over stdio: `{id, op, args}` in, `{id, result}` or `{id, error}` out, one at a time and in order.

Replies come in order, except that the guard's overtake a request that is stuck, as on the store's lock.
"""

import json
import threading
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

from pydantic import ConfigDict, ValidationError, validate_call
from pydantic_core import to_jsonable_python

from review_memory.core.errors import UsageError, explain, first_problem
from review_memory.core.git import Repository
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store

OPERATIONS = {
    "hello": "guard:hello",
    "guard_edit": "guard:guard_edit",
    "shell_before": "guard:shell_before",
    "shell_after": "guard:shell_after",
    "shell_abandon": "guard:shell_abandon",
    "idle": "context:idle",
    "scoped_rules": "context:scoped_rules",
    "compacting": "context:compacting",
    "consent_ask": "consent:ask",
    "consent_answer": "consent:answer",
}


_STUCK_SECONDS = 3


class BridgeCall(Frozen):
    id: int | str | None = None
    op: str
    args: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies a default


def serve(requests: Iterable[bytes], replies: IO[bytes], folder: Path) -> None:
    """Answer until `requests` ends, which is how a plugin's exit reaches us."""
    writing = threading.Lock()

    def answer(line: bytes) -> None:
        reply = json.dumps(reply_to(line, folder)).encode() + b"\n"
        with writing:
            replies.write(reply)
            replies.flush()

    latest: Future[None] | None = None
    with ThreadPoolExecutor(max_workers=1) as others:
        for line in requests:
            if _is_for_the_guard(line):
                answer(line)
            elif line.strip():
                is_stuck = latest is not None and not latest.done()
                latest = others.submit(answer, line)
                wait([latest], timeout=0 if is_stuck else _STUCK_SECONDS)


def _is_for_the_guard(line: bytes) -> bool:
    try:
        return OPERATIONS[json.loads(line)["op"]].startswith("guard:")
    except (ValueError, KeyError, TypeError, RecursionError):
        return False


def reply_to(line: bytes, folder: Path) -> dict[str, object]:
    sent: Any = None
    try:
        sent = json.loads(line)
        request = BridgeCall.model_validate(sent)
        return {"id": request.id, "result": to_jsonable_python(_call(request, folder))}
    except Exception as error:  # noqa: BLE001 - one failed request must not end the guard
        return {"id": sent.get("id") if isinstance(sent, dict) else None, "error": _message(error)}


def _call(request: BridgeCall, folder: Path) -> object:
    if request.op not in OPERATIONS:
        raise UsageError(f"There is no operation {request.op!r}. Run `review-memory init` to update the plugin.")
    with Store(_repository(folder)) as store:  # A new store each time, so that changed settings take effect.
        return _operation(request.op)(store, **request.args)


def _message(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return f"The request is not valid ({first_problem(error)})."
    if isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
        return "The request is not one line of UTF-8 JSON."
    return str(explain(error) or f"review-memory hit a bug ({type(error).__name__}: {error}). Please report it.")


@cache
def _repository(folder: Path) -> Repository:
    return Repository.discover(folder)


@cache
def _operation(name: str) -> Any:
    function = resolve_name(f"review_memory.clients.bridge.{OPERATIONS[name]}")
    return validate_call(config=ConfigDict(arbitrary_types_allowed=True))(function)
