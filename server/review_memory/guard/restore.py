"""Putting back a harness file that a shell command changed, and telling the agent, the person and the journal."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from review_memory.core.records.proposal import Proposal
from review_memory.core.records.record import Frozen
from review_memory.core.store.files import write_atomically
from review_memory.core.store.store import Store
from review_memory.core.text import counted
from review_memory.guard.baseline import Baselines, Content, read_content
from review_memory.guard.proposal import (
    how_to_ask,
    propose_edit,
    review_command,
    shown,
    standing,
    tolerate_broken_config,
)
from review_memory.journal.events import record_event

_RATIONALE = "This changed while an agent's shell command ran, and the file was put back. Accept to keep the change."
_LARGEST_PROPOSAL = 5_000_000
_LISTED = 10


@dataclass(frozen=True)
class HarnessChange:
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
        if self.before is None:
            return "created"
        return "deleted" if self.after is None else "changed"

    def is_harmless(self) -> bool:
        # Most commands change nothing, and need no parser.
        from review_memory.rules.files.formatting import is_clients_own_write, only_reformats

        if any(side and side.link for side in (self.before, self.after)):
            return False
        if self.before and self.after and self.before.data == self.after.data:
            return False  # Its mode changed.
        before, after = _data(self.before), _data(self.after)
        return only_reformats(self.path, before, after) or is_clients_own_write(self.path, before, after)


def leave(store: Store, difference: Difference, reason: str) -> HarnessChange:
    """Report only. The old bytes may have been the person's uncommitted work, so they are kept too."""
    outcome = f"{difference.verb}, and left that way because {reason}"
    if difference.before and not _is_in_git(store, difference.before):
        outcome += f"; what it held before is in {_save(store, difference.before)}"
    return HarnessChange(difference.path, outcome)


def restore(store: Store, difference: Difference) -> HarnessChange:
    file = store.repo.root / difference.path
    if Path(os.path.realpath(file.parent)) != file.parent or (file.is_dir() and not file.is_symlink()):
        return leave(store, difference, "a link or a folder has taken its place")
    proposal = _propose(store, difference)
    kept = standing(proposal) if proposal else "the person can make this change by hand"
    if not proposal and difference.after:
        what = "the text of the link" if difference.after.link else "the new content"
        kept += f"; {what} is in {_save(store, difference.after)}"
    if read_content(file) != difference.after:
        return leave(store, difference, "it is still being written")
    try:
        _put_back(file, difference)
    except OSError as error:
        return leave(store, difference, f"it cannot be written ({error.strerror})")
    undone = "put back" if difference.before else "removed"
    outcome = f"{difference.verb}, and now {undone}; {kept}"
    return HarnessChange(difference.path, outcome, restored=True, proposal=proposal)


def _propose(store: Store, difference: Difference) -> Proposal | None:
    root, path, before, after = store.repo.root, difference.path, difference.before, difference.after
    if before and before.link and after and not after.link:  # `sed -i` swaps a link for an edited copy.
        real = Path(os.path.realpath((root / path).parent / os.fsdecode(before.data)))
        if root in real.parents and real.is_file():
            path, before = real.relative_to(root).as_posix(), read_content(real)
    sides = [side for side in (before, after) if side]
    if before == after or any(side.link or len(side.data) > _LARGEST_PROPOSAL for side in sides):
        return None
    was_executable = before is not None and before.executable
    executable = None
    if after and after.executable != was_executable:
        executable = after.executable
    return propose_edit(store, path, _data(before), _data(after), _RATIONALE, executable=executable)


def _data(content: Content | None) -> bytes | None:
    return content.data if content else None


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
    blob = store.repo.run("hash-object", "--stdin", stdin=content.data)
    return store.repo.ask("cat-file", "-e", blob) is not None


def _save(store: Store, content: Content) -> str:
    file = Baselines(store.repo).keep(content)
    return file.relative_to(store.repo.root).as_posix() if file.is_relative_to(store.repo.root) else str(file)


class Report(Frozen):
    message: str | None = None  # For the agent.
    notice: str | None = None  # For the person.
    proposals: tuple[str, ...] = ()


def not_compared(cause: str) -> Report:
    return Report(notice=f"Agent files were not compared after this command: {cause}")


def unwatched_notice(paths: list[str], where: str = "outside a watched command") -> str:
    return f"Left {_named(paths)}, changed {where}. If that was not you, check it with git."


def report(store: Store, findings: list[HarnessChange], unwatched: list[str]) -> Report:
    """`unwatched` files may well be the person's own work, so the agent does not hear of them."""
    aside = unwatched_notice(unwatched) if unwatched else ""
    if not findings:
        return Report(notice=aside or None)
    _log(store, findings)
    proposals = [finding.proposal for finding in findings if finding.proposal]
    lines = _listed(findings)
    if not all(finding.restored for finding in findings):
        lines.append("Tell the person about these changes. Do not undo them or rewrite history unless they ask.")
    opening = "[review-memory] Files that steer agents changed while this command ran."
    if proposals:
        opening += " Such a change needs a person's yes."
    return Report(
        message="\n".join([opening, *lines, *how_to_ask(proposals)]),
        notice=f"{_notice(findings)} {aside}".strip(),
        proposals=tuple(proposal.candidate_id for proposal in proposals),
    )


def _listed(findings: list[HarnessChange]) -> list[str]:
    outcomes: dict[str, list[str]] = {}
    for finding in findings:
        outcomes.setdefault(finding.path, []).append(finding.outcome)
    lines = [f"- {shown(path)}: {'; '.join(each)}." for path, each in outcomes.items()]
    rest = f"- {len(lines) - _LISTED} more. `review-memory proposals --all` and `git status` list them."
    return lines if len(lines) <= _LISTED else [*lines[:_LISTED], rest]


def _log(store: Store, findings: list[HarnessChange]) -> None:
    tolerate_broken_config(store)
    record_event(
        store,
        "restored" if any(finding.restored for finding in findings) else "reported",
        tool="shell",
        paths=sorted({finding.path for finding in findings}),
        proposals=[finding.proposal.candidate_id for finding in findings if finding.proposal],
    )


def _named(paths: list[str]) -> str:
    names = sorted(set(map(shown, paths)))
    return ", ".join(names) if len(names) <= 3 else counted(len(names), "agent file")


def _notice(findings: list[HarnessChange]) -> str:
    put_back = _named([each.path for each in findings if each.restored])
    left = _named([each.path for each in findings if not each.restored])
    ids = [each.proposal.candidate_id for each in findings if each.proposal and each.proposal.is_open]
    sentences = []
    if put_back:
        sentences.append(f"Put back {put_back}, changed during the agent's shell command.")
    if ids:
        sentences.append(f"To keep the change, run `{review_command(ids)}`.")
    if left:
        sentences.append(f"The agent's shell command changed, staged or committed {left}. Check it with git.")
    return " ".join(sentences)
