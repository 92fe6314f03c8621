"""Which change to check. A request is kept beside each open packet, so that answers need nothing else."""

from dataclasses import replace
from pathlib import Path
from typing import Self

from review_memory.check.change import Standard
from review_memory.check.formats import Lint
from review_memory.check.passes import FINDING
from review_memory.check.patch import FileDiff
from review_memory.core.config import Lens, Severity, lenses_named
from review_memory.core.errors import ReviewMemoryError, UsageError
from review_memory.core.records.record import Frozen, Identified
from review_memory.core.store.folder import Folder
from review_memory.core.store.store import Store
from review_memory.core.text import shorten
from review_memory.engines.answers import read_answers
from review_memory.engines.leases import open_packets
from review_memory.engines.stage import Json


class Commits(Frozen):
    """A change in history. Its ends are hashes, so that it stays the same while a packet is out."""

    name: str
    base: str
    head: str


class Request(Frozen):
    """With nothing set, the working tree."""

    staged: bool = False
    base: str | None = None
    patch: tuple[FileDiff, ...] | None = None  # Redacted.
    commits: Commits | None = None
    pr: int | None = None
    trial: str | None = None
    publish: bool = False
    lints: tuple[Lint, ...] = ()
    limit: int | None = None
    own_files: tuple[str, ...] = ()  # Answers and logs that lie in the working tree but are no part of the change.
    notes: tuple[str, ...] = ()  # How the change was chosen, where that may come as a surprise.
    lenses: tuple[Lens, ...] | None = None  # None leaves this and `fail_on` to the settings.
    fail_on: Severity | None = None
    second_engine: str | None = None
    has_linters: bool = False  # A linter's log was given, even if it is empty.

    def applied_to(self, standard: Standard) -> Standard:
        """The standard, with what was asked for in place of its settings."""
        asked = {"lenses": self.lenses, "fail_on": self.fail_on}
        check = standard.config.check.model_copy(
            update={name: value for name, value in asked.items() if value is not None}
        )
        return replace(standard, config=standard.config.model_copy(update={"check": check}), lenses=check.lenses)

    def without(self, store: Store, *files: Path) -> Self:
        names = set(self.own_files)
        for file in map(Path.resolve, files):
            if file.is_relative_to(store.repo.root):
                names.add(file.relative_to(store.repo.root).as_posix())
        return self.model_copy(update={"own_files": tuple(sorted(names))})

    def validated(self) -> Self:
        sources = [self.staged, self.patch is not None, bool(self.commits), self.pr is not None, self.trial is not None]
        if sum(sources) > 1 or (self.base and self.pr):
            raise UsageError(
                "Name one change: --staged, a patch, commits, --pr or --try. A pull request brings its own base."
            )
        if self.publish and not self.pr:
            raise UsageError("--publish needs --pr or --all-open.")
        if self.trial and self.lenses:
            raise UsageError("--try runs one proposed rule. Leave out --lenses.")
        if self.base == "":
            raise UsageError("--base is empty. Give a branch or a commit.")
        return self


def asked_lenses(text: str | None) -> tuple[Lens, ...] | None:
    try:
        return lenses_named(text) if text else None
    except ValueError as error:
        raise UsageError(f"The lenses cannot be used: {error}.") from None


class OpenPacket(Identified):
    """`id` is the packet's."""

    request: Request


def keep_request(store: Store, packet: str | None, request: Request) -> None:
    """Keep it for this packet, and drop those whose packets are gone."""
    with store.lock():
        folder = _waiting(store)
        folder.delete(*set(folder.keys()) - set(open_packets(store).keys()))
        if packet:
            folder.put(OpenPacket(id=packet, request=request))


def resume(store: Store, answers: object) -> tuple[Request, Json]:
    """The answers, and the request that their packet was made for."""
    given = read_answers(FINDING, answers)
    name = given.get("packet")
    if waiting := _waiting(store).get(str(name)):
        return waiting.request, given
    problem = f"{shorten(str(name), 40)!r} is not an open check packet" if name else "The answers name no `packet`"
    raise ReviewMemoryError(f"{problem}. Nothing was saved. Call check without answers to get the current packet.")


def _waiting(store: Store) -> Folder[OpenPacket]:
    return store.cache("checks", OpenPacket)
