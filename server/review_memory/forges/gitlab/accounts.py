"""Which of GitLab's accounts are bots. The author of a note or a merge request does not say; only the account does."""

from review_memory.forges.api import Api, Json
from review_memory.forges.failures import Refused
from review_memory.forges.gitlab.payloads import is_bot_account
from review_memory.forges.payload import dig


class Accounts:
    """Asks once a run about each author whose name does not already tell."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._may_ask = api.token is not None
        self._bots: dict[int, bool] = {}

    def marked(self, row: Json) -> Json:
        """A note or a merge request, with `bot` set in its author."""
        author = dig(row, "author")
        if not dig(author, "id") or is_bot_account(author):
            return row
        return row | {"author": author | {"bot": self._is_bot(int(author["id"]))}}

    def _is_bot(self, user: int) -> bool:
        if self._may_ask and user not in self._bots:
            try:
                self._bots[user] = bool(dig(self._api.get(f"/users/{user}"), "bot"))
            except Refused as refusal:
                self._bots[user] = False
                self._may_ask = refusal.status == 404
        return self._bots.get(user, False)
