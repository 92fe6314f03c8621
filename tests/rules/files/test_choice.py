import pytest

from review_memory.core.errors import ReviewMemoryError
from review_memory.rules.files.choice import check_target, suggest_target

API = ("src/api/**",)
STEPS = "To release: bump the version, then tag it, then publish."


def test_a_target_is_stored_relative_with_forward_slashes(store, clone):
    assert check_target(store, ".\\src\\..\\docs\\AGENTS.md") == "docs/AGENTS.md"
    assert check_target(store, str(clone.root / "CLAUDE.md")) == "CLAUDE.md"


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../AGENTS.md", "outside"),
        ("/AGENTS.md", "outside"),
        (".git/AGENTS.md", "outside"),
        ("a/.GIT/AGENTS.md", "outside"),
        ("C:\\AGENTS.md", "every system"),
        ("README.md", "cannot hold a rule"),
        ("a\u200b/AGENTS.md", "hidden"),
        ("AGENTS.md/AGENTS.md", "under a file"),
        ("skills/Bad_Name/SKILL.md", "lowercase"),
    ],
)
def test_a_path_that_may_not_take_a_rule_is_refused(store, path, cause):
    with pytest.raises(ReviewMemoryError, match=cause):
        check_target(store, path)


@pytest.mark.parametrize(
    ("points_to", "cause"),
    [("../AGENTS.md", "outside"), (".git/config", "outside"), ("run.sh", "not Markdown"), ("CLAUDE.md", "loop")],
)
def test_a_link_cannot_lead_a_rule_astray(store, clone, points_to, cause):
    (clone.root / "CLAUDE.md").symlink_to(points_to)
    with pytest.raises(ReviewMemoryError, match=cause):
        check_target(store, "CLAUDE.md")


def test_a_file_of_a_nested_repository_is_refused(store, clone):
    clone.git("init", "-q", "inner")
    with pytest.raises(ReviewMemoryError, match="another repository"):
        check_target(store, "inner/AGENTS.md")


@pytest.mark.parametrize(
    ("files", "scope", "target"),
    [
        ([], API, "AGENTS.md"),
        (["CLAUDE.md"], "repository", "CLAUDE.md"),
        (["CLAUDE.md"], API, ".claude/rules/src-api.md"),
        (["CLAUDE.md", "opencode.json"], API, "CLAUDE.md"),
        (["CLAUDE.md", "AGENTS.md"], API, "AGENTS.md"),
        (["AGENTS.md", "src/AGENTS.md"], API, "src/AGENTS.md"),
        (["AGENTS.md", "src/AGENTS.md"], ("src/**", "docs/**"), "AGENTS.md"),
        (["AGENTS.md", "src/AGENTS.md", ".codex/config.toml"], API, "AGENTS.md"),
        ([".cursor/rules/all.mdc"], API, ".cursor/rules/src-api.mdc"),
        ([".cursor/rules/all.mdc", "AGENTS.md"], API, "AGENTS.md"),
        ([".github/instructions/a.instructions.md"], API, ".github/instructions/src-api.instructions.md"),
        ([".github/copilot-instructions.md"], "repository", ".github/copilot-instructions.md"),
        (["GEMINI.md"], API, "GEMINI.md"),
    ],
)
def test_the_narrowest_target_that_every_tool_loads_is_suggested(store, clone, files, scope, target):
    (clone.root / "AGENTS.md").unlink()
    clone.write(dict.fromkeys(files, "# Notes\n"))
    assert suggest_target(store, scope, ["rule"]) == target


def test_only_a_workflow_of_several_steps_gets_a_skill(store, clone):
    assert suggest_target(store, "repository", ["workflow"], "Run the tests first.") == "AGENTS.md"
    assert (
        suggest_target(store, "repository", ["workflow"], STEPS) == ".agents/skills/release-bump-version-tag/SKILL.md"
    )
    (clone.root / "AGENTS.md").rename(clone.root / "CLAUDE.md")
    assert suggest_target(store, "repository", ["workflow"], STEPS).startswith(".claude/skills/")
