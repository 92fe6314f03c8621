"""What distill keeps between runs."""

from collections.abc import Container, Iterable
from statistics import fmean

from review_memory.core.records.proposal import Scope
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.engines.stage import Json
from review_memory.rules.code_search import Search


class Vetting(Frozen):
    """How far the distiller has got in holding its wording against the code."""

    asked: tuple[Search, ...] = ()  # It has yet to see what these find.
    answered: tuple[Search, ...] = ()
    looks: int = 0
    is_done: bool = False
    seen_once: bool = False  # The code must stand in for a second occasion.
    followed_in: tuple[str, ...] = ()
    warning: str = ""  # As the card gives it.
    withdrawn: str = ""  # Why it is not proposed.


class Idea(Identified):
    """The distiller's latest word on one convention. The proposal, or the existing rule, has the same id."""

    rule_text: str
    scope: Scope
    confidence: float
    rationale: str
    target: str
    repository: str
    cohesion: float
    draft: bool
    support: dict[str, str]  # Item id to lesson key.
    enforce_with: str | None = None
    conflicts_with: tuple[str, ...] = ()
    vetting: Vetting | None = None

    @property
    def awaits_code(self) -> bool:
        return self.vetting is not None and not self.vetting.is_done

    @property
    def withdrawn(self) -> str:
        return self.vetting.withdrawn if self.vetting else ""

    @property
    def witnesses(self) -> tuple[str, ...]:
        """The files that stand in for a second occasion."""
        vetting = self.vetting
        return vetting.followed_in if vetting and vetting.seen_once and vetting.is_done else ()


class Considered(Identified):
    """Lessons that a model has seen in a group. A group with no other lesson is not asked about."""

    lessons: dict[str, str]
    checked: tuple[str, ...] = ()  # Those that it compared with an active rule. Words do not overrule its answer.


class Group(Frozen):
    """What is needed to save a group's answer, beside what the distiller is shown."""

    repository: str
    lessons: dict[str, str]
    # For each item shown, itself and the unshown items that are most like it. Citing it cites them all.
    stands_for: dict[str, tuple[str, ...]]
    likeness: tuple[tuple[str, str, float], ...]  # Of each two items shown that are from different occasions.
    opposed: tuple[str, ...]  # Items on the same topic that seem to ask for the opposite.
    doubtful: tuple[str, ...] = ()  # Items that may repeat an active rule. The distiller's answer decides.

    def cited(self, refs: Iterable[str]) -> dict[str, str]:
        """The lesson key of each item that these shown items stand for."""
        keys = {}
        for ref in refs:
            for item in self.stands_for[ref]:
                keys[item] = self.lessons[item]
        return keys

    def cohesion(self, refs: Container[str]) -> float:
        values = [value for first, second, value in self.likeness if first in refs and second in refs]
        return fmean(values) if values else 1.0


class Queued(Identified):
    shown: Json
    group: Group
    weight: float = 0  # The weightiest is asked about first.
    written: tuple[str, ...] = ()  # The written rules that are most like it.


class Backlog(Identified):
    """The groups that wait, best first, while the store is as `stamp` and `decisions` say."""

    stamp: str
    decisions: str = ""
    waiting: tuple[str, ...]
    basis: str = ""  # While this holds, changed lessons regroup only what they touch.
    places: dict[str, tuple[float, str]] = {}  # noqa: RUF012 - Each waiting group's weight, and one of its lessons.


def ideas(store: Store) -> Folder[Idea]:
    return store.cache("ideas", Idea)


def considered(store: Store) -> Folder[Considered]:
    return store.cache("considered", Considered)


def considered_lessons(store: Store) -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """Each (item id, lesson key) that a model has seen, and those of them that it checked against an active rule."""
    seen, checked = set(), set()
    for record in considered(store).all():
        for item, key in record.lessons.items():
            seen.add((item, key))
            if item in record.checked:
                checked.add((item, key))
    return seen, checked
