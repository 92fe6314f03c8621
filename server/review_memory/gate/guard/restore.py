"""Putting back one harness file that a shell command changed. What the command wrote is kept first."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from review_memory.domain.proposal import Proposal
from review_memory.gate.guard.proposal import propose_edit, standing
from review_memory.store.baseline import Baselines, Content, read_content
from review_memory.store.files import write_atomically
from review_memory.store.store import Store

_RATIONALE = "This changed while an agent's shell command ran, and the file was put back. Accept to keep the change."
_LARGEST_PROPOSAL = 5_000_000


@dataclass(frozen=True)
class Finding:
    path: str
    outcome: str
    restored: bool = False
    in_git: bool = False  # It is about the index or a commit, not the file on disk.
    proposal: Proposal | None = None


@dataclass(frozen=True)
class Difference:
    path: str
    before: Content | None
    after: Content | None
    mode: int

    @property
    def verb(self) -> str:
        return "created" if self.before is None else "deleted" if self.after is None else "changed"

    def is_harmless(self) -> bool:
        # Most commands change nothing, and need no parser.
        from review_memory.targets.formatting import is_clients_own_write, only_reformats

        if any(side and side.link for side in (self.before, self.after)):
            return False
        if self.before and self.before.data == (self.after and self.after.data):
            return False  # Its mode changed.
        before, after = (side.data if side else None for side in (self.before, self.after))
        return only_reformats(self.path, before, after) or is_clients_own_write(self.path, before, after)


def leave(store: Store, difference: Difference, reason: str) -> Finding:
    """Report only. The old bytes may have been the person's uncommitted work, so they are kept too."""
    outcome = f"{difference.verb}, and left that way because {reason}"
    if difference.before and not _is_in_git(store, difference.before):
        outcome += f"; what it held before is in {_save(store, difference.before)}"
    return Finding(difference.path, outcome)


def restore(store: Store, difference: Difference) -> Finding:
    file = store.repo.root / difference.path
    if Path(os.path.realpath(file.parent)) != file.parent or (file.is_dir() and not file.is_symlink()):
        return leave(store, difference, "a link or a folder has taken its place")
    proposal = _propose(store, difference)
    kept = standing(proposal) if proposal else "the person can make this change by hand"
    if not proposal and difference.after:
        kept += f"; {'the text of the link' if difference.after.link else 'the new content'} is in "
        kept += _save(store, difference.after)
    if read_content(file) != difference.after:
        return leave(store, difference, "it is still being written")
    try:
        _put_back(file, difference)
    except OSError as error:
        return leave(store, difference, f"it cannot be written ({error.strerror})")
    undone = "put back" if difference.before else "removed"
    return Finding(difference.path, f"{difference.verb}, and now {undone}; {kept}", restored=True, proposal=proposal)


def _propose(store: Store, difference: Difference) -> Proposal | None:
    root, path, before, after = store.repo.root, difference.path, difference.before, difference.after
    if before and before.link and after and not after.link:  # `sed -i` swaps a link for an edited copy.
        real = Path(os.path.realpath((root / path).parent / os.fsdecode(before.data)))
        if root in real.parents and real.is_file():
            path, before = real.relative_to(root).as_posix(), read_content(real)
    sides = [side for side in (before, after) if side]
    if before == after or any(side.link or len(side.data) > _LARGEST_PROPOSAL for side in sides):
        return None
    old, new = (side.data if side else None for side in (before, after))
    executable = None
    if after and after.executable != bool(before and before.executable):
        executable = after.executable
    return propose_edit(store, path, old, new, _RATIONALE, executable=executable)


def _put_back(file: Path, difference: Difference) -> None:
    before = difference.before
    if before is None or before.link or file.is_symlink():
        file.unlink(missing_ok=True)
    if before is None:
        return
    if before.link:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.symlink_to(os.fsdecode(before.data))
    else:
        write_atomically(file, before.data)
        with suppress(OSError):  # Some file systems have no modes.
            file.chmod(difference.mode)


def _is_in_git(store: Store, content: Content) -> bool:
    return store.repo.ask("cat-file", "-e", store.repo.run("hash-object", "--stdin", stdin=content.data)) is not None


def _save(store: Store, content: Content) -> str:
    file = Baselines(store.repo).keep(content)
    return file.relative_to(store.repo.root).as_posix() if file.is_relative_to(store.repo.root) else str(file)
