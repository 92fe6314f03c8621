"""The journal's latest events, in words. Only counts, ids, harness files' names and rules in force are told."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import Any

from review_memory.core.store.store import Store
from review_memory.core.text import counted, shorten
from review_memory.journal.events import event_logs, read_events
from review_memory.rules.view import RuleView

Event = dict[str, Any]

_MOST_EVENTS = 2000
_MOST_LINES = 60
_ADDED_UP = ("collected", "label", "distill", "captured")  # One run logs many of these.
_DECISIONS = {"accept": "accepted", "reject": "rejected", "defer": "deferred"}
_SENTENCES = {
    "revised": "Proposal `{proposal}` was edited or retargeted.",
    "reopened": "Proposal `{proposal}` was reopened.",
    "proposed": "Proposal `{proposal}` was made.",
    "delivered": "Proposal `{proposal}` was delivered for {target} ({delivery}).",
    "decided": "{by} {decision} proposal `{proposal}`.",
    "relabel": "A person corrected the label of thread `{item}`.",
    "blocked": "An agent was stopped from changing {paths}.",
    "restored": "An agent's command changed {paths}, which was put back.",
    "reported": "A change to {paths} was noticed, and left.",
    "installed": "review-memory was set up.",
    "uninstalled": "review-memory's setup was removed.",
    "checked": "A change was checked: {outcome}.",
    "conversations": "Conversations with an agent were read.",
    "rated": "An agent's work was rated.",
    "exported": "Threads and labels were exported for the team.",
    "forgotten": "Evidence was forgotten on request.",
}


def journal_lines(store: Store, rules: Sequence[RuleView] = ()) -> list[tuple[str, str]]:
    """When and what, the newest first."""
    return list(islice(_lines(store, {rule.id: rule.rule_text for rule in rules}), _MOST_LINES))


def _lines(store: Store, words: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    events = islice(_newest_first(store), _MOST_EVENTS)
    for (kind, _), group in groupby(events, lambda event: (event["event"], _minute(event)[:10])):
        alike = list(group)
        if kind in _ADDED_UP:
            yield _minute(alike[0]), _added_up(kind, alike)
        else:
            yield from ((_minute(event), shorten(_sentence(event, words), 240)) for event in alike)


def _newest_first(store: Store) -> Iterator[Event]:
    for log in reversed(event_logs(store)):
        yield from reversed(list(read_events(log)))


def _minute(event: Event) -> str:
    return str(event.get("timestamp", ""))[:16].replace("T", " ")


def _added_up(kind: str, events: list[Event]) -> str:
    totals: Counter[str] = Counter()
    for event in events:
        totals.update({name: value for name, value in event.items() if isinstance(value, int)})
    if kind == "collected":
        return f"Collected {counted(totals['new'], 'new thread')}, and updated {totals['updated']:,}."
    if kind == "label":
        return f"Labelled {counted(totals['accepted'] + totals['cached'], 'thread')}."
    if kind == "captured":
        return "Conversations with an agent were noted for later."
    groups = totals["accepted"] + totals["cached"]
    return f"Distilled {counted(groups, 'group')} of lessons." if groups else "Brought the proposals up to date."


def _sentence(event: Event, words: Mapping[str, str]) -> str:
    facts = defaultdict(lambda: "unknown", {name: _plain(value) for name, value in event.items()})
    facts["decision"] = _DECISIONS.get(facts["decision"], "decided on")
    sentence = _SENTENCES.get(event["event"], "Logged: {event}.").format_map(facts)
    if facts["decision"] == "accepted" and facts["proposal"] in words:
        return f"{sentence} The rule now reads: {words[facts['proposal']]}"
    return sentence


def _plain(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)
