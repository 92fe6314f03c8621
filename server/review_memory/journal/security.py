"""SECURITY: a page for each day on which something was blocked, redacted or set aside."""

from collections import Counter
from pathlib import Path
from typing import Any

from review_memory.domain.text import counted
from review_memory.journal.events import read_events
from review_memory.journal.layout import Pages, bullets, page

_GUARD_EVENTS = ("blocked", "restored", "reported")
# Only these are copied, so that a command line can never reach the page, and a secret with it.
_GUARD_FACTS = ("tool", "paths", "proposals")


def security_pages(log: Path, set_aside: list[tuple[str, str]]) -> Pages:
    """`set_aside` has the id and the reason of each item that was set aside that day."""
    day, events = log.name[:10], list(read_events(log))
    redacted: Counter[str] = Counter()
    for counts in (event["redacted"] for event in events if isinstance(event.get("redacted"), dict)):
        redacted.update({kind: number for kind, number in counts.items() if isinstance(number, int)})
    sections = {
        "Guard": bullets(_block(event) for event in events if event["event"] in _GUARD_EVENTS),
        "Redacted": bullets(f"{kind}: {counted(number, 'time')}" for kind, number in sorted(redacted.items())),
        "Set aside": bullets(f"{key}: {reason}" for key, reason in set_aside),
    }
    if not any(sections.values()):
        return {}
    return {f"SECURITY/{day}_security.md": page(f"Security, {day}", {"date": day}, sections)}


def _block(event: dict[str, Any]) -> str:
    values = {
        name: event[name] if isinstance(event[name], list) else [event[name]]
        for name in _GUARD_FACTS
        if event.get(name)
    }
    facts = "; ".join(f"{name} {', '.join(map(str, listed))}" for name, listed in values.items())
    return f"{str(event.get('timestamp'))[11:19]} UTC {event['event']}: {facts}"
