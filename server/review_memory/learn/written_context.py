"""The team's written rules as the distiller sees them: whole, and with the place that gives them their meaning."""

from collections.abc import Iterable, Sequence

from review_memory.core.text import shorten
from review_memory.engines.stage import Json, printed_size
from review_memory.rules.view import RuleView

_ALL_FIT = 14_000  # Bytes of a packet.
_LONGEST = 1500  # Only so that no passage can fill a packet.


def in_context(rule: RuleView) -> Json:
    shown: Json = {"id": rule.id, "text": shorten(rule.rule_text, _LONGEST), "path": rule.target}
    if rule.heading:
        shown["heading"] = shorten(rule.heading, 120)
    if rule.scope != "repository":
        shown["scope"] = list(rule.scope)
    return shown


class WrittenContext:
    """A rule can cover a lesson with no word in common, so all are shown while they fit."""

    def __init__(self, rules: Sequence[RuleView]) -> None:
        self.by_id = {rule.id: in_context(rule) for rule in rules}
        self._all_fit = printed_size(list(self.by_id.values())) <= _ALL_FIT

    def for_group(self, closest: Iterable[str]) -> tuple[Json, ...]:
        if self._all_fit:
            return tuple(self.by_id.values())
        shown: list[Json] = []
        for name in closest:
            if name in self.by_id and printed_size([*shown, self.by_id[name]]) <= _ALL_FIT:
                shown.append(self.by_id[name])
        return tuple(shown)
