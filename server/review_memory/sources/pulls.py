"""The pull request headers seen so far, which may arrive before or after their comments."""

from collections.abc import Iterable, Iterator

from review_memory.domain.item import Pull, author_key
from review_memory.domain.record import Identified
from review_memory.domain.text import digest
from review_memory.store.store import Store

_PAGE_SIZE = 200  # A file each would cost as much as the threads themselves.


class PullPage(Identified):
    pulls: dict[int, Pull]


class KnownPulls:
    """A kept header holds its author as an `author_key` and no outside text. Use it under the store's lock."""

    def __init__(self, store: Store) -> None:
        self._folder = store.reviews("pulls", PullPage)
        self._pages: dict[str, dict[int, Pull]] = {}

    def all(self) -> Iterator[Pull]:
        return (pull for page in self._folder.all() for pull in page.pulls.values())

    def of(self, occasion: str) -> Pull | None:
        repository, _, number = occasion.rpartition("#")
        return self._page(_page_key(repository, int(number))).get(int(number)) if number.isdecimal() else None

    def news(self, pulls: Iterable[Pull]) -> list[Pull]:
        """Take headers in, and return those that changed. `save` makes them last."""
        changed = {}
        for pull in pulls:
            page = self._page(_page_key(pull.repository, pull.number))
            known = page.get(pull.number)
            if (latest := _updated(known or Pull(repository=pull.repository, number=pull.number), pull)) != known:
                page[pull.number] = changed[pull.occasion] = latest
        return list(changed.values())

    def save(self, pulls: Iterable[Pull]) -> None:
        keys = {_page_key(pull.repository, pull.number) for pull in pulls}
        self._folder.put_many(PullPage(id=key, pulls=self._pages[key]) for key in keys)

    def _page(self, key: str) -> dict[int, Pull]:
        if key not in self._pages:
            self._pages[key] = next((dict(page.pulls) for page in self._folder.many([key])), {})
        return self._pages[key]


def _page_key(repository: str, number: int) -> str:
    return f"{digest(repository)[:10]}-{number // _PAGE_SIZE}"


def _updated(known: Pull, seen: Pull) -> Pull:
    return Pull(
        repository=seen.repository,
        number=seen.number,
        author=author_key(seen.author) if seen.author else known.author,
        merged=known.merged if known.merged or seen.merged is None else seen.merged,  # A merge is final.
        created_at=seen.created_at or known.created_at,
        marked=known.marked or seen.ours,
    )
