"""What only Gitea does, on a real one, and the whole life of a rule there."""

import pytest

from review_memory.collect.forge import collect_forge
from review_memory.forges.credentials import sign_in
from review_memory.forges.failures import Refused
from review_memory.forges.forge import Reaction
from review_memory.forges.posting import Remark, open_pull, post_review, posted_remarks
from review_memory.forges.quoting import marker
from tests.support.checking import MODEL, NO_PRINT, added, all_clean, places, reviewed
from tests.support.distilling import whole_group
from tests.support.fake_forge import ACCOUNT
from tests.support.forges import on_gitea
from tests.support.gitea import ADMIN, GiteaPull, eventually
from tests.support.labelling import entry
from tests.support.model import engines_answered_by
from tests.support.terminal import on_terminal


def remark(name):
    return Remark(id=name, rule_id="r1", path="cart.py", line=1, text="Use `pathlib`.")


def inline(pull):
    return [note for note in pull.notes if note.kind == "inline"]


@pytest.mark.parametrize(
    ("remote", "env", "source", "api", "has_token"),
    [
        ("git@codeberg.org:a/b.git", {}, None, "https://codeberg.org/api/v1", False),
        ("git@codeberg.org:a/b.git", {"GITEA_HOST": "codeberg.org"}, None, "https://codeberg.org/api/v1", True),
        ("https://gitea.example/a/b", {"GITEA_HOST": "git.example"}, "gitea", "https://gitea.example/api/v1", False),
        ("https://git.example/x/a/b", {"GITEA_HOST": "git.example/x"}, None, "https://git.example/x/api/v1", True),
        ("https://github.com/c/d", {}, "https://git.example/a/b/pulls/7/files", "https://git.example/api/v1", False),
        (
            "https://git.example/a/b",
            {"GITEA_HOST": "git.example", "GITHUB_SERVER_URL": "https://git.example"},
            None,
            "https://git.example/api/v1",
            True,
        ),
    ],
)
def test_the_token_goes_only_to_the_named_server(clone, store, monkeypatch, remote, env, source, api, has_token):
    clone.git("remote", "add", "origin", remote)
    for name, value in (env | {"GITEA_TOKEN": "secret"}).items():
        monkeypatch.setenv(name, value)

    site, token = sign_in(store.repo, source)

    assert (site.kind, site.path, site.api, token is not None) == ("gitea", "a/b", api, has_token)


@on_gitea
def test_collect_joins_replies_leaves_drafts_and_tells_who_can_push(forge, store):
    pull = forge.add_pull()
    forge.grant("guest", "read")
    forge.reply(forge.say(pull, "alice", "Use pathlib.", path="cart.py"), "dev", "Why is that?")
    forge.say(pull, "bob", "Needs a changelog entry.", kind="summary")
    forge.say(pull, "guest", "Squash before merging.")
    forge.say(pull, ACCOUNT, "Not sent yet.", path="cart.py", event="PENDING")
    forge.merge_as("alice", 1)

    assert collect_forge(store, "gitea").new == 3

    items = {item.comments[0].text: item for item in store.items.all()}
    thread = items["Use pathlib."]
    assert (thread.path, thread.line, thread.resolved, thread.merged) == ("cart.py", 1, False, True)
    assert [(each.role, each.authority) for each in thread.comments] == [
        ("reviewer", "maintainer"),
        ("author", "maintainer"),
    ]
    assert thread.repository == store.repo.project
    assert thread.source_reference.startswith(f"{forge.pull_url(pull)}#")
    assert items["Squash before merging."].comments[0].authority == "outsider"
    forge.requests.clear()
    assert (collect_forge(store, "gitea").new, len(forge.requests)) == (0, 1)


@on_gitea
def test_a_team_that_only_reads_makes_nobody_a_maintainer(forge, client):
    call = forge.server.call
    team = call(
        ADMIN, "POST", "/orgs/acme/teams", name="readers", units_map={"repo.code": "read", "repo.pulls": "read"}
    )
    forge.server.token("reader")
    call(ADMIN, "PUT", f"/teams/{team['id']}/members/reader")
    call(ADMIN, "PUT", f"/teams/{team['id']}/repos/{forge.path}")

    assert client.history.authority("reader") == "unknown"
    assert "administrator" in client.history.gaps()[0]


@on_gitea
def test_two_findings_on_one_line_stay_two_beyond_the_first_page_of_reviews(forge, client):
    pull = forge.add_pull()
    for number in range(51):
        forge.say(pull, "alice", f"Remark {number}", kind="summary")
    post_review(client, 1, pull.head, [remark("f1"), remark("f2")])
    forge.reply(inline(pull)[1], "bob", "Intended here.")
    forge.react(inline(pull)[0], "alice", "-1")

    assert post_review(client, 1, pull.head, [remark("f1"), remark("f2")]).posted == ()
    one, two = posted_remarks(client, 1)
    assert (one.reactions, one.replies) == ((Reaction(author="alice", name="-1"),), ())
    assert (two.reactions, [note.text for note in two.replies]) == ((), ["Intended here."])


@on_gitea
def test_a_persons_draft_is_never_published_but_one_that_a_run_left_is_replaced(forge, client):
    pull = forge.add_pull()
    forge.say(pull, ACCOUNT, marker("finding", id="f1"), path="cart.py", event="PENDING")
    post_review(client, 1, pull.head, [remark("f1")])
    forge.say(pull, ACCOUNT, "Half a thought", path="cart.py", event="PENDING")

    with pytest.raises(Refused, match="unfinished review"):
        post_review(client, 1, pull.head, [remark("f2")])

    assert len(inline(pull)) == 1


@on_gitea
def test_a_branch_has_one_pull_request_which_is_found_after_the_branch_is_gone(forge, client):
    forge.commit("rule", {"a.md": "x"}, start="main")
    numbers = [open_pull(client, "rule", "main", "A rule", "Why").number for _ in range(2)]
    client.pulls.update(1, "A better rule", "Because")
    client.pulls.close(1)
    forge.call("dev", "DELETE", "branches/rule")

    (found,) = client.pulls.for_branch("rule")

    assert numbers == [1, 1]
    assert (found.state, found.title, found.body, found.from_fork) == ("closed", "A better rule", "Because", False)


def capable(request):
    packet = request.packet
    if "lenses" in packet:
        return all_clean(request)
    if "hunks" in packet:
        return reviewed(packet)
    if "groups" in packet:
        return {"packet": packet["packet"], "none": [], "rules": list(map(whole_group, packet["groups"]))}
    labeled = [entry(shown, lesson=NO_PRINT) for shown in packet["items"]]
    return {"packet": packet["packet"], "noise": [], "labeled": labeled}


@on_gitea
def test_the_whole_life_of_a_rule(forge, clone, store, monkeypatch):
    for name, reviewer in (("cart", "alice"), ("tax", "bob"), ("ship", "alice")):
        pull = forge.add_pull(files={f"{name}.py": added("print(1)")})
        forge.say(pull, reviewer, f"Please log this in {name}, we never print here.", path=f"{name}.py")

    with engines_answered_by(capable, monkeypatch):
        (proposal,) = clone.json("learn", "gitea", *MODEL)["proposals"]
        assert proposal["support"]["pull_requests"] == 3

        screen = on_terminal(clone, "review", typed="a\n")
        rule_pull = GiteaPull(forge, forge.call(ADMIN, "GET", "pulls/4"))
        assert forge.pull_url(rule_pull) in screen
        assert rule_pull.branch.startswith("memory-rule/") and NO_PRINT in rule_pull.row["body"]

        forge.merge_as("alice", 4)
        clone.git("pull", "-q", "--ff-only")
        assert NO_PRINT in clone.read("AGENTS.md")

        breach = forge.add_pull(files={"pay.py": added("import os", "", "print(os.name)")})
        publish = ("check", "--pr", breach.number, "--publish", *MODEL)
        assert places(clone.json(*publish, code=1)) == [("pay.py", 3)]
        (comment,) = inline(breach)
        assert (comment.author, comment.path, comment.line) == (ACCOUNT, "pay.py", 3)

        forge.requests.clear()
        clone.json(*publish, code=1)
        assert not forge.sent("POST|PATCH|PUT|DELETE")

        forge.react(comment, "alice", "+1")
        forge.push(breach, {"pay.py": "import logging\nimport os\n\nlogging.info(os.name)\n"})
        assert places(clone.json(*publish)) == []

        merging = (*publish, "--lenses", "correctness,security,tests", "--merge")
        assert "Merging is off" in clone.json(*merging)["merges"][0]["reasons"][0]
        forge.commit("main", {".agent-memory/config.toml": "[merge]\nenabled = true\ncalibrated = false\n"})
        forge.protect(checks=["test"])
        assert (clone.json(*merging)["final"], breach.state) == ("merge_blocked", "open")

    forge.set_status(breach, "test", "success")  # The model has gone, and is not needed.
    eventually(lambda: breach.row["mergeable"])
    assert (clone.json(*merging)["final"], breach.state) == ("merged", "merged")

    (summary,) = [note for note in breach.notes if note.kind == "conversation"]
    assert breach.head[:8] in summary.body
    assert [each.outcome for each in store.feedback.all()] == ["fixed"]
    assert clone.json("collect", "gitea")["new"] == 0
