"""Who can push to a Gitea repository. Only its administrators may ask that outright."""

from functools import cached_property
from urllib.parse import quote

from review_memory.forges.api import Api
from review_memory.forges.failures import Refused, documented_shape
from review_memory.forges.payload import dig

_WRITES = ("write", "admin", "owner")


class Access:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._root = f"/repos/{api.site.path}"
        self._is_administrator = True  # Until Gitea says otherwise.

    @documented_shape()
    def can_push(self, login: str) -> bool | None:
        """None if this token cannot tell. Raises `Refused` if it can tell of nobody."""
        if self._is_administrator:
            try:
                answer = self._api.get(f"{self._root}/collaborators/{quote(login, safe='')}/permission")
                return answer["permission"] in _WRITES
            except Refused as refusal:
                if refusal.status == 404:
                    return None
                self._is_administrator = False
        if login.lower() not in self._assignees:
            return False
        return True if self._every_team_writes else None

    @cached_property
    def _assignees(self) -> set[str]:
        """Those who can push, and also the members of a team that may only read."""
        return {row["login"].lower() for row in self._api.get(f"{self._root}/assignees") or ()}

    @cached_property
    def _every_team_writes(self) -> bool:
        try:
            teams = self._api.get(f"{self._root}/teams") or ()
        except Refused as refusal:
            return refusal.status == 405  # A person's repository has no teams.
        return all(dig(team, "units_map", "repo.code") in _WRITES for team in teams)
