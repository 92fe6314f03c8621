"""The contract for reading what a merge depends on, and for merging."""

import pytest

from review_memory.forges.connect import connect
from review_memory.forges.failures import Unanswered
from review_memory.forges.merge_state import ChangedFile, MergeResult, StandingReview
from review_memory.forges.merging import head_checks, merge, merge_state
from tests.support.fake_forge import CUT, Reply
from tests.support.forges import on_every_forge, on_gitea
from tests.support.gitea import ADMIN, eventually

MERGE = r"(PUT|POST) .*/merge(-async)?$"
FORBIDDEN = Reply(403, {"message": "Forbidden"})


def settled(client, number=1):
    """Real Gitea calls nothing mergeable while it looks for conflicts."""

    def read():
        state = merge_state(client, number)
        return state.mergeable and state

    return eventually(read)


def required(state):
    return [check.state for check in state.protection.required]


@on_every_forge
def test_a_ready_pull_request_merges_once_with_its_sha(forge, client):
    pull = forge.add_pull(files={"new.py": ""}, renames={"new.py": "AGENTS.txt"})
    state = settled(client)
    assert (state.obstacles("squash"), state.checks, state.verdicts, state.author_can_push) == ([], (), (), True)
    assert (state.files, state.files_cut) == ((ChangedFile(path="new.py", old_path="AGENTS.txt"),), False)

    assert merge(client, state, "squash") == MergeResult(outcome="merged")

    sent = forge.sent(MERGE)
    assert pull.head in sent[-1].body.values()
    assert not any(sent[-1].body.get(name) for name in ("force_merge", "bypass_rules", "auto_merge"))
    assert merge(client, state, "squash") == MergeResult(outcome="merged", already=True)
    assert (pull.state, merge_state(client, 1).pull.state, forge.sent(MERGE)) == ("merged", "merged", sent)


@on_every_forge
def test_protection_is_evaluated_by_us_and_nothing_is_sent_until_it_is_met(forge, client):
    pull = forge.add_pull()
    forge.protect(checks=["test"], approvals=1)
    assert required(settled(client)) == ["pending"]

    for reported, meant in (("pending", "pending"), ("failure", "fail"), ("success", "pass")):
        forge.set_status(pull, "test", reported)
        state = settled(client)
        assert required(state) == [meant]
        assert ("test", meant) in [(check.name, check.state) for check in head_checks(client, state.pull)]
        assert "approval" in merge(client, state, "squash").reason
    assert not forge.sent(MERGE)

    forge.give_verdict(pull, "alice", True)
    assert merge(client, settled(client), "squash").outcome == "merged"


@on_every_forge
def test_a_verdict_is_each_persons_latest_and_an_approval_counts_only_at_its_head(forge, client):
    pull = forge.add_pull()
    forge.grant("guest", "read")
    forge.give_verdict(pull, "guest", True)
    forge.give_verdict(pull, "alice", False)
    forge.say(pull, "alice", "One more thought.", kind="summary")
    state = settled(client)
    assert StandingReview(author="guest", approves=True, head=pull.head, can_push=False) in state.verdicts
    assert (state.obstacles("squash"), state.maintainer_approved) == (["changes are requested"], False)

    forge.give_verdict(pull, "alice", True)
    state = settled(client)
    assert (state.changes_requested, state.maintainer_approved) == (False, True)

    forge.push(pull, {"tax.py": "x"})
    assert not settled(client).maintainer_approved


@on_every_forge
def test_a_draft_a_stack_and_a_forbidden_method_are_obstacles(forge, client):
    below = forge.add_pull(draft=True)
    forge.add_pull(base=below.branch, files={"tax.py": "@@ -0,0 +1 @@\n+x"})
    forge.forbid_squash()

    assert "it is a draft" in merge_state(client, 1).obstacles("merge")
    assert settled(client, 2).obstacles("squash") == [
        "it is stacked on another pull request",
        "the method squash is not allowed",
    ]


@on_every_forge
@pytest.mark.parametrize("is_last_moment", [False, True])
def test_a_head_that_moves_is_not_merged(forge, client, is_last_moment):
    pull = forge.add_pull()
    state = settled(client)
    if is_last_moment:
        forge.fail(lambda request: forge.push(pull, {"tax.py": "x"}) or forge.answer(request), MERGE)
    else:
        forge.push(pull, {"tax.py": "x"})

    assert (merge(client, state, "squash").outcome, pull.state) == ("refused", "open")
    assert bool(forge.sent(MERGE)) == is_last_moment


@on_every_forge
def test_a_lost_request_is_unknown_and_a_lost_answer_is_merged(forge, client):
    forge.add_pull()
    state = settled(client)

    forge.fail(CUT, MERGE)
    assert merge(client, state, "squash").outcome == "unknown"
    forge.fail(CUT, MERGE, after_effect=True)
    assert merge(client, state, "squash") == MergeResult(outcome="merged")

    assert len(forge.sent(MERGE)) == 2


@on_every_forge
def test_what_the_token_may_not_read_stays_unknown(forge, client):
    forge.add_pull()
    forge.protect(checks=["test"])
    forge.fail(FORBIDDEN, "status|review|permission|assignees|members", times=99)

    state = merge_state(client, 1)

    assert (state.checks, state.changes_requested, state.author_can_push) == (None, None, None)
    assert (required(state), merge(client, state, "squash").outcome) == (["unknown"], "refused")


def test_a_changed_base_is_not_merged_into(forge, client):
    pull = forge.add_pull()
    state = merge_state(client, 1)
    pull.base = "release"

    assert (merge(client, state, "squash").outcome, forge.sent(MERGE)) == ("refused", [])


def test_a_push_while_the_state_is_read_gives_no_state(forge, client):
    pull = forge.add_pull()
    forge.fail(lambda request: forge.push(pull, {}) or forge.answer(request), "/(files|diffs)$")

    with pytest.raises(Unanswered, match="changed while"):
        merge_state(client, 1)


@pytest.mark.parametrize(("mergeable", "said"), [(None, "did not say whether"), (False, "does not call it")])
def test_only_a_plain_yes_is_mergeable(forge, client, mergeable, said):
    forge.add_pull(mergeable=mergeable)

    assert said in merge(client, merge_state(client, 1), "squash").reason


def test_enqueued_is_not_merged(forge, client):
    pull, forge.has_queue = forge.add_pull(), True

    assert (merge(client, merge_state(client, 1), "squash").outcome, pull.state) == ("enqueued", "open")


def test_a_cut_file_list_says_so(forge, client):
    forge.most_files = 5
    forge.add_pull(files=dict.fromkeys(map(str, range(3000 if forge.kind == "github" else 6)), ""))

    state = merge_state(client, 1)

    assert state.files and state.files_cut


def pinned(app):
    checks = [{"context": "test", "integration_id": app}]
    settings = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
    return [{"type": "required_status_checks", "parameters": settings}]


def run(conclusion, name="test"):
    status = "completed" if conclusion else "queued"
    return {"name": name, "status": status, "conclusion": conclusion, "app": {"id": 7}}


@pytest.mark.parametrize(
    ("app", "runs", "status", "meant"),
    [
        (None, [run("skipped")], None, "pass"),
        (None, [run("success")], "failure", "fail"),
        (None, [run(None)], "success", "pending"),
        (None, [run("novel")], None, "unknown"),
        (None, [*[run("success", "other")] * 100, run("timed_out")], "success", "fail"),
        (7, [run("success")], None, "pass"),
        (8, [run("success")], None, "pending"),
        (7, [], "success", "unknown"),
    ],
)
def test_github_joins_check_runs_and_statuses(github, store, app, runs, status, meant):
    pull, github.rules, github.check_runs = github.add_pull(), pinned(app), runs
    if status:
        github.set_status(pull, "test", status)

    assert required(merge_state(connect(store.repo), 1)) == [meant]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"rules": [{"type": "code_scanning"}]}, "code_scanning, which we cannot evaluate"),
        ({"rules": [{"type": "required_linear_history"}]}, "method merge is not allowed"),
        ({"classic": {}, "may_read_protection": False}, "may not read all"),
        ({"classic": {"required_status_checks": {"contexts": ["lint"]}}}, "lint has not passed"),
        ({"classic": {"required_pull_request_reviews": {"require_code_owner_reviews": True}}}, "particular reviewers"),
        ({"classic": {"required_conversation_resolution": {"enabled": True}}}, "every thread to be resolved"),
        ({"classic": {"lock_branch": {"enabled": True}}}, "lock_branch"),
        ({"merge_fails": True}, "GitHub did not merge it"),
    ],
)
def test_github_refuses_what_an_administrator_could_pass(github, store, settings, said):
    pull, client = github.add_pull(), connect(store.repo)
    github.say(pull, "alice", "Why?", path="cart.py")
    vars(github).update(settings)

    result = merge(client, merge_state(client, 1), "merge")

    assert (result.outcome, pull.state) == ("refused", "open")
    assert said in result.reason


def test_github_never_merges_a_stack_that_formed_meanwhile(github, store):
    pull, client = github.add_pull(), connect(store.repo)
    state = merge_state(client, 1)
    pull.raw = {"stack": {"base": {"ref": "main", "sha": "b" * 40}}}

    assert merge_state(client, 1).stacked
    assert (merge(client, state, "squash").outcome, github.sent(MERGE)) == ("refused", [])


def test_an_accepted_request_whose_end_is_not_heard_is_unknown(github, store):
    github.add_pull()
    client = connect(store.repo)
    github.fail(FORBIDDEN, "GET .*/merge-async/")

    assert merge(client, merge_state(client, 1), "squash").outcome == "unknown"


def test_gitlabs_401_is_no_bad_token(gitlab, store):
    gitlab.add_pull()
    gitlab.may_merge, client = False, connect(store.repo)

    assert "does not let" in merge(client, merge_state(client, 1), "squash").reason


def test_gitlab_trusts_no_pipeline_and_no_diff_of_an_earlier_head(gitlab, store):
    pull, client = gitlab.add_pull(), connect(store.repo)
    gitlab.protect(checks=["test"])
    pull.raw = {"head_pipeline": {"sha": "9" * 40, "ref": "topic", "status": "success"}}
    assert required(merge_state(client, 1)) == ["pending"]

    pull.raw = {"diff_refs": {"head_sha": "9" * 40}}
    with pytest.raises(Unanswered, match="still preparing"):
        client.pulls.changes(1)


@on_gitea
def test_gitea_holds_an_administrator_to_the_protection_that_we_do_not_evaluate(forge, store, monkeypatch):
    monkeypatch.setenv("GITEA_TOKEN", forge.server.token(ADMIN))
    pull, client = forge.add_pull(), connect(store.repo)
    forge.protect(checks=["ci/*"], block_on_official_review_requests=True)
    forge.set_status(pull, "ci/test", "success")
    forge.call("dev", "POST", "pulls/1/requested_reviewers", reviewers=["alice"])
    state = settled(client)
    assert state.obstacles("squash") == []

    result = merge(client, state, "squash")

    assert (result.outcome, pull.state) == ("refused", "open")
    assert "review request" in result.reason.lower()


@on_gitea
def test_gitea_tells_a_conflict_and_a_fork_by_somebody_who_cannot_push(forge, client):
    forge.add_pull()
    fork = forge.call("guest", "POST", "forks", name=forge.path.partition("/")[2])["full_name"]
    file = f"/repos/{fork}/contents/fork.py"
    eventually(lambda: forge.server.send("guest", "POST", file, new_branch="idea", content="eA==").is_success)
    forge.call("guest", "POST", "pulls", head="guest:idea", base="main", title="An idea")
    forge.commit("main", {"cart.py": "another line"})

    eventually(lambda: merge_state(client, 1).obstacles("squash") == ["the forge does not call it mergeable"])
    state = settled(client, 2)
    assert (state.pull.from_fork, state.author_can_push) == (True, False)
    assert [len(client.pulls.for_branch("idea", source)) for source in (fork, None)] == [1, 0]
