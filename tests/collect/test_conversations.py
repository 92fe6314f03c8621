import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from review_memory.collect.conversations import collect_conversations, collect_transcripts
from review_memory.collect.transcripts import opencode as opencode_database
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.store.store import Store
from review_memory.journal.capture import record_idle, waiting_conversations
from review_memory.journal.folder import journal_dir
from review_memory.journal.layout import handoffs
from tests.support.clone import Clone
from tests.support.conversations import (
    CLIENT_OF,
    START_MS,
    Agent,
    Person,
    Script,
    Summary,
    Tool,
    corrected,
    export,
    ran,
    save,
    wrote,
)

every_form = pytest.mark.parametrize("form", CLIENT_OF)
LATER = START_MS + 86_400_000


@pytest.fixture
def talk(store, home):
    def collect(form, *steps, id="ses_1", directory=store.repo.root, **fields):
        save(home, form, Script(id, directory, list(steps), **fields))
        return collect_conversations(store, CLIENT_OF[form])

    return collect


def items(store):
    return sorted(store.items.all(), key=lambda item: item.said_at)


def typed(store):
    return [comment.text for item in items(store) for comment in item.comments if comment.role == "person"]


def all_text(folder):
    return "".join(path.read_bytes().decode(errors="replace") for path in folder.rglob("*") if path.is_file())


@every_form
def test_a_reply_becomes_a_private_item_with_what_the_agent_had_done(store, clone, talk, form):
    assert talk(form, *corrected("No, we use pathlib here.")).new == 1
    [item] = items(store)
    assert [(each.role, each.author, each.text) for each in item.comments] == [
        ("person", "Tester", "No, we use pathlib here."),
        ("agent", None, "(what it had just done)\nEdited app.py (ok)\nos.path.join(a, b)\nSaid: Added it."),
    ]
    assert (item.occasion, item.path, item.quotable) == ("conversation:ses_1", "app.py", False)
    assert "TOOL-OUTPUT" not in all_text(clone.root)
    assert clone.git("status", "--porcelain") == ""


@every_form
def test_corrections_in_a_row_are_all_kept_in_order_in_any_language(store, talk, form):
    said = ["いや、そっちじゃなくて", "no semicolons in this codebase", "Не трогай тесты"]
    talk(form, *corrected(*said))
    assert typed(store) == said
    assert all("Edited app.py" in item.raw_text for item in items(store))


@every_form
def test_only_what_was_said_since_the_last_run_is_new(store, talk, form):
    talk(form, *corrected("Use pathlib."))
    again = collect_conversations(store, CLIENT_OF[form])
    assert (again.new, again.updated, again.unchanged, again.notes) == (0, 0, 1, ())
    resumed = talk(form, *corrected("Use pathlib."), Person("And type hints."))
    assert (resumed.new, resumed.updated, resumed.unchanged) == (1, 0, 1)


@every_form
def test_a_fork_counts_once_and_another_conversation_counts_again(store, talk, form):
    talk(form, *corrected("Use pathlib."))
    assert talk(form, *corrected("Use pathlib."), Person("I said pathlib."), id="ses_fork").new == 1
    assert {item.occasion for item in items(store)} == {"conversation:ses_1"}
    assert talk(form, *corrected("Use pathlib."), id="ses_2", start=LATER).new == 1
    assert len({item.occasion for item in items(store)}) == 2


def test_a_conversation_that_opencode_2_copied_from_1_counts_once(store, home, talk):
    save(home, "opencode1", Script("ses_1", store.repo.root, corrected("Use pathlib.")))
    assert talk("opencode2", *corrected("Use pathlib."), Person("Everywhere.")).new == 2
    assert len(list(journal_dir(store).glob("SESSIONS/*"))) == 1


@every_form
def test_a_subagent_gives_a_report_and_no_evidence(store, talk, form):
    talk(form, *corrected("Always use tabs."), Agent("It is in util.py."), id="ses_child", parent="ses_1")
    assert items(store) == []
    [report] = journal_dir(store).glob("RESEARCH/2026-05-28_*.md")
    assert "It is in util.py." in report.read_text(encoding="utf-8")


@every_form
def test_summaries_commands_and_our_own_words_are_not_the_persons(store, clone, talk, form):
    clone.write({".opencode/commands/ship.md": "---\ndescription: x\n---\nRelease $1 after !`git log`, carefully.\n"})
    not_typed = [
        "[review-memory] Label these.",
        "Release v2 after abc123 Fix, carefully.",
        "- Be kind <!-- rule:ab -->",
    ]
    talk(form, *corrected(*not_typed), Summary("The user wants tabs."), Person("Release notes go in docs/."))
    assert typed(store) == ["Release notes go in docs/."]


@pytest.mark.parametrize("form", ["opencode1", "opencode2", "claude"])
def test_a_refusal_with_feedback_is_a_correction(store, talk, form):
    talk(form, Person("Ship it."), ran("git push", feedback="Never push: ask first."), Agent("I did not push."))
    assert typed(store) == ["Never push: ask first."]
    assert "Ran `git push` (refused)" in items(store)[0].raw_text


def test_a_refusal_by_a_rule_a_plugin_or_an_unattended_run_is_nobodys_correction(store, talk):
    refusals = ["Permission denied: edit", "This non-interactive run cannot ask the user", "[review-memory] Blocked."]
    talk("opencode2", Person("Ship it."), *(ran("git push", feedback=text) for text in refusals))
    assert items(store) == []


@every_form
def test_a_command_that_was_put_right_is_evidence_but_a_flaky_or_abandoned_one_is_not(store, talk, form):
    fixed = [ran("npm test", exit=127), ran("pnpm test")]
    edited = [ran("make lint", exit=2), wrote("a.py", "x = 1"), ran("make lint")]
    flaky, abandoned = [ran("curl x", exit=7), ran("curl x")], [ran("grep -r old src", exit=1), ran("git status")]
    talk(form, Person("Go."), *fixed, *edited, *flaky, *abandoned, *fixed)
    assert [(item.source_type, item.comments[0].text) for item in items(store)] == [
        ("failure", "Ran `npm test` (exit 127)\nRan `pnpm test` (ok)"),
        ("failure", "Ran `make lint` (exit 2)\nEdited a.py (ok)\nx = 1\nRan `make lint` (ok)"),
    ]


def test_looking_around_is_neither_a_failure_nor_its_fix(store, talk):
    searches = [ran("grep old a.py", exit=1), ran("grep new a.py"), ran("git push", exit=1), ran("git status")]
    unrelated = [ran("cd /srv/app && mypy", exit=1), ran("cd /srv/app && date")]
    looks = [ran("ls"), ran("cd src && cat a.py | head"), ran("rg fixture")]
    talk("opencode2", Person("Go."), *searches, *unrelated, ran("pytest", exit=127), *looks, ran("uv run pytest"))
    assert [item.comments[0].text for item in items(store)] == ["Ran `pytest` (exit 127)\nRan `uv run pytest` (ok)"]


def test_open_todos_come_from_opencode_1s_own_table(store, home):
    path = save(home, "opencode1", Script("ses_1", store.repo.root, corrected("Use pathlib.")))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE todo (session_id, content, status, position)")
        rows = [("ses_1", "Write docs", "pending"), ("ses_1", "Old job", "completed"), ("ses_2", "Other", "pending")]
        database.executemany("INSERT INTO todo VALUES (?, ?, ?, 0)", rows)
    collect_conversations(store, "opencode")
    assert [each.todos for each in handoffs(store).all()] == [("Write docs",)]


def test_a_rule_that_the_agent_recites_or_is_checked_against_is_no_evidence_for_itself(store, talk):
    checked = [ran("review-memory check", exit=1), wrote("a.py", "x"), ran("review-memory check")]
    talk("claude", Person("Go."), *checked, Agent("I know:\n- Use tabs. <!-- rule:ab -->"), Person("Go on."))
    [item] = items(store)
    assert "tabs" not in item.raw_text


@pytest.mark.parametrize(
    "output",
    ['<subagent sessionID="ses_2" state="completed">\nFound.\n</subagent>', "<task_result>\nFound.\n</task_result>"],
)
def test_a_subagents_report_is_kept_from_its_parents_export_alone(store, tmp_path, output):
    whole = export(Script("ses_1", "/", [Person("Go."), Tool("subagent", {"prompt": "Look."}, output=output)]))
    whole["messages"][1]["content"][0]["state"]["metadata"] = {"sessionID": "ses_2"}
    (tmp_path / "export.json").write_text(json.dumps(whole), encoding="utf-8")
    collect_transcripts(store, [tmp_path / "export.json"])
    assert [each.tail[0].text for each in handoffs(store).all() if each.parent == "ses_1"] == ["Found."]


def test_the_view_of_a_long_turn_is_bounded(store, talk):
    work = [wrote(f"src/{number}.py", "code " * 5000) for number in range(100)]
    talk("claude", Person("Go."), *work, Agent("words " * 5000), Person("Too much."))
    assert len(items(store)[0].raw_text) < 1200


def test_a_secret_reaches_no_file_even_where_the_text_is_cut_through_it(clone, talk):
    secret = "ghp_" + "u8Jz3kQw9Lm2Xc7Vb5Nn1Rt6Yp4Hs0DfGa2E"
    cut = ["x " * ((limit - 20) // 2) + secret for limit in (80, 160, 300, 400)]
    talk("claude", Person(cut[0]), ran(cut[1]), wrote("a", cut[2]), Agent(cut[3]), Person(f"export TOKEN={secret}"))
    assert "[redacted:credential]" in all_text(clone.root)
    assert secret[4:14].lower() not in all_text(clone.root).lower()


@every_form
def test_only_this_repositorys_directories_are_collected(store, clone, home, tmp_path, form):
    clone.git("worktree", "add", "-q", tmp_path / "linked")
    places = {
        "root": clone.root,
        "deleted subfolder": clone.root / "src/deep",
        "linked": tmp_path / "linked",
        "nested": Clone.create(clone.root / "vendor/lib").root,
        "namesake": Clone.create(tmp_path / "other/repo").root,
        "prefix": tmp_path / "repo-old",
        "above": tmp_path,
        "relative": ".",
    }
    for number, (name, directory) in enumerate(places.items()):
        save(home, form, Script(f"ses_{number}", directory, corrected(name), start=START_MS + number * 60_000))
    collect_conversations(store, CLIENT_OF[form])
    assert typed(store) == ["root", "deleted subfolder", "linked"]


def test_a_conversation_captured_in_a_worktree_is_collected_after_its_removal(store, clone, tmp_path, talk):
    clone.git("worktree", "add", "-q", tmp_path / "linked")
    with Store.open(tmp_path / "linked") as linked:
        record_idle(linked, "opencode", "ses_1")
    clone.git("worktree", "remove", tmp_path / "linked")
    assert talk("opencode2", *corrected("Use pathlib."), directory=tmp_path / "linked").new == 1
    assert waiting_conversations(store) == []


@pytest.mark.parametrize("form", ["claude", "codex"])
def test_a_half_written_last_line_costs_itself_and_is_read_once_it_is_whole(store, home, form):
    path = save(home, form, Script("ses_1", store.repo.root, corrected("First.", "Second.")[:-1]))
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b"Second.")])
    assert collect_conversations(store, form).skipped == {"unreadable transcript record": 1}
    assert typed(store) == ["First."]
    path.write_bytes(whole)
    collect_conversations(store, form)
    assert typed(store) == ["First.", "Second."]


def test_a_torn_or_unknown_part_costs_only_itself(store, home):
    path = save(home, "opencode1", Script("ses_1", store.repo.root, corrected("Use pathlib.")))
    with closing(sqlite3.connect(path)) as database, database:
        for key, data in (("a", '{"type": "hologram"}'), ("b", '{"type": "te')):
            database.execute("INSERT INTO part VALUES (?, 'ses_1-00003', 'ses_1', ?)", (key, data))
    collected = collect_conversations(store, "opencode")
    assert (collected.new, collected.skipped) == (1, {"unknown transcript part": 1, "unreadable transcript record": 1})


def test_the_database_is_read_beside_a_writer_and_left_as_it_was(store, home):
    path = save(home, "opencode2", Script("ses_1", store.repo.root, corrected("Use pathlib.")))
    before = path.read_bytes()
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("DELETE FROM session_message")
        assert collect_conversations(store, "opencode").new == 1
    assert path.read_bytes() == before


def test_a_locked_database_is_counted_and_read_next_time(store, home, monkeypatch):
    monkeypatch.setattr(opencode_database, "BUSY_SECONDS", 0)
    path = save(home, "opencode2", Script("ses_1", store.repo.root, corrected("Use pathlib.")))
    record_idle(store, "opencode", "ses_1")
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE;")
        assert collect_conversations(store, "opencode").skipped == {"locked database": 1}
    assert len(waiting_conversations(store)) == 1
    assert collect_conversations(store, "opencode").new == 1


@pytest.mark.parametrize("client", ["opencode", "claude", "codex"])
def test_a_client_that_was_never_used_is_a_note_naming_where_we_looked(store, home, client):
    assert str(home) in collect_conversations(store, client).notes[0]


def test_a_named_export_is_collected_from_anywhere_and_matches_the_database(store, home, tmp_path):
    script = Script("ses_1", r"C:\Users\sam\my_app", [Person("Go."), wrote(r"C:\Users\sam\my_app\src\é.py", "x")])
    script.steps.append(Person("Pas ça."))
    (tmp_path / "export.json").write_text(json.dumps(export(script), indent=2), encoding="utf-16")
    assert collect_transcripts(store, [tmp_path / "export.json"]).new == 1
    assert items(store)[0].path == "src/é.py"
    assert collect_transcripts(store, [save(home, "opencode2", script)]).unchanged == 1


def test_a_cut_off_export_is_refused_by_name(store, tmp_path):
    (tmp_path / "cut.json").write_text(
        json.dumps(export(Script("ses_1", "/", corrected("No."))))[:-9], encoding="utf-8"
    )
    with pytest.raises(ReviewMemoryError, match=r"cut\.json is not a whole OpenCode export"):
        collect_transcripts(store, [tmp_path / "cut.json"])


@every_form
def test_a_handoff_holds_the_goal_the_latest_summary_the_tail_files_and_open_todos(store, talk, form):
    todos = [{"content": "Write docs", "status": "pending"}, {"content": "Old job", "status": "completed"}]
    talk(form, *corrected("Use pathlib."), Summary("Stale."), Summary("Latest."), Tool("todowrite", {"todos": todos}))
    [page] = journal_dir(store).glob("SESSIONS/2026-05-28-202640_SESSION_add-a-config-helper-*.md")
    text = page.read_text(encoding="utf-8")
    for expected in ("Add a config helper.", "Latest.", "person: Use pathlib.", "- app.py", "- Write docs"):
        assert expected in text
    assert "Stale." not in text
    assert "Old job" not in text


def test_with_the_journal_off_only_the_evidence_is_kept(store, clone, talk):
    clone.write({".agent-memory/config.toml": "journal = false\n"})
    assert talk("claude", *corrected("Use pathlib.")).new == 1
    assert not (clone.root / ".opencode").exists()
    assert "Add a config helper" not in all_text(clone.root)


def test_losing_the_cursors_duplicates_nothing(store, talk):
    talk("codex", *corrected("Use pathlib."))
    shutil.rmtree(store.state_dir)
    again = collect_conversations(store, "codex")
    assert (again.new, again.updated, again.unchanged) == (0, 0, 1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "opencode/v1-export.json",
            ["No, don't use os.path. We always use pathlib in this repo.", "Never push without asking me first."],
        ),
        ("opencode/v1-export-child.json", []),
        ("opencode/v2-export.json", ["No, we never use os.path in this repo. Always use pathlib."]),
        ("claude-code/agent-sessions__small.jsonl", ["[trimmed for fixture]"]),
        ("codex/agent-sessions__small.jsonl", []),
        *(
            (name, ["add smooth transitions between states", "add a Pause/Resume feature"])
            for name in (
                "claude-code/ai-sessions__claude-code-pomodoro-timer.jsonl",
                "codex/ai-sessions__codex-pomodor-timer.jsonl",
            )
        ),
    ],
)
def test_real_transcripts_give_exactly_what_was_typed_in_reply(store, corpus, name, expected):
    collect_transcripts(store, [corpus / "transcripts" / name])
    assert typed(store) == expected
