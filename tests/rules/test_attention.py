from datetime import timedelta

import pytest

from review_memory.approve.decide import Answer, answer, ask
from review_memory.core.errors import ReviewMemoryError
from review_memory.core.records.rule import Match
from review_memory.rules.attention import Survey
from review_memory.rules.fixes import fix_for
from review_memory.rules.verify import verify
from review_memory.rules.written import written_rules
from tests.support.distilling import taught
from tests.support.records import START

RULE = "- Always build paths with `pathlib` in new modules.\n"
OTHER = "- Never commit generated lock files by hand.\n"
SECTION = "## Billing\n\nSee [the rates](billing/rates.py).\n\n" + "Invoices are kept in whole cents there.\n" * 50


def survey(store):
    return Survey(store, 60)


def flagged(store):
    return [(concern.kind, concern.location) for concern in survey(store).concerns()]


def first_fix(store):
    looked = survey(store)
    return fix_for(looked, looked.concerns()[0]).propose()


def accept_first_fix(store):
    question = ask(store, first_fix(store).key, "terminal")
    assert answer(store, question.request, Answer(decision="accept")).outcome == "integrated"


def test_the_screen_names_costs_and_readers_and_its_command_only_proposes(clone):
    clone.git("rm", "-q", "AGENTS.md")
    clone.commit({"CLAUDE.md": RULE, "CONTRIBUTING.md": OTHER})
    screen = clone.run("rules").stdout
    assert "2 written rules in 2 files." in screen
    assert "Claude Code" in screen
    [command] = [line.split("#")[0].split()[1:] for line in screen.splitlines() if "--fix" in line]
    assert clone.json(*command)["suggested_target"] == "CLAUDE.md"
    assert (clone.root / "CLAUDE.md").read_text() == RULE


@pytest.mark.parametrize(
    ("files", "flag", "mended"),
    [
        (
            {"AGENTS.md": RULE, "CONTRIBUTING.md": OTHER},
            ("unread", "CONTRIBUTING.md"),
            {"AGENTS.md": f"{RULE}\n## From CONTRIBUTING.md\n\n{OTHER}"},
        ),
        ({"AGENTS.md": RULE + OTHER + RULE}, ("twice", "AGENTS.md:3"), {"AGENTS.md": RULE + OTHER}),
        (
            {"AGENTS.md": (RULE + OTHER + RULE).replace("\n", "\r\n")},
            ("twice", "AGENTS.md:3"),
            {"AGENTS.md": (RULE + OTHER).replace("\n", "\r\n")},
        ),
        (
            {"AGENTS.md": RULE, "CLAUDE.md": RULE + OTHER},
            ("twice", "CLAUDE.md"),
            {"CLAUDE.md": f"@AGENTS.md\n\n{OTHER}"},
        ),
        ({"AGENTS.md": RULE, "CLAUDE.md": RULE}, ("twice", "CLAUDE.md"), {"CLAUDE.md": "@AGENTS.md\n"}),
    ],
)
def test_an_accepted_fix_ends_its_flag(clone, store, files, flag, mended):
    clone.commit(files)
    assert flagged(store) == [flag]
    accept_first_fix(store)
    assert {path: (clone.root / path).read_bytes().decode() for path in mended} == mended
    assert flagged(store) == []


@pytest.mark.parametrize(
    "files",
    [
        {"AGENTS.md": "Read CONTRIBUTING.md before you start.\n", "CONTRIBUTING.md": OTHER},
        {"AGENTS.md": OTHER, "CONTRIBUTING.md": OTHER},
        {"AGENTS.md": "**❌ Don't:**\n\n```\na\n```\n\n**❌ Don't:**\n\n```\nb\n```\n"},
        {"AGENTS.md": f"## `*.py`\n\n{RULE}\n## `*.pyi`\n\n{RULE}"},
        {"AGENTS.md": "- Put new tests in `tests/your_feature.py`.\n"},
        {"AGENTS.md": "- Always use tabs here.\n", "web/AGENTS.md": "- Never use tabs here.\n"},
    ],
)
def test_what_only_looks_wrong_is_not_flagged(clone, store, files):
    clone.commit(files)
    assert flagged(store) == []


def test_a_plain_negation_is_flagged(clone, store):
    clone.commit({"AGENTS.md": "- Always use tabs here.\n- Never use tabs here.\n"})
    assert flagged(store) == [("contradicted", "AGENTS.md:2")]


def test_a_moved_path_is_corrected_in_a_tour(clone, store):
    clone.commit({"AGENTS.md": "The parser lives in `old/parser.py`.\n", "old/parser.py": ""})
    clone.git("mv", "old", "new")
    assert flagged(store) == [("gone", "AGENTS.md:1")]
    accept_first_fix(store)
    assert (clone.root / "AGENTS.md").read_text() == "The parser lives in `new/parser.py`.\n"


def test_a_section_leaves_the_root_only_once_its_folder_has_it(clone, store):
    rest = "# Project\n\n" + "This project sells things to people.\n" * 30 + "\n"
    clone.commit({"AGENTS.md": rest + SECTION, "billing/rates.py": "", **{f"web/{n}.py": "" for n in range(8)}})
    accept_first_fix(store)
    assert (clone.root / "billing/AGENTS.md").read_text() == SECTION.replace("billing/rates.py", "rates.py")
    assert (clone.root / "AGENTS.md").read_text() == rest + SECTION
    accept_first_fix(store)
    assert (clone.root / "AGENTS.md").read_text().strip().endswith("in `billing/`, read `billing/AGENTS.md`.")
    assert flagged(store) == []


@pytest.mark.parametrize(
    ("days", "place", "reason"),
    [
        ((1, 2), 0, "Still asked for in 2 pull requests."),
        ((-1, 1, 2), 0, "Still asked for in 2 pull requests, and in 1 more before it was last worded, on 2026-01-01."),
        ((-1, 1), 1, "Asked for in 2 pull requests, all but one before it was last worded, on 2026-01-01."),
        ((-2, -1), 1, "Asked for in 2 pull requests, all before it was last worded, on 2026-01-01."),
    ],
)
def test_a_rule_comes_first_if_asked_for_since_it_was_written(clone, store, monkeypatch, days, place, reason):
    monkeypatch.setenv("GIT_COMMITTER_DATE", START.isoformat())
    clone.commit({"AGENTS.md": RULE, "CONTRIBUTING.md": OTHER})
    rule = written_rules(store)[0]
    for number, day in enumerate(days, 1):
        item = taught(store, number, "Join paths with `pathlib`, never with strings.")
        store.matches.put(Match(id=item, rule_id=rule.id, occasion=f"x#{number}", said_at=START + timedelta(days=day)))
    looked = survey(store)
    concern = looked.concerns()[place]
    assert concern.reason == reason
    assert "never with strings" in fix_for(looked, concern).propose().rule_text


@pytest.mark.parametrize("second", ["Indent code with tabs.", "Do not indent code with tabs."])
@pytest.mark.parametrize(("heading", "flags"), [("Python style", 0), ("More on Go", 1)])
def test_rules_for_two_languages_neither_repeat_nor_contradict(clone, store, second, heading, flags):
    clone.commit({"AGENTS.md": f"# A\n\n## Go\n\n- Indent code with tabs.\n\n## {heading}\n\n- {second}\n"})
    assert len(flagged(store)) == flags


def test_dropping_a_gone_path_keeps_its_neighbours(clone, store):
    clone.commit({"old/api/a.py": "", "old/api2/b.py": ""})
    clone.git("rm", "-qr", "old/api")
    item = "- [ ] Always lint `old/api`. Always test `old/api2`. <!-- Ask Kim. -->\n"
    clone.commit({"AGENTS.md": item})
    assert first_fix(store).edit.after == item.replace("Always lint `old/api`. ", "")


def test_a_file_over_its_budget_moves_only_what_is_no_rule_and_then_passes_verify(clone, store):
    rules = f"# Rules\n\n{RULE}\n" + "Prices are kept in whole cents.\n" * 600
    notes = '\n# Rates: "tax"\n\nSee [the rates](rates.py).\n\n' + "    rate(country) == table[country]\n" * 450
    theirs = {".agents/skills/project-notes/SKILL.md": "---\nname: project-notes\ndescription: Ours\n---\n"}
    clone.commit({"AGENTS.md": rules + notes, "rates.py": "", **theirs})
    assert flagged(store) == [("over_budget", "AGENTS.md")]
    assert [problem.path for problem in verify(store).problems] == ["AGENTS.md"]
    accept_first_fix(store)
    skill = ".agents/skills/project-notes-2/SKILL.md"
    assert clone.read(skill).endswith(notes.replace("rates.py", "../../../rates.py"))
    assert clone.read("AGENTS.md") == rules + notes
    accept_first_fix(store)
    assert clone.read("AGENTS.md").strip() == f'{rules}\nThe notes on "Rates: "tax"" are in `{skill}`.'
    assert (flagged(store), verify(store).problems) == ([], ())


@pytest.mark.parametrize("path", ["AGENTS.md", ".claude/skills/tax/SKILL.md"])
def test_a_file_over_its_budget_with_nothing_to_move_is_left_to_a_person(clone, store, path):
    clone.commit({path: f"# Rules\n\n{RULE}\n" + "Prices are kept in whole cents.\n" * 1100})
    [concern] = survey(store).concerns()
    assert (concern.path, concern.command) == (path, "review-memory verify")
    with pytest.raises(ReviewMemoryError, match=r"raise rules\.file_tokens"):
        first_fix(store)


def test_a_name_is_gone_however_briefly_it_lived_after_its_rule_was_written(clone, store):
    for number in range(9):
        rule = "- Always call `open_cart()` first.\n" if number > 0 else ""
        code = "open_cart()\n" if number == 1 else "pass\n"
        clone.commit({"AGENTS.md": f"# Edition {number}\n\n{RULE}{rule}", "cart.py": code})
    assert flagged(store) == [("gone", "AGENTS.md:4")]
