"""A shell command cannot be judged from its text, so harness files are compared afterwards.

Commands that overlap share one baseline. It is taken afresh only when none is running, which lets a person's edits in.
"""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from review_memory.gate.guard.git_state import committed, git_state, is_stashed, newly_staged, why_not_restore
from review_memory.gate.guard.proposal import tolerate_broken_config
from review_memory.gate.guard.report import Report, report
from review_memory.gate.guard.restore import Difference, Finding, leave, restore
from review_memory.gate.guard.scan import files_below, survey
from review_memory.gate.guard.snapshot import is_lost, snapshot
from review_memory.harness import Harness
from review_memory.store.baseline import Baseline, Baselines, Call, GitState, read_content, signature_of
from review_memory.store.store import Store

_UNWATCHED = "the command's end was not seen, so a person may have done it"


def before_command(store: Store, call: str, session: str = "", owner: Path | None = None) -> None:
    """`owner` is a lock file that the caller holds for as long as it can still report the command's end."""
    baselines = Baselines(store.repo)
    with store.lock():
        known = baselines.load()
        if known and (lost := [name for name, each in known.calls.items() if is_lost(each)]):
            _finish(store, lost, _UNWATCHED)
            known = baselines.load()
        baseline = known if known and known.calls else _snapshot(store, known)
        started = Call(started=time.time(), session=session, owner=str(owner) if owner else None)
        baselines.save(replace(baseline, calls={call: started} | baseline.calls))


def after_command(store: Store, call: str) -> Report:
    return _finish(store, [call], None)


def abandon_commands(store: Store, *, call: str | None = None, session: str | None = None) -> Report:
    """Close a call, or all of a session's, that never ran or whose end was missed. Nothing is put back."""
    known = Baselines(store.repo).load()
    names = [name for name, each in known.calls.items() if name == call or each.session == session] if known else []
    return _finish(store, names, _UNWATCHED) if names else Report()


def _snapshot(store: Store, known: Baseline | None) -> Baseline:
    config = tolerate_broken_config(store)
    return snapshot(store.repo, Harness(store.repo.root, config), known, restore=config.guard.shell == "restore")


def _finish(store: Store, calls: list[str], reason: str | None) -> Report:
    baselines = Baselines(store.repo)
    with store.lock():
        baseline = baselines.load()
        if not baseline or not baseline.calls.keys() & calls:
            return Report()
        findings = _compare(store, baseline, reason)
        running = {name: call for name, call in baseline.calls.items() if name not in calls}
        advanced = _with_reported(store, baseline, findings) if running else baseline
        baselines.save(replace(advanced, calls=running, mixed=()))
    return report(store, findings)


def _with_reported(store: Store, baseline: Baseline, findings: list[Finding]) -> Baseline:
    """Let in what was reported and left, and nothing that a command still running has written since."""
    left = {finding.path for finding in findings if not (finding.restored or finding.in_git)}
    files = {path: entry for path, entry in baseline.files.items() if path not in left}
    git = git_state(store.repo, Harness(store.repo.root, listed=baseline.listed), baseline.git)
    return replace(baseline, files=files | Baselines(store.repo).entries(left, {}), git=git)


def _compare(store: Store, baseline: Baseline, reason: str | None) -> list[Finding]:
    harness = Harness(store.repo.root, listed=baseline.listed)
    found = survey(store.repo, harness).files
    paths = sorted({*baseline.files, *found, *files_below(store.repo.root, baseline.linked, harness)})
    git = git_state(store.repo, harness, baseline.git)
    reason = why_not_restore(baseline.git, git) or reason or (None if baseline.restore else 'guard.shell is "report"')
    findings = [finding for path in paths if (finding := _settle(store, baseline, path, reason))]
    return findings + list(_in_git(store, baseline, harness, git))


def _settle(store: Store, baseline: Baseline, path: str, reason: str | None) -> Finding | None:
    file, entry = store.repo.root / path, baseline.files.get(path)
    if entry and entry.signature and entry.signature == signature_of(file):
        return None
    try:
        after = read_content(file)
    except OSError:
        return None if entry and not entry.mode else Finding(path, "it can no longer be read")
    if (entry and (entry.sha, entry.link)) == (after and (after.sha, after.link)):
        return None
    before = Baselines(store.repo).content(entry) if entry else None
    if entry and not before:
        return Finding(path, "changed, and left that way because there is no copy of what it held")
    difference = Difference(path, before, after, entry.mode if entry else 0)
    if difference.is_harmless():
        return None
    if not reason and baseline.git.stash and is_stashed(store.repo, path):
        reason = "it came from the stash"
    if not entry:
        reason = reason or _why_not_remove(store.repo.root, baseline, path)
    return leave(store, difference, reason) if reason else restore(store, difference)


def _why_not_remove(root: Path, baseline: Baseline, path: str) -> str | None:
    """A path that the baseline lacks may still be a file that was there all along."""
    if path.startswith(baseline.unseen):
        return "its folder was ignored until now"
    twins = (root / known for known in baseline.files if known.lower() == path.lower())
    if any(twin.exists() and os.path.samestat(twin.lstat(), (root / path).lstat()) for twin in twins):
        return "only the letter case of its name is new"
    return None


def _in_git(store: Store, baseline: Baseline, harness: Harness, git: GitState) -> Iterator[Finding]:
    for path in baseline.mixed:
        yield Finding(path, "it had changed before an approved change was written to it, and both were left in")
    for path in newly_staged(baseline.git, git):
        yield Finding(path, "a change to it was staged, and still is (`git diff --cached` shows it)", in_git=True)
    for path in committed(store.repo, harness, baseline.git, git):
        yield Finding(path, "it differs in the new HEAD commit, and history was not rewritten", in_git=True)
