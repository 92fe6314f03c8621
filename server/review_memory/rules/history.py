"""When each rule reached this branch."""

from datetime import UTC, datetime
from typing import NamedTuple

from review_memory.git import Repository
from review_memory.store.store import RULES_PATH


class Landing(NamedTuple):
    commit: str
    at: datetime
    changed_at: datetime  # When it was last reworded, or `at`.


def landings(repo: Repository) -> dict[str, Landing]:
    """By rule id. Following first parents dates a rule by its merge, not by its approval."""
    options = (
        "--first-parent",
        "--no-renames",
        "--no-show-signature",
        "--diff-filter=AM",
        "--name-status",
        "--reverse",
    )
    log = repo.ask("log", *options, "--format=%x00%H %ct %P", "--", RULES_PATH) or ""
    found: dict[str, Landing] = {}
    for entry in log.split("\0")[1:]:
        header, *changes = filter(None, entry.split("\n"))
        commit, seconds, *parents = header.split()
        if not parents and repo.ask("rev-parse", "--is-shallow-repository") == "true":
            continue  # A shallow clone's first commit seems to add every file.
        at = datetime.fromtimestamp(int(seconds), UTC)
        for change in changes:
            name = change.rpartition("/")[2].removesuffix(".json")
            earlier = found.get(name) if change.startswith("M") else None
            found[name] = earlier._replace(changed_at=at) if earlier else Landing(commit, at, at)
    return found
