"""Every point under Delivery in the design, with real git."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from review_memory.core.git import GitError
from review_memory.core.store.store import Store
from review_memory.deliver.commits import move_branch
from review_memory.deliver.integrate import integrate
from review_memory.deliver.plan import plan
from review_memory.rules.active import active_rules
from tests.support.clone import Clone
from tests.support.delivery import approve, deliver, status
from tests.support.records import proposal

START = "# Notes for agents\n"


def texts(store, ref=None):
    return [rule.rule_text for rule in active_rules(store, ref)]


def rule_branches(clone):
    return clone.git("branch", "--list", "memory-rule/*", "--format=%(refname:short)").split()


def squash(clone, ref):
    clone.git("merge", "--squash", ref)
    clone.git("commit", "-m", "Squashed")


def edit_on(clone, branch, old, new):
    clone.git("switch", branch)
    clone.commit({"AGENTS.md": clone.read("AGENTS.md").replace(old, new)}, "Apply a suggestion")
    clone.git("switch", "main")


@pytest.fixture
def remote(clone, tmp_path):
    clone.git("init", "-q", "--bare", tmp_path / "remote.git")
    clone.git("remote", "add", "origin", tmp_path / "remote.git")
    clone.git("push", "origin", "main")


def test_a_dirty_checkout_and_its_index_are_untouched_and_no_hook_runs(store, clone):
    clone.write({"staged.txt": "x", ".git/hooks/pre-commit": "#!/bin/sh\nexit 1\n"})
    (clone.root / ".git/hooks/pre-commit").chmod(0o755)
    clone.git("add", "staged.txt")
    clone.write({"AGENTS.md": "unsaved thoughts\n"})
    changed, index = clone.git("status", "--porcelain"), (clone.root / ".git/index").read_bytes()

    shipped = deliver(store)

    name = shipped.proposal
    assert (clone.root / ".git/index").read_bytes() == index
    assert (clone.git("status", "--porcelain"), clone.read("AGENTS.md")) == (changed, "unsaved thoughts\n")
    assert (shipped.location, shipped.commit) == (f"memory-rule/{name}", clone.git("rev-parse", shipped.location))
    assert (
        clone.git("show", f"{shipped.commit}:AGENTS.md")
        == f"{START}\n## Approved rules\n\n- Use tabs. <!-- rule:{name} -->"
    )
    assert clone.git("diff", "--name-only", "main", shipped.commit).split() == [
        f".agent-memory/rules/{name}.json",
        "AGENTS.md",
    ]
    assert (status(store, name), texts(store)) == ("integrated", [])
    assert integrate(store).delivered == ()
    clone.git("fsck", "--strict")


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs ssh-keygen")
def test_a_failed_signature_leaves_the_approval_for_the_next_run_which_signs(store, clone, tmp_path):
    for setting in (("commit.gpgsign", "yes"), ("gpg.format", "ssh"), ("user.signingkey", tmp_path / "key")):
        clone.git("config", *setting)
    name = approve(store)
    assert [held.status for held in integrate(store).waiting] == ["approved"]
    assert rule_branches(clone) == []
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    integrate(store)
    assert "BEGIN SSH SIGNATURE" in clone.git("cat-file", "commit", f"memory-rule/{name}")


def test_unpushed_commits_never_ride_along_though_origin_head_is_unset(store, clone, remote):
    clone.commit({"secret.txt": "not yet"})
    assert plan(store, proposal(delivery="branch")).base == "origin/main"
    assert clone.git("rev-parse", f"{deliver(store).commit}^") == clone.git("rev-parse", "origin/main")


def test_the_remotes_default_branch_is_the_base(store, clone, remote):
    clone.git("push", "origin", "main:release/next")
    clone.git("remote", "set-head", "origin", "release/next")
    assert plan(store, proposal(delivery="branch")).base == "origin/release/next"


@pytest.mark.parametrize(("first", "base"), [("main", "main"), ("master", "master"), ("trunk", "feature")])
def test_without_a_remote_the_base_is_main_or_master_else_the_current_branch(store, clone, first, base):
    clone.git("branch", "-M", first)
    clone.git("switch", "-c", "feature")
    assert plan(store, proposal()).base == base


def test_later_approvals_stack_one_commit_each(store, clone):
    first = deliver(store)
    clone.commit({"unrelated.txt": "x"})
    assert plan(store, proposal()).branch == first.location
    second = deliver(store, "Be brief.")
    assert rule_branches(clone) == [first.location]
    assert clone.git("rev-parse", f"{second.commit}^") == first.commit
    assert texts(store, first.location) == ["Use tabs.", "Be brief."]


def test_writers_at_once_lose_no_rule(store, clone):
    names = [approve(store, f"Rule {number}.") for number in range(4)]

    def run(name):
        with Store.open(clone.root) as own:
            return integrate(own, [name]).waiting

    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(run, names))
    [branch] = rule_branches(clone)
    assert sorted(texts(store, branch)) == [f"Rule {number}." for number in range(4)]


def test_a_ref_that_moved_meanwhile_is_not_overwritten(store, clone):
    shipped, main = deliver(store), clone.git("rev-parse", "main")
    for expected in (main, None):
        with pytest.raises(GitError):
            move_branch(store.repo, shipped.location, main, expected)
    assert clone.git("rev-parse", shipped.location) == shipped.commit


def test_a_branch_that_any_worktree_has_checked_out_never_moves(store, clone, tmp_path):
    first = deliver(store)
    clone.git("worktree", "add", tmp_path / "other", first.location)
    name = approve(store, "Be brief.")
    [held] = integrate(store).waiting
    assert (held.status, clone.git("rev-parse", first.location)) == ("approved", first.commit)
    assert "is checked out in" in held.reason
    clone.git("worktree", "remove", tmp_path / "other")
    assert [shipped.proposal for shipped in integrate(store).delivered] == [name]


@pytest.mark.parametrize("revert", [False, True])
def test_a_squash_merge_closes_the_branch_and_a_reverted_rule_stays_away(store, clone, revert):
    first = deliver(store)
    squash(clone, first.location)
    if revert:
        clone.git("revert", "--no-edit", "HEAD")
    second = deliver(store, "Be brief.")
    assert second.location == f"memory-rule/{second.proposal}"
    assert clone.git("rev-parse", f"{second.commit}^") == clone.git("rev-parse", "main")
    assert texts(store, second.location) == ["Use tabs.", "Be brief."][revert:]


def test_only_the_unmerged_rules_of_a_partly_merged_branch_are_rebuilt(store, clone):
    first, _ = deliver(store), deliver(store, "Be brief.")
    squash(clone, first.commit)
    [again] = integrate(store).delivered
    assert clone.git("rev-list", f"main..{again.location}") == again.commit
    assert texts(store, again.location) == ["Use tabs.", "Be brief."]


def test_a_conflicting_branch_is_rebuilt_in_place_with_no_new_consent(store, clone):
    first = deliver(store)
    clone.commit({"AGENTS.md": f"{START}\nA teammate's line.\n"})
    result = integrate(store)
    assert result.notes == (f"Rebuilt {first.location} on main.",)
    assert store.proposals.require(first.proposal).delivered.commit == clone.git("rev-parse", first.location)
    clone.git("merge", "--ff-only", first.location)
    assert (texts(store), "teammate" in clone.read("AGENTS.md")) == (["Use tabs."], True)


def test_a_rule_that_would_bring_a_conflict_is_shown_and_built_on_the_new_base(store, clone):
    first = deliver(store)
    clone.commit({"CLAUDE.md": "# New\n"})
    assert not plan(store, proposal("Be brief.", suggested_target="CLAUDE.md")).creates
    deliver(store, "Be brief.", suggested_target="CLAUDE.md")
    clone.git("merge", "--ff-only", first.location)
    assert texts(store) == ["Use tabs.", "Be brief."]


def test_a_pushed_branch_is_left_alone_and_a_new_one_keeps_what_reviewers_changed(store, clone, remote):
    first, second = deliver(store), deliver(store, "Be brief.")
    edit_on(clone, first.location, "tabs", "real tabs")
    edit_on(clone, first.location, f"- Be brief. <!-- rule:{second.proposal} -->\n", "")
    clone.commit({"AGENTS.md": f"{START}\nA teammate's line.\n"})
    clone.git("push", "origin", "main", first.location)
    pushed = clone.git("rev-parse", first.location)

    [again] = integrate(store).delivered

    assert (again.location, clone.git("rev-parse", first.location)) == (f"{first.location}-2", pushed)
    assert (texts(store, again.location), status(store, second.proposal)) == (["Use real tabs."], "deferred")
    assert deliver(store, "Name things.").location == again.location


def test_an_unpushed_approval_is_put_on_top_of_what_a_reviewer_pushed(store, clone, remote):
    first = deliver(store)
    edit_on(clone, first.location, "tabs", "real tabs")
    clone.git("push", "origin", first.location)
    clone.git("branch", "-f", first.location, first.commit)
    theirs = clone.git("rev-parse", f"origin/{first.location}")
    clone.git("update-ref", f"refs/remotes/origin/{first.location}", first.commit)
    deliver(store, "Be brief.")
    clone.git("fetch")
    integrate(store)
    assert clone.git("rev-parse", f"{first.location}^") == theirs
    assert texts(store, first.location) == ["Use real tabs.", "Be brief."]


def test_a_rule_for_a_local_branch_never_joins_one_that_gets_pushed(store, clone):
    first = deliver(store)
    assert plan(store, proposal(delivery="pull-request")).branch is None
    assert plan(store, proposal(delivery="branch")).branch == first.location


def test_a_deleted_branch_comes_back_only_when_its_proposal_is_named(store, clone):
    first = deliver(store)
    clone.git("branch", "-D", first.location)
    integrate(store)
    assert rule_branches(clone) == []
    integrate(store, [first.proposal])
    assert texts(store, first.location) == ["Use tabs."]


@pytest.mark.parametrize("ignored", ["CLAUDE.md\n", ""])
def test_a_target_on_disk_but_not_in_the_base_gets_the_working_tree_only(store, clone, ignored):
    clone.commit({".gitignore": ignored})
    clone.write({"CLAUDE.md": "# Mine\n"})
    assert "only the working tree" in plan(store, proposal(suggested_target="CLAUDE.md")).warnings[0]
    assert deliver(store, suggested_target="CLAUDE.md").delivery == "working-tree"
    assert (rule_branches(clone), texts(store)) == ([], ["Use tabs."])


def test_a_target_that_appeared_on_disk_since_the_card_needs_a_new_one(store, clone):
    approve(store, suggested_target="CLAUDE.md")
    clone.write({"CLAUDE.md": "# Mine\n"})
    assert [held.status for held in integrate(store).waiting] == ["deferred"]
    assert (rule_branches(clone), clone.read("CLAUDE.md")) == ([], "# Mine\n")


def test_a_repository_without_commits_takes_rules_in_its_working_tree(tmp_path):
    with Store.open(Clone.create(tmp_path / "new").root) as store:
        assert deliver(store).delivery == "working-tree"
        assert texts(store) == ["Use tabs."]


def test_a_sha256_repository_gets_its_branch(tmp_path):
    clone = Clone(tmp_path)
    clone.git("init", "-q", "--object-format=sha256")
    clone.commit({"AGENTS.md": START})
    with Store.open(tmp_path) as store:
        assert texts(store, deliver(store).location) == ["Use tabs."]


def test_names_that_git_sorts_in_its_own_way_and_every_kind_of_entry_survive(store, clone):
    clone.write(dict.fromkeys(["a/x", "a.b", "a-b/x", "a0", "1 2", "é\tf", "run.sh"], "x"))
    (clone.root / "run.sh").chmod(0o755)
    (clone.root / "link").symlink_to("a")
    start = clone.commit({})
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{start},a.module")
    clone.git("commit", "-m", "Add a submodule")
    shipped = deliver(store)
    changed = clone.git("diff", "--name-only", "main", shipped.commit).split()
    assert changed == [f".agent-memory/rules/{shipped.proposal}.json", "AGENTS.md"]


def test_a_ref_is_read_afresh_after_it_moves_or_is_packed(store, clone):
    assert store.repo.tip("refs/heads/new") is None
    for number in range(2):
        commit = clone.commit({"a.txt": str(number)})
        clone.git("branch", "-f", "new")
        assert store.repo.tip("refs/heads/new") == commit
        clone.git("gc", "-q", "--prune=now")
    clone.git("branch", "-D", "new")
    assert (store.repo.tip("refs/heads/new"), store.repo.tip("HEAD")) == (None, commit)
