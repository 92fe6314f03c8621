"""A shell command cannot be judged beforehand, so harness files are compared afterwards.

A change between one command's observed start and end is the agent's. Any other is reported and left.
"""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from review_memory.core.harness import Harness, is_prose
from review_memory.core.store.store import Store
from review_memory.guard.baseline import (
    Baseline,
    Baselines,
    Call,
    Content,
    FileState,
    GitState,
    Watch,
    read_content,
    signature_of,
)
from review_memory.guard.git_state import committed, git_state, newly_staged, why_git_did_it, why_not_restore
from review_memory.guard.proposal import tolerate_broken_config
from review_memory.guard.restore import Difference, HarnessChange, Report, leave, not_compared, report, restore
from review_memory.guard.scan import files_below, survey
from review_memory.guard.snapshot import begin, end, look_again, settings_digest, snapshot

_UNWATCHED = "the command's end was not seen, so a person may have done it"


def before_command(store: Store, call: str, session: str = "", owner: Path | None = None) -> None:
    """`owner` is a lock file that the caller holds for as long as it can still report the command's end."""
    repo = store.repo
    with Baselines(repo).watch() as watch:
        settings, config = settings_digest(repo), tolerate_broken_config(store)
        restores = config.guard.shell == "restore"
        baseline = snapshot(repo, Harness(repo.root, config), watch.seen, restore=restores, settings=settings)
        begin(repo, watch, call, Call(time.time(), session, str(owner) if owner else None, baseline))


def after_command(store: Store, call: str) -> Report:
    with Baselines(store.repo).watch() as watch:
        if call not in watch.calls:
            return Report() if call in watch.ended else not_compared("its start was not seen.")
        findings = _finish(store, watch, call, None)
        unwatched, watch.unwatched = watch.unwatched, []
    return report(store, findings, unwatched)


def abandon_commands(store: Store, *, call: str | None = None, session: str | None = None) -> Report:
    """Close a call, or all of a session's, that never ran or whose end was missed. Nothing is put back."""
    findings = []
    with Baselines(store.repo).watch() as watch:
        for name, each in list(watch.calls.items()):
            if name == call or each.session == session:
                findings += _finish(store, watch, name, _UNWATCHED)
        unwatched, watch.unwatched = watch.unwatched, []
    left = [finding.path for finding in findings]
    return report(store, [], sorted({*unwatched, *left}))


def _finish(store: Store, watch: Watch, name: str, reason: str | None) -> list[HarnessChange]:
    call = watch.calls[name]
    findings = _compare(store, call, reason)
    fresh = look_again(store.repo, call.baseline)
    end(store.repo, watch, name, fresh)
    for finding in findings:
        if finding.in_git or reason:  # An abandoned call lets nothing in for a running one.
            continue
        for other in watch.calls.values():
            # A command that began earlier still answers for what it wrote before this one began.
            if other.started >= call.started or not finding.restored:
                other.baseline = other.baseline.with_entry(finding.path, fresh.files.get(finding.path))
    return findings


def _compare(store: Store, call: Call, reason: str | None) -> list[HarnessChange]:
    baseline = call.baseline
    harness = Harness(store.repo.root, listed=baseline.listed)
    found = survey(store.repo, harness).files
    paths = sorted({*baseline.files, *found, *files_below(store.repo.root, baseline.linked, harness)})
    git = git_state(store.repo, harness, baseline.git)
    reason = why_not_restore(baseline.git, git) or reason
    if not reason and not baseline.restore:
        reason = 'guard.shell is "report"'
    findings = []
    for path in paths:
        if finding := _settle(store, baseline, path, reason):
            findings.append(finding)
    return findings + list(_in_git(store, call, harness, git))


def _settle(store: Store, baseline: Baseline, path: str, reason: str | None) -> HarnessChange | None:
    file, entry = store.repo.root / path, baseline.files.get(path)
    if entry and entry.signature and entry.signature == signature_of(file):
        return None
    try:
        after = read_content(file)
    except OSError:
        was_unreadable = entry is not None and not entry.mode
        return None if was_unreadable else HarnessChange(path, "it can no longer be read")
    if _is_unchanged(entry, after):
        return None
    before = Baselines(store.repo).content(entry) if entry else None
    if entry and not before:
        return HarnessChange(path, "changed, and left that way because there is no copy of what it held")
    difference = Difference(path, before, after, entry.mode if entry else 0)
    if difference.is_harmless():
        return None
    reason = reason or why_git_did_it(store.repo, baseline.git, path, before, after)
    if not reason and not entry:
        reason = _why_not_remove(store.repo.root, baseline, path)
    if not reason and _is_imported_data(store.repo.root, baseline, path):
        reason = "instructions import it, but other tools write it too"
    return leave(store, difference, reason) if reason else restore(store, difference)


def _is_unchanged(entry: FileState | None, content: Content | None) -> bool:
    if entry is None or content is None:
        return entry is None and content is None
    return entry.held == (content.sha, content.link, content.executable)


def _is_imported_data(root: Path, baseline: Baseline, path: str) -> bool:
    """Putting back an imported package.json would undo half of an `npm install`."""
    if is_prose(path) or path not in baseline.linked or Harness(root, listed=baseline.listed).covers(path):
        return False
    links = [name for name, entry in baseline.files.items() if entry.link]
    return all(Path(os.path.realpath(root / link)) != root / path for link in links)


def _why_not_remove(root: Path, baseline: Baseline, path: str) -> str | None:
    """A path that the baseline lacks may still be a file that was there all along."""
    if path.startswith(baseline.unseen):
        return "its folder was not watched until now"
    twins = (root / known for known in baseline.files if known.lower() == path.lower())
    if any(twin.exists() and os.path.samestat(twin.lstat(), (root / path).lstat()) for twin in twins):
        return "only the letter case of its name is new"
    return None


def _in_git(store: Store, call: Call, harness: Harness, git: GitState) -> Iterator[HarnessChange]:
    baseline = call.baseline
    for path in call.mixed:
        yield HarnessChange(path, "it had changed before an approved change was written to it, and both were left in")
    for path in newly_staged(baseline.git, git):
        yield HarnessChange(path, "a change to it was staged, and still is (`git diff --cached` shows it)", in_git=True)
    for path in committed(store.repo, harness, baseline.git, git):
        yield HarnessChange(path, "it differs in the new HEAD commit, and history was not rewritten", in_git=True)
