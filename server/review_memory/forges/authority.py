"""Who may push, asked once a day for each person."""

from datetime import timedelta

from pydantic import AwareDatetime

from review_memory.core.records.item import Authority, Comment, author_key
from review_memory.core.records.record import Frozen, Identified, now
from review_memory.core.store.store import Store
from review_memory.core.text import digest
from review_memory.forges.forge import Forge

_FRESH = timedelta(days=1)


class Lookup(Frozen):
    authority: Authority
    at: AwareDatetime


class Lookups(Identified):
    people: dict[str, Lookup]  # By `author_key`, so that forgetting a person leaves no name here.
    promoted: tuple[str, ...] = ()


class Authorities:
    def __init__(self, store: Store, forge: Forge) -> None:
        self._history = forge.history
        self._folder = store.state("permissions", Lookups)
        self._id = digest(forge.site.web, forge.site.project)[:16]
        self._saved = self._folder.readable(self._id) or Lookups(id=self._id, people={})
        self._people = dict(self._saved.people)
        self.promoted = set(self._saved.promoted)  # Former outsiders, until collect has updated their comments.
        self.refused = False  # One refusal stands for all, and is not kept: the next run may have a better token.

    def of(self, login: str | None) -> Authority:
        if login is None:
            return "unknown"
        key = author_key(login)
        known = self._people.get(key)
        is_fresh = known is not None and now() - known.at < _FRESH
        if not is_fresh and not self.refused:
            self._look_up(login)
        return self._people[key].authority if key in self._people else "unknown"

    def _look_up(self, login: str) -> None:
        authority = self._history.authority(login)
        if not authority:
            self.refused = True
            return
        key = author_key(login)
        known = self._people.get(key)
        if known and known.authority == "outsider" and authority == "maintainer":
            self.promoted.add(key)
        self._people[key] = Lookup(authority=authority, at=now())

    @property
    def only_outsiders(self) -> bool:
        return {lookup.authority for lookup in self._people.values()} == {"outsider"}

    def applied(self, comment: Comment) -> Comment:
        authority = "unknown" if comment.bot else self.of(comment.author)
        if authority == "unknown":
            return comment
        return comment.model_copy(update={"authority": authority, "looked_up": True})

    def save(self) -> None:
        lookups = Lookups(id=self._id, people=self._people, promoted=tuple(sorted(self.promoted)))
        if lookups != self._saved:
            self._folder.put(lookups)
            self._saved = lookups
