"""How a pull request ends. Only `move` decides, from facts that are stored, so a run can be replayed offline.

The words are our own: "approved" posts no approval, and "changes_requested" no request for changes.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Literal

from review_memory.check.results import NOT_JUDGED, PARTLY_JUDGED, Checked
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.record import Frozen

Final = Literal["skipped", "blocked", "approved", "changes_requested", "merge_blocked", "merged", "cancelled"]
State = Literal["waiting"] | Final
RunEnding = Literal["complete", "partial", "blocked", "cancelled"]


class Event(Frozen):
    kind: Literal["skip", "judge", "block", "cancel", "refuse_merge", "merge", "find_merged"]
    reason: str = ""
    needs_person: bool = False  # Running again will not settle it, and nobody has been told.
    covered: int = 0  # These four belong to "judge".
    excused: int = 0  # Not judged, where that fails nothing.
    unavailable: int = 0
    failing: int = 0


class History(Frozen):
    """What happened to one pull request in one run."""

    number: int
    events: tuple[Event, ...] = ()
    final: Final | None = None  # None in a report from before there were events.


class ImpossibleMove(ReviewMemoryError):
    pass


def move(state: State, event: Event) -> Final:
    """A merge that is only queued, or only tried dry, is no event: the pull request stays approved."""
    if state == "merged":
        return state
    match event.kind:
        case "judge":
            return _verdict(event)
        case "block":
            return "blocked"
        case "skip":
            return "skipped" if state == "waiting" else state
        case "cancel":
            return "cancelled" if state == "waiting" else state
        case "refuse_merge" if state != "waiting":
            return "merge_blocked" if state == "approved" else state
        case "merge" if state in ("approved", "merge_blocked"):
            return "merged"
        case "find_merged":  # On no verdict of this run: an earlier run asked, or a maintainer vouched for all of it.
            return "merged"
    raise ImpossibleMove(f"`{event.kind}` cannot happen to a pull request that is {state.replace('_', ' ')}.")


def _verdict(event: Event) -> Final:
    if event.unavailable:
        return "blocked"
    if event.failing:
        return "changes_requested"
    return "approved" if event.covered and not event.excused else "skipped"


def replay(events: Iterable[Event]) -> State:
    start: State = "waiting"
    return reduce(move, events, start)


def history(number: int, events: Sequence[Event]) -> History:
    final = replay(events)
    assert final != "waiting"
    return History(number=number, events=tuple(events), final=final)


def judged(checked: Checked, *, needs_person: bool = False) -> Event:
    return Event(
        kind="judge",
        reason=" ".join(checked.gaps[:3]) or f"{checked.verdict}.",
        needs_person=needs_person,
        covered=checked.coverage["covered"],
        excused=sum(hunk.reason in (NOT_JUDGED, PARTLY_JUDGED) for hunk in checked.hunks),
        unavailable=checked.coverage["unavailable"],
        failing=len(checked.failing),
    )


def events_of(checked: Checked, *, published: bool, answered: int) -> list[Event]:
    """A fresh check. Published findings have reached their author, and a check that got further will go on."""
    is_stuck = checked.outcome == "incomplete" and not answered
    events = [judged(checked, needs_person=is_stuck or (bool(checked.failing) and not published))]
    if checked.unpublished:
        reason = f"Not fully published: {checked.unpublished}"
        events.append(Event(kind="block", reason=reason, needs_person=not checked.rate_limited))
    return events


def ending_of(finals: Sequence[Final | None], *, stopped: bool, cancelled: bool) -> RunEnding:
    if cancelled:
        return "cancelled"
    if not stopped and "blocked" not in finals:
        return "complete"
    has_verdict = any(final not in ("blocked", "skipped") for final in finals)
    return "partial" if has_verdict else "blocked"


def calls_for_a_person(pulls: Iterable[History]) -> list[str]:
    """A later turn's verdict settles what came before it."""
    reasons = []
    for pull in pulls:
        verdicts = [place for place, event in enumerate(pull.events) if event.kind == "judge"]
        for event in pull.events[max(verdicts, default=0) :]:
            if event.needs_person and pull.final != "merged":
                reasons.append(f"Pull request {pull.number}: {event.reason}")
    return reasons
