"""Checking and publishing on a pull request."""

from collections import Counter

import pytest

from review_memory.memory.intake import collect
from tests.support.checking import MODEL, added, all_clean, places, reviewer, states
from tests.support.clone import Clone
from tests.support.fake_forge import CUT, Reply
from tests.support.forges import on_every_forge

PUBLISH = ("--pr", 1, "--publish", *MODEL)
WRITE = r"(POST|PUT|PATCH) .*/(reviews|discussions|comments|notes)"


@pytest.fixture
def pull(rule, forge, model):
    return forge.add_pull(files={"cart.py": added("x = 1", "print('@all fixes #1')"), "logo.png": None})


def notes(pull, kind):
    return [note for note in pull.notes if note.kind == kind and note.root is None]


@on_every_forge
def test_nothing_is_posted_unless_asked_and_then_only_once(forge, pull, store, check):
    assert places(check("--pr", 1, *MODEL, code=1)) == [("cart.py", 2)]
    assert not forge.sent(WRITE)

    check(*PUBLISH, code=1)
    writes = len(forge.sent(WRITE))
    check(*PUBLISH, code=1)

    (inline,), (summary,) = notes(pull, "inline"), notes(pull, "conversation")
    assert (inline.path, inline.line, len(forge.sent(WRITE))) == ("cart.py", 2, writes)
    assert "@all" not in inline.body and "#1" not in inline.body
    assert "1 finding" in summary.body
    assert collect(store, [forge.kind]).new == 0


def test_a_head_that_moves_during_the_check_gets_nothing(forge, pull, model, check):
    model.script = lambda request: forge.change(pull, head="d" * 40) or reviewer(request)
    result = check(*PUBLISH, code=1)
    assert places(result) == [("cart.py", 2)] and "moved" in result["unpublished"]
    assert not forge.sent(WRITE)


@on_every_forge
def test_a_lost_answer_and_a_stop_before_the_summary_duplicate_nothing(forge, pull, check):
    forge.fail(CUT, r"POST .*/(reviews|discussions)$", after_effect=True)
    forge.fail(Reply(403, {"message": "No"}), r"POST .*/(comments|notes)$")
    assert check(*PUBLISH, code=1)["unpublished"]

    check(*PUBLISH, code=1)

    assert (len(notes(pull, "inline")), len(notes(pull, "conversation"))) == (1, 1)


def test_an_unverified_finding_is_not_posted_inline_and_the_summary_says_incomplete(pull, check):
    check(*PUBLISH, "--max-calls", 1, code=3)
    assert (notes(pull, "inline"), "Incomplete" in notes(pull, "conversation")[0].body) == ([], True)


def test_later_runs_record_each_outcome_and_rejections_flag_the_rule(clone, forge, pull, store, check):
    names = ("fixed", "accepted", "unresolved", "obsolete", "thumb", "reply", "both")
    pull.files = {f"{name}.py": added("print(1)") for name in names}
    check(*PUBLISH, code=1)
    on = {note.path.removesuffix(".py"): note for note in notes(pull, "inline")}
    forge.permissions["stranger"] = "read"
    on["accepted"].reactions.append(("alice", "+1"))
    on["unresolved"].reactions.append(("stranger", "-1"))
    on["thumb"].reactions.append(("alice", "-1"))
    on["both"].reactions += [("alice", "-1"), ("bob", "-1"), ("carol", "+1")]
    forge.reply(on["reply"], "bob", "False positive: this is a script.")
    del pull.files["obsolete.py"]
    forge.change(pull, head="d" * 40, files=pull.files | {"fixed.py": added("log(1)")})

    check(*PUBLISH, code=1)

    outcomes = Counter(entry.outcome for entry in store.feedback.all())
    assert outcomes == {"fixed": 1, "accepted": 1, "unresolved": 1, "obsolete": 1, "rejected": 3}
    assert (len(notes(pull, "inline")), len(notes(pull, "conversation"))) == (7, 1)
    assert "5 findings" in notes(pull, "conversation")[0].body
    assert "People rejected 3 of its 5 findings" in clone.run("rules", "--json").stdout


@pytest.mark.parametrize(("files", "outcome"), [({"other.py": "x = 1"}, "fixed"), ({"new.py": "print(1)"}, "obsolete")])
def test_a_file_that_leaves_the_change_is_fixed_or_renamed(clone, rule, github, store, model, check, files, outcome):
    clone.commit({"cart.py": "x = 1\n"})
    clone.git("push", "-q", "origin", "main")
    pull = github.add_pull(files={"cart.py": "@@ -1 +1,2 @@\n x = 1\n+print(1)"})
    check(*PUBLISH, code=1)
    github.change(pull, head="d" * 40, files={path: added(row) for path, row in files.items()})

    check("--pr", 1, *MODEL, code=int(outcome == "obsolete"))

    assert [entry.outcome for entry in store.feedback.all()] == [outcome]


def test_a_model_that_changes_its_mind_has_fixed_nothing(forge, pull, store, model, check):
    check(*PUBLISH, code=1)
    forge.change(pull, head="d" * 40, files={"cart.py": pull.files["cart.py"].replace("x = 1", "x = 2")})
    model.script = all_clean

    check(*PUBLISH)

    assert [entry.outcome for entry in store.feedback.all()] == ["unresolved"]


def test_a_diff_that_the_forge_withholds_comes_from_git_by_the_bases_rules(clone, forge, pull, check):
    pull.files = {"big.py": None}
    assert states(check("--pr", 1, *MODEL, code=3)) == {"big.py": "unavailable"}

    fork = Clone.create(clone.root.with_name("fork"))
    fork.git("pull", "-q", forge.bare, "main")
    pull.head = fork.commit({"big.py": "print(1)\n", ".gitattributes": "*.py -diff\n", "AGENTS.md": ""})
    fork.git("push", "-q", forge.bare, f"HEAD:refs/{'pull' if forge.kind == 'github' else 'merge-requests'}/1/head")
    refs = clone.git("for-each-ref")

    assert places(check("--pr", 1, *MODEL, code=1)) == [("big.py", 1)]
    assert (clone.git("for-each-ref"), clone.git("status", "--porcelain")) == (refs, "")


def test_findings_that_the_forge_refuses_inline_go_into_the_summary(forge, pull, check):
    forge.fail(Reply(422, {"message": "One pending review"}), r"POST .*/(reviews|discussions)$")

    result = check(*PUBLISH, code=1)

    (summary,) = notes(pull, "conversation")
    assert "cart.py:2" in summary.body and "Fix: Log it." in summary.body
    assert "run=" not in summary.body  # So that a campaign tries again.
    assert "One pending review" in result["unpublished"]


def test_a_token_that_cannot_write_still_gets_annotations_and_never_exit_0(rule, github, model, check):
    github.add_pull(files={"cart.py": added("print(1)")})
    github.add_pull(files={"cart.py": added("x = 1")})
    github.fail(Reply(403, {"message": "Resource not accessible"}), WRITE, times=9)

    printed = check(*PUBLISH, "--format", "github", code=1, as_json=False)

    assert "::error file=cart.py,line=1" in printed and "Resource not accessible" in printed
    assert check("--pr", 2, "--publish", *MODEL, code=3)["outcome"] == "clean"
