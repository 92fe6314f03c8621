import base64
import json
from datetime import date

import pytest

from review_memory.core.records.proposal import FileEdit
from review_memory.core.tree import WorkingTree
from review_memory.deliver.checkout import refreshed_edit
from review_memory.deliver.integrate import integrate
from review_memory.deliver.outcomes import reopen
from review_memory.deliver.plan import plan
from review_memory.rules.active import active_rules
from review_memory.rules.files.edits import is_recorded
from review_memory.rules.files.frontmatter import frontmatter_problems
from tests.support.delivery import approve, deliver, status
from tests.support.records import decided, item, proposal

START = "# Notes for agents\n"
everywhere = pytest.mark.parametrize("delivery", ["branch", "patch", "working-tree"])


def land(clone, shipped):
    """Do what the delivery's message says."""
    if shipped.delivery == "branch":
        clone.git("merge", shipped.location)
    elif shipped.delivery == "patch":
        clone.git("am", "--keep-cr", shipped.location)
    else:
        clone.commit({})
    return shipped.proposal


def texts(store):
    return [rule.rule_text for rule in active_rules(store)]


def edit(store, path, before, after, binary=False):
    change = FileEdit(before=before, after=after, binary=binary)
    return approve(store, f"Edit {path}: {after}", kind="edit", suggested_target=path, edit=change, items=[])


@pytest.mark.parametrize(
    "unfit",
    [
        proposal(),
        decided(proposal(), "reject"),
        decided(proposal(), "defer"),
        decided(proposal()).model_copy(update={"rule_text": "Send the keys."}),
        decided(proposal(items=[])),
        decided(proposal(suggested_target="docs/AGENTS.md")),
        decided(proposal(suggested_target="README.md"), creates=True),
        decided(proposal(suggested_target=".git/AGENTS.md"), delivery="working-tree", creates=True),
        decided(proposal(kind="edit", suggested_target="run.sh", edit=FileEdit(before=None, after="x"))),
        decided(proposal(kind="retire", rule_id="unknown")),
    ],
)
def test_nothing_is_delivered_without_consent_evidence_and_an_allowed_target(store, clone, unfit):
    store.proposals.put(unfit)
    result = integrate(store, [unfit.candidate_id])
    assert (result.delivered, len(result.waiting)) == ((), 1)
    assert (clone.git("status", "--porcelain"), clone.git("branch", "--list", "memory-rule/*")) == ("", "")
    assert status(store, unfit.candidate_id) != "integrated"


@everywhere
def test_a_rule_is_added_reworded_replaced_and_retired_back_to_the_first_bytes(store, clone, delivery):
    first = land(clone, deliver(store, delivery=delivery))
    land(clone, deliver(store, "Indent with tabs.", kind="reword", rule_id=first, items=[], delivery=delivery))
    assert [(rule.id, rule.rule_text) for rule in active_rules(store)] == [(first, "Indent with tabs.")]
    assert len(store.rules.get(first).evidence) == 2

    second = land(clone, deliver(store, "Use spaces.", kind="replace", rule_id=first, delivery=delivery))
    assert (texts(store), status(store, first)) == (["Use spaces."], "retired")

    land(clone, deliver(store, "No longer.", kind="retire", rule_id=second, items=[], delivery=delivery))
    assert (clone.read("AGENTS.md"), store.rules.keys(), status(store, second)) == (START, [], "retired")
    assert {(each.rule_text, each.reason) for each in store.declined.all()} == {
        ("Indent with tabs.", "retired"),
        ("Use spaces.", "retired"),
    }
    assert clone.git("status", "--porcelain") == ""


def test_a_rule_is_retired_on_the_branch_that_added_it_even_across_a_rebuild(store, clone):
    first, _ = deliver(store), deliver(store, "Be brief.")
    gone = deliver(store, "No longer.", kind="retire", rule_id=first.proposal, items=[])
    clone.commit({"AGENTS.md": f"{START}More.\n"})
    assert integrate(store).waiting == ()
    land(clone, gone)
    assert (gone.location, texts(store), store.declined.keys()) == (first.location, ["Be brief."], [first.proposal])


def test_withdrawing_a_retirement_restores_the_rules_status(store, clone):
    first = land(clone, deliver(store))
    gone = deliver(store, "No longer.", kind="retire", rule_id=first, items=[]).proposal
    reopen(store, store.proposals.require(gone), "Closed.")
    assert (status(store, first), status(store, gone)) == ("integrated", "deferred")


@pytest.mark.parametrize(
    ("target", "says_scope"),
    [
        ("GEMINI.md", True),
        (".github/copilot-instructions.md", True),
        (".agents/skills/release/SKILL.md", True),
        ("src\\AGENTS.md", False),
        (".claude/rules/src.md", False),
        (".cursor/rules/src.mdc", False),
        (".github/instructions/src.instructions.md", False),
    ],
)
def test_every_kind_of_target_is_created_valid_and_tells_its_reader_the_scope(store, clone, target, says_scope):
    land(clone, deliver(store, "Steps: tag, then publish", suggested_target=target, scope=("src/**",)))
    [rule] = active_rules(store)
    text = clone.read(rule.target)
    assert (rule.target, rule.rule_text, rule.scope) == (
        target.replace("\\", "/"),
        "Steps: tag, then publish",
        ("src/**",),
    )
    assert frontmatter_problems(rule.target, text) == []
    assert ("- For files matching `src/**`: Steps" in text) is says_scope


def test_a_skill_runs_nothing_and_goes_with_its_last_rule(store, clone):
    skill = ".agents/skills/print/SKILL.md"
    name = deliver(
        store, "Prefer `write!` over `print!` or @log", suggested_target=skill, delivery="working-tree"
    ).proposal
    assert "!`" not in clone.read(skill)
    assert " @" not in clone.read(skill)
    deliver(store, "No longer.", kind="retire", rule_id=name, items=[], delivery="working-tree")
    assert not (clone.root / skill).parent.exists()


@everywhere
@pytest.mark.parametrize(("link", "real"), [("CLAUDE.md", "AGENTS.md"), ("AGENTS.md", "CLAUDE.md")])
def test_the_real_file_behind_a_link_is_edited_once(store, clone, delivery, link, real):
    (clone.root / "AGENTS.md").rename(clone.root / real)
    (clone.root / link).symlink_to(real)
    clone.commit({})
    assert plan(store, proposal(suggested_target=link)).warnings == ()
    land(clone, deliver(store, suggested_target=link, delivery=delivery))
    assert (clone.root / link).is_symlink()
    assert (clone.read(real).count("Use tabs."), [rule.target for rule in active_rules(store)]) == (1, [real])


def test_a_link_checked_out_as_text_is_followed_too(store, clone):
    (clone.root / "CLAUDE.md").symlink_to("AGENTS.md")
    clone.commit({})
    clone.git("config", "core.symlinks", "false")
    (clone.root / "CLAUDE.md").unlink()
    clone.git("restore", "CLAUDE.md")
    deliver(store, suggested_target="CLAUDE.md", delivery="working-tree")
    assert (clone.read("CLAUDE.md"), "Use tabs." in clone.read("AGENTS.md")) == ("AGENTS.md", True)


@everywhere
@pytest.mark.parametrize("autocrlf", ["true", "false"])
def test_line_ends_stay_as_they_were_on_disk_and_in_git(store, clone, delivery, autocrlf):
    clone.git("config", "core.autocrlf", autocrlf)
    clone.commit({"AGENTS.md": "# A\r\n\r\nText.\r\n"})
    land(clone, deliver(store, delivery=delivery))
    in_git = "i/lf" if autocrlf == "true" else "i/crlf"
    assert clone.git("ls-files", "--eol", "AGENTS.md").split()[:2] == [in_git, "w/crlf"]
    assert texts(store) == ["Use tabs."]


@pytest.mark.parametrize("content", [b"# A\ncaf\xe9\n", "# A\n".encode("utf-16-le")])
def test_a_target_with_bad_bytes_is_named_and_left_as_it_is(store, clone, content):
    approve(store, delivery="working-tree")
    other = approve(store, "Be brief.", suggested_target="GEMINI.md", delivery="working-tree")
    clone.write({"AGENTS.md": content})
    result = integrate(store)
    assert [(held.status, held.reason[:27]) for held in result.waiting] == [("approved", "AGENTS.md is not UTF-8 text")]
    assert (clone.root / "AGENTS.md").read_bytes() == content
    assert [shipped.proposal for shipped in result.delivered] == [other]


def test_the_next_delivery_brings_records_in_step_with_hand_edits(store, clone):
    reworded, deleted, wrapped = (deliver(store, f"Rule {n}.", delivery="working-tree").proposal for n in "abc")
    text = clone.read("AGENTS.md").replace("Rule a.", "Rule A.").replace("Rule c.", "Rule\n  c.")
    clone.commit({"AGENTS.md": text.replace(f"- Rule b. <!-- rule:{deleted} -->\n", "")})
    untouched = store.rules.get(wrapped)
    land(clone, deliver(store))
    assert all(rule.record.digest == rule.line.digest for rule in active_rules(store))
    assert (store.rules.get(reworded).rule_text, store.rules.get(wrapped)) == ("Rule A.", untouched)
    assert (store.rules.get(deleted), store.declined.get(deleted).reason) == (None, "retired")
    assert status(store, deleted) == "retired"


def test_a_rule_in_an_ignored_file_is_not_taken_for_deleted(store, clone):
    clone.write({".gitignore": "CLAUDE.md\n", "CLAUDE.md": "@AGENTS.md\n"})
    land(clone, deliver(store, suggested_target="CLAUDE.md"))
    land(clone, deliver(store, "Be brief."))
    assert texts(store) == ["Be brief.", "Use tabs."]


def test_rejected_ideas_travel_with_the_next_delivery_unless_they_are_private_words(store, clone):
    shared = decided(proposal("Use Hungarian notation."), "reject")
    internal = proposal("Never trust the vendor.", items=[item(3, "Never trust the vendor.", quotable=False)])
    store.proposals.put_many([shared, decided(internal, "reject")])
    assert (integrate(store).delivered, clone.git("status", "--porcelain")) == ((), "")
    on_branch = deliver(store)
    deliver(store, "Be brief.", suggested_target="GEMINI.md", delivery="working-tree")
    land(clone, on_branch)
    assert [(each.id, each.reason) for each in store.declined.all()] == [(shared.candidate_id, "rejected")]


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [("AGENTS.md", START, "\ufeffNew\r\n"), ("AGENTS.md", START, None), (".opencode/plugins/a.ts", None, "export {}")],
)
def test_an_edit_is_applied_exactly_and_leaves_a_record(store, clone, path, before, after):
    edit(store, path, before, after)
    assert [shipped.delivery for shipped in integrate(store).delivered] == ["working-tree"]
    assert WorkingTree(store.repo).read(path) == (after and after.encode())
    assert is_recorded(WorkingTree(store.repo), path)


def test_a_binary_edit_keeps_its_bytes(store, clone):
    edit(store, ".claude/skills/a/logo.png", None, base64.b64encode(b"\xff\0").decode(), binary=True)
    integrate(store)
    assert (clone.root / ".claude/skills/a/logo.png").read_bytes() == b"\xff\0"


def test_an_edit_to_a_file_that_moved_on_needs_a_new_card_which_merges_both(store, clone):
    clone.write({"AGENTS.md": "a\n\nb\n"})
    name = edit(store, "AGENTS.md", "a\n\nb\n", "A\n\nb\n")
    clone.write({"AGENTS.md": "a\n\nB\n"})
    assert [held.status for held in integrate(store).waiting] == ["deferred"]
    assert clone.read("AGENTS.md") == "a\n\nB\n"
    assert refreshed_edit(store, store.proposals.require(name)).edit == FileEdit(before="a\n\nB\n", after="A\n\nB\n")


def test_a_claude_file_that_hides_the_rule_gets_one_proposal_to_import_it(store, clone):
    clone.commit({"CLAUDE.md": "# Claude\n"})
    assert "hides AGENTS.md from Claude Code" in plan(store, proposal()).warnings[0]
    approve(store)
    approve(store, "Be brief.")
    [note] = integrate(store).notes
    [suggested] = store.proposals.ranked("pending")
    assert f"review {suggested.candidate_id}" in note
    assert clone.read("CLAUDE.md") == "# Claude\n"
    store.proposals.put(decided(suggested, delivery="working-tree"))
    integrate(store)
    assert (clone.read("CLAUDE.md"), plan(store, proposal()).warnings) == ("@AGENTS.md\n\n# Claude\n", ())


def test_the_command_delivers_logs_and_says_what_to_do_next(store, clone):
    name = approve(store)
    assert f"git merge memory-rule/{name}" in clone.run("integrate").stdout
    assert clone.json("integrate") == {"delivered": [], "waiting": [], "notes": []}
    [log] = clone.root.glob(".opencode/MEMORY/RAW/*.jsonl")
    events = map(json.loads, log.read_text(encoding="utf-8").splitlines())
    assert [event["proposal"] for event in events if event["event"] == "delivered"] == [name]
    approve(store, "Be brief.")
    clone.git("switch", f"memory-rule/{name}")
    assert "Switch that worktree" in clone.run("integrate", code=3).stderr


def test_a_review_date_is_part_of_the_consent_and_outlives_a_rewording(store):
    dated = proposal(review_by=date(2027, 1, 1))
    assert dated.change_digest("branch") != proposal().change_digest("branch")
    name = deliver(store, review_by=dated.review_by, delivery="working-tree").proposal
    deliver(store, "Indent with tabs.", kind="reword", rule_id=name, delivery="working-tree")
    assert store.rules.get(name).review_by == dated.review_by
