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

from review_memory.approve.consent import redeem
from review_memory.approve.decide import Outcome, TooLongForCard, require_open, terminal_command
from review_memory.approve.dialogue import RETARGET_HELP, CardPrompt, DetailsPrompt, Turn, begin, reply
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


@dataclass(frozen=True)
class _Form:
    turn: Turn
    message: str
    field: dict[str, Any]

    @property
    def schema(self) -> dict[str, Any]:
        name = _field_name(self.turn)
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
        response = None
        async with heartbeat(call, tally):
            with anyio.move_on_after(ANSWER_SECONDS), suppress(MCPError):
                response = await call.session.elicit_form(form.message, form.schema, related_request_id=call.request_id)
        return await self.session.run(call, lambda store: _next_step(store, form.turn, response), tally)


def _first_step(store: Store, proposal_id: str, call: Call) -> _Form | Approval:
    if call.request_state:  # The SDK seals it, so it is one that this server gave out.
        turn = Turn.model_validate_json(call.request_state)
        if turn.proposal_id == proposal_id:
            return _next_step(store, turn, (call.input_responses or {}).get("card"))
    require_open(store, proposal_id)
    offered = call.client_capabilities and call.client_capabilities.elicitation
    if not offered or (offered.form is None and offered.url is not None):
        return _needs_human(proposal_id, "This client cannot show a form.")
    if is_headless():
        return _needs_human(proposal_id, "Nobody is there to answer a form.")
    try:
        return _card_form(begin(store, proposal_id, "elicitation"))
    except TooLongForCard:
        return _needs_human(proposal_id, "This change is too long for a card here.")


def _next_step(store: Store, turn: Turn, response: object) -> _Form | Approval:
    step = reply(store, turn, _filled_in(turn, response))
    if step is None:
        redeem(store, turn.request)
        return _needs_human(turn.proposal_id, "The card was dismissed or got no answer.")
    if isinstance(step, CardPrompt):
        return _card_form(step)
    if isinstance(step, DetailsPrompt):
        return _details_form(step)
    return _approval(turn.proposal_id, step)


def _field_name(turn: Turn) -> str:
    return "decision" if turn.asks_for == "decision" else "text"


def _filled_in(turn: Turn, response: object) -> str:
    if not isinstance(response, ElicitResult) or response.action != "accept" or not response.content:
        return ""
    return str(response.content.get(_field_name(turn)) or "").strip()


def _card_form(prompt: CardPrompt) -> _Form:
    question = prompt.question
    lines = (question.legend, prompt.news, question.card)
    choice = {"type": "string", "title": "Decision", "enum": list(question.choices)}
    return _Form(prompt.turn, "\n".join(filter(None, lines)), choice)


def _details_form(prompt: DetailsPrompt) -> _Form:
    turn = prompt.turn
    if turn.asks_for == "edit":
        title, message = "New words", f"The rule now reads:\n{turn.current['edit']}"
    else:
        title, message = "New target", f"Now: {turn.placing}.\nType any of: {RETARGET_HELP}"
    lines = (prompt.problem, message, "You will see a second card.")
    return _Form(turn, "\n".join(filter(None, lines)), {"type": "string", "title": title})


def _approval(proposal_id: str, outcome: Outcome) -> Approval:
    command = terminal_command(proposal_id) if outcome.outcome == "needs_human" else None
    fields = {"outcome": outcome.outcome, "message": outcome.message, "command": command}
    return Approval.model_validate({"proposal_id": proposal_id, **fields})


def _needs_human(proposal_id: str, why: str) -> Approval:
    command = terminal_command(proposal_id)
    message = f"{why} Nothing was decided. The person can run `{command}` in a terminal of their own."
    return Approval(outcome="needs_human", proposal_id=proposal_id, message=message, command=command)
