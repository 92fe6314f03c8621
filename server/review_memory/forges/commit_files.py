"""A commit's files through the forge's API, for when git cannot fetch it. Reading by blob follows no link."""

from base64 import b64decode
from itertools import islice

from review_memory.forges.failures import documented_shape
from review_memory.forges.forge import Forge
from review_memory.forges.gitlab.pulls import project_root
from review_memory.forges.payload import Payload

_MOST_ENTRIES = 5000  # Where a listing comes in pages.
_GITEA_PAGES = 5


class CommitFiles:
    def __init__(self, forge: Forge, commit: str) -> None:
        self._api, self._kind, self._commit = forge.api, forge.site.kind, commit
        path = forge.site.path
        self._root = f"{project_root(path)}/repository" if self._kind == "gitlab" else f"/repos/{path}/git"

    @documented_shape()
    def blobs(self) -> dict[str, str]:
        """Each regular file's blob, by path. Empty if the listing is cut, since a file would then seem to be absent."""
        regular = [entry for entry in self._entries() if entry["mode"].startswith("100")]
        return {entry["path"]: entry.get("sha") or entry["id"] for entry in regular}

    @documented_shape()
    def content(self, blob: str) -> bytes:
        return b64decode(self._api.get(f"{self._root}/blobs/{blob}")["content"] or "")

    def _entries(self) -> list[Payload]:
        if self._kind == "gitlab":
            rows = self._api.rows(f"{self._root}/tree", ref=self._commit, recursive="true")
            entries = list(islice(rows, _MOST_ENTRIES))
            return entries if len(entries) < _MOST_ENTRIES else []
        tree = f"{self._root}/trees/{self._commit}"
        if self._kind == "github":
            listing = self._api.get(tree, recursive="true")
            return [] if listing.get("truncated") else list(listing["tree"])
        entries = []
        for page in range(1, _GITEA_PAGES + 1):
            listing = self._api.get(tree, recursive="true", page=page)
            entries += listing["tree"] or []
            if len(entries) >= listing["total_count"]:
                return entries
        return []
