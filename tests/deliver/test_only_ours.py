"""We push only commits that we made, on a base that the remote named."""

import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.core.store.store import Store
from review_memory.deliver.integrate import integrate
from review_memory.deliver.open_branches import find_base
from tests.support.delivery import approve, deliver, status
from tests.support.forges import github  # noqa: F401
from tests.support.records import proposal

# ruff: noqa: F811 - fixtures are imported by name


def accept(store, text="Use tabs.", delivery="pull-request"):
    made = proposal(text, delivery=delivery)
    store.proposals.put(made)
    question = ask(store, made.key, "terminal")
    return " ".join(question.card.split()), answer(store, question.request, Answer(decision="accept"))


def published(github):
    return github.git("log", "--all", "--format=", "--name-only")


@pytest.mark.parametrize("delivery", ["pull-request", "branch"])
@pytest.mark.parametrize("head", ["unset", "dangling"])
def test_the_remote_is_asked_for_its_default_branch(github, store, clone, head, delivery):
    github.git("branch", "-m", "main", "trunk")
    if head == "dangling":
        clone.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/gone")
    clone.commit({"private.txt": "not ready"})

    card, outcome = accept(store, delivery=delivery)

    assert ("origin/trunk" in card, outcome.outcome) == (True, "integrated")
    assert "private.txt" not in clone.git("log", "--branches=memory-rule", "--name-only") + published(github)
    assert [pull.base for pull in github.pulls.values()] == ["trunk"] * (delivery == "pull-request")


def test_a_stale_base_brings_back_nothing_that_the_remote_dropped(github, store, clone):
    github.git("branch", "trunk", "main")
    clone.commit({"private.txt": "pushed by mistake"})
    clone.git("push")
    clone.git("remote", "set-head", "origin", "main")
    github.git("symbolic-ref", "HEAD", "refs/heads/trunk")
    github.git("branch", "-D", "main")

    assert "against origin/trunk" in accept(store)[0]
    assert (github.pulls[1].base, "private.txt" in published(github)) == ("trunk", False)


@pytest.mark.parametrize("known", [False, True])
def test_nothing_is_pushed_until_the_remote_answers(github, store, clone, known):
    if known:
        clone.git("remote", "set-head", "origin", "main")
    clone.git("config", "remote.origin.uploadpack", "false")  # Pushing would still work.

    card, outcome = accept(store)

    assert ("so this waits" in card, outcome.outcome, github.pulls) == (not known, "approved", {})
    assert "origin did not name its default branch" in outcome.message
    clone.git("config", "--unset", "remote.origin.uploadpack")
    assert integrate(store).delivered[0].url


def test_a_pull_request_without_a_remote_waits_and_builds_nothing(store, clone):
    outcome = accept(store)[1]
    assert (outcome.outcome, clone.git("branch", "--list", "memory-rule/*")) == ("approved", "")
    assert "git remote add origin" in outcome.message


def test_a_forks_own_branch_is_no_base_for_an_upstream_that_was_never_fetched(github, clone, tmp_path):
    clone.commit({"private.txt": "only in the fork"})
    clone.git("clone", "-q", "--bare", ".", tmp_path / "fork.git")
    clone.git("remote", "set-url", "origin", tmp_path / "fork.git")
    clone.git("fetch", "-q")
    clone.git("remote", "set-head", "origin", "main")
    clone.git("remote", "add", "upstream", f"{github.url}.git")
    with Store.open(clone.root) as store:
        assert not find_base(store.repo).named
        assert clone.git("rev-parse", f"{deliver(store).commit}^") == github.git("rev-parse", "main")


@pytest.mark.parametrize("how", ["commit", "amend", "pushed elsewhere"])
def test_a_persons_work_on_the_rule_branch_is_theirs_to_push(github, store, clone, tmp_path, how):
    branch = deliver(store, delivery="pull-request").location
    if how == "amend":
        github.git("branch", "-D", branch)
    clone.git("switch", branch)
    clone.write({"AGENTS.md": clone.read("AGENTS.md") + "\nNot ready.\n"})
    clone.git("commit", "-a", *(("--amend", "--no-edit") if how == "amend" else ("-m", "Mine")))
    clone.git("switch", "main")
    if how == "pushed elsewhere":
        clone.git("init", "-q", "--bare", tmp_path / "backup.git")
        clone.git("remote", "add", "backup", tmp_path / "backup.git")
        clone.git("push", "backup", branch)

    with Store.open(clone.root) as reopened:
        card, outcome = accept(reopened, "Be brief.")

    assert ("your own commits" in card, outcome.outcome) == (True, "approved")
    assert f"git push origin {branch}" in outcome.message
    assert "Not ready" not in github.git("log", "--all", "-p")
    clone.git("push", "origin", branch)
    assert integrate(store).waiting == ()
    assert "Be brief." in github.git("show", f"{branch}:AGENTS.md")


def test_a_commit_added_after_a_failed_push_does_not_ride_on_the_retry(github, store, clone):
    name = approve(store, delivery="pull-request")
    github.git("config", "receive.hideRefs", "refs/heads/memory-rule")
    integrate(store)
    github.git("config", "--unset", "receive.hideRefs")
    clone.git("switch", f"memory-rule/{name}")
    clone.commit({"private.txt": "not ready"}, "Mine")

    assert '"Mine", which review-memory did not make' in integrate(store).waiting[0].reason
    assert (status(store, name), "private.txt" in published(github)) == ("approved", False)


def test_a_rebuild_leaves_an_amended_commit_where_it_is(store, clone):
    branch = deliver(store).location
    clone.git("switch", branch)
    clone.write({"mine.txt": "kept"})
    clone.git("add", "mine.txt")
    clone.git("commit", "--amend", "--no-edit")
    clone.git("switch", "main")
    clone.commit({"AGENTS.md": "# Notes for agents\n\nA teammate's line.\n"})

    assert integrate(store).delivered[0].location == f"{branch}-2"
    assert clone.git("show", f"{branch}:mine.txt") == "kept"
