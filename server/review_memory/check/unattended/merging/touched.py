"""What a merge would touch. Git is asked as well as the forge, whose list has no modes and may be cut or stale."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from review_memory.check.change import Change
from review_memory.check.git_diff import git_diff
from review_memory.check.patch import FileDiff
from review_memory.check.risk import risk_of
from review_memory.check.unattended.merging.reserved import Reserved
from review_memory.core.errors import StoppedPartWay
from review_memory.core.git import Repository
from review_memory.core.tree import LINK, CommitTree
from review_memory.forges.merge_state import ChangedFile

_ABSENT, _SUBMODULE = "000000", "160000"
_RAW = ("diff-tree", "-r", "-z", "--raw", "--no-renames", "--ignore-submodules=none")
_AUTOMATION = re.compile(
    r"(?:^|/)(?:\.(?:github|gitea|forgejo)/(?:workflows|actions)/|\.(?:gitlab|circleci|buildkite|woodpecker|tekton)/"
    r"|\.?ci/|\.(?:husky|githooks)/|jenkinsfile[^/]*$|\.gitmodules$|(?:[^/]*\.gitlab-ci|action|azure-pipelines[^/]*"
    r"|bitbucket-pipelines|cloudbuild|\.?appveyor|\.(?:travis|drone|cirrus|woodpecker|pre-commit-config))\.ya?ml$)",
    re.IGNORECASE,
)


class Touched(NamedTuple):
    """A renamed file is listed under both names. Each text is a clause to put after the path."""

    path: str
    reserved: str | None = None  # Why only a person merges it.
    delicate: str | None = None  # Why it needs a maintainer's approval.
    unreviewed: str | None = None  # Why the review does not speak for it.


def touched_files(change: Change, head: str, listed: Collection[ChangedFile]) -> list[Touched]:
    repo = change.standard.tree.repo
    base = CommitTree(repo, change.standard.tree.commit)
    forks = (repo.ask("merge-base", "--all", "--end-of-options", base.commit, head) or "").split()
    if not forks:
        raise StoppedPartWay(
            "The head could not be fetched, or shares no history with its base here. "
            "In a shallow clone, run `git fetch --unshallow` first."
        )
    reserved = Reserved(base, change.standard.config)
    seen = {file.path for file in change.files}
    seen |= {file.old_path for file in listed if file.path in seen}
    found = {}
    for file in listed:
        for path in (file.old_path, file.path):
            found[path] = Touched(path, reserved.why(path), _why_delicate(path))
    for fork in forks:
        before = CommitTree(repo, fork)
        differing = _differing(change.files, git_diff(repo, fork, head))
        for path, old_mode, new_mode in _raw_diff(repo, fork, head):
            unreviewed = None
            if _has_left(path, before, base):
                unreviewed = "has since been moved or deleted in the base, so update the branch"
            elif path in differing or (path not in seen and new_mode != _ABSENT):
                unreviewed = "has changes that were not in the diff that was reviewed"
            delicate = _why_special(old_mode, new_mode) or _why_delicate(path)
            if path not in seen:  # Such as a renamed file's old name, where the forge's list is cut.
                delicate = "is not in the forge's list"
            found[path] = Touched(path, reserved.why(path), delicate, unreviewed)
    return sorted(found.values())


def _raw_diff(repo: Repository, old: str, new: str) -> Iterator[tuple[str, str, str]]:
    fields = repo.run(*_RAW, old, new, "--").split("\0")
    for entry, path in zip(fields[::2], fields[1::2], strict=False):
        old_mode, new_mode, *_ = entry.removeprefix(":").split()
        yield path, old_mode, new_mode


def _differing(reviewed: Sequence[FileDiff], actual: Sequence[FileDiff]) -> set[str]:
    """Two diffs of one change may cut hunks and pair renames differently, but gain and lose the same lines in all."""
    unread = {file.path for file in (*reviewed, *actual) if file.unread}
    balance: Counter[str] = Counter()
    places: dict[str, set[str]] = {}
    for side, files in ((1, reviewed), (-1, actual)):
        for file in files:
            for sign, text in () if file.path in unread else _changed_lines(file):
                balance[text] += side if sign == "+" else -side
                places.setdefault(text, set()).add(file.path)
    differing: set[str] = set()
    for text, left_over in balance.items():
        if left_over:
            differing |= places[text]
    return differing


def _changed_lines(file: FileDiff) -> Iterator[tuple[str, str]]:
    """In ASCII and without line ends, since a forge decodes by its own guess."""
    for block in file.blocks:
        for line in block.lines:
            if line.sign != " ":
                yield line.sign, line.text.encode("ascii", "ignore").decode().rstrip()


def _has_left(path: str, before: CommitTree, base: CommitTree) -> bool:
    """Git carries an edit, or a folder's new file, to wherever the base has moved it, even into a harness file."""
    while path and before.entry(path) is None:
        path = posixpath.dirname(path)
    return bool(path) and base.entry(path) is None


def _why_special(old_mode: str, new_mode: str) -> str | None:
    modes = {old_mode, new_mode} - {_ABSENT}
    if LINK in modes:
        return "is a link"
    if _SUBMODULE in modes:
        return "is a submodule"
    return "changes its mode" if len(modes) > 1 else None


def _why_delicate(path: str) -> str | None:
    if _AUTOMATION.search(path):
        return "is part of CI or a hook"
    return "is high-risk" if risk_of(path, "") == "high" else None
