import pytest
from hypothesis import given
from hypothesis import strategies as st

from review_memory.core.config import Config, Guard
from review_memory.core.harness import Harness, imported_files

GUARDED = """AGENTS.md a/b/AGENTS.md agents.MD CLAUDE.local.md web/GEMINI.md skills/release/SKILL.md .cursorrules
    opencode.jsonc .opencode/opencode.json .opencode/plugin/x.ts .opencode/tools/x.js web/.claude/commands/a/b.md
    .agents/skills/x/run.py .claude/settings.json .claude/rules/a.md .cursor/rules/a.mdc .mcp.json .codex/config.toml
    .github/copilot-instructions.md .github/instructions/a.instructions.md .agent-memory/config.toml
    .agent-memory/rules/a1.json .agent-memory/edits/a1.json .codex/hooks.json .codex/agents/a.toml
    web/.codex/rules/a.rules .github/hooks/a.json .gemini/skills/a/run.sh .cursor/hooks/a.sh"""
ORDINARY = """README.md AGENTS.md.bak MY_AGENTS.md AGENTSxmd src/agents/main.py docs/CONTEXT.md .github/workflows/ci.yml
    node_modules/p/AGENTS.md env/lib/site-packages/p/SKILL.md .opencode/package.json .opencode/.gitignore
    .opencode/node_modules/p/AGENTS.md .opencode/MEMORY/WORK/AGENTS.md .opencode/plugins-old/x.ts
    .claude/skills/x/__pycache__/a.pyc .agent-memory/reviews/inbox/a.json"""


def test_instruction_files_and_harness_folders_are_covered(tmp_path):
    assert [path for path in GUARDED.split() if not Harness(tmp_path).covers(path)] == []


def test_lookalikes_dependencies_and_the_journal_are_not(tmp_path):
    assert [path for path in ORDINARY.split() if Harness(tmp_path).covers(path)] == []


@pytest.mark.parametrize(
    ("glob", "inside", "outside"),
    [
        ("docs/*.md", "docs/a.md", "docs/deep/a.md"),
        ("./docs/**/*.{md,txt}", "docs/a.txt", "docs/a.py"),
        ("prompts/", "prompts/a/b.txt", "prompts2/b.txt"),
        ("app/[id]/rule?.md", "app/[id]/rule1.md", "app/i/rule1.md"),
    ],
)
def test_a_configured_glob_is_covered(tmp_path, glob, inside, outside):
    harness = Harness(tmp_path, Config(guard=Guard(paths=(glob,))))
    assert (harness.covers(inside), harness.covers(outside)) == (True, False)


def test_listed_globs_survive_files_that_do_not_parse(clone):
    clone.write(
        {
            ".agent-memory/config.toml": 'journal = = 1\n[guard]\npaths = [\n \'a/*.txt\', # don\'t "b" ]\n "c"]\n',
            "opencode.jsonc": '\ufeff{\n// "instructions": ["no"],\n"instructions": [/* "no" */ "STYLE.md"], "x": "y"',
        }
    )
    assert Harness(clone.root).listed == ("a/*.txt", "c", "STYLE.md")


def test_imports_are_followed_but_not_mentions_or_code(clone):
    text = "@docs/a.md, (@README) and @my\\ notes.txt#top. Ask @alice or a@b.md about @docs and @../out.md.\r\n"
    text += "`@span.md`\r\n```\r\n@fenced.md\r\n```\r\n**@later.md**\r\n"
    clone.write({"CLAUDE.md": text, "README": "", "docs/a.md": "@deep/b.md @a.md", "SKILL.md": "@no.md"})
    expected = {"docs/a.md", "docs/deep/b.md", "README", "my notes.txt", "later.md"}
    assert imported_files(clone.root, ["CLAUDE.md", "SKILL.md"]) == expected


@given(st.text(alphabet="ab/*?{},[]()\\.|^$+", max_size=12))
def test_no_glob_breaks_the_built_in_ones(tmp_path, glob):
    assert Harness(tmp_path, listed=[glob]).covers("AGENTS.md")
