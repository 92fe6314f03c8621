"""Who may state a standing rule, beside those whom the forge calls maintainers."""

import re

from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.item import Comment, Item
from review_memory.core.store.store import Store
from review_memory.core.tree import WorkingTree

_FOLDERS = (".github/", "", "docs/", ".gitlab/", ".gitea/", ".forgejo/")
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")
_USER = re.compile(r"(?<=[ \t\]])@([\w.-]+)(?!\S)")  # Not a team or an address: only the forge knows who those are.


class Maintainers:
    def __init__(self, store: Store) -> None:
        self.named = sorted({name.strip().removeprefix("@").casefold() for name in store.config.collect.maintainers})
        self.owners = _code_owners(store)

    def recognised_in(self, item: Item, *, at_home: bool) -> Item:
        """The item with their comments marked. What is stored stays as it is, so no label is paid for again."""
        comments = []
        for comment in item.comments:
            theirs = self._wrote(comment, at_home=at_home)
            comments.append(comment.model_copy(update={"authority": "maintainer"}) if theirs else comment)
        return item.model_copy(update={"comments": tuple(comments)})

    def _wrote(self, comment: Comment, *, at_home: bool) -> bool:
        if comment.bot or not comment.author or comment.role not in ("reviewer", "author"):
            return False
        name = comment.author.casefold()
        # CODEOWNERS speaks for this project alone, and a forge ignores an owner who has lost write access.
        return name in self.named or (at_home and name in self.owners and comment.authority != "outsider")


def _code_owners(store: Store) -> list[str]:
    tree = WorkingTree(store.repo)
    for folder in _FOLDERS:
        try:
            content = tree.read(f"{folder}CODEOWNERS")
        except ReviewMemoryError:
            continue
        if content is not None:  # A forge reads only the first that it finds.
            text = _COMMENT.sub("", content.decode("utf-8-sig", "replace"))
            return sorted(set(_USER.findall(text.casefold())))
    return []
