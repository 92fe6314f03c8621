"""A run that is killed at any step ends, after the next, as one that was never disturbed."""

import os
import shutil
import signal
import subprocess
from itertools import count

import pytest

from review_memory.domain.proposal import FileEdit
from review_memory.pipeline.integrate import integrate
from review_memory.store.store import Store
from tests.support.clone import Clone
from tests.support.delivery import approve, deliver

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning"),
]


def killed_at(step, root):
    """Run `integrate` in a child that dies at its nth lasting effect. False if it finished first."""
    if child := os.fork():
        _, outcome = os.waitpid(child, 0)
        assert outcome in (0, signal.SIGKILL)
        return bool(outcome)
    steps = count()

    def fatal(real, lasting=lambda *_: True):
        def call(*args, **options):
            if lasting(*args) and next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*args, **options)

        return call

    try:
        os.replace = fatal(os.replace, lambda _, to: "MEMORY" not in str(to))
        os.unlink = fatal(os.unlink, lambda path: str(path).endswith(".json"))
        subprocess.run = fatal(subprocess.run, lambda command: "update-ref" in command)
        integrate(Store.open(root))
        os._exit(0)
    finally:
        os._exit(1)


def outcome(clone):
    with Store.open(clone.root) as store:
        assert integrate(store).waiting == ()
        proposals = [(each.key, each.status, each.delivered.location) for each in store.proposals.all()]
    files = clone.git("ls-files", "--cached", "--others", "--exclude-standard").split()
    contents = {name: clone.read(name) for name in files if (clone.root / name).exists() and "/edits/" not in name}
    branches = clone.git("for-each-ref", "--format=%(refname) %(tree)"), clone.git("rev-list", "--all", "--count")
    return proposals, files, contents, branches


def replace_in_the_working_tree(store, clone):
    old = deliver(store, delivery="working-tree").proposal
    approve(store, "Use spaces.", kind="replace", rule_id=old, suggested_target="GEMINI.md", delivery="working-tree")


def rebuild_a_shared_branch_and_stack(store, clone):
    clone.git("switch", deliver(store).location)
    clone.commit({"note.txt": "A reviewer was here."})
    clone.git("switch", "main")
    clone.commit({"AGENTS.md": "# Notes for agents\nMore.\n"})
    approve(store, "Be brief.")


def edit_and_patch(store, clone):
    approve(store, kind="edit", edit=FileEdit(before="# Notes for agents\n", after="# New\n"))
    approve(store, "Be brief.", delivery="patch")


@pytest.mark.parametrize("prepare", [replace_in_the_working_tree, rebuild_a_shared_branch_and_stack, edit_and_patch])
def test_a_kill_at_any_step_then_a_rerun_ends_as_an_undisturbed_run(store, clone, tmp_path, prepare):
    prepare(store, clone)
    expected = outcome(Clone(shutil.copytree(clone.root, tmp_path / "undisturbed")))
    for step in count():
        copy = Clone(shutil.copytree(clone.root, tmp_path / f"killed-{step}"))
        if not killed_at(step, copy.root):
            break
        assert outcome(copy) == expected, step
    assert step >= 5


def test_a_ref_lock_left_by_a_killed_git_is_cleared(store, clone):
    name = approve(store)
    lock = f".git/refs/heads/memory-rule/{name}.lock"
    clone.write({lock: ""})
    os.utime(clone.root / lock, (0, 0))
    assert [shipped.proposal for shipped in integrate(store).delivered] == [name]
