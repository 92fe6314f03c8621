import pytest
import yaml

from review_memory.rules.files.frontmatter import file_scope, frontmatter_problems, new_header
from review_memory.rules.files.markdown import Document

SKILL = ".agents/skills/release/SKILL.md"
CLAUDE, CURSOR, COPILOT = ".claude/rules/a.md", ".cursor/rules/a.mdc", ".github/instructions/a.instructions.md"


@pytest.mark.parametrize("description", ["Release steps: tag, then publish", '"#1" \\ yes', "no", "発行 🚀"])
def test_a_new_skill_header_is_strict_yaml(description):
    header = new_header(SKILL, description, "repository")
    assert yaml.safe_load(Document(header).header) == {"name": "release", "description": description}
    assert frontmatter_problems(SKILL, header) == []


@pytest.mark.parametrize("path", [CLAUDE, CURSOR, COPILOT])
def test_each_scoped_kind_states_its_scope_in_its_own_syntax(path):
    header = new_header(path, "Rule.", ("*.{ts,tsx}", "src/api/"))
    assert yaml.safe_load(Document(header).header)
    assert frontmatter_problems(path, header) == []
    assert file_scope(path, header) == ("**/*.ts", "**/*.tsx", "src/api/**")
    assert file_scope(path, new_header(path, "Rule.", "repository")) == "repository"


@pytest.mark.parametrize(
    ("path", "text", "problem"),
    [
        (SKILL, "# Release\n", "must begin with frontmatter"),
        (SKILL, "---\nname: release\n", "no closing"),
        (SKILL, "---\nname: release\ndescription: Steps: tag\n---\n", "not valid YAML at line 3"),
        (SKILL, "---\nname: other\ndescription: x\n---\n", "equal its folder"),
        (SKILL, "---\nname: release\n---\n", "`description`"),
        (SKILL, "---\n- name\n---\n", "key: value"),
        (CLAUDE, "---\npaths: **/*.py\n---\n", "not valid YAML"),
        (".opencode/skills/a/SKILL.md", "---\ndescription: x\n---\n", "OpenCode skips"),
        (CLAUDE, "---\npaths: 3\n---\n", "list of globs"),
        (CURSOR, '---\nalwaysApply: "true"\n---\n', "alwaysApply"),
        (COPILOT, "---\nexcludeAgent: all\n---\n", "excludeAgent"),
    ],
)
def test_a_header_that_its_tool_would_misread_is_named(path, text, problem):
    assert problem in frontmatter_problems(path, text)[0]


@pytest.mark.parametrize(
    "text", ["Steps.\n", "---\nname: Acme Deploy\n---\n", "---\nargument-hint: [a] [b]\nmetadata: {n: 1}\n---\n"]
)
def test_a_claude_skill_is_not_held_to_the_open_specification(text):
    assert frontmatter_problems(".claude/skills/deploy/SKILL.md", text) == []
    assert frontmatter_problems(SKILL, text)


def test_cursors_own_unquoted_globs_are_read():
    text = "\ufeff---\r\ndescription:\r\nglobs: *.ts, src/**\r\nalwaysApply: false\r\n---\r\n"
    assert frontmatter_problems(CURSOR, text) == []
    assert file_scope(CURSOR, text) == ("*.ts", "src/**")
