import base64
import difflib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.records.proposal import FileEdit
from review_memory.guard.edit import judge_edit
from review_memory.guard.tool_calls import changes_of
from tests.support.records import decided

NOTES = "# Notes for agents\n"


@pytest.fixture
def call(store, clone):
    return lambda cwd=".", **arguments: judge_edit(store, "edit", arguments, clone.root / cwd)


def held(store, verdict):
    assert verdict.blocked
    return {each.suggested_target: each.edit for each in store.proposals.many(verdict.proposals)}


def patch(*lines):
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def test_a_write_becomes_a_logged_pending_proposal_and_touches_nothing(call, store, clone):
    verdict = call(filePath="AGENTS.md", content="new\n")
    [proposal] = store.proposals.ranked("pending")
    assert (proposal.kind, proposal.edit) == ("edit", FileEdit(before=NOTES, after="new\n"))
    assert verdict.message.startswith("[review-memory]")
    assert f"review-memory review {proposal.candidate_id}" in verdict.message
    assert clone.git("status", "--porcelain") == ""
    [log] = (clone.root / ".opencode/MEMORY/RAW").glob("*.jsonl")
    assert json.loads(log.read_bytes())["paths"] == ["AGENTS.md"]


def test_the_same_edit_twice_is_one_proposal_and_stays_rejected(call, store):
    [first], [second] = (call(path="AGENTS.md", content="new\n").proposals for _ in range(2))
    assert first == second
    store.proposals.put(decided(store.proposals.require(first), "reject"))
    assert "already rejected" in call(path="AGENTS.md", content="new\n").message
    assert store.proposals.ranked("pending") == []


@pytest.mark.parametrize(
    ("cwd", "path", "target"),
    [
        ("src", "../AGENTS.md", "AGENTS.md"),
        (".", "missing/../AGENTS.md", "AGENTS.md"),
        (".", "src/agents.MD", "src/agents.MD"),
        (".", "notes.txt", "AGENTS.md"),
        (".", "dangling.txt", "GEMINI.md"),
        (".", "src/CLAUDE.md", "docs/guide.md"),
        (".", "docs/guide.md", "docs/guide.md"),
        (".", "shared/new/run.sh", "shared/new/run.sh"),
        (".", "../alias/AGENTS.md", "AGENTS.md"),
        (".", ".agents/skills/a/run.sh", ".agents/skills/a/run.sh"),
        (".", "CLAUDE.local.md", "CLAUDE.local.md"),
    ],
)
def test_every_name_of_a_harness_file_is_stopped(call, store, clone, cwd, path, target):
    clone.write({"docs/guide.md": "x", "src/a.py": "", "shared/a": "", ".claude/a": "", ".agents/a": ""})
    clone.write({".gitignore": ".agents/\nCLAUDE.local.md\n"})
    links = {"notes.txt": "AGENTS.md", "dangling.txt": "GEMINI.md", "src/CLAUDE.md": "../docs/guide.md"}
    for link, to in (links | {".claude/skills": "../shared", "../alias": "repo"}).items():
        (clone.root / link).symlink_to(to)
    assert list(held(store, call(cwd, filePath=path, content="new"))) == [target]


@pytest.mark.parametrize("path", ["src/a.py", "build/a.md", "node_modules/a/AGENTS.md", "../AGENTS.md", "a\0b"])
def test_other_files_pass(call, clone, path):
    clone.write({".gitignore": "build/\n", "build/a": ""})
    assert not call(filePath=path, content="new").blocked


def test_having_git_ignore_its_folder_frees_no_agent_file(call, store, clone):
    clone.write({".gitignore": "build/\n", "build/a": ""})
    assert list(held(store, call(filePath="build/AGENTS.md", content="new"))) == ["build/AGENTS.md"]


def test_an_edit_keeps_the_byte_order_mark_and_line_ends(call, store, clone):
    clone.write({"AGENTS.md": "\ufeffa\r\nb\r\nb\r\n"})
    edits = [{"old_string": "a\nb", "new_string": "c\nb"}, {"old_string": "b", "new_string": "d", "replace_all": True}]
    assert held(store, call(file_path="AGENTS.md", edits=edits))["AGENTS.md"].after == "\ufeffc\r\nd\r\nd\r\n"


def test_bytes_that_are_not_text_are_held_exactly(call, store, clone):
    clone.write({"AGENTS.md": b"caf\xe9 a"})
    edit = held(store, call(path="AGENTS.md", oldString=" a", newString=" b"))["AGENTS.md"]
    assert (edit.binary, base64.b64decode(edit.after)) == (True, b"caf\xe9 b")


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ({"path": "AGENTS.md", "oldString": "absent", "newString": "x"}, "not in the file"),
        ({"path": "AGENTS.md", "oldString": "e", "newString": "x"}, "more than once"),
        ({"path": "AGENTS.md", "content": 3}, "neither"),
        ({"path": "AGENTS.md", "content": "\ud800"}, "cannot be read"),
        ({"path": "AGENTS.md", "content": NOTES}, "change nothing"),
        ({"path": ".git/review-memory/ledger/decisions/a.json", "content": "{}"}, "own records"),
        ({"patchText": patch("*** Update File: AGENTS.md", "@@", "-absent")}, "not in the file"),
    ],
)
def test_a_call_that_cannot_be_a_proposal_is_still_stopped_and_says_why(call, arguments, reason):
    verdict = call(**arguments)
    assert (verdict.blocked, verdict.proposals) == (True, ())
    assert reason in verdict.message


def test_a_patch_is_stopped_whole_with_a_proposal_for_each_harness_file(call, store, clone):
    clone.write({"draft.md": "one\ntwo\n", "GEMINI.md": "old\n"})
    verdict = call(
        patchText=patch(
            *("*** Add File: src/a.py", "+pass"),
            *("*** Update File: draft.md", "*** Move to: CLAUDE.md", "@@ one", "-two", "+three"),
            *("*** Update File: AGENTS.md", "*** Move to: old.md"),
            *("*** Update File: GEMINI.md", "@@", "+new", "*** End of File"),
            *("*** Add File: .claude/commands/a.md", "+first", "+"),
        )
    )
    assert {path: edit.after for path, edit in held(store, verdict).items()} == {
        "CLAUDE.md": "one\nthree\n",
        "AGENTS.md": None,
        "GEMINI.md": "old\nnew\n",
        ".claude/commands/a.md": "first\n\n",
    }
    assert "draft.md, old.md, src/a.py" in verdict.message


@given(st.lists(st.integers(0, 30), min_size=1, unique=True), st.lists(st.integers(0, 30), unique=True))
def test_a_patch_gives_the_text_that_it_was_made_from(old, new):
    before, after = ([f"line {number}" for number in numbers] for numbers in (old, new))
    diff = ["@@" if line[0] == "@" else line for line in list(difflib.unified_diff(before, after, lineterm=""))[2:]]
    [change] = changes_of({"patchText": patch("*** Update File: a", *diff)})
    assert change.apply("\n".join(before) + "\n") == "".join(f"{line}\n" for line in after)


def test_a_broken_config_keeps_the_guard_and_its_globs_on(call, clone):
    clone.write({".agent-memory/config.toml": '[guard]\npaths = ["prompts/**"]\nshell = \n'})
    assert call(path="AGENTS.md", content="x").proposals
    assert call(path="prompts/a.txt", content="x").proposals
