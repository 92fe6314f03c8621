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
from review_memory.approve.dialogue import CardPrompt, DetailsPrompt, Turn, begin, reply
from review_memory.approve.retarget import RETARGET_HELP
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen
from review_memory.core.store.store import Store
from review_memory.mcp_server.session import Call, Session, WorkDone, client_name, heartbeat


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
_ONE_KEY_CLIENTS = ("opencode", "codex-mcp-client")  # A digit answers their form, but only while it has one field.
_MOST_ROUNDS = 10  # After as many forms, the SDK's client gives up on a call of that kind.


class CardResult(Frozen):
    outcome: Literal["integrated", "approved", "rejected", "deferred", "expired", "needs_human"] = Field(
        description="`approved` is accepted but not yet delivered. `needs_human` and `expired` decide nothing."
    )
    proposal_id: str
    message: str
    command: str | None = Field(default=None, description="For the person to run in a terminal of their own.")


class Approval(CardResult):
    results: tuple[CardResult, ...] = Field(
        default=(), description="With several cards, what became of each. The fields above repeat the first."
    )


class _Progress(Frozen):
    """How far one call has come."""

    asked: tuple[str, ...]
    waiting: tuple[str, ...]  # The first is the one in hand.
    results: tuple[CardResult, ...] = ()
    forms: int = 0
    takes_reason: bool = False

    @property
    def is_single(self) -> bool:
        return not self.results and len(self.waiting) == 1

    def after(self, result: CardResult, follow_up: str | None = None) -> "_Progress":
        waiting = self.waiting[1:]
        if follow_up and all(each.proposal_id != follow_up for each in self.results):
            waiting = tuple(dict.fromkeys((follow_up, *waiting)))
        return self.model_copy(update={"waiting": waiting, "results": (*self.results, result)})

    def stopped(self, why: str) -> Approval:
        command = terminal_command(" ".join(self.waiting))
        undecided = tuple(_needs_human(name, why, command) for name in self.waiting)
        return self.model_copy(update={"results": self.results + undecided}).ended()

    def ended(self) -> Approval:
        return Approval(**dict(self.results[0]), results=self.results if len(self.results) > 1 else ())


class _State(Frozen):
    turn: Turn
    progress: _Progress


@dataclass(frozen=True)
class _Form:
    state: _State
    message: str
    schema: dict[str, Any]


_Names = Annotated[list[str], Field(min_length=1, max_length=50)]


@dataclass(frozen=True)
class Approving:
    session: Session

    async def approve(
        self,
        proposal_id: str | _Names,
        call: Call,
    ) -> Approval | InputRequiredResult:
        """Ask the person to decide on each proposal (`candidate_id`), by a card. Calling is never consent.

        On `needs_human`, pass the command on. Never run it, or edit the file instead.
        """
        asked = (proposal_id,) if isinstance(proposal_id, str) else tuple(dict.fromkeys(proposal_id))
        tally = WorkDone()
        step = await self.session.run(call, lambda store: _first_step(store, asked, call), tally)
        while isinstance(step, _Form):
            if is_version_at_least(call.protocol_version or "", _CALLS_AGAIN_FROM):
                return _ask_by_returning(step)
            step = await self._ask_during_call(call, step, tally)
        return step

    async def _ask_during_call(self, call: Call, form: _Form, tally: WorkDone) -> "_Form | Approval":
        response = None
        async with heartbeat(call, tally):
            with anyio.move_on_after(ANSWER_SECONDS), suppress(MCPError):
                response = await call.session.elicit_form(form.message, form.schema, related_request_id=call.request_id)
        return await self.session.run(call, lambda store: _next_step(store, form.state, response), tally)


def _ask_by_returning(form: _Form) -> Approval | InputRequiredResult:
    progress = form.state.progress
    if len(progress.asked) > 1 and progress.forms > _MOST_ROUNDS:
        return progress.stopped("One call shows ten forms here, so call `approve` again for this one.")
    request = ElicitRequest(params=ElicitRequestFormParams(message=form.message, requested_schema=form.schema))
    return InputRequiredResult(input_requests={"card": request}, request_state=form.state.model_dump_json())


def _first_step(store: Store, asked: tuple[str, ...], call: Call) -> _Form | Approval:
    if call.request_state:  # The SDK seals it, so it is one that this server gave out.
        state = _State.model_validate_json(call.request_state)
        if state.progress.asked == asked:
            return _next_step(store, state, (call.input_responses or {}).get("card"))
    for name in asked:
        require_open(store, name)
    progress = _Progress(asked=asked, waiting=asked, takes_reason=client_name(call) not in _ONE_KEY_CLIENTS)
    offered = call.client_capabilities and call.client_capabilities.elicitation
    if not offered or (offered.form is None and offered.url is not None):
        return progress.stopped("This client cannot show a form.")
    if is_headless():
        return progress.stopped("Nobody is there to answer a form.")
    return _next_card(store, progress)


def _next_card(store: Store, progress: _Progress) -> _Form | Approval:
    while progress.waiting:
        name = progress.waiting[0]
        try:
            return _card_form(begin(store, name, "elicitation"), progress)
        except TooLongForCard:
            result = _needs_human(name, "This change is too long for a card here.", terminal_command(name))
        except ReviewMemoryError as problem:  # An earlier answer may have settled it.
            if progress.is_single:
                raise
            result = CardResult(outcome="expired", proposal_id=name, message=str(problem))
        progress = progress.after(result)
    return progress.ended()


def _next_step(store: Store, state: _State, response: object) -> _Form | Approval:
    turn, progress = state.turn, state.progress
    try:
        step = reply(store, turn, _filled_in(turn, response))
    except ReviewMemoryError as problem:
        if progress.is_single:
            raise
        step = Outcome("expired", str(problem))  # The other cards' results must still arrive.
    if step is None:
        redeem(store, turn.request)
        return progress.stopped("The card was dismissed or got no answer.")
    if isinstance(step, CardPrompt):
        return _card_form(step, progress)
    if isinstance(step, DetailsPrompt):
        return _details_form(step, progress)
    return _next_card(store, progress.after(_result(turn.proposal_id, step), step.follow_up))


def _filled_in(turn: Turn, response: object) -> str:
    if not isinstance(response, ElicitResult) or response.action != "accept" or not response.content:
        return ""
    if turn.asks_for == "decision":
        decision = str(response.content.get("decision") or "").strip()
        reason = response.content.get("reason")
        return f"reject:{reason}" if decision == "reject" and reason else decision
    typed = str(response.content.get("text") or "").strip()
    return typed or str(response.content.get("choice") or "")


def _card_form(prompt: CardPrompt, progress: _Progress) -> _Form:
    question = prompt.question
    total = len(progress.results) + len(progress.waiting)
    position = f"  ({len(progress.results) + 1} of {total})" if total > 1 else ""
    lines = [question.legend + position, prompt.news, question.card]
    fields: dict[str, Any] = {"decision": {"type": "string", "title": "Decision", "enum": list(question.choices)}}
    if progress.takes_reason:
        fields["reason"] = {"type": "string", "title": "If you reject it, why? (optional)"}
    return _form(prompt.turn, progress, lines, fields, required=["decision"])


def _details_form(prompt: DetailsPrompt, progress: _Progress) -> _Form:
    turn, closing = prompt.turn, "You will see a second card."
    if turn.asks_for == "edit":
        lines = [prompt.problem, "The rule now reads:", turn.current["edit"], closing]
        return _form(turn, progress, lines, {"text": {"type": "string", "title": "New words"}}, required=["text"])
    lines = [
        prompt.problem,
        f"Now: {turn.placing}.",
        f"Choose in the second field, or type any of: {RETARGET_HELP}",
        closing,
    ]
    fields = {
        "text": {"type": "string", "title": "New target"},
        "choice": {"type": "string", "title": "Or choose", "enum": list(turn.choices)},
    }
    return _form(turn, progress, lines, fields, required=[])


def _form(turn: Turn, progress: _Progress, lines: list[str], fields: dict[str, Any], required: list[str]) -> _Form:
    state = _State(turn=turn, progress=progress.model_copy(update={"forms": progress.forms + 1}))
    return _Form(state, "\n".join(filter(None, lines)), {"type": "object", "properties": fields, "required": required})


def _result(proposal_id: str, outcome: Outcome) -> CardResult:
    command = terminal_command(proposal_id) if outcome.outcome == "needs_human" else None
    fields = {"outcome": outcome.outcome, "message": outcome.message, "command": command}
    return CardResult.model_validate({"proposal_id": proposal_id, **fields})


def _needs_human(proposal_id: str, why: str, command: str) -> CardResult:
    message = f"{why} Nothing was decided. The person can run `{command}` in a terminal of their own."
    return CardResult(outcome="needs_human", proposal_id=proposal_id, message=message, command=command)
