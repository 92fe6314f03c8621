"""The contract for reading and writing on a pull request."""

import pytest

from review_memory.forges.connect import connect
from review_memory.forges.failures import HeadMoved, Refused, Unanswered
from review_memory.forges.forge import FileChange, Reaction
from review_memory.forges.posting import Remark, find_summary, post_review, posted_remarks, put_summary
from review_memory.forges.quoting import marker
from tests.support.fake_forge import ACCOUNT, CUT, Reply
from tests.support.forges import on_every_forge

PATCH = "@@ -10,3 +10,4 @@ def total():\n kept\n-old\n+new\n+newer\n also kept\n\\ No newline at end of file"
WRITE = r"POST .*/(reviews|discussions|comments|notes)$"


@pytest.fixture
def pull(forge):
    return forge.add_pull(files={"cart.py": PATCH}, renames={"cart.py": "basket.py"})


def remark(name="f1", line=11, path="cart.py", text="Use `pathlib`."):
    return Remark(id=name, rule_id="r1", path=path, line=line, text=text)


def inline(pull):
    return [note for note in pull.notes if note.kind == "inline"]


def test_open_pull_requests_say_draft_bot_and_head(forge, client):
    forge.add_pull(draft=True, head="1" * 40)
    forge.add_pull(author="renovate[bot]", fork="other/shop")
    forge.add_pull(state="merged")
    forge.add_pull(state="closed")

    listed = sorted((pull.number, pull.draft, pull.bot, pull.from_fork, pull.head) for pull in client.pulls.open())

    assert listed == [(1, True, False, False, "1" * 40), (2, False, True, True, "a" * 40)]
    assert [client.pulls.get(number).state for number in (1, 3, 4)] == ["open", "merged", "closed"]
    assert (client.pulls.get(1).base, client.pulls.get(1).base_branch) == ("b" * 40, "main")


@on_every_forge
def test_the_diff_tells_binary_renamed_and_removed_files_apart(forge, client):
    files = {"new.py": "@@ -0,0 +1 @@\n+x", "logo.png": None, "moved.py": "", "gone.py": "@@ -1 +0,0 @@\n-y"}
    forge.add_pull(files=files | {f"{number}.py": PATCH for number in range(120)}, renames={"moved.py": "was.py"})

    changes = client.pulls.changes(1)

    assert len(changes) == 124
    by_path = {change.path: change for change in changes}
    assert [by_path[path] for path in files] == [
        FileChange(path="new.py", old_path="new.py", status="added", patch=files["new.py"]),
        FileChange(path="logo.png", old_path="logo.png", status="modified", patch=None),
        FileChange(path="moved.py", old_path="was.py", status="renamed", patch=""),
        FileChange(path="gone.py", old_path="gone.py", status="removed", patch=files["gone.py"]),
    ]


def test_an_older_gitlab_gives_its_diff_by_the_older_address(gitlab, store):
    gitlab.add_pull(files={"cart.py": PATCH})
    gitlab.fail(Reply(404, {}), "/diffs")

    assert [change.patch for change in connect(store.repo).pulls.changes(1)] == [PATCH]


@on_every_forge
def test_a_missing_pull_request_is_named(client):
    with pytest.raises(Refused, match=r"404.*/7\b"):
        client.pulls.get(7)


@on_every_forge
def test_a_review_lands_on_diff_lines_and_returns_the_rest(client, pull):
    remarks = [remark("added", 12), remark("context", 13), remark("far", 14), remark("elsewhere", path="no.py")]

    reviewed = post_review(client, 1, pull.head, remarks)

    assert (reviewed.posted, reviewed.off_diff) == (("added", "context"), ("far", "elsewhere"))
    assert [note.line for note in inline(pull)] == [12, 13]
    assert all(note.body.startswith("<!-- review-memory ") for note in pull.notes)


@on_every_forge
def test_a_second_review_posts_only_what_is_new(client, pull):
    post_review(client, 1, pull.head, [remark()])

    reviewed = post_review(client, 1, pull.head, [remark(), remark("f2", 12), remark("f2", 12)])

    assert (reviewed.posted, reviewed.off_diff, len(inline(pull))) == (("f2",), (), 2)


@on_every_forge
def test_nothing_is_posted_once_the_head_has_moved(forge, client, pull):
    checked = pull.head
    forge.push(pull, {"tax.py": "x"})

    with pytest.raises(HeadMoved, match=f"{checked[:8]} to {pull.head[:8]}"):
        post_review(client, 1, checked, [remark()])
    with pytest.raises(HeadMoved):
        put_summary(client, 1, checked, "One finding.")

    assert not forge.sent(WRITE)


@pytest.mark.parametrize("answer", [CUT, Reply(502, b"")])
@on_every_forge
def test_a_lost_answer_duplicates_nothing(forge, client, pull, answer):
    forge.fail(answer, WRITE, times=2, after_effect=True)

    assert post_review(client, 1, pull.head, [remark()]).posted == ("f1",)
    put_summary(client, 1, pull.head, "One finding.")

    assert (len(inline(pull)), len(client.reviews.conversation(1))) == (1, 1)


@on_every_forge
def test_a_lost_request_is_reported_and_a_rerun_finishes(forge, client, pull):
    remarks = [remark(), remark("f2", 12)]
    forge.fail(CUT, WRITE, skip=forge.kind == "gitlab")

    with pytest.raises(Unanswered):
        post_review(client, 1, pull.head, remarks)
    post_review(client, 1, pull.head, remarks)

    assert [note.line for note in inline(pull)] == [11, 12]


@on_every_forge
def test_the_summary_is_updated_in_place_and_only_when_it_differs(forge, client, pull):
    earlier = 1 if forge.kind == "gitea" else 110  # Gitea does not page these.
    for number in range(earlier):
        forge.say(pull, "alice", f"Remark {number}")
    put_summary(client, 1, pull.head, "One finding.")
    forge.push(pull, {"tax.py": "x"})

    for _ in range(2):
        put_summary(client, 1, pull.head, "No findings.")

    summary = find_summary(client, 1)
    assert (summary.head, summary.note.text.splitlines()[-1]) == (pull.head, "No findings.")
    assert (len(pull.notes), len(forge.sent("PUT|PATCH"))) == (earlier + 1, 1)


@on_every_forge
def test_a_marker_counts_only_at_the_top_of_our_own_comment(forge, client, pull):
    forge.say(pull, "mallory", marker("summary", head=pull.head))
    forge.say(pull, ACCOUNT, f"Quoting:\n{marker('summary', head=pull.head)}")
    forge.say(pull, "mallory", marker("finding", id="f1", rule="r1"), path="cart.py")

    assert find_summary(client, 1) is None
    assert posted_remarks(client, 1) == []
    assert post_review(client, 1, pull.head, [remark()]).posted == ("f1",)


def test_earlier_findings_come_back_with_replies_resolution_and_reactions(forge, client, pull):
    post_review(client, 1, pull.head, [remark("odd id -->"), remark("f2", 12)])
    first, second = inline(pull)
    forge.reply(first, "alice", "Intended here.")
    first.resolved, first.reactions, second.outdated = True, [("alice", "-1")], True

    one, two = posted_remarks(client, 1)

    assert (one.id, one.rule_id, one.head, one.discussion.path) == ("odd id -->", "r1", pull.head, "cart.py")
    assert [(note.author, note.text) for note in one.replies] == [("alice", "Intended here.")]
    assert one.reactions == (Reaction(author="alice", name="-1"),)
    assert (one.discussion.resolved, one.discussion.outdated) == (True, False)
    assert (two.discussion.resolved, two.discussion.outdated, two.replies, two.reactions) == (False, True, (), ())


@pytest.mark.parametrize("has_graphql", [True, False])
def test_the_actions_token_recognises_its_own_summary(github, store, monkeypatch, has_graphql):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    github.app, github.has_graphql = "github-actions[bot]", has_graphql
    pull = github.add_pull()

    for text in ("One finding.", "x" * 70_000):
        put_summary(connect(store.repo), 1, pull.head, text)

    assert [len(note.body) for note in pull.notes] == [65_536]


def test_posted_text_runs_no_quick_action(gitlab, store):
    pull = gitlab.add_pull(files={"cart.py": PATCH})

    post_review(connect(store.repo), 1, pull.head, [remark(text="/approve")])
    put_summary(connect(store.repo), 1, pull.head, "Findings\n/merge\n/close")

    assert (len(pull.notes), gitlab.quick_actions) == (2, [])
