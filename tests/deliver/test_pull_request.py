"""From an approval to a pull request, through real git. A test that takes `forge` runs against both."""

import re
import subprocess

import pytest

from review_memory.collect.forge import collect_forge
from review_memory.core.git import Repository
from review_memory.core.records.rule import Rule
from review_memory.core.store.store import Store
from review_memory.deliver.integrate import integrate
from review_memory.deliver.pull_request import can_open, pull_body
from tests.support.clone import COMMAND, Clone
from tests.support.delivery import approve, deliver, status
from tests.support.fake_forge import CUT, Reply
from tests.support.forges import forge, github, gitlab  # noqa: F401
from tests.support.records import item, proposal

# ruff: noqa: F811 - fixtures are imported by name

CREATE = "POST .*/(pulls|merge_requests)$"


def send(store, text="Use tabs.", **fields):
    return deliver(store, text, delivery="pull-request", **fields)


def teammate(forge, folder, branch="main"):
    other = Clone.create(folder / "teammate")
    other.git("remote", "add", "origin", forge.bare)
    other.git("fetch", "-q")
    other.git("checkout", "-q", branch)
    return other


def test_a_pull_request_is_the_default_with_a_token_and_asking_makes_no_request(forge, store, monkeypatch):
    assert can_open(store)
    monkeypatch.delenv(forge.token_variable)
    assert not can_open(store)
    assert forge.requests == []


def test_a_clone_without_a_forge_has_no_pull_requests(store):
    assert not can_open(store)


def test_approvals_share_one_pull_request_that_gives_their_evidence(forge, store, clone):
    main = forge.git("rev-parse", "main")
    clone.commit({"private.txt": "not pushed"})
    first = send(store, items=[item(1, "Tabs, please.")])
    (pull,) = forge.pulls.values()
    assert (first.url, pull.title, pull.base) == (forge.pull_url(pull), "Add rule: Use tabs", "main")
    pull.body = f"Looks right to me.\r\n\r\n{pull.body}"

    second = send(store, "Name every constant.")

    assert (second.url, len(forge.pulls), pull.title) == (first.url, 1, "Change 2 rules for coding agents")
    expected = ("Looks right", "> Use tabs.", "> Name every", "Reviewers asked", "#discussion_r1): `Tabs, please.`")
    assert all(part in pull.body for part in expected)
    assert forge.git("rev-parse", "main") == main
    assert forge.git("rev-list", "--count", f"main..{pull.branch}") == "2"
    assert integrate(store).delivered == ()
    assert len(forge.sent("POST|PUT|PATCH")) == 2


def test_a_teammate_who_collects_learns_of_the_open_rule(forge, store, tmp_path):
    send(store)
    other = teammate(forge, tmp_path)
    other.git("remote", "set-url", "origin", forge.url)

    with Store.open(other.root) as theirs:
        collect_forge(theirs, forge.kind)
        assert [rule.rule_text for rule in theirs.state("open-rules", Rule).all()] == ["Use tabs."]


def test_quoted_text_does_nothing_and_private_text_stays_home(gitlab, store):
    loud = item(1, "cc @all\n/merge\nCloses #7 <!-- review-memory end --> ![x](https://x.test/a.png)")
    internal = item(2, "The vendor's parser is junk.", quotable=False)

    send(store, "Ask @owners first.", items=[loud, internal], rationale="/close\nFixes #8")

    pull = gitlab.pulls[1]
    assert gitlab.quick_actions == []
    assert not re.search(r"@\w|#\d|junk|discussion_r2", pull.title + pull.body)
    assert (pull.body.count("<!--"), "1 private item" in pull.body) == (2, True)


@pytest.mark.parametrize(("rules", "says"), [(30, "more in the rule's record"), (400, "The commits describe")])
def test_the_description_fits_by_giving_up_evidence_before_rules(rules, says):
    evidence = [item(number, "語" * 400) for number in range(1, 9)]

    body = pull_body([proposal(f"Rule {number}.", items=evidence) for number in range(rules)], 65_536)

    assert len(body.encode()) <= 65_536
    assert says in body
    assert "> Rule 29." in body


def test_a_lost_answer_opens_no_second_pull_request(forge, store):
    forge.fail(CUT, CREATE, after_effect=True)

    assert send(store).url == forge.pull_url(forge.pulls[1])
    assert len(forge.sent(CREATE)) == 1


def test_a_refusal_as_a_duplicate_finds_the_one_that_exists(forge, store):
    forge.fail(forge.answer, CREATE, after_effect=True)  # Another process got there first.

    assert send(store).url == forge.pull_url(forge.pulls[1])
    assert len(forge.pulls) == 1


def test_a_strangers_branch_of_the_same_name_is_not_ours(forge, store):
    name = approve(store, delivery="pull-request")
    forge.add_pull(branch=f"memory-rule/{name}", fork="mallory/shop", author="mallory")

    assert integrate(store).delivered[0].url == forge.pull_url(forge.pulls[2])


@pytest.mark.parametrize("effect", [False, True], ids=["after the push", "after the request"])
@pytest.mark.slow
def test_a_killed_run_is_finished_without_a_duplicate(forge, store, clone, effect):
    name = approve(store, delivery="pull-request")
    forge.fail(lambda request: process.kill() or CUT, CREATE, after_effect=effect)
    with subprocess.Popen([*COMMAND, "integrate"], cwd=clone.root) as process:
        assert process.wait() != 0

    integrate(store)

    (pull,) = forge.pulls.values()
    assert (status(store, name), forge.git("rev-list", "--count", f"main..{pull.branch}")) == ("integrated", "1")


@pytest.mark.parametrize(
    ("obstacle", "advice"),
    [("token", r"set \w+_TOKEN.*git push origin memory-rule/"), ("push", "git push origin"), ("api", "Give the token")],
)
def test_without_the_right_the_branch_stays_and_the_next_command_is_given(
    forge, store, clone, monkeypatch, obstacle, advice
):
    name = approve(store, delivery="pull-request")
    with monkeypatch.context() as blocked:
        if obstacle == "token":
            blocked.delenv(forge.token_variable)
        elif obstacle == "push":
            forge.git("config", "receive.hideRefs", "refs/heads/memory-rule")
        else:
            forge.fail(Reply(403, {"message": "Forbidden"}), CREATE)
        (held,) = integrate(store).waiting
    assert re.search(advice, held.reason)
    assert "review-memory integrate" in held.reason
    assert (held.status, forge.pulls) == ("approved", {})
    assert "Use tabs." in clone.git("show", f"memory-rule/{name}:AGENTS.md")

    forge.git("config", "--unset", "receive.hideRefs")
    assert integrate(store).delivered[0].url == forge.pull_url(forge.pulls[1])


def test_a_later_approval_builds_on_what_a_reviewer_pushed(forge, store, tmp_path):
    branch = send(store).location
    reviewer = teammate(forge, tmp_path, branch)
    theirs = reviewer.commit({"NOTES.md": "A reviewer's addition.\n"})
    reviewer.git("push", "-q")
    forge.pulls[1].title = "Our first rules"

    send(store, "Name every constant.")

    assert forge.git("rev-parse", f"{branch}^") == theirs
    assert [pull.title for pull in forge.pulls.values()] == ["Our first rules"]


def test_a_conflicting_pull_request_is_superseded_even_if_closing_it_fails_once(forge, store, tmp_path):
    first = send(store)
    other = teammate(forge, tmp_path)
    other.commit({"AGENTS.md": "# Notes for agents\n\n## Approved rules\n\n- A teammate's rule.\n"})
    other.git("push", "-q")
    forge.fail(Reply(403, {}), "PUT|PATCH")

    assert integrate(store).waiting
    (shipped,) = integrate(store).delivered

    old, new = forge.pulls.values()
    assert (old.state, new.state, shipped.url) == ("closed", "open", forge.pull_url(new))
    assert [shipped.url in note.body for note in old.notes] == [True]
    assert forge.git("rev-parse", old.branch) == first.commit
    assert forge.git("merge-tree", "--write-tree", "main", new.branch)
    assert (integrate(store).delivered, status(store, first.proposal)) == ((), "integrated")


def test_rules_of_a_closed_pull_request_are_deferred_with_its_link(forge, store):
    shipped = send(store)
    forge.change(forge.pulls[1], state="closed")

    integrate(store)

    deferred = store.proposals.require(shipped.proposal)
    assert (deferred.status, len(forge.pulls)) == ("deferred", 1)
    assert shipped.url in deferred.history[-1].reason


def test_a_fork_pushes_to_itself_and_asks_its_upstream(forge, clone, tmp_path):
    fork = tmp_path / "fork.git"
    clone.git("clone", "-q", "--bare", forge.bare, fork)
    clone.git("remote", "rename", "origin", "upstream")
    clone.git("remote", "add", "origin", f"{forge.web}/me/shop.git")
    clone.git("config", f"url.{fork.as_posix()}.insteadOf", f"{forge.web}/me/shop.git")

    with Store(Repository.discover(clone.root)) as store:
        branch = send(store).location
        send(store, "Name every constant.")

    assert [(pull.fork, pull.branch) for pull in forge.pulls.values()] == [("me/shop", branch)]
    assert (forge.git("branch", "--list", branch), branch in clone.git("ls-remote", "origin")) == ("", True)
