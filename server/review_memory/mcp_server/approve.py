"""The `approve` tool: a request that the client put our card before a person.

Both protocol generations take the same turns. The older one asks during the call; in the newer one the call returns
each form, and the client calls again with the answer and the form's `state`.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult
from mcp_types.version import is_version_at_least
from pydantic import Field

from review_memory.approve import decide
from review_memory.approve.consent import redeem
from review_memory.approve.decide import Answer, Outcome, Question, TooLongForCard
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.mcp_server.session import Call, Session, Tally, heartbeat


def is_headless() -> bool:
    """Whether we serve `opencode run --standalone`. Its shared service may have a person attached, and does not say."""
    return any(
        b"--stdio" in server and client[1:2] == [b"run"] and b"--standalone" in client
        for server, client in pairwise(_ancestors())
    )


def _ancestors() -> Iterator[list[bytes]]:
    """The command lines of this process and those above it. Only Linux lists them; elsewhere the form times out."""
    process = Path("/proc/self")
    with suppress(OSError):  # The first process names a parent that does not exist.
        while True:
            yield (process / "cmdline").read_bytes().split(b"\0")
            process = process.with_name((process / "stat").read_bytes().rpartition(b")")[2].split()[1].decode())


ANSWER_SECONDS = 120  # A headless client offers elicitation and then never answers.
_CALLS_AGAIN_FROM = "2026-07-28"


class Approval(Frozen):
    outcome: Literal["integrated", "approved", "rejected", "deferred", "expired", "needs_human"] = Field(
        description="`approved` is accepted but not yet delivered. `needs_human` and `expired` decide nothing."
    )
    proposal_id: str
    message: str
    command: str | None = Field(default=None, description="For the person to run in a terminal of their own.")


class _Turn(Frozen):
    """What is remembered between a form and its answer. The request inside it is what makes an answer count."""

    request: str
    proposal_id: str
    asked: Literal["decision", "edit", "retarget"]
    rule_text: str
    placing: str


@dataclass(frozen=True)
class _Form:
    turn: _Turn
    message: str
    field: dict[str, Any]

    @property
    def schema(self) -> dict[str, Any]:
        name = "decision" if self.turn.asked == "decision" else "text"
        return {"type": "object", "properties": {name: self.field}, "required": [name]}


@dataclass(frozen=True)
class Approving:
    session: Session

    async def approve(
        self, proposal_id: Annotated[str, Field(description="A `candidate_id` from list_proposals.")], call: Call
    ) -> Approval | InputRequiredResult:
        """Ask the person to decide on one proposal. Calling this is a request, never consent.

        They see a card and choose accept, edit, retarget, reject or defer; an accepted change is then delivered.
        On `needs_human`, pass the command on to them. Never run it, and never edit the file instead.
        """
        tally = Tally()
        step = await self.session.run(call, lambda store: _first_step(store, proposal_id, call), tally)
        while isinstance(step, _Form):
            if is_version_at_least(call.protocol_version or "", _CALLS_AGAIN_FROM):
                form = ElicitRequest(params=ElicitRequestFormParams(message=step.message, requested_schema=step.schema))
                return InputRequiredResult(input_requests={"card": form}, request_state=step.turn.model_dump_json())
            step = await self._ask_during_call(call, step, tally)
        return step

    async def _ask_during_call(self, call: Call, form: _Form, tally: Tally) -> "_Form | Approval":
        reply = None
        async with heartbeat(call, tally):
            with anyio.move_on_after(ANSWER_SECONDS), suppress(MCPError):
                reply = await call.session.elicit_form(form.message, form.schema, related_request_id=call.request_id)
        return await self.session.run(call, lambda store: _next_step(store, form.turn, reply), tally)


def _first_step(store: Store, proposal_id: str, call: Call) -> _Form | Approval:
    if call.request_state:  # The SDK seals it, so it is one that this server gave out.
        turn = _Turn.model_validate_json(call.request_state)
        if turn.proposal_id == proposal_id:
            return _next_step(store, turn, (call.input_responses or {}).get("card"))
    decide.require_open(store, proposal_id)
    offered = call.client_capabilities and call.client_capabilities.elicitation
    if not offered or (offered.form is None and offered.url is not None):
        return _needs_human(proposal_id, "This client cannot show a form.")
    if is_headless():
        return _needs_human(proposal_id, "Nobody is there to answer a form.")
    try:
        return _card(decide.ask(store, proposal_id, "elicitation"))
    except TooLongForCard:
        return _needs_human(proposal_id, "This change is too long for a card here.")


def _next_step(store: Store, turn: _Turn, reply: object) -> _Form | Approval:
    content = (reply.content or {}) if isinstance(reply, ElicitResult) and reply.action == "accept" else {}
    said = str(content.get("decision" if turn.asked == "decision" else "text") or "").strip()
    if not said or (turn.asked == "decision" and said not in decide.ALL_CHOICES):
        redeem(store, turn.request)
        return _needs_human(turn.proposal_id, "The card was dismissed or got no answer.")
    if turn.asked == "decision" and said in ("edit", "retarget"):
        return _follow_up(turn.model_copy(update={"asked": said}))
    try:
        given = _answer(turn, said)
    except ReviewMemoryError as problem:
        return _follow_up(turn, f"{problem}\n")
    return _reported(turn, decide.answer(store, turn.request, given))


def _answer(turn: _Turn, said: str) -> Answer:
    if turn.asked == "retarget":
        return decide.parse_retarget(said)
    return (
        Answer(decision="edit", rule_text=said) if turn.asked == "edit" else Answer.model_validate({"decision": said})
    )


def _card(question: Question, preface: str = "") -> _Form:
    turn = _Turn(
        request=question.request,
        proposal_id=question.proposal_id,
        asked="decision",
        rule_text=question.rule_text,
        placing=question.placing,
    )
    choice = {"type": "string", "title": "Decision", "enum": list(question.choices)}
    lines = (question.legend, preface, question.card)
    return _Form(turn, "\n".join(filter(None, lines)), choice)


def _follow_up(turn: _Turn, preface: str = "") -> _Form:
    if turn.asked == "edit":
        message, title = f"The rule now reads:\n{turn.rule_text}", "New words"
    else:
        message, title = f"Now: {turn.placing}.\nType any of: {decide.RETARGET_HELP}", "New target"
    return _Form(turn, f"{preface}{message}\nYou will see a second card.", {"type": "string", "title": title})


def _reported(turn: _Turn, outcome: Outcome) -> _Form | Approval:
    if outcome.next:
        return _card(outcome.next, outcome.message)
    command = decide.terminal_command(turn.proposal_id) if outcome.outcome == "needs_human" else None
    fields = {"outcome": outcome.outcome, "message": outcome.message, "command": command}
    return Approval.model_validate({"proposal_id": turn.proposal_id, **fields})


def _needs_human(proposal_id: str, why: str) -> Approval:
    command = decide.terminal_command(proposal_id)
    message = f"{why} Nothing was decided. The person can run `{command}` in a terminal of their own."
    return Approval(outcome="needs_human", proposal_id=proposal_id, message=message, command=command)
