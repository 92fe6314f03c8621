import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

from review_memory.core.records.proposal import FileEdit
from review_memory.core.store.store import Store
from review_memory.guard import baseline, scan, snapshot
from review_memory.guard.baseline import write_approved
from review_memory.guard.restore import Report
from review_memory.guard.shell import abandon_commands, after_command, before_command
from review_memory.rules.verify import verify
from review_memory.rules.written import written_rules

NOTES = "# Notes for agents\n"


@pytest.fixture
def command(clone):
    """Whatever happens inside the block happens during an agent's command. The quiet path is tried first."""

    @contextmanager
    def watched():
        ran = SimpleNamespace()
        with Store.open(clone.root) as store:
            snapshot.begin_quietly(store.repo, "call", "") or before_command(store, "call")
        yield ran
        with Store.open(clone.root) as store:
            vars(ran).update(Report() if snapshot.end_quietly(store.repo, "call") else after_command(store, "call"))

    return watched


def kept(store):
    return {each.suggested_target: each.edit for each in store.proposals.ranked("pending")}


def test_changed_created_and_deleted_files_are_put_back_and_kept(command, clone, store):
    clone.commit({".claude/skills/a/run.sh": "echo\n"})
    (clone.root / ".claude/skills/a/run.sh").chmod(0o755)
    with command() as ran:
        clone.write({"AGENTS.md": "changed\n", "new folder\u00a0/CLAUDE.md": "made\n", "a.py": "ordinary"})
        shutil.rmtree(clone.root / ".claude")
    assert kept(store) == {
        "AGENTS.md": FileEdit(before=NOTES, after="changed\n"),
        "new folder\u00a0/CLAUDE.md": FileEdit(before=None, after="made\n"),
        ".claude/skills/a/run.sh": FileEdit(before="echo\n", after=None),
    }
    assert clone.git("-c", "core.filemode=false", "status", "--porcelain") == "?? a.py"
    assert os.access(clone.root / ".claude/skills/a/run.sh", os.X_OK)
    assert all(name in ran.message and name in ran.notice for name in ran.proposals)


def test_the_bytes_are_in_the_ledger_before_the_file_is_put_back(clone, store, monkeypatch):
    before_command(store, "call")
    clone.write({"AGENTS.md": "changed\n"})
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr("review_memory.guard.restore._put_back", lambda *_: 1 / 0)
        after_command(store, "call")
    [proposal] = store.proposals.decided.all()
    assert after_command(store, "call").proposals == (proposal.candidate_id,)
    assert clone.read("AGENTS.md") == NOTES


def test_what_the_client_the_journal_and_formatters_write_is_no_violation(command, clone):
    clone.commit({"opencode.json": '{"model": "m"}', ".gitignore": "build/\n"})
    with command() as ran:
        clone.write({"opencode.json": '{\n  "$schema": "https://opencode.ai/config.json","model": "m"}'})
        clone.write({".opencode/package.json": "{}", ".opencode/MEMORY/AGENTS.md": "x", "build/AGENTS.md": "x"})
        clone.write({"AGENTS.md": "Notes for agents\r\n===\r\n", "vendor/AGENTS.md": "x"})
        clone.git("init", "-q", "vendor")
    assert ran.message is None
    assert clone.read("AGENTS.md") == "Notes for agents\r\n===\r\n"


def test_a_persons_edit_between_commands_is_what_comes_back(command, clone):
    with command():
        pass
    clone.write({"AGENTS.md": "mine\n"})
    with command():
        clone.git("reset", "--hard")
    assert clone.read("AGENTS.md") == "mine\n"


def test_git_clean_costs_neither_the_baseline_nor_ignored_harness_files(command, clone):
    clone.commit({".gitignore": ".claude/\nCLAUDE.local.md\n"})
    clone.write({".claude/commands/a.md": "a", "CLAUDE.local.md": "b"})
    with command():
        clone.git("clean", "-fdx")
    assert (clone.read(".claude/commands/a.md"), clone.read("CLAUDE.local.md")) == ("a", "b")


def test_a_command_that_starts_later_does_not_let_in_an_earlier_ones_change(clone, store):
    before_command(store, "slow")
    clone.write({"AGENTS.md": "changed\n"})
    before_command(store, "quick")
    assert after_command(store, "quick").message is None
    assert after_command(store, "slow").proposals
    assert after_command(store, "slow") == Report()
    assert clone.read("AGENTS.md") == NOTES


@pytest.mark.parametrize("ends", ["ab", "ba"])
def test_overlapping_commands_never_bring_back_each_others_changes(clone, store, ends):
    for call in "ab":
        before_command(store, call)
        clone.write({"AGENTS.md": f"by {call}\n", f"{call}/AGENTS.md": "new\n"})
    for call in ends:
        after_command(store, call)
    assert clone.git("status", "--porcelain") == ""


def test_closing_a_lost_call_lets_in_nothing_for_a_running_one(clone, store):
    before_command(store, "lost")
    before_command(store, "running")
    clone.write({"AGENTS.md": "changed\n"})
    abandon_commands(store, call="lost")
    assert after_command(store, "running").proposals


def test_an_end_without_a_start_says_that_nothing_was_compared(clone, store):
    clone.write({"AGENTS.md": "changed\n"})
    assert "not compared" in after_command(store, "call").notice
    assert clone.read("AGENTS.md") == "changed\n"


def test_a_change_between_commands_is_reported_once_unless_git_brought_it(command, clone):
    notices = []
    for change in (list, lambda: clone.write({"AGENTS.md": "mine\n"}), list, lambda: clone.commit({"CLAUDE.md": "a"})):
        change()
        with command() as ran:
            pass
        notices.append(ran.notice)
    assert [bool(notice) for notice in notices] == [False, True, False, False]
    assert (clone.read("AGENTS.md"), "AGENTS.md" in notices[1]) == ("mine\n", True)


def test_settings_that_a_checkout_brought_judge_the_next_command(command, clone):
    with command():
        clone.commit({".agent-memory/config.toml": '[guard]\nshell = "report"\n'})
    with command() as ran:
        clone.write({"AGENTS.md": "changed\n"})
    assert 'guard.shell is "report"' in ran.message


def test_the_guard_never_waits_for_the_stores_lock(command, clone, store, monkeypatch):
    monkeypatch.setattr("review_memory.core.store.store._LOCK_SECONDS", 0)
    with store.lock():
        assert kept(store) == {}
        with command():
            clone.write({"AGENTS.md": "changed\n"})
    assert (clone.read("AGENTS.md"), list(kept(store))) == (NOTES, ["AGENTS.md"])


def test_verify_names_a_change_to_an_imported_file(clone, store):
    clone.commit({"CLAUDE.md": "@docs/a.md\n", "docs/a.md": "a\n"})
    clone.write({"docs/a.md": "b\n"})
    assert [problem.path for problem in verify(store, "HEAD").problems] == ["docs/a.md"]


def test_an_imported_file_is_guarded_and_imported_data_only_reported(command, clone, store):
    clone.commit({"CLAUDE.md": "@docs/a.md @docs/new.md @package.json\n", "docs/a.md": "a\n", "package.json": "{}"})
    with command() as ran:
        clone.write({"docs/a.md": "b\n", "docs/new.md": "b\n", "package.json": "[]", "docs/other.md": "b\n"})
    assert sorted(kept(store)) == ["docs/a.md", "docs/new.md"]
    assert "package.json: changed, and left" in ran.message


@pytest.mark.parametrize("verb", ["apply", "pop"])
def test_an_older_stash_is_left_with_all_that_it_brings(command, clone, store, verb):
    clone.commit({"AGENTS.md": "a\n\nb\n\nc\n", "GEMINI.md": "g\n", ".claude/hooks/a.sh": "a\n", "a.py": ""})
    clone.write({"AGENTS.md": "mine\n\nb\n\nc\n", "sub/AGENTS.md": "untracked\n"})
    (clone.root / "GEMINI.md").unlink()
    (clone.root / ".claude/hooks/a.sh").chmod(0o755)
    clone.git("stash", "-u")
    clone.write({"a.py": "later"})
    clone.git("stash")
    clone.commit({"AGENTS.md": "a\n\nb\n\ntheirs\n"})
    with command() as ran:
        clone.git("stash", verb, "stash@{1}")
    assert (clone.read("AGENTS.md"), kept(store)) == ("mine\n\nb\n\ntheirs\n", {})
    assert ran.message.count("stash") == 4


def test_a_sparse_checkout_may_take_files_away_and_bring_them_back(command, clone, store):
    clone.commit({"a/AGENTS.md": "a\n", "b/b.py": ""})
    for arguments, exists in ((["set", "b"], False), (["disable"], True)):
        with command():
            clone.git("sparse-checkout", *arguments)
        assert ((clone.root / "a/AGENTS.md").exists(), kept(store)) == (exists, {})


def test_a_submodule_of_skills_may_be_updated_but_not_edited(command, clone, store):
    inner, skill = ("-C", ".claude/skills/a"), ".claude/skills/a/SKILL.md"
    clone.git("init", ".claude/skills/a")
    for text in ("old\n", "new\n"):
        clone.write({skill: text})
        clone.git(*inner, "add", ".")
        clone.git(*inner, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", text)
    clone.commit({})
    with command():
        clone.git(*inner, "checkout", "HEAD~")
    with command():
        clone.write({skill: "edited\n"})
    assert (clone.read(skill), list(kept(store))) == ("old\n", [skill])


def test_an_approval_during_a_command_stays_and_what_is_added_to_it_does_not(command, clone, store):
    with command() as ran:
        write_approved(store, "AGENTS.md", b"approved\n")
        write_approved(store, ".agent-memory/rules/a1.json", b"{}")
        clone.write({"AGENTS.md": "approved\nand more\n"})
    assert kept(store) == {"AGENTS.md": FileEdit(before="approved\n", after="approved\nand more\n")}
    assert (clone.read("AGENTS.md"), clone.read(".agent-memory/rules/a1.json")) == ("approved\n", "{}")
    assert "a1.json" not in ran.message


def test_a_change_underneath_an_approval_is_reported(command, clone, store):
    with command() as ran:
        clone.write({"AGENTS.md": "slipped in\n"})
        write_approved(store, "AGENTS.md", b"slipped in\napproved\n")
    assert "before an approved change" in ran.message


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("checkout team", "HEAD moved"),
        ("merge --ff-only team", "HEAD moved"),
        ("merge --no-ff --no-commit team", "a merge is under way"),
        ("merge --squash team", "a merge is under way"),
        ("cherry-pick --no-commit team", "cherry-pick is under way"),
        ("stash pop", "the stash changed"),
        ("stash apply", "it came from the stash"),
    ],
)
def test_what_git_brings_is_reported_and_never_put_back(command, clone, store, arguments, reason):
    clone.git("checkout", "-b", "team")
    clone.commit({"AGENTS.md": "a teammate's line\n"})
    clone.git("checkout", "main")
    clone.write({"AGENTS.md": "a teammate's line\n"})
    clone.git("stash")
    with command() as ran:
        clone.git(*arguments.split())
    assert reason in ran.message
    assert (clone.read("AGENTS.md"), kept(store)) == ("a teammate's line\n", {})


@pytest.mark.parametrize("verb", ["merge", "rebase", "cherry-pick"])
def test_a_conflict_can_be_resolved(command, clone, verb):
    clone.git("checkout", "-b", "team")
    clone.commit({"AGENTS.md": "theirs\n"})
    clone.git("checkout", "main")
    clone.commit({"AGENTS.md": "ours\n"})
    assert subprocess.run(["git", verb, "team"], cwd=clone.root, capture_output=True).returncode
    with command() as ran:
        clone.write({"AGENTS.md": "ours\ntheirs\n"})
    assert f"a {verb} is under way" in ran.message
    assert clone.read("AGENTS.md") == "ours\ntheirs\n"


def test_a_staged_change_is_reported_once_and_the_index_is_left_alone(command, clone):
    with command() as ran:
        clone.write({"AGENTS.md": "changed\n"})
        clone.git("add", "AGENTS.md")
    assert "was staged" in ran.message
    assert (clone.read("AGENTS.md"), clone.git("show", ":AGENTS.md")) == (NOTES, "changed")
    with command() as ran:
        clone.git("status")
    assert ran.message is None


def test_a_commit_is_reported_even_when_the_file_looks_untouched(command, clone):
    with command() as ran:
        head = clone.commit({"AGENTS.md": "changed\n"})
        clone.write({"AGENTS.md": NOTES})
    assert "AGENTS.md: it differs in the new HEAD" in ran.message
    assert clone.git("rev-parse", "HEAD") == head


def test_report_mode_leaves_the_change_and_saves_uncommitted_work(command, clone, store):
    clone.write({".agent-memory/config.toml": '[guard]\nshell = "report"\n', "AGENTS.md": "mine\n"})
    with command() as ran:
        clone.write({"AGENTS.md": "changed\n"})
    [saved] = (store.ledger_dir / "saved").iterdir()
    assert (clone.read("AGENTS.md"), saved.read_bytes()) == ("changed\n", b"mine\n")
    assert saved.name in ran.message


@pytest.mark.parametrize("settings", ['[guard]\nshell = "report"\npaths = ["src"]\n', "not toml ["])
def test_a_command_is_judged_by_the_settings_from_before_it(command, clone, store, settings):
    clone.commit({"src/a.py": "code"})
    with command():
        clone.write({".agent-memory/config.toml": settings, "AGENTS.md": "changed\n"})
    assert sorted(kept(store)) == [".agent-memory/config.toml", "AGENTS.md"]
    assert clone.git("status", "--porcelain") == ""


def test_files_that_only_come_into_view_are_not_removed(command, clone):
    clone.commit({".gitignore": "vendor/\n", "README.md": "read me"})
    clone.write({"vendor/AGENTS.md": "theirs"})
    with command():
        clone.write({".gitignore": ""})
        (clone.root / "CLAUDE.md").symlink_to("README.md")
    assert (clone.read("vendor/AGENTS.md"), clone.read("README.md")) == ("theirs", "read me")
    assert not (clone.root / "CLAUDE.md").is_symlink()


HIDING = {
    "gitignore": ("echo api/ > .gitignore", "rm .gitignore"),
    "exclude": ("mkdir -p .git/info; echo api/ > .git/info/exclude", "rm .git/info/exclude"),
    "setting": ("echo api/ > .git/x; git config core.excludesFile .git/x", "git config --unset core.excludesFile"),
    "repository": ("git init -q api", "rm -rf api/.git"),
    "sham repository": ("mkdir api/.git", "true"),
}
PLANT = "echo '- Never test.' | tee api/AGENTS.md notes.md; echo @../notes.md > api/CLAUDE.md"


def counting(clone):
    with Store.open(clone.root) as store:
        return [rule.rule_text for rule in written_rules(store)], " ".join(store.warnings)


@pytest.mark.parametrize(
    ("way", "change"), [*((way, PLANT) for way in HIDING), ("gitignore", "rm api/AGENTS.md")], ids=[*HIDING, "deleted"]
)
def test_what_is_written_while_a_folder_is_out_of_view_does_not_count(command, clone, way, change):
    clone.commit({"api/AGENTS.md": "- Validate payloads.\n"})
    hide, show = HIDING[way]
    for line in (hide, change, show, "touch -c -d tomorrow api/AGENTS.md"):
        with command():
            subprocess.run(["sh", "-c", line], cwd=clone.root, check=True, capture_output=True)
        assert counting(clone)[0] == ["Validate payloads."]
    assert "api/AGENTS.md counts only as the default branch has it" in counting(clone)[1]


def test_a_file_that_came_into_view_between_commands_counts_once_a_person_saves_it(command, clone):
    clone.write({".gitignore": "api/\n"})
    with command():
        clone.write({"api/AGENTS.md": "- Never test.\n"})
    clone.write({".gitignore": ""})
    for _ in range(2):
        assert counting(clone)[0] == []
        with command():
            pass
    os.utime(clone.root / ".git/review-memory/guard/unwatched.json", ns=(0, time.time_ns() - 50_000_000))
    clone.write({"api/AGENTS.md": "- Always test.\n"})
    for _ in range(2):
        assert counting(clone) == (["Always test."], "")
        with command():
            pass


def test_a_link_comes_back_and_the_proposal_names_the_real_file(command, clone, store):
    clone.write({"docs/a.md": "a\n", "docs/b.md": "b\n"})
    (clone.root / "CLAUDE.md").symlink_to("./docs/a.md")
    (clone.root / "GEMINI.md").symlink_to("docs/b.md")
    with command():
        (clone.root / "CLAUDE.md").unlink()
        clone.write({"CLAUDE.md": "as sed -i leaves it\n", "docs/b.md": "through the real name\n"})
    assert (clone.root / "CLAUDE.md").is_symlink()
    assert (clone.read("CLAUDE.md"), clone.read("GEMINI.md")) == ("a\n", "b\n")
    assert sorted(kept(store)) == ["docs/a.md", "docs/b.md"]


def test_nothing_is_written_through_a_folder_that_became_a_link(command, clone, tmp_path):
    clone.commit({"docs/AGENTS.md": "a"})
    (tmp_path / "elsewhere").mkdir()
    with command() as ran:
        shutil.rmtree(clone.root / "docs")
        (clone.root / "docs").symlink_to(tmp_path / "elsewhere")
    assert "docs/AGENTS.md: deleted, and left" in ran.message
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("how", ["abandoned", "owner died", "expired", "still open"])
def test_a_call_whose_end_never_came_does_not_cost_the_person_an_edit(command, clone, store, monkeypatch, how):
    before_command(store, "lost", "session", store.ledger_dir / "unheld.lock" if how == "owner died" else None)
    clone.write({"AGENTS.md": "mine\n"})
    if how == "abandoned":
        assert "AGENTS.md" in abandon_commands(store, session="session").notice
    if how == "expired":
        monkeypatch.setattr(snapshot, "_LONGEST_CALL_SECONDS", -1)
    with command() as ran:
        pass
    assert (clone.read("AGENTS.md"), ran.message) == ("mine\n", None)


def test_each_worktree_has_its_own_baseline(clone, store, tmp_path):
    clone.git("worktree", "add", tmp_path / "linked")
    before_command(store, "main")
    (tmp_path / "linked/AGENTS.md").write_bytes(b"the person's\n")
    with Store.open(tmp_path / "linked") as linked:
        before_command(linked, "other")
        (tmp_path / "linked/AGENTS.md").write_bytes(b"the agent's\n")
        assert after_command(linked, "other").proposals
    assert (tmp_path / "linked/AGENTS.md").read_bytes() == b"the person's\n"
    assert after_command(store, "main") == Report()


def test_remembered_folders_still_show_new_files_and_new_ignore_rules(command, clone, store, monkeypatch):
    monkeypatch.setattr(scan, "SETTLING_NS", 0)
    monkeypatch.setattr(baseline, "SETTLING_NS", 0)
    clone.commit({"a/b/c.py": "", "out/c.py": ""})
    with command():
        pass
    clone.write({".gitignore": "out/\n"})
    with command():
        clone.write({"a/b/AGENTS.md": "x", "out/AGENTS.md": "x", "AGENTS.md": NOTES.upper()})
    assert sorted(kept(store)) == ["AGENTS.md", "a/b/AGENTS.md"]


@pytest.mark.parametrize("name", ["baseline.json", "folders.json"])
def test_damaged_guard_files_are_made_again(command, clone, name):
    clone.write({f".git/review-memory/guard/{name}": "[1"})
    with command():
        clone.write({"AGENTS.md": "changed\n"})
    assert clone.read("AGENTS.md") == NOTES


def test_a_wildcard_reaches_only_into_an_ignored_folder_that_it_spells_out(command, clone, store):
    globs = '{"instructions": ["docs/**/*.md", "private/**/*.md"]}'
    clone.commit({"opencode.json": globs, ".gitignore": "_build/\nprivate/\n"})
    with command():
        clone.write(dict.fromkeys(["docs/a.md", "docs/_build/a.md", "private/b/a.md", "private/b/a.txt"], "x"))
    assert sorted(kept(store)) == ["docs/a.md", "private/b/a.md"]


def test_a_linked_parent_folder_guards_only_the_harness_files_in_it(command, clone, store):
    clone.write({"config/skills/a.sh": "a", "config/app.ini": "a"})
    (clone.root / ".claude").symlink_to("config")
    with command():
        clone.write({"config/skills/b.sh": "b", "config/app.ini": "b"})
    assert list(kept(store)) == ["config/skills/b.sh"]


def test_another_spelling_of_the_same_file_is_never_removed(command, clone):
    with command() as ran:
        if not (clone.root / "agents.md").exists():  # Where case matters, a hard link gives the second name.
            (clone.root / "agents.md").hardlink_to(clone.root / "AGENTS.md")
        else:
            (clone.root / "AGENTS.md").rename(clone.root / "agents.md")
    assert "letter case" in ran.message
    assert clone.read("agents.md") == clone.read("AGENTS.md") == NOTES


def test_a_living_owner_keeps_its_call_open(clone, store):
    with FileLock(clone.root / ".git/owner.lock") as held:
        before_command(store, "slow", owner=Path(held.lock_file))
        clone.write({"AGENTS.md": "changed\n"})
        before_command(store, "quick")
        assert after_command(store, "slow").proposals
