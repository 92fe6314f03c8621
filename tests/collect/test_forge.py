"""The contract for collecting from a live forge. A test that takes `forge` runs against both."""

import json
import subprocess
from contextlib import suppress
from datetime import datetime, timedelta

import pytest

from review_memory.collect.forge import collect_forge
from review_memory.core.errors import ReviewMemoryError, StoppedPartWay
from review_memory.core.records.rule import Rule
from review_memory.core.store.store import Store
from review_memory.memory.intake import collect
from tests.support.clone import COMMAND
from tests.support.fake_forge import CUT, TOKEN, Reply, threads_of
from tests.support.forges import forge, github, gitlab  # noqa: F401
from tests.support.records import START

# ruff: noqa: F811 - fixtures are imported by name


def run(store, forge, **options):
    forge.requests.clear()
    return collect_forge(store, forge.kind, **options)


def inbox(store):
    return {item.comments[0].text: item for item in store.items.all()}


def said(store):
    return sorted([comment.text for comment in item.comments] for item in store.items.all())


def everything(forge):
    return sorted([note.body for note in notes] for pull in forge.pulls.values() for notes in threads_of(pull))


def history(forge, pulls, each=3):
    """Threads whose replies come two pull requests later. Returns their first comments, oldest first."""
    roots = []
    for _ in range(pulls):
        pull = forge.add_pull()
        for kind in ({"path": "cart.py"}, {"kind": "summary"}, {}, *[{"path": "tax.py"}] * each)[:each]:
            roots.append(forge.say(pull, "alice", f"Remark {len(roots)}", **kind))
        if len(roots) > 2 * each:
            forge.reply(roots[-3 * each], "dev", "I disagree.")
    return roots


def test_threads_summaries_and_conversation_arrive_with_resolution_and_merge(forge, store):
    pull = forge.add_pull(state="merged")
    root = forge.say(pull, "alice", "Use pathlib.", path="cart.py", line=4, resolved=True)
    forge.reply(root, "dev", "Why is that?")
    forge.say(pull, "bob", "Needs a changelog entry.", kind="summary")
    forge.say(pull, None, "Squash before merging.")

    assert run(store, forge).new == 3

    thread = inbox(store)["Use pathlib."]
    assert (thread.path, thread.line, thread.resolved, thread.merged) == ("cart.py", 4, True, True)
    assert [(each.author, each.role) for each in thread.comments] == [("alice", "reviewer"), ("dev", "author")]
    assert thread.source_reference.startswith(f"{forge.pull_url(pull)}#")
    assert thread.repository == store.repo.project
    assert inbox(store)["Squash before merging."].comments[0].author is None


def test_the_same_comments_from_an_export_are_the_same_items(github, store, tmp_path):
    history(github, 3)
    run(store, github)
    export = tmp_path / "export.json"
    export.write_text(json.dumps([github._note(note) for note in github.notes]), encoding="utf-8")

    again = collect(store, [str(export)])

    assert (again.new, again.updated, again.unchanged) == (0, 0, 9)


@pytest.mark.parametrize("limit", [None, 7])
def test_a_run_with_nothing_new_costs_at_most_three_requests(forge, store, limit):
    history(forge, 12)
    run(store, forge, limit=limit)

    again = run(store, forge)

    assert (again.new, again.updated) == (0, 0)
    assert len(forge.requests) <= 3


def test_replies_edits_resolution_and_merging_reach_stored_threads(forge, store):
    first, _, remark, second = history(forge, 8)[:4]
    run(store, forge)
    forge.reply(first, "bob", "Withdrawn.")
    forge.change(remark, body="Reworded.")
    forge.change(second, resolved=True)
    forge.change(second.pull, state="merged")

    assert run(store, forge).new == 0

    assert said(store) == everything(forge)
    assert (inbox(store)[second.body].resolved, inbox(store)[second.body].merged) == (True, True)


def test_the_limit_takes_the_newest_and_a_higher_one_goes_on_from_there(forge, store):
    roots = history(forge, 12)

    for limit in (5, 5, 16):
        collected = run(store, forge, limit=limit)
        assert inbox(store).keys() == {root.body for root in roots[-limit:]}
        assert f"collect {forge.kind} --limit" in collected.notes[0]

    assert run(store, forge, limit=100).notes == ()
    assert said(store) == everything(forge)


def test_the_first_run_stops_at_its_default_whatever_the_age(forge, store, monkeypatch):
    monkeypatch.setattr("review_memory.collect.forge.FIRST_RUN_THREADS", 4)
    forge.tick(days=-4000)
    history(forge, 3)

    assert run(store, forge).new == 4


def test_a_reply_to_a_thread_beyond_the_limit_brings_the_whole_thread(forge, store):
    oldest = history(forge, 12)[0]
    run(store, forge, limit=3)
    forge.reply(oldest, "bob", "Still true.")

    run(store, forge)

    assert ["Remark 0", "I disagree.", "Still true."] in said(store)


def test_since_takes_the_threads_that_were_active_and_loses_no_older_one(forge, store):
    roots = history(forge, 6)
    since = datetime.fromisoformat(roots[-2].created_at)

    for _ in range(2):
        run(store, forge, since=since)
        assert said(store) == [["Remark 16"], ["Remark 17"], ["Remark 9", "I disagree."]]

    run(store, forge, since=START)
    assert said(store) == everything(forge)


def test_one_pull_request_is_read_by_number_or_by_url(forge, store):
    history(forge, 4)

    assert run(store, forge, prs=[2]).new == 3
    assert collect_forge(store, forge.pull_url(forge.pulls[3])).new == 3
    assert {item.occasion.rpartition("#")[2] for item in store.items.all()} == {"2", "3"}
    assert run(store, forge).new == 6


def test_a_url_on_another_server_gets_no_token(forge, store):
    with type(forge)() as other, suppress(ReviewMemoryError):
        collect_forge(store, other.pull_url(history(other, 1)[0].pull))

    assert other.requests
    assert TOKEN not in str(other.requests)


def test_authority_is_looked_up_once_for_each_person(forge, store):
    forge.permissions = {"visitor": "read", "stranger": "none"}
    pull = forge.add_pull()
    for author in ("alice", "visitor", "stranger"):
        forge.say(pull, author, f"Said by {author}", raw={"author_association": "MEMBER"})
    run(store, forge)
    forge.say(pull, "visitor", "Said again")

    run(store, forge)

    authorities = {text: item.comments[0].authority for text, item in inbox(store).items()}
    outsiders = dict.fromkeys(["Said by visitor", "Said by stranger", "Said again"], "outsider")
    assert authorities == {"Said by alice": "maintainer"} | outsiders
    assert not forge.sent("permission|members")


def test_gaining_push_access_reaches_stored_comments_and_losing_it_does_not(forge, store, monkeypatch):
    forge.permissions = {"visitor": "read"}
    old = forge.say(forge.add_pull(), "visitor", "Said early", path="cart.py")
    forge.say(old.pull, "alice", "Said as a member", path="tax.py")
    run(store, forge)
    forge.permissions = {"alice": "read"}
    monkeypatch.setattr("review_memory.forges.authority._FRESH", timedelta(0))
    forge.tick(days=2)
    forge.say(forge.add_pull(), "visitor", "Said later")

    run(store, forge)
    assert inbox(store)["Said early"].comments[0].authority == "maintainer"

    run(store, forge, prs=[1])
    assert [item.comments[0].authority for item in store.items.all()] == ["maintainer"] * 3


def test_a_history_of_outsiders_alone_says_why_it_will_yield_no_rule(forge, store):
    forge.permissions = {"visitor": "none"}
    forge.say(forge.add_pull(), "visitor", "Use tabs.")

    assert run(store, forge).notes[0].startswith("Nobody who commented can push")


@pytest.mark.parametrize("status", [404, 422])
def test_inline_threads_arrive_when_the_conversation_cannot_be_listed(github, store, status):
    history(github, 1, each=1)
    github.fail(Reply(status, {"message": "No"}), "issues/comments")

    collected = run(store, github)

    assert (collected.new, collected.notes[0][:36]) == (1, "Conversation comments may be missing")


def test_a_refused_lookup_leaves_authority_unknown_and_is_not_repeated(forge, store):
    forge.may_look_up = False
    history(forge, 4)

    assert "Permissions were not looked up" in run(store, forge).notes[0]

    assert {each.authority for item in store.items.all() for each in item.comments} == {"unknown"}
    assert len(forge.sent("permission|members")) == 1


def test_a_bot_counts_once_a_maintainer_confirms_it_or_the_team_admits_it(forge, store, clone):
    pull = forge.add_pull()
    finding = forge.say(pull, "lint[bot]", "Close the file.", path="cart.py")
    forge.say(pull, "lint[bot]", "Name the constant.", path="cart.py")
    assert run(store, forge).skipped == {"bot": 2}
    forge.reply(finding, "alice", "Good catch")

    assert run(store, forge).new == 1
    assert inbox(store)["Close the file."].comments[0].author == "alice"

    clone.write({".agent-memory/config.toml": 'collect.bots = ["lint"]'})
    with Store.open(clone.root) as reopened:
        assert run(reopened, forge).new == 1


def test_gitlab_system_notes_are_dropped_and_internal_ones_are_not_quotable(gitlab, store):
    pull = gitlab.add_pull()
    gitlab.say(pull, "alice", "added 1 commit", raw={"system": True})
    gitlab.say(pull, "alice", "Between us.", raw={"internal": True})

    run(store, gitlab)

    assert {text: item.quotable for text, item in inbox(store).items()} == {"Between us.": False}


def test_comments_on_plain_issues_are_passed_over(github, store):
    github.say(github.add_pull(), "alice", "A bug.", raw={"html_url": f"{github.url}/issues/5#issuecomment-1"})

    assert run(store, github).new == 0


@pytest.mark.parametrize("without", ["token", "graphql", "permission"])
def test_github_works_over_rest_alone(github, store, monkeypatch, without):
    history(github, 4)
    if without == "token":
        monkeypatch.delenv("GITHUB_TOKEN")
    github.has_graphql = without != "graphql"
    github.fail(Reply(200, {"data": None, "errors": [{"type": "FORBIDDEN"}]}), "graphql", times=without == "permission")

    run(store, github)

    assert said(store) == everything(github)
    assert {item.resolved for item in store.items.all()} == {None}
    assert len(github.sent("graphql")) == (without != "token")


def test_signing_in_later_fills_in_what_an_anonymous_run_could_not_see(github, store, monkeypatch):
    history(github, 1, each=1)
    with monkeypatch.context() as anonymous:
        anonymous.delenv("GITHUB_TOKEN")
        run(store, github)

    run(store, github)

    assert [(item.resolved, item.comments[0].authority) for item in store.items.all()] == [(False, "maintainer")]


def test_a_run_without_a_token_stays_within_its_allowance_and_the_next_goes_on(github, store, monkeypatch):
    monkeypatch.delenv("GITHUB_TOKEN")
    history(github, 12, each=40)

    def metered(request):
        reply, left = github.answer(request), 24 - len(github.requests)
        return Reply(reply.status, reply.body, reply.headers | {"x-ratelimit-remaining": left})

    github.fail(metered, times=1000)
    first = run(store, github)
    assert 0 < first.new < 480
    assert len(github.requests) <= 16
    assert "run this again in an hour, or set GH_TOKEN" in first.notes[0]

    github.recover()
    run(store, github)
    assert sum(item.source_type == "review_thread" for item in store.items.all()) == 12 * 38


def test_a_server_that_lists_comments_only_across_the_repository_loses_no_reply(github, store):
    github.has_graphql = False
    github.fail(Reply(404, {"message": "Not Found"}), r"/\d+/comments|permission", times=1000)
    first = history(github, 6)[0]
    run(store, github)
    github.reply(first, "bob", "Withdrawn.")

    run(store, github)

    assert said(store) == everything(github)


def test_summaries_that_rest_cannot_afford_are_reported(github, store, monkeypatch):
    monkeypatch.setattr("review_memory.forges.github.history._SUMMARY_REQUESTS", 3)
    history(github, 8, each=2)
    github.has_graphql = False

    assert "summaries of 5 pull requests were not read" in run(store, github).notes[0]
    assert "summaries of 2 pull requests were not read" in run(store, github).notes[0]
    assert (run(store, github).notes, said(store)) == ((), everything(github))


def test_summaries_that_the_first_release_passed_over_are_recovered_once(github, store):
    history(github, 4)
    run(store, github)
    store.items.delete(inbox(store)["Remark 1"].id)
    (file,) = (store.state_dir / "cursors").glob("*.json")
    cursor = json.loads(file.read_bytes())
    del cursor["unread"]
    file.write_text(json.dumps(cursor), encoding="utf-8")

    assert (run(store, github).new, said(store)) == (1, everything(github))
    assert run(store, github).unchanged == 0


def test_graphql_batches_shrink_and_long_connections_are_paged(github, store):
    roots = history(github, 8) + history(github, 1, each=110)
    roots[-1].resolved, github.largest_query = True, 3

    run(store, github)

    assert said(store) == everything(github)
    assert [inbox(store)[root.body].resolved for root in roots[-2:]] == [False, True]


def summarised(github, pulls):
    for number in range(pulls):
        pull = github.add_pull()
        github.say(pull, "alice", f"Summary {number}", kind="summary")
        github.say(pull, "alice", f"Remark {number}", path="cart.py", resolved=True)


def resolutions(store):
    return {item.resolved for item in store.items.all() if item.path}


def test_pull_requests_that_graphql_drops_from_an_answer_are_asked_about_again(github, store):
    summarised(github, 30)
    github.answered_pulls = 7

    assert run(store, github).notes == ()

    assert (said(store), resolutions(store)) == (everything(github), {True})
    assert not github.sent("/reviews")


@pytest.mark.parametrize(
    ("cut", "errors"),
    [
        (None, []),
        ({"reviews": None}, []),
        ({"reviews": {"nodes": [None], "pageInfo": {"hasNextPage": False}}}, []),
        ({"reviews": {"nodes": [], "pageInfo": {"hasNextPage": True, "endCursor": None}}}, []),
        ({"reviews": {"nodes": [], "pageInfo": {"hasNextPage": False}}}, [{"message": "Something went wrong"}]),
        ({"reviews": {"nodes": [], "pageInfo": {"hasNextPage": False}}}, [{"path": ["repository", "pull2", "x"]}]),
    ],
)
def test_no_part_of_an_answer_passes_for_the_whole(github, store, cut, errors):
    def damaged(request):
        nodes = github.answer(request).body["data"]["repository"]
        nodes["pull2"] = cut and nodes["pull2"] | cut
        return Reply(200, {"data": {"repository": nodes}, "errors": errors})

    summarised(github, 3)
    github.fail(damaged, "graphql")

    run(store, github)

    assert (said(store), resolutions(store)) == (everything(github), {True})


def test_one_pull_request_that_graphql_cannot_read_costs_the_others_nothing(github, store):
    summarised(github, 40)
    github.broken_pulls = [35]

    assert "threads of 1 pull request are resolved" in run(store, github).notes[0]
    assert said(store) == everything(github)
    assert (len(github.sent("/reviews")), len(github.sent("graphql")) < 10) == (1, True)

    github.broken_pulls = []
    assert (run(store, github).notes, resolutions(store)) == ((), {True})


@pytest.mark.parametrize("outage", [None, Reply(200, {"errors": [{"message": "Something went wrong"}]}), Reply(503)])
def test_summaries_lost_to_failing_graphql_stop_the_run_and_the_next_recovers_them(github, store, monkeypatch, outage):
    monkeypatch.setattr("review_memory.forges.github.history._SUMMARY_REQUESTS", 3)
    summarised(github, 12)
    github.answered_pulls = 0
    github.fail(outage, "graphql", times=1000 if outage else 0)

    with pytest.raises(StoppedPartWay, match="summaries of 9 pull requests were not read"):
        run(store, github)
    github.answered_pulls = 100
    github.recover()

    assert run(store, github).new == 9
    assert (said(store), resolutions(store)) == (everything(github), {True})
    assert (run(store, github).notes, len(github.requests)) == ((), 3)


def test_gitlab_bots_are_known_by_their_account(gitlab, store):
    pull = gitlab.add_pull()
    gitlab.bots = {"scanner"}
    for author in ("scanner", "scanner", "service_account_group_7_ab12", "GitLabDuo", "alice"):
        gitlab.say(pull, author, f"Said by {author}")

    assert run(store, gitlab).skipped == {"bot": 4}
    assert list(inbox(store)) == ["Said by alice"]
    assert len(gitlab.sent("users/")) == 3  # For the scanner, alice, and the author of the open merge request.


def test_a_graphql_limit_under_status_200_stops_the_run_and_loses_nothing(github, store):
    history(github, 3)
    github.fail(Reply(200, {"errors": [{"type": "RATE_LIMITED"}]}, github.rate_limit(900).headers), "graphql")

    with pytest.raises(StoppedPartWay, match="again after"):
        run(store, github)
    run(store, github)

    assert said(store) == everything(github)


def test_a_small_hourly_allowance_gets_there_in_the_end(forge, store):
    history(forge, 30, each=12)

    for hour in range(12):
        forge.recover()
        forge.fail(forge.rate_limit(3600), skip=9 if forge.kind == "github" else 14, times=1000)
        forge.say(forge.pulls[hour + 1], "alice", f"Meanwhile {hour}", path="cart.py")
        with suppress(StoppedPartWay):
            run(store, forge)
            break

    assert hour > 0
    assert said(store) == everything(forge)


def test_an_outage_part_way_keeps_what_was_read(forge, store):
    history(forge, 12, each=12)
    forge.fail(CUT, "pulls/comments|discussions", skip=1 if forge.kind == "github" else 6, times=1000)

    with pytest.raises(StoppedPartWay, match="gave no answer") as stop:
        run(store, forge)
    assert stop.value.collected.new == store.index.count("items") > 0
    forge.recover()
    run(store, forge)

    assert said(store) == everything(forge)


@pytest.mark.slow
def test_a_killed_run_is_finished_by_the_next_and_the_token_is_not_on_disk(forge, store, clone):
    history(forge, 4)
    forge.fail(lambda request: process.kill() or CUT, skip=4)
    with subprocess.Popen([*COMMAND, "collect", forge.kind], cwd=clone.root) as process:
        assert process.wait() != 0

    assert clone.json("collect", forge.kind)["new"] == 12

    assert said(store) == everything(forge)
    assert not any(TOKEN.encode() in file.read_bytes() for file in clone.root.rglob("*") if file.is_file())
    assert clone.git("status", "--porcelain") == ""


def rule_pull(forge, name, **fields):
    facts = {"scope": "repository", "labels": (), "target": "AGENTS.md", "rationale": "", "evidence": (), "digest": ""}
    rule = Rule(id=name, rule_text=f"Rule {name}.", approver="alice", approved_at=START, **facts)
    patch = "\n".join(["@@ -0,0 +1,9 @@", *(f"+{line}" for line in rule.model_dump_json(indent=1).splitlines())])
    files = {f".agent-memory/rules/{name}.json": patch, ".agent-memory/rules/bad.json": "@@ -0,0 +1 @@\n+{"}
    return forge.add_pull(branch=f"memory-rule/{name}", files=files, **fields)


def test_rules_in_open_pull_requests_are_known_until_those_close(forge, store):
    forge.permissions = {"visitor": "read"}
    first = rule_pull(forge, "aaaa")
    forge.say(first, "alice", "Reword this rule.")
    rule_pull(forge, "bbbb", fork="visitor/shop", author="visitor")
    assert run(store, forge).new == 0
    assert [rule.rule_text for rule in store.state("open-rules", Rule).all()] == ["Rule aaaa."]

    forge.change(first, state="closed")
    rule_pull(forge, "cccc", fork="alice/shop", author="alice")
    run(store, forge)

    assert store.state("open-rules", Rule).keys() == ["cccc"]


def test_real_comments_arrive_whole_for_a_request_a_page_and_a_person(github, store, corpus):
    github.load(corpus / "reviews" / "gui")

    collected = run(store, github)

    assert collected.new + sum(collected.skipped.values()) == 1128
    assert len(github.requests) - len(github.sent("permission")) < 50
    assert len(github.sent("permission")) <= len({note.author for note in github.notes})
    assert (run(store, github).new, len(github.requests)) == (0, 3)
