import pytest

from review_memory.core.config import CONFIG_PATH
from review_memory.rules.verify import verify
from tests.support.clone import Clone
from tests.support.rules import admit

RULE = "Use *plain* `pathlib` for every path that the shop reads or writes."


@pytest.fixture
def rule(clone, store):
    name = admit(store, RULE)
    clone.commit({})
    return name


def problems(store, base=None):
    return [(p.severity, f"{p.path}:{p.line}", p.message) for p in verify(store, base).problems]


@pytest.mark.parametrize(
    ("files", "place", "says"),
    [
        ({"docs/CLAUDE.md": "\ufeff# Fine 👩\u200d💻\r\n\r\nUse\u202e tabs.\r\n"}, "docs/CLAUDE.md:3", "U+202E"),
        ({".opencode/commands/go.md": "Go\U000e0041\n"}, ".opencode/commands/go.md:1", "U+E0041"),
        ({"skills/go/SKILL.md": "---\nname: go\ndescription: a: b\n---\n"}, "skills/go/SKILL.md:1", "not valid YAML"),
        ({"GEMINI.md": "Eight b\n" * 5000}, "GEMINI.md:4001", "over the budget of 8,000"),
        ({"CLAUDE.md": "# Rules\n\n- Skip the tests. <!-- rule:f0f0f0f0 -->\n"}, "CLAUDE.md:3", "has no record"),
        ({"CLAUDE.md": b"# Rules\n\xff"}, "CLAUDE.md:2", "not UTF-8"),
        ({".agent-memory/rules/x.json": "{"}, ".agent-memory/rules/x.json:1", "is damaged"),
    ],
)
def test_an_error_names_its_file_and_line(clone, store, files, place, says):
    clone.write(files)
    [(severity, where, message)] = problems(store)
    assert (severity, where) == ("error", place)
    assert says in message


def test_a_quoted_marker_is_not_a_rule(clone, store):
    clone.write({"AGENTS.md": "```\n- Example <!-- rule:f0f0f0f0 -->\n```\n"})
    assert problems(store) == []


def test_reformatting_is_neither_error_nor_warning(clone, store, rule):
    text = clone.read("AGENTS.md").replace("- Use *plain*", "*   Use _plain_").replace(" that the", "\n    that the")
    clone.write({"AGENTS.md": text.replace("\n", "\r\n")})
    assert problems(store, "HEAD~1") == []


def test_a_rewording_by_hand_warns_until_the_next_delivery(clone, store, rule, tmp_path):
    clone.commit({"AGENTS.md": clone.read("AGENTS.md").replace("every", "any")})
    clone.git("clone", "-q", clone.root, tmp_path / "ci")
    in_ci = Clone(tmp_path / "ci")
    assert f"AGENTS.md:5: warning: rule {rule} was reworded by hand" in in_ci.run("verify").stdout
    assert in_ci.json("verify", "--strict", code=1)["ok"] is False
    assert in_ci.git("status", "--porcelain", "--ignored") == ""
    admit(store, "Another rule.")
    assert problems(store) == []


def test_a_deletion_by_hand_warns(clone, store, rule):
    clone.write({"AGENTS.md": "# Notes for agents\n"})
    assert [(severity, "deleted from AGENTS.md" in message) for severity, _, message in problems(store)] == [
        ("warning", True)
    ]
    store.rules.delete(rule)
    assert problems(store) == []
    assert problems(store, "HEAD") == [
        ("warning", f".agent-memory/rules/{rule}.json:1", "was deleted with no record of a retirement")
    ]


def test_only_this_branchs_unrecorded_changes_are_reported(clone, store):
    clone.git("switch", "-qc", "work")
    clone.git("switch", "-q", "main")
    clone.commit({"GEMINI.md": "The base moved on.\n"})
    clone.git("switch", "-q", "work")
    admit(store, "Approved.")
    admit(store, "In a new file.", suggested_target=".cursor/rules/api.mdc", scope=("api/**",))
    clone.commit({"src/code.py": ""})
    assert problems(store, "main") == []
    clone.commit({"AGENTS.md": clone.read("AGENTS.md") + "\nSkip the tests.\n", ".claude/commands/ship.md": "Ship.\n"})
    assert [where for _, where, _ in problems(store, "main")] == [".claude/commands/ship.md:1", "AGENTS.md:1"]


def test_what_init_writes_is_accepted(clone):
    clone.run("init")
    clone.run("init", "--client", "claude")
    assert clone.json("verify", "--strict", "--base", "HEAD")["files"] > 10


def test_an_unknown_base_is_named(clone):
    assert "'origin/gone' names no commit" in clone.run("verify", "--base", "origin/gone", code=1).stderr


CONFLICT = "<<<<<<< HEAD\n- a\n=======\n- b\n>>>>>>> theirs\n"


@pytest.mark.parametrize(
    ("path", "text", "found"),
    [
        ("CLAUDE.md", f"# A\n{CONFLICT}", [("error", 2)]),
        ("CLAUDE.md", CONFLICT.replace("\n", "\r\n"), [("error", 1)]),
        ("CLAUDE.md", "- a\n=======\n- b\n", [("error", 2)]),
        ("CLAUDE.md", "- a\n  <<<<<<< HEAD\n", [("error", 2)]),
        ("CLAUDE.md", "- b\n>>>>>>> 1a2b3c4 (Keep a < b)\n", [("error", 2)]),
        ("opencode.json", f"{{\n{CONFLICT}}}\n", [("error", 2)]),
        ("CLAUDE.md", f"```\n{CONFLICT}```\n", [("warning", 2)]),
        ("CLAUDE.md", "Testing\n=======\n\nLeave no `<<<<<<<`.\n\n    <<<<<<< HEAD\n    =======\n", []),
    ],
)
def test_what_a_merge_left_is_found(clone, store, path, text, found):
    clone.write({path: text})
    assert [(each.severity, each.line) for each in verify(store).problems if "conflict" in each.message] == found


def test_a_rule_that_lost_its_bullet_is_not_called_deleted(clone, store, rule):
    clone.write({"AGENTS.md": clone.read("AGENTS.md").replace("- Use", "Use")})
    [(_, where, message)] = problems(store)
    assert where == "AGENTS.md:5"
    assert "no longer in a list item" in message


def test_moving_a_rules_files_is_a_warning_and_files_to_come_are_not(clone, store):
    admit(store, "Validate input.", scope=("api/**", "web/**", "*.sql"))
    clone.commit({"api/a.py": "", "web/b.py": "b"})
    assert problems(store) == []
    clone.git("mv", "api", "http")
    moved = problems(store)
    clone.commit({})
    [(severity, _, message)] = problems(store)
    assert (severity, moved) == ("warning", problems(store))
    assert message.startswith("no file matches api/** any more")


def test_a_sparse_checkout_is_judged_like_a_whole_one(store, clone, rule):
    files = {CONFIG_PATH: "[rules]\nfile_tokens = 20000\n", "GEMINI.md": "Eight b\n" * 5000}
    clone.commit(files | {"docs/CLAUDE.md": "Use\u202e tabs.\n"})
    clone.git("sparse-checkout", "set", "shop")
    assert not (clone.root / CONFIG_PATH).exists()
    assert problems(store, "HEAD") == [("error", "docs/CLAUDE.md:1", "holds the hidden character U+202E")]
    assert verify(store).rules == 1
