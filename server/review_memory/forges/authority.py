"""Who may push, asked once a week for each person."""

from datetime import timedelta

from pydantic import AwareDatetime

from review_memory.domain.item import Authority, Comment, author_key
from review_memory.domain.record import Frozen, Identified, now
from review_memory.domain.text import digest
from review_memory.forges.forge import Forge
from review_memory.store.store import Store

_FRESH = timedelta(days=7)


class Lookup(Frozen):
    authority: Authority
    at: AwareDatetime


class Lookups(Identified):
    people: dict[str, Lookup]  # By `author_key`, so that forgetting a person leaves no name here.


class Authorities:
    def __init__(self, store: Store, forge: Forge) -> None:
        self._history = forge.history
        self._folder = store.state("permissions", Lookups)
        self._id = digest(forge.site.web, forge.site.project)[:16]
        saved = next((each.people for each in self._folder.many([self._id])), {})
        self._people = {key: lookup for key, lookup in saved.items() if now() - lookup.at < _FRESH}
        self._unsaved = False
        self.refused = False  # One refusal stands for all, and is not kept: the next run may have a better token.

    def of(self, login: str | None) -> Authority:
        if login is None:
            return "unknown"
        key = author_key(login)
        if key not in self._people and not self.refused:
            if authority := self._history.authority(login):
                self._people[key] = Lookup(authority=authority, at=now())
                self._unsaved = True
            else:
                self.refused = True
        return self._people[key].authority if key in self._people else "unknown"

    def applied(self, comment: Comment) -> Comment:
        authority = "unknown" if comment.bot else self.of(comment.author)
        return comment if authority == "unknown" else comment.model_copy(update={"authority": authority})

    def save(self) -> None:
        if self._unsaved:
            self._folder.put(Lookups(id=self._id, people=self._people))
            self._unsaved = False
